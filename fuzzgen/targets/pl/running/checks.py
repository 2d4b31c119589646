"""PyPTO's own checks of each pass, its verifiers and its round trip, run once for each distinct program."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

from pypto import ir
from pypto.pypto_core import passes

from fuzzgen.targets.driver import PARSE, Failure, Harm
from fuzzgen.targets.pl.dialect import api
from fuzzgen.targets.pl.dialect.language import FULL_CHECKS, ROUND_TRIP
from fuzzgen.targets.pl.running.compiler import Source, Trace, build, printed
from fuzzgen.targets.pl.running.failures import round_trip_failure, verifier_failure


@dataclass
class Version:
    """A program, from the stage that made it up to the pass that changes it."""

    stage: str
    program: Any
    claims: list[tuple[str, Any]]
    """The properties that it must have, each set with the stage that is to blame if it does not."""
    is_kept: bool = False
    """Some pass left it as it was."""


def check_each_pass(source: Source, suspect: str | None = None) -> None:
    """Compiles, and then runs all verifiers and the round trip on what each pass left."""
    trace = Trace()
    try:
        build(source, trace)
    finally:
        # Also when the compiler raised: often it only trips over what an earlier pass left broken.
        history = versions(source, trace)
        for version in history:
            _verify(version)
    if api.can(ROUND_TRIP):
        check_round_trips([version for version in history if suspect in (None, version.stage)])


def lasting_complaint(history: list[Version]) -> Failure | None:
    """Returns the first complaint of a verifier that also holds for the last version of the program.

    What a later pass has repaired cannot be the cause of a failure after that pass.
    """
    for version in history:
        for stage, properties in version.claims:
            complaint = _complaint(version.program, stage, properties)
            last = complaint and _complaint(history[-1].program, stage, properties)
            if complaint and last and last.symptom == complaint.symptom:
                return complaint
    return None


def check_round_trips(history: list[Version]) -> None:
    """They are checked in order, without bisecting: a later pass often removes the construct that an earlier one broke.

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


def versions(source: Source, trace: Trace) -> list[Version]:
    """Most passes have nothing to do in a given program, and checking it again would tell nothing new."""
    verifies = api.can(FULL_CHECKS)
    structural = passes.get_structural_properties() if verifies else None
    found = [Version(PARSE, source.program, [(PARSE, structural)])]
    for snapshot in trace.snapshots:
        found[-1].claims.append((found[-1].stage, snapshot.required))
        if not snapshot.changed and _prints_the_same(found[-1].program, snapshot.program):
            found[-1].is_kept = True
        else:
            found.append(Version(snapshot.stage, snapshot.program, [(snapshot.stage, structural)]))
        found[-1].claims.append((snapshot.stage, snapshot.produced))
    return found if verifies else [replace(version, claims=[]) for version in found]


def _verify(version: Version) -> None:
    """Checks what `VerificationInstrument` demands before and after each pass, each property once."""
    if not version.claims:
        return
    verified = passes.IRPropertySet()
    for stage, properties in version.claims:
        if complaint := _complaint(version.program, stage, properties.difference(verified)):
            raise complaint
        verified = verified.union_with(properties)


def _complaint(program: Any, stage: str, properties: Any) -> Failure | None:
    try:
        passes.PropertyVerifierRegistry.verify_or_throw(properties, program)
    except MemoryError:
        raise
    except Exception as error:
        return replace(verifier_failure(str(error), stage), harm=Harm.OPTIONAL_CHECK)
    return None


def _prints_the_same(old: Any, new: Any) -> bool:
    """Structural equality ignores names. An unprintable program counts as new, and the round trip judges it."""
    if old is new:
        return True
    text = printed(old)
    return bool(text) and text == printed(new)
