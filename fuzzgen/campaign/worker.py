"""What a worker does for any campaign: it draws a program and applies the check, or it triages a failure."""

import gc
import pickle
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from typing import Any, Generic, Protocol, TypeVar

from fuzzgen.campaign.sources import Drawn, Focus, NotGenerated, Source
from fuzzgen.errors import FuzzgenError
from fuzzgen.run.outcome import Outcome
from fuzzgen.targets.driver import Verdict
from fuzzgen.triage.checking import Checker, Failing
from fuzzgen.triage.findings.evidence import Evidence
from fuzzgen.triage.known.entries import Known, KnownBug
from fuzzgen.triage.triage import triage, unreduced

R = TypeVar("R", covariant=True)

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000
"""With Python's own 700, the trees of a case are searched for cycles many times before they are dropped."""


class Check(Protocol[R]):
    """It has one compiler or two."""

    def examine(self, drawn: Drawn, known: Known) -> R | NotGenerated: ...


@dataclass(frozen=True)
class Setup(Generic[R]):
    """All that a worker needs for many cases, so that it can be on another machine."""

    source: Source
    check: Check[R]
    known: Known = field(default_factory=Known)
    """These are the known bugs, and the findings so far."""
    only_named: Known = field(default_factory=Known)
    """These suppress nothing, but a finding names the one that is its cause."""

    def packed(self) -> "Packed[R]":
        return Packed(pickle.dumps(self))


@dataclass(frozen=True)
class Packed(Generic[R]):
    """A setup is large and seldom changes, so a worker unpacks it once and not for each case."""

    data: bytes

    def setup(self) -> Setup[R]:
        setup: Setup[R] = _unpacked(self.data)
        return setup


@lru_cache(maxsize=2)
def _unpacked(data: bytes) -> Any:
    """A cluster's worker has no other moment at which a campaign starts, so the collector is set here."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    return pickle.loads(data)


@dataclass(frozen=True)
class Result(Generic[R]):
    name: str
    features: Sequence[str]
    ops: Sequence[str]
    observed: R


@dataclass(frozen=True)
class Copy:
    of: str
    """It is the id of the known bug or the finding that is the cause."""


def run_case(packed: Packed[R], number: int, focus: Focus, steers: bool = True) -> Result[R] | NotGenerated:
    setup = packed.setup()
    return _examined(setup.source.draw(number, focus, list(setup.known.avoid) if steers else ()), setup)


def run_spellings(
    packed: Packed[R], number: int, focus: Focus, most: int, has_passed: Callable[[R], bool]
) -> list[Result[R] | NotGenerated]:
    """Checks a case in up to `most` spellings. It stops at one that does not pass, since the rest would repeat that."""
    setup, results = packed.setup(), []
    first = setup.source.draw(number, focus, list(setup.known.avoid))
    for drawn in islice(chain([first], first.spellings if isinstance(first, Drawn) else ()), most):
        results.append(result := _examined(drawn, setup))
        if isinstance(result, NotGenerated) or not has_passed(result.observed):
            break
    return results


def _examined(drawn: Drawn | NotGenerated, setup: Setup[R]) -> Result[R] | NotGenerated:
    if isinstance(drawn, NotGenerated):
        return drawn
    observed = setup.check.examine(drawn, setup.known)
    if isinstance(observed, NotGenerated):
        return observed
    return Result(drawn.program.name, drawn.features, drawn.ops, observed)


def concluded(failing: Failing, checker: Checker, known: Known, only_named: Known, seconds: float) -> Copy | Evidence:
    """A fault of fuzzgen's own in triage must neither end the campaign nor lose the failure."""
    try:
        found = triage(failing, checker, known, only_named, seconds)
    except (FuzzgenError, OSError):
        raise
    except Exception as error:
        message = f"While reducing: {failing.outcome.story()}\n{traceback.format_exc()}"
        return unreduced(Failing(failing.program, Outcome(Verdict.ERROR, type(error).__name__, message)))
    return Copy(found.id) if isinstance(found, KnownBug) else found
