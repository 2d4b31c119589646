"""The rules that decide whether there is a regression, and the choice among them. They need no files."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.cases import Cases
from fuzzgen.latency_judge.changes import Changes, find_changes
from fuzzgen.latency_judge.run import Metric, Run
from fuzzgen.latency_judge.side import Side, gather, shared_metric

RULES = ("auto", "tilelang", "exact", "coarse", "noise")
THRESHOLD = 0.90
CONFIDENCE = 0.995
"""Of `noise`. Its two tests each look at one tail, so together they alarm on at most 0.5% of equal runs."""
_NOISE_RUNS = 3
_MUCH_SLOWER = 3
"""A case is much slower below this power of the threshold, 0.729 by default. A real outlier of TileLang's is 0.769."""
_LARGEST_LOG = 700.0
"""`math.exp` overflows a little above this."""


@dataclass(frozen=True)
class Speedup:
    value: float
    interval: tuple[float, float] | None = None
    slow: bool = False


@dataclass(frozen=True)
class Row:
    """A case that has a latency on both sides."""

    name: str
    old: float
    new: float
    speedup: Speedup


@dataclass(frozen=True)
class Judgement:
    rule: str
    why: str | None
    """Why `auto` chose the rule. None when the user chose it."""
    strict: bool
    """False where TileLang's users get the verdict and the report that they know."""
    threshold: float
    min_count: int
    much_slower: float | None
    """Under `coarse`, the speedup below which one case is enough."""
    metric: Metric
    old: Side
    new: Side
    rows: Sequence[Row]
    geomean: Speedup | None
    changes: Changes
    """Empty under `--rule tilelang`, which looks at latencies alone."""
    notes: Sequence[str] = ()
    """On how the runs and the cases were chosen."""

    @property
    def slow(self) -> list[Row]:
        return [row for row in self.rows if row.speedup.slow]

    @property
    def geomean_slow(self) -> bool:
        return self.geomean is not None and self.geomean.slow

    @property
    def regression(self) -> bool:
        slow = self.slow
        one_is_enough = any(row.speedup.value < (self.much_slower or 0) for row in slow)
        return len(slow) >= self.min_count or one_is_enough or self.geomean_slow or bool(self.changes.newly_failing)


def judge(
    old_runs: Sequence[Run],
    new_runs: Sequence[Run],
    rule: str = "auto",
    threshold: float = THRESHOLD,
    min_count: int | None = None,
    cases: Cases | None = None,
) -> Judgement:
    runs = [*old_runs, *new_runs]
    metric = shared_metric(runs)
    left_out = cases.left_out(gather(old_runs).names, gather(new_runs).names) if cases else set()
    old, new = gather(old_runs, left_out), gather(new_runs, left_out)
    strict = not (rule == "tilelang" or (rule == "auto" and all(run.is_tilelangs for run in runs)))
    changes = Changes() if rule == "tilelang" else find_changes(old, new, strict)
    names = sorted(old.latencies.keys() & new.latencies.keys())
    repeats = max((_repeats(name, old, new) for name in names), default=0)
    why = None
    if rule == "auto":
        rule, why = _choose_rule(metric, repeats, strict)
    much_slower = threshold**_MUCH_SLOWER if rule == "coarse" and min_count is None else None
    if min_count is None:
        min_count = 2 if rule in ("tilelang", "coarse") else 1

    geomean: Speedup | None
    if not names:
        rows, geomean = [], None
    elif rule != "noise":
        rows = [_median_row(name, old, new, threshold) for name in names]
        geomean = Speedup(_geomean(rows))
    elif repeats >= _NOISE_RUNS:
        rows, geomean = _against_noise(names, old, new, threshold, strict)
        if strict:
            changes = _with_unproven_losses(changes, rows, old, new, threshold)
    else:
        raise InputError(
            f"--rule noise needs {_NOISE_RUNS} runs of the same cases on each side, and has {repeats}. "
            "Repeat --old and --new, or name folders."
        )
    notes = [f"--only or --exclude left out {len(left_out)} cases"] if left_out else []
    return Judgement(
        rule, why, strict, threshold, min_count, much_slower, metric, old, new, rows, geomean, changes, notes
    )


def _repeats(name: str, old: Side, new: Side) -> int:
    """Returns how many latencies the case has on the side that has fewer."""
    return min(len(old.latencies[name]), len(new.latencies[name]))


def _choose_rule(metric: Metric, repeats: int, strict: bool) -> tuple[str, str]:
    """Returns the rule, and the reason for it."""
    if metric.deterministic:
        return "exact", "the metric is deterministic"
    if repeats >= _NOISE_RUNS:
        return "noise", f"{_NOISE_RUNS} or more runs a side show the noise"
    return "coarse" if strict else "tilelang", f"fewer than {_NOISE_RUNS} runs a side do not show the noise"


def _median_row(name: str, old: Side, new: Side, threshold: float) -> Row:
    before, after = old.median(name), new.median(name)
    speedup = before / after
    return Row(name, before, after, Speedup(speedup, slow=speedup < threshold))


def _geomean(rows: Sequence[Row]) -> float:
    mean = math.fsum(math.log(row.old) - math.log(row.new) for row in rows) / len(rows)
    return math.exp(min(mean, _LARGEST_LOG))


def _against_noise(names: list[str], old: Side, new: Side, threshold: float, strict: bool) -> tuple[list[Row], Speedup]:
    """Returns the cases' rows and the geometric mean, each with an interval."""
    # NumPy and SciPy take longer to import than the other rules take to finish.
    from fuzzgen.latency_judge.noise import estimate

    repeated = [name for name in names if _repeats(name, old, new) > 1]
    estimates = estimate(old.table(repeated), new.table(repeated), CONFIDENCE)
    rows: dict[str, Row] = {}
    for name, before, after, interval in zip(repeated, estimates.old, estimates.new, estimates.intervals, strict=True):
        rows[name] = Row(name, before, after, _tested(before / after, interval, threshold))
    # A loss that every case shares matters at a smaller size than one case's: a quarter of it, on the log scale.
    geomean = _tested(_geomean(list(rows.values())), estimates.overall, threshold**0.25)

    # One latency shows no noise, so such a case has only the test of `coarse` for a single case.
    for name in set(names) - rows.keys():
        rows[name] = _median_row(name, old, new, threshold**_MUCH_SLOWER if strict else 0)
    return [rows[name] for name in names], geomean


def _with_unproven_losses(changes: Changes, rows: Sequence[Row], old: Side, new: Side, threshold: float) -> Changes:
    """A large loss that noise could explain is no regression, but the runs do not show that all is well either.

    Medians decide, so that a spike in one run does not count.
    """
    medians = [_median_row(row.name, old, new, threshold) for row in rows]
    all_lost = _geomean(medians) < threshold
    unproven = {
        row.name: "slower, but too few runs or too much noise to be sure (add runs)"
        for row, median in zip(rows, medians, strict=True)
        if median.speedup.slow
        and not row.speedup.slow
        and (all_lost or row.speedup.interval is None or median.speedup.value < threshold**_MUCH_SLOWER)
    }
    if not unproven:
        return changes
    incomplete = changes.incomplete or "the noise is too large for the number of runs"
    return replace(changes, unchecked=unproven | dict(changes.unchecked), incomplete=incomplete)


def _tested(speedup: float, interval: tuple[float, float], threshold: float) -> Speedup:
    """Slow if the loss is large enough to matter, and noise cannot explain it."""
    _, highest = interval
    return Speedup(speedup, interval, slow=speedup < threshold and highest < 1)
