"""Runs the reproducer of a known bug on two compilers, and says what the change between them did to that bug."""

from dataclasses import dataclass
from enum import Enum

from fuzzgen.run.other_python import OtherPython
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.runner import AnyRunner, Options, Runner
from fuzzgen.targets.driver import Verdict
from fuzzgen.triage.checking import INTERMITTENT_TRIES
from fuzzgen.triage.known.entries import KnownBug
from fuzzgen.triage.rechecking import Rechecked, Reproducer, Status

_TRIES = {Status.FIXED: INTERMITTENT_TRIES, Status.FAILING_DIFFERENTLY: 2}
"""A change that breaks much makes most reproducers fail differently, so those get few."""


class Fate(str, Enum):
    FIXED = "fixed"
    BROUGHT_BACK = "brought_back"
    FAILING_DIFFERENTLY = "failing_differently"
    """Its own failure is gone, but the reproducer does not get past the check in which that showed."""
    IN_BOTH = "in_both"
    IN_NEITHER = "in_neither"
    CANNOT_TELL = "cannot_tell"


@dataclass(frozen=True)
class BugOnBothSides:
    bug: KnownBug
    fate: Fate
    now: Outcome
    is_worse: bool
    """The reproducer does worse on the new side, whether by this bug or by another."""

    @property
    def is_unknown_on_both(self) -> bool:
        return self.now.verdict in (Verdict.INCONCLUSIVE, Verdict.ERROR) and not self.is_worse


def recheck_on_both(bug: KnownBug, old: OtherPython, new: OtherPython | Runner, timeout: float) -> BugOnBothSides:
    has_assembler = all((build := each.compiler.build) and build.assembler for each in (old, new))
    reproducer, options = Reproducer(bug, has_assembler=has_assembler), Options(timeout, confirm=False)

    def surely(runner: AnyRunner, first: Rechecked, other: Rechecked) -> Rechecked:
        """Some bugs show in only some compiles, so one that the other side has is looked for again."""
        is_in_doubt = first.status.is_gone and other.status is Status.STILL_FAILING
        tries = _TRIES[first.status] if is_in_doubt and first.outcome.verdict is not Verdict.TIMEOUT else 0
        again = (reproducer.recheck(runner, options) for _ in range(tries))
        return next((each for each in again if each.status is Status.STILL_FAILING), first)

    before, after = reproducer.recheck(old, options), reproducer.recheck(new, options)
    before, after = surely(old, before, after), surely(new, after, before)
    is_worse = after.outcome.is_worse_than(before.outcome)
    return BugOnBothSides(bug, _fate(before.status, after.status, is_worse), after.outcome, is_worse)


def _fate(before: Status, after: Status, is_worse: bool) -> Fate:
    if before.is_gone and after.is_gone:
        return Fate.IN_NEITHER
    if before is after is Status.STILL_FAILING:
        return Fate.IN_BOTH
    if before is Status.STILL_FAILING and after.is_gone:
        return Fate.FIXED if after is Status.FIXED else Fate.FAILING_DIFFERENTLY
    if before.is_gone and after is Status.STILL_FAILING:
        # If the reproducer does no worse, another failure only stood in front of this one.
        return Fate.BROUGHT_BACK if is_worse else Fate.IN_BOTH
    return Fate.CANNOT_TELL
