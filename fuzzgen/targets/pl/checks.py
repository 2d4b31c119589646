"""PyPTO's own checks of each pass, its verifiers and its round trip, run once for each distinct program."""

import warnings
from dataclasses import dataclass
from typing import Any

from pypto import ir
from pypto.pypto_core import passes

from fuzzgen.targets.pl.compiler import Build, Source, Trace, build
from fuzzgen.targets.pl.failures import PARSE, round_trip_failure, verifier_failure


@dataclass
class Version:
    """A program, from the stage that made it up to the pass that changes it."""

    stage: str
    program: Any
    claims: list[tuple[str, Any]]
    """The properties that it must have, each set with the stage that is to blame if it does not."""
    is_kept: bool = False
    """Some pass left it as it was."""


def build_verified(source: Source, trace: Trace) -> tuple[Build, list[Version]]:
    """Compile, and run all verifiers round every pass."""
    try:
        built = build(source, trace)
    finally:
        # Also when the compiler raised: often it only trips over what an earlier pass left broken.
        history = _versions(source, trace)
        for version in history:
            _verify(version)
    return built, history


def check_round_trips(history: list[Version]) -> None:
    """In order, without bisecting: a later pass often removes the construct that an earlier one broke.

    It runs PyPTO's own instrument round an idle pass, so that what PyPTO excuses is excused here too.
    """
    idle = passes.run_verifier(passes.IRPropertySet())
    with warnings.catch_warnings(), passes.PassContext([ir.make_roundtrip_instrument()]):
        warnings.simplefilter("ignore")
        for version in history:
            try:
                # PyPTO demands it after each pass, so of the parser's output only if a pass keeps that.
                if version.stage != PARSE or version.is_kept:
                    idle(version.program)
            except RuntimeError as error:
                raise round_trip_failure(error, version.stage) from None


def _versions(source: Source, trace: Trace) -> list[Version]:
    """Most passes have nothing to do in a given program, and checking it again would tell nothing new."""
    structural = passes.get_structural_properties()
    found = [Version(PARSE, source.program, [(PARSE, structural)])]
    for snapshot in trace.snapshots:
        found[-1].claims.append((found[-1].stage, snapshot.required))
        if not snapshot.changed and _prints_the_same(found[-1].program, snapshot.program):
            found[-1].is_kept = True
        else:
            found.append(Version(snapshot.stage, snapshot.program, [(snapshot.stage, structural)]))
        found[-1].claims.append((snapshot.stage, snapshot.produced))
    return found


def _verify(version: Version) -> None:
    """What `VerificationInstrument` demands before and after each pass, each property once."""
    verified = passes.IRPropertySet()
    for stage, properties in version.claims:
        try:
            passes.PropertyVerifierRegistry.verify_or_throw(properties.difference(verified), version.program)
        except MemoryError:
            raise
        except Exception as error:
            raise verifier_failure(str(error), stage) from None
        verified = verified.union_with(properties)


def _prints_the_same(old: Any, new: Any) -> bool:
    """Structural equality ignores names."""
    if old is new:
        return True
    try:
        return _text(old) == _text(new)
    except Exception:
        # An unprintable program counts as new, and the round trip judges it.
        return False


def _text(program: Any) -> str:
    return str(ir.python_print(program, format=False))
