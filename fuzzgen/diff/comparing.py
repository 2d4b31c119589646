"""Runs one job on both compilers, and says how they differ on it."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

from fuzzgen.diff.sides import Sides
from fuzzgen.judge.run import Metric
from fuzzgen.runner.job import Job
from fuzzgen.runner.other_python import OtherPython
from fuzzgen.runner.outcome import FAILING, Outcome
from fuzzgen.runner.runner import Options, in_sample
from fuzzgen.targets.driver import Code, Verdict

_FULL_CHECKS_EVERY = 16
_REPEATS = 2
"""How often a difference must show again before it counts."""
_MUCH_FASTER = 4
"""A hang is too slow to repeat. It counts if the other side is this many times faster than the time limit."""


class Change(str, Enum):
    NONE = "unchanged"
    NEWLY_FAILING = "newly failing"
    FIXED = "fixed"
    FAILING_DIFFERENTLY = "failing differently"
    FLAKY = "flaky"
    UNCHECKED = "not checked"


@dataclass(frozen=True)
class Comparison:
    change: Change
    code_changed: bool | None
    """None if a side emitted no code, or other code each time."""
    passes: Mapping[str, bool]
    """Of the new side."""
    outcome: Outcome | None = None
    """Of the side that fails or could not be checked."""
    metrics: Mapping[Metric, tuple[float, float]] = field(default_factory=dict)
    """The old and the new value of each deterministic metric, for a case that ran and passed on both."""


def compare(job: Job, sides: Sides, timeout: float) -> Comparison:
    options = Options(timeout, latency=False, locate=False, full_checks=False, confirm=False)
    old_code, new_code = sides.old.code(job, options), sides.new.code(job, options)
    code_changed = old_code.digest != new_code.digest if old_code and new_code else None
    if code_changed and old_code and new_code and new_code.decides_values:
        varies = _varies(sides.old, job, options, old_code) or _varies(sides.new, job, options, new_code)
        code_changed = None if varies else True
    passes = new_code.passes if new_code else {}
    sampled = in_sample(job.name, _FULL_CHECKS_EVERY)
    if new_code and new_code.decides_values and code_changed is False and not sampled:
        return Comparison(Change.NONE, code_changed, passes)

    # On cann, only the full checks emit code.
    one_has_no_code = (old_code is None) != (new_code is None)
    options = replace(options, full_checks=sampled or one_has_no_code, latency=sampled or bool(code_changed))
    old, new = sides.old.check(job, options), sides.new.check(job, options)
    change, metrics = _change(old, new), deterministic_metrics(old, new)
    if change in (Change.NEWLY_FAILING, Change.FIXED) or any(before != after for before, after in metrics.values()):
        if repeated := _repeated(job, sides, replace(options, confirm=True), old, new):
            old, new = repeated
        else:
            change, metrics = Change.FLAKY, {}
    outcome = next((each for each in (new, old) if each.verdict is not Verdict.PASS), None)
    return Comparison(change, code_changed, passes, outcome, metrics)


def _varies(side: OtherPython, job: Job, options: Options, first: Code) -> bool:
    """pl orders some names and declarations differently from one compile to the next."""
    return any(side.code(job, options) != first for _ in range(_REPEATS))


def _repeated(job: Job, sides: Sides, options: Options, old: Outcome, new: Outcome) -> tuple[Outcome, Outcome] | None:
    """None if the difference goes away. A compiler that varies from run to run would differ even from itself."""
    if Verdict.TIMEOUT in (old.verdict, new.verdict):
        quick_side = sides.new if old.verdict is Verdict.TIMEOUT else sides.old
        hurried = quick_side.check(job, replace(options, timeout=options.timeout / _MUCH_FASTER))
        return (old, new) if hurried.verdict is Verdict.PASS else None
    difference = (_change(old, new), deterministic_metrics(old, new))
    for _ in range(_REPEATS):
        old, new = sides.old.check(job, options), sides.new.check(job, options)
        if (_change(old, new), deterministic_metrics(old, new)) != difference:
            return None
    return old, new


def deterministic_metrics(old: Outcome, new: Outcome) -> dict[Metric, tuple[float, float]]:
    before, after = _deterministic(old), _deterministic(new)
    return {metric: (before[metric], after[metric]) for metric in before if metric in after}


def _deterministic(outcome: Outcome) -> dict[Metric, float]:
    measurements = [outcome.latency, *outcome.others] if outcome.latency else outcome.others
    exact = (each for each in measurements if each.deterministic)
    return {Metric(each.metric, each.unit, deterministic=True): statistics.median(each.samples) for each in exact}


def _change(old: Outcome, new: Outcome) -> Change:
    if not {old.verdict, new.verdict} <= {Verdict.PASS, *FAILING}:
        return Change.UNCHECKED
    if old.failure == new.failure:
        return Change.NONE
    if old.verdict is Verdict.PASS:
        return Change.NEWLY_FAILING
    return Change.FIXED if new.verdict is Verdict.PASS else Change.FAILING_DIFFERENTLY
