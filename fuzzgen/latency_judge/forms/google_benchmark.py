"""Reads the JSON that Google Benchmark writes for `--benchmark_format=json` and `--benchmark_out`."""

import math
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.forms.values import as_number, member, text_member, time_member
from fuzzgen.latency_judge.run import NANOSECONDS, Metric, Run, choose_metric

_METRICS = ["real_time", "cpu_time"]
_REPETITION = "repetition"
_BEST_SOURCE_FIRST = [_REPETITION, "median", "mean"]
"""The other aggregates, such as `stddev` and `BigO`, are not latencies."""


def is_google_benchmark(document: Any) -> bool:
    benchmarks = member(document, "benchmarks")
    if not isinstance(benchmarks, list):
        return False
    return "context" in document or any(member(row, "real_time") is not None for row in benchmarks)


def has_counters(members: dict[str, Any]) -> bool:
    """Says whether a JSON object is a benchmark's row.

    Its counters come last, and one may be named like a fixed key.
    """
    return "time_unit" in members and "iterations" in members


def parse_google_benchmark(document: dict[str, Any], path: Path, wanted: str | None) -> Run:
    """A benchmark that was repeated counts by its median."""
    metric = choose_metric(wanted, _METRICS, path)
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    failures: dict[str, str] = {}
    instances: dict[str, list[object]] = defaultdict(list)
    for position, row in enumerate(document["benchmarks"]):
        place = f"{path}: benchmarks[{position}]"
        name = text_member(row, "run_name") or text_member(row, "name")
        if name is None:
            raise InputError(f"{place} has no name")
        source = text_member(row, "aggregate_name") or _REPETITION
        if source not in _BEST_SOURCE_FIRST:
            continue
        name = _numbered(name, (row.get("family_index"), row.get("per_family_instance_index")), instances[name])
        # A counter is always a number, so `true` is the library's own word.
        if row.get("error_occurred") is True:
            failures[name] = "error"
        elif row.get("skipped") is True:
            failures[name] = "skipped"
        else:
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


def _numbered(name: str, instance: object, instances: list[object]) -> str:
    """Two benchmarks may be registered under one name. As repetitions of one case, they would hide each other."""
    if instance not in instances:
        instances.append(instance)
    position = instances.index(instance)
    return f"{name} #{position + 1}" if position else name


def _nanoseconds(row: dict[str, Any], metric: str, place: str) -> float:
    """Each row has a unit of its own, and it may differ between two runs."""
    unit = str(row.get("time_unit", "ns"))
    if unit not in NANOSECONDS:
        raise InputError(f"{place}: the time_unit {unit!r:.40} is not one of {', '.join(NANOSECONDS)}")
    return as_number(row.get(metric)) * NANOSECONDS[unit]


def _median_time(by_source: dict[str, list[float]]) -> float:
    times = by_source[min(by_source, key=_BEST_SOURCE_FIRST.index)]
    return math.nan if any(map(math.isnan, times)) else statistics.median(times)
