"""The runs of one side of a comparison, gathered by case."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fuzzgen.errors import InputError
from fuzzgen.judge.run import Metric, Run


@dataclass(frozen=True)
class Side:
    runs: Sequence[Run]
    latencies: Mapping[str, list[float]]
    """Each case's finite, positive latencies: one for each run that has one."""
    dropped: frozenset[str]
    """Cases that have a result but no such latency."""
    passed: frozenset[str]
    """Cases that passed, and failed in no run."""
    failures: Mapping[str, str]

    def middle(self, name: str) -> float:
        """The case's median latency."""
        values = sorted(self.latencies[name])
        below, above = values[(len(values) - 1) // 2], values[len(values) // 2]
        return below + (above - below) / 2


def usable(latency: float) -> bool:
    return 0 < latency < math.inf


def gather(runs: Sequence[Run]) -> Side:
    latencies: dict[str, list[float]] = defaultdict(list)
    for run in runs:
        for name, latency in run.measured.items():
            if usable(latency):
                latencies[name].append(latency)
    failures = {name: status for run in runs for name, status in run.failures.items()}
    passed = frozenset(latencies).union(*(run.passed or () for run in runs)).difference(failures)
    dropped = frozenset(name for run in runs for name in run.measured if name not in latencies)
    return Side(runs, dict(latencies), dropped, passed, failures)


def shared_metric(runs: Sequence[Run]) -> Metric:
    """The metric of all the runs. One that states none is taken to have that of the others."""
    named = [run for run in runs if run.metric.name]
    with_unit = [run for run in runs if run.metric.unit]
    unlike = [(named[0], run) for run in named if run.metric.name != named[0].metric.name]
    unlike += [(with_unit[0], run) for run in with_unit if run.metric.unit != with_unit[0].metric.unit]
    if unlike:
        one, other = unlike[0]
        raise InputError(
            f"{one.path} holds {one.metric}, but {other.path} holds {other.metric}. "
            "Unlike metrics or units cannot be compared; --metric picks one that both have."
        )
    timed = [run for run in runs if run.measured or run.metric.name]
    return Metric(
        named[0].metric.name if named else None,
        with_unit[0].metric.unit if with_unit else None,
        deterministic=bool(timed) and all(run.metric.deterministic for run in timed),
    )
