"""Runs and results files for the judge's tests."""

import json
from pathlib import Path

from fuzzgen.latency_judge.run import Metric, Run

CYCLES = Metric("modelled_cycles", "cycles", deterministic=True)


def run(latencies, **facts):
    return Run(Path("run.json"), latencies, **facts)


def ours(cycles, failures=None, **changes):
    """A results file as the runner writes it."""
    failures = failures or {}
    return {
        "schema_version": 1,
        "format": 1,
        "git": {"commit": None, "dirty": False},
        "target": "cann",
        "compiler": "0.2.0",
        "metric": "modelled_cycles",
        "unit": "cycles",
        "metrics": {
            "modelled_cycles": {"unit": "cycles", "deterministic": True},
            "compile_time": {"unit": "s", "deterministic": False},
        },
        "results": {
            name: {"latency": n, "samples": [n], "metrics": {"modelled_cycles": n, "compile_time": 0.2}}
            for name, n in cycles.items()
        },
        "failures": {name: {"status": status} for name, status in failures.items()},
        "cases": {name: {"verdict": failures.get(name, "pass")} for name in [*cycles, *failures]},
    } | changes


def untimed(passed, failures=None):
    return ours(dict.fromkeys(passed, 1), failures, metric=None, unit=None, metrics={}, results={})


def save(path, document):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path
