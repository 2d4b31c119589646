"""The regression rules, and the choice among them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from fuzzgen.errors import InputError
from fuzzgen.judge.run import Metric, Run
from fuzzgen.judge.side import Side, gather, shared_metric, usable

RULES = ("auto", "tilelang", "exact", "noise")
THRESHOLD = 0.90
CONFIDENCE = 0.995
"""Of `noise`. Its two tests each look at one tail, so together they alarm on at most 0.5% of equal runs."""
_NOISE_RUNS = 3
_LARGEST_LOG = 700.0


@dataclass(frozen=True)
class Speedup:
    value: float
    interval: tuple[float, float] | None = None
    slow: bool = False


@dataclass(frozen=True)
class Row:
    name: str
    old: float
    new: float
    speedup: Speedup


@dataclass(frozen=True)
class Judgement:
    rule: str
    why: str | None
    """Why `auto` chose the rule. None when the user chose it."""
    threshold: float
    min_count: int
    metric: Metric
    old: Side
    new: Side
    rows: Sequence[Row]
    geomean: Speedup | None
    newly_failing: Mapping[str, str] = field(default_factory=dict)
    only_old: Sequence[str] = ()
    only_new: Sequence[str] = ()
    nothing_compared: bool = False

    @property
    def slow(self) -> list[Row]:
        return [row for row in self.rows if row.speedup.slow]

    @property
    def all_slower(self) -> bool:
        return self.geomean is not None and self.geomean.slow

    @property
    def regression(self) -> bool:
        return len(self.slow) >= self.min_count or self.all_slower or bool(self.newly_failing)


def judge(
    old_runs: Sequence[Run],
    new_runs: Sequence[Run],
    rule: str = "auto",
    threshold: float = THRESHOLD,
    min_count: int | None = None,
) -> Judgement:
    metric = shared_metric([*old_runs, *new_runs])
    old, new = gather(old_runs), gather(new_runs)
    names = sorted(old.latencies.keys() & new.latencies.keys())
    repeats = max((_repeats(name, old, new) for name in names), default=0)
    chosen, why = _choose(metric, repeats) if rule == "auto" else (rule, None)

    geomean: Speedup | None
    if chosen == "noise" and names:
        if repeats < _NOISE_RUNS:
            raise InputError(
                f"--rule noise needs {_NOISE_RUNS} runs of the same cases on each side, and has {repeats}. "
                "Repeat --old and --new, or name folders."
            )
        rows, geomean = _against_noise(names, old, new, threshold)
    else:
        rows = [_median_row(name, old, new, threshold) for name in names]
        geomean = Speedup(_geomean(rows)) if rows else None
    if min_count is None:
        min_count = 2 if chosen == "tilelang" else 1
    judgement = Judgement(chosen, why, threshold, min_count, metric, old, new, rows, geomean)
    return judgement if rule == "tilelang" else _with_verdicts(judgement)


def _repeats(name: str, old: Side, new: Side) -> int:
    return min(len(old.latencies[name]), len(new.latencies[name]))


def _choose(metric: Metric, repeats: int) -> tuple[str, str]:
    if metric.deterministic:
        return "exact", "the metric is deterministic"
    if repeats >= _NOISE_RUNS:
        return "noise", f"{_NOISE_RUNS} or more runs a side show the noise"
    return "tilelang", f"fewer than {_NOISE_RUNS} runs a side do not show the noise"


def _median_row(name: str, old: Side, new: Side, threshold: float) -> Row:
    before, after = old.middle(name), new.middle(name)
    return Row(name, before, after, Speedup(before / after, slow=before / after < threshold))


def _geomean(rows: Sequence[Row]) -> float:
    mean = math.fsum(math.log(row.old) - math.log(row.new) for row in rows) / len(rows)
    return math.exp(min(mean, _LARGEST_LOG))


def _against_noise(names: list[str], old: Side, new: Side, threshold: float) -> tuple[list[Row], Speedup]:
    # NumPy and SciPy take longer to import than the other rules take to finish.
    from fuzzgen.judge.noise import estimate

    def tested(value: float, interval: tuple[float, float], below: float) -> Speedup:
        return Speedup(value, interval, slow=value < below and interval[1] < 1)

    repeated = [name for name in names if _repeats(name, old, new) > 1]
    found = estimate(_by_run(repeated, old), _by_run(repeated, new), CONFIDENCE)
    rows = {
        name: Row(name, before, after, tested(before / after, interval, threshold))
        for name, before, after, interval in zip(repeated, found.old, found.new, found.intervals, strict=True)
    }
    # A loss that every case shares matters at a smaller size than one case's: a quarter, on the log scale.
    geomean = tested(_geomean(list(rows.values())), found.overall, threshold**0.25)
    return [rows.get(name) or _median_row(name, old, new, threshold=0) for name in names], geomean


def _by_run(names: list[str], side: Side) -> list[list[float]]:
    return [
        [latency if usable(latency := run.measured.get(name, 0)) else math.nan for name in names] for run in side.runs
    ]


def _with_verdicts(judgement: Judgement) -> Judgement:
    """Add what TileLang's rule does not look at: failures, and cases that came or went."""
    old, new = judgement.old, judgement.new
    old_names, new_names = ({*side.passed, *side.failures, *side.dropped} for side in (old, new))
    failing = {name: status for name, status in new.failures.items() if name in old.passed}
    if not old.passed <= new_names and all(run.passed is None for run in new.runs):
        # TileLang keys a failure by an id of its own. Results went and failures came: they are those cases.
        failing |= {name: status for name, status in new.failures.items() if name not in old_names}
    untimed = not any(run.measured for run in [*old.runs, *new.runs])
    return replace(
        judgement,
        newly_failing=dict(sorted(failing.items())),
        only_old=sorted(old_names - new_names),
        only_new=sorted(new_names - old_names - failing.keys()),
        nothing_compared=old.passed.isdisjoint(new_names) if untimed else not judgement.rows,
    )
