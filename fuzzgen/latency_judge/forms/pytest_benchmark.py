"""Reads the JSON that pytest-benchmark writes for `--benchmark-json` and `--benchmark-save`."""

from pathlib import Path
from typing import Any

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.forms.values import as_number, member, text_member, time_member
from fuzzgen.latency_judge.run import Metric, Run, choose_metric

_METRICS = ["median", "mean", "min", "max"]


def is_pytest_benchmark(document: Any) -> bool:
    benchmarks = member(document, "benchmarks")
    if not isinstance(benchmarks, list):
        return False
    return "machine_info" in document or any(member(benchmark, "stats") for benchmark in benchmarks)


def parse_pytest_benchmark(document: dict[str, Any], path: Path, wanted: str | None) -> Run:
    metric = choose_metric(wanted, _METRICS, path)
    latencies: dict[str, float] = {}
    for position, benchmark in enumerate(document["benchmarks"]):
        place = f"{path}: benchmarks[{position}]"
        # Tests in two files may have the same `name`.
        name = text_member(benchmark, "fullname") or text_member(benchmark, "name")
        if name is None:
            raise InputError(f"{place} has no name")
        if name in latencies:
            raise InputError(f"{place} repeats the name {name!r:.80}. Keep one run a file.")
        latencies[name] = as_number(member(benchmark.get("stats"), metric))
    return Run(path, latencies, Metric(metric, "s"), created=time_member(document, "datetime"), omits_failures=True)
