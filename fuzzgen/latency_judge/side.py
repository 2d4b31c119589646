"""The runs of one side of a comparison, gathered by case."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.run import Metric, Run


@dataclass(frozen=True)
class Side:
    runs: Sequence[Run]
    latencies: Mapping[str, list[float]]
    """Each case's finite, positive latencies: one for each run that has one."""
    dropped: frozenset[str]
    """Cases that have a result but no such latency."""
    zero: frozenset[str]
    """Those of them that took less time than the timer can show."""
    passed: frozenset[str]
    """Cases that passed, and failed in no run."""
    failures: Mapping[str, str]
    names: frozenset[str]
    """All the cases."""
    launches: Mapping[str, set[int]]
    """How often the runs that are traces launched each case."""

    def median(self, name: str) -> float:
        values = self.latencies[name]
        low, high = statistics.median_low(values), statistics.median_high(values)
        return low + (high - low) / 2  # Their sum could overflow.

    def table(self, names: Sequence[str]) -> list[list[float]]:
        """Returns a row for each run and a column for each of `names`, with NaN where there is no usable latency."""
        rows = ([run.measured.get(name, math.nan) for name in names] for run in self.runs)
        return [[latency if _is_usable(latency) else math.nan for latency in row] for row in rows]


def _is_usable(latency: float) -> bool:
    return 0 < latency < math.inf


def gather(runs: Sequence[Run], left_out: Set[str] = frozenset()) -> Side:
    latencies: dict[str, list[float]] = defaultdict(list)
    launches: dict[str, set[int]] = defaultdict(set)
    unusable: list[tuple[str, float]] = []
    for run in runs:
        for name, latency in run.measured.items():
            if name in left_out:
                continue
            if _is_usable(latency):
                latencies[name].append(latency)
            else:
                unusable.append((name, latency))
        for name in run.launches.keys() - left_out:
            launches[name].add(run.launches[name])
    failures = {name: status for run in runs for name, status in run.failures.items() if name not in left_out}
    # In a file that does not list its cases, a latency is the only sign that a case passed.
    passed_in_some_run = frozenset(latencies).union(*(run.passed or () for run in runs))
    return Side(
        runs,
        dict(latencies),
        dropped=frozenset(name for name, _ in unusable if name not in latencies),
        zero=frozenset(name for name, latency in unusable if latency == 0 and name not in latencies),
        passed=passed_in_some_run.difference(failures, left_out),
        failures=failures,
        names=frozenset(name for run in runs for name in run.names) - left_out,
        launches=dict(launches),
    )


def shared_metric(runs: Sequence[Run]) -> Metric:
    """Returns the metric of all the runs. TileLang's files state no name or unit, and take those of the others."""
    stating = [run for run in runs if run.measured and not run.is_tilelangs]
    with_unit = next((run for run in stating if run.metric.unit), None)
    if with_unit and (without := next((run for run in stating if not run.metric.unit), None)):
        raise InputError(
            f"{with_unit.path} holds {with_unit.metric}, but {without.path} states no unit. "
            "Write the unit in the title of its column, as in latency(us)."
        )
    timed = [run for run in runs if run.measured or run.metric.name]
    return Metric(
        name=_agreed(runs, lambda metric: metric.name),
        unit=_agreed(runs, lambda metric: metric.unit),
        deterministic=bool(timed) and all(run.metric.deterministic for run in timed),
    )


def _agreed(runs: Sequence[Run], part: Callable[[Metric], str | None]) -> str | None:
    """Returns the `part` of the metric, from the runs that state it. Raises if two of them differ."""
    stating = [run for run in runs if part(run.metric)]
    if not stating:
        return None
    first = stating[0]
    for other in stating:
        if part(other.metric) != part(first.metric):
            raise InputError(
                f"{first.path} holds {first.metric}, but {other.path} holds {other.metric}. "
                "Different metrics or units cannot be compared. --metric chooses one that both have."
            )
    return part(first.metric)
