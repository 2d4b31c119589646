"""Reads the JSON that Google Benchmark writes for `--benchmark_format=json` and `--benchmark_out`."""

import math
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

from fuzzgen.errors import InputError
from fuzzgen.judge.forms.values import as_number, member, text_member, time_member
from fuzzgen.judge.run import Metric, Run, choose_metric

_METRICS = ["real_time", "cpu_time"]
_NANOSECONDS = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}
_REPETITION = "repetition"
_BEST_SOURCE_FIRST = [_REPETITION, "median", "mean"]
"""The other aggregates, such as `stddev` and `BigO`, are not latencies."""


def is_google_benchmark(document: Any) -> bool:
    benchmarks = member(document, "benchmarks")
    if not isinstance(benchmarks, list):
        return False
    return "context" in document or any(member(row, "real_time") is not None for row in benchmarks)


def parse_google_benchmark(document: dict[str, Any], path: Path, wanted: str | None) -> Run:
    """A benchmark that was repeated counts by its median."""
    metric = choose_metric(wanted, _METRICS, path)
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    failures: dict[str, str] = {}
    for position, row in enumerate(document["benchmarks"]):
        place = f"{path}: benchmarks[{position}]"
        name = text_member(row, "run_name") or text_member(row, "name")
        if name is None:
            raise InputError(f"{place} has no name")
        source = text_member(row, "aggregate_name") or _REPETITION
        if row.get("error_occurred"):
            failures[name] = "error"
        elif row.get("skipped"):
            failures[name] = "skipped"
        elif source in _BEST_SOURCE_FIRST:
            times[name][source].append(_nanoseconds(row, metric, place))
    latencies = {name: _median_time(by_source) for name, by_source in times.items() if name not in failures}
    return Run(
        path,
        latencies,
        Metric(metric, "ns"),
        failures=failures,
        passed=frozenset(latencies),
        created=time_member(document.get("context"), "date"),
    )


def _nanoseconds(row: dict[str, Any], metric: str, place: str) -> float:
    """Each row has a unit of its own, and it may differ between two runs."""
    unit = str(row.get("time_unit", "ns"))
    if unit not in _NANOSECONDS:
        raise InputError(f"{place}: the time_unit {unit!r:.40} is not one of {', '.join(_NANOSECONDS)}")
    return as_number(row.get(metric)) * _NANOSECONDS[unit]


def _median_time(by_source: dict[str, list[float]]) -> float:
    times = by_source[min(by_source, key=_BEST_SOURCE_FIRST.index)]
    return math.nan if any(map(math.isnan, times)) else statistics.median(times)
