"""The check of `diff`: it runs one program on both compilers, and says how they differ on it."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from math import comb

from fuzzgen.campaign.diff.known_bugs import BugOnBothSides, recheck_on_both
from fuzzgen.campaign.diff.sides import Pythons, Sides, sides_of
from fuzzgen.campaign.sources import Drawn
from fuzzgen.campaign.worker import Packed
from fuzzgen.latency_judge.run import Metric
from fuzzgen.run.job import Job
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.runner import Options, in_sample
from fuzzgen.targets.areas import Area
from fuzzgen.targets.driver import Code, Verdict
from fuzzgen.triage.attribution import suspects_of, without_known_bugs
from fuzzgen.triage.checking import INTERMITTENT_TRIES, Checker, Failing
from fuzzgen.triage.known.entries import Known, KnownBug
from fuzzgen.triage.programs import AnyProgram, job_of
from fuzzgen.triage.rechecking import gets_past

_FULL_CHECKS_EVERY = 16
_FULL_CHECKS_AT_THE_CHANGE = 4
"""One in so many of the cases that reach the change gets them, since the IR can break without a trace in the code."""
_REPEATS = 2
"""A difference counts at once if it shows again so many times in a row."""
_MOST_ROUNDS = 60
"""A difference that comes and goes gets so many more runs on each side."""
_BY_CHANCE = 0.005
_MUCH_FASTER = 4
"""A hang is too slow to repeat. It counts if the other side is this many times faster than the time limit."""


class Change(str, Enum):
    NONE = "unchanged"
    NEWLY_FAILING = "newly failing"
    NO_LONGER_CHECKED = "no longer checked"
    KNOWN = "newly failing by a known bug"
    ACCEPTED = "accepted"
    FIXED = "fixed"
    FAILING_DIFFERENTLY = "failing differently"
    FLAKY = "flaky"
    UNCHECKED = "not checked"

    @property
    def is_worse(self) -> bool:
        return self in (Change.NEWLY_FAILING, Change.NO_LONGER_CHECKED)

    @property
    def is_a_difference(self) -> bool:
        return self not in (Change.NONE, Change.FLAKY, Change.UNCHECKED)


@dataclass(frozen=True)
class Comparison:
    change: Change
    code_changed: bool | None = None
    """It is None if a side emitted no code, or other code each time."""
    passes: Mapping[str, bool] = field(default_factory=dict)
    """A pass counts if it changes the program on either side."""
    outcome: Outcome | None = None
    """It is that of the side that does worse."""
    metrics: Mapping[Metric, tuple[float, float]] = field(default_factory=dict)
    """It has the old and the new value of each deterministic metric, for a case that passed on both."""
    times_worse: tuple[int, int] = (0, 0)
    """For a difference that comes and goes, it counts how often the old and the new side did worse."""
    program: AnyProgram | None = None
    """It is sent back only if the sides differ."""
    had_full_checks: bool = False
    known_bug: str | None = None
    is_suspected: bool = False
    """It has the trigger and the symptom of a bug that both sides have, and only triage can tell if that is why."""

    @property
    def differs(self) -> bool:
        return bool(self.code_changed) or self.change.is_a_difference


@dataclass(frozen=True)
class TwoCompilers:
    pythons: Pythons
    areas: tuple[Area, ...] = ()

    def recheck(self, bug: KnownBug) -> BugOnBothSides:
        sides = sides_of(self.pythons)
        return recheck_on_both(bug, sides.old, sides.new, self.pythons.timeout)

    def examine_reproducer(self, bug: KnownBug, packed: Packed[Comparison]) -> Comparison:
        return self._examined(bug.reproducer(), packed.setup().known, lambda _: True)

    def examine(self, drawn: Drawn, known: Known) -> Comparison:
        def gets_full_checks(passes: Mapping[str, bool]) -> bool:
            areas = (each for each in self.areas if in_sample(drawn.program.name, _FULL_CHECKS_AT_THE_CHANGE))
            return any(
                each.needs_full_checks or each.is_reached_by(drawn.features, drawn.ops, passes) for each in areas
            )

        return self._examined(drawn.program, known, gets_full_checks)

    def _examined(self, program: AnyProgram, known: Known, gets_full_checks: "_Choice") -> Comparison:
        sides, timeout = sides_of(self.pythons), self.pythons.timeout
        comparison = compare(job_of(program), sides, timeout, gets_full_checks)
        if comparison.change is Change.NONE and all(old == new for old, new in comparison.metrics.values()):
            return comparison
        comparison = replace(comparison, program=program)
        if comparison.change is not Change.NEWLY_FAILING or not comparison.outcome:
            return comparison
        failing = Failing(program, comparison.outcome)
        if not suspects_of(failing, known):
            return comparison
        # Every run of a hang is slow, and one run says little of a flaky case. Those are left to triage.
        if failing.outcome.verdict is not Verdict.TIMEOUT and not any(comparison.times_worse):
            cause = without_known_bugs(failing, Checker.of(failing, sides.new, Options(timeout), sides.old), known)
            if isinstance(cause, KnownBug):
                return replace(comparison, change=Change.KNOWN, known_bug=cause.id)
        return replace(comparison, is_suspected=True)


_Choice = Callable[[Mapping[str, bool]], bool]
"""It takes the passes, each with whether it changed the program."""


def compare(job: Job, sides: Sides, timeout: float, gets_full_checks: _Choice = lambda _: False) -> Comparison:
    """A fixed sample of the jobs gets the full checks in any case."""
    options = Options(timeout, latency=False, locate=False, full_checks=False, confirm=False)
    old_code, new_code = sides.old.code(job, options), sides.new.code(job, options)
    code_changed = old_code.digest != new_code.digest if old_code and new_code else None
    old_passes, new_passes = (code.passes if code else {} for code in (old_code, new_code))
    passes = {name: any((old_passes.get(name), new_passes.get(name))) for name in {**new_passes, **old_passes}}
    only_the_ir_changed = bool(old_code and new_code and not code_changed and old_code.last_ir != new_code.last_ir)
    sampled, is_chosen = in_sample(job.name, _FULL_CHECKS_EVERY), only_the_ir_changed or gets_full_checks(passes)
    is_the_same = new_code and new_code.decides_values and code_changed is False and not sampled
    if is_the_same and (not is_chosen or sides.new.check(job, replace(options, full_checks=True)).harm is None):
        return Comparison(Change.NONE, code_changed, passes, had_full_checks=is_chosen)

    is_unsteady = (old_code is None) != (new_code is None)
    if code_changed and old_code and new_code and new_code.decides_values:
        is_unsteady = _varies(job, sides, options, old_code, new_code)
        code_changed = None if is_unsteady else True
    # On cann, only the full checks emit code.
    full_checks = sampled or is_chosen or (old_code is None) != (new_code is None)
    options = replace(options, full_checks=full_checks, latency=sampled or bool(code_changed))
    comparison = _on_both(job, sides, options, INTERMITTENT_TRIES if is_unsteady else 1)
    return replace(comparison, code_changed=code_changed, passes=passes, had_full_checks=full_checks)


def _on_both(job: Job, sides: Sides, options: Options, tries: int) -> Comparison:
    """Looks for a difference so many times, and confirms the first that shows."""
    for _ in range(tries):
        first = _round(job, sides, options)
        if first.change is not Change.NONE:
            break
    is_different = first.change.is_worse or first.change is Change.FIXED
    if is_different or any(old != new for old, new in first.metrics.values()):
        return _confirmed(first, job, sides, replace(options, confirm=True))
    return first


def is_beyond_chance(old_side: int, new_side: int) -> bool:
    """Says whether the new side did worse so much more often that two equal compilers would hardly ever do that."""
    total = old_side + new_side
    return sum(comb(total, count) for count in range(new_side, total + 1)) / (1 << total) < _BY_CHANCE


def deterministic_metrics(old: Outcome, new: Outcome) -> dict[Metric, tuple[float, float]]:
    before, after = _deterministic(old), _deterministic(new)
    return {metric: (before[metric], after[metric]) for metric in before if metric in after}


def _varies(job: Job, sides: Sides, options: Options, old: Code, new: Code) -> bool:
    """pl orders some names and declarations differently from one compile to the next."""
    return any(
        side.code(job, options) != first
        for side, first in ((sides.old, old), (sides.new, new))
        for _ in range(_REPEATS)
    )


def _round(job: Job, sides: Sides, options: Options) -> Comparison:
    old, new = sides.old.check(job, options), sides.new.check(job, options)
    change = _change(old, new)
    outcome = next((each for each in (new, old) if each.verdict is not Verdict.PASS), None)
    outcome = old if change is Change.FIXED else outcome
    return Comparison(change, outcome=outcome, metrics=deterministic_metrics(old, new))


def _confirmed(first: Comparison, job: Job, sides: Sides, options: Options) -> Comparison:
    """A compiler that varies from run to run would differ even from itself, so one difference proves nothing."""
    if first.outcome and first.outcome.verdict is Verdict.TIMEOUT:
        quick_side = sides.old if first.change.is_worse else sides.new
        hurried = quick_side.check(job, replace(options, timeout=options.timeout / _MUCH_FASTER))
        return first if hurried.verdict is not Verdict.TIMEOUT else Comparison(Change.FLAKY)
    rounds = [first]
    while len(rounds) <= _REPEATS and (rounds[-1].change, rounds[-1].metrics) == (first.change, first.metrics):
        rounds.append(_round(job, sides, options))
    if (rounds[-1].change, rounds[-1].metrics) == (first.change, first.metrics):
        return rounds[-1]
    return _counted(rounds, job, sides, options)


def _counted(rounds: list[Comparison], job: Job, sides: Sides, options: Options) -> Comparison:
    """It goes on until the new side has clearly done worse, or the old side has failed too."""

    def times_worse() -> tuple[int, int]:
        old_side = sum(not each.change.is_worse and each.outcome is not None for each in rounds)
        return old_side, sum(each.change.is_worse for each in rounds)

    while (
        times_worse()[1]
        and not times_worse()[0]
        and not is_beyond_chance(*times_worse())
        and len(rounds) < _MOST_ROUNDS
    ):
        rounds.append(_round(job, sides, options))
    worse = next((each for each in rounds if each.change.is_worse), Comparison(Change.FLAKY))
    change = worse.change if is_beyond_chance(*times_worse()) else Change.FLAKY
    return Comparison(change, outcome=worse.outcome, times_worse=times_worse())


def _deterministic(outcome: Outcome) -> dict[Metric, float]:
    measurements = [outcome.latency, *outcome.others] if outcome.latency else outcome.others
    exact = (each for each in measurements if each.deterministic)
    return {Metric(each.metric, each.unit, deterministic=True): statistics.median(each.samples) for each in exact}


def _change(old: Outcome, new: Outcome) -> Change:
    if new.is_worse_than(old):
        return Change.NEWLY_FAILING if new.harm else Change.NO_LONGER_CHECKED
    if new.harm and old.failure == new.failure:
        return Change.NONE
    if gets_past(old.harm, new):
        return Change.FIXED if old.harm else Change.NONE
    return Change.FAILING_DIFFERENTLY if new.harm else Change.UNCHECKED
