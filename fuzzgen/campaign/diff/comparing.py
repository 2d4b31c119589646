"""The check of `diff`: it runs one program on both compilers, and says how they differ on it."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from math import comb

from fuzzgen.campaign.diff.sides import Pythons, Sides, sides_of
from fuzzgen.campaign.sources import Drawn
from fuzzgen.judge.run import Metric
from fuzzgen.run.job import Job
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.runner import Options, in_sample
from fuzzgen.targets.driver import Code, Verdict
from fuzzgen.triage.checking import INTERMITTENT_TRIES
from fuzzgen.triage.known.entries import Known
from fuzzgen.triage.programs import AnyProgram, job_of

_FULL_CHECKS_EVERY = 16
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
    FIXED = "fixed"
    FAILING_DIFFERENTLY = "failing differently"
    FLAKY = "flaky"
    UNCHECKED = "not checked"

    @property
    def is_worse(self) -> bool:
        return self in (Change.NEWLY_FAILING, Change.NO_LONGER_CHECKED)


@dataclass(frozen=True)
class Comparison:
    change: Change
    code_changed: bool | None = None
    """It is None if a side emitted no code, or other code each time."""
    passes: Mapping[str, bool] = field(default_factory=dict)
    """These are the new side's."""
    outcome: Outcome | None = None
    """It is that of the side that does worse."""
    metrics: Mapping[Metric, tuple[float, float]] = field(default_factory=dict)
    """It has the old and the new value of each deterministic metric, for a case that passed on both."""
    times_worse: tuple[int, int] = (0, 0)
    """For a difference that comes and goes, it counts how often the old and the new side did worse."""
    program: AnyProgram | None = None
    """It is sent back only if the sides differ."""


@dataclass(frozen=True)
class TwoCompilers:
    pythons: Pythons

    def examine(self, drawn: Drawn, known: Known) -> Comparison:
        comparison = compare(job_of(drawn.program), sides_of(self.pythons), self.pythons.timeout)
        differs = comparison.change is not Change.NONE or any(old != new for old, new in comparison.metrics.values())
        return replace(comparison, program=drawn.program) if differs else comparison


def compare(job: Job, sides: Sides, timeout: float) -> Comparison:
    options = Options(timeout, latency=False, locate=False, full_checks=False, confirm=False)
    old_code, new_code = sides.old.code(job, options), sides.new.code(job, options)
    code_changed = old_code.digest != new_code.digest if old_code and new_code else None
    passes, sampled = new_code.passes if new_code else {}, in_sample(job.name, _FULL_CHECKS_EVERY)
    if new_code and new_code.decides_values and code_changed is False and not sampled:
        return Comparison(Change.NONE, code_changed, passes)

    is_unsteady = (old_code is None) != (new_code is None)
    if code_changed and old_code and new_code and new_code.decides_values:
        is_unsteady = _varies(job, sides, options, old_code, new_code)
        code_changed = None if is_unsteady else True
    # On cann, only the full checks emit code.
    full_checks = sampled or (old_code is None) != (new_code is None)
    options = replace(options, full_checks=full_checks, latency=sampled or bool(code_changed))
    for _ in range(INTERMITTENT_TRIES if is_unsteady else 1):
        first = _round(job, sides, options)
        if first.change is not Change.NONE:
            break
    is_different = first.change.is_worse or first.change is Change.FIXED
    if is_different or any(old != new for old, new in first.metrics.values()):
        first = _confirmed(first, job, sides, replace(options, confirm=True))
    return replace(first, code_changed=code_changed, passes=passes)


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
    outcome = next((each for each in (new, old) if each.verdict is not Verdict.PASS), None)
    return Comparison(_change(old, new), outcome=outcome, metrics=deterministic_metrics(old, new))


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
    if new.verdict is Verdict.PASS:
        return Change.FIXED if old.harm else Change.NONE
    if new.harm is None:
        return Change.UNCHECKED
    return Change.NONE if old.failure == new.failure else Change.FAILING_DIFFERENTLY
