import json

import pytest

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.results import read_run
from fuzzgen.latency_judge.rules import judge
from fuzzgen.latency_judge.run import Metric
from tests.latency_judge.samples import save


@pytest.fixture
def read(tmp_path):
    def read_rows(*rows, metric=None):
        return read_run(save(tmp_path / "r.json", {"context": {}, "benchmarks": rows}), metric)

    return read_rows


def row(name, time, unit="ns", **fields):
    return {"name": name, "run_name": name, "real_time": time, "cpu_time": time / 2, "time_unit": unit} | fields


def aggregate(name, kind, time):
    return row(name, time, run_type="aggregate", aggregate_name=kind) | {"name": f"{name}_{kind}"}


def test_every_unit_is_converted_to_nanoseconds(read):
    rows = [row(unit, 2, unit) for unit in ("ns", "us", "ms", "s")]
    assert read(*rows).measured == {"ns": 2, "us": 2e3, "ms": 2e6, "s": 2e9}
    on_the_cpu = read(*rows, metric="cpu_time")
    assert (on_the_cpu.measured["us"], on_the_cpu.metric) == (1e3, Metric("cpu_time", "ns"))


def test_repetitions_count_by_their_median_and_other_aggregates_are_no_cases(read):
    repeated = [row("a", 1), row("a", 9), row("a", 2), aggregate("a", "mean", 4), aggregate("a", "stddev", 3)]
    only_aggregates = [aggregate("b", "mean", 7), aggregate("b", "median", 5), aggregate("b", "cv", 0.1)]
    complexity = {"name": "c_BigO", "run_name": "c", "aggregate_name": "BigO", "real_coefficient": 1}
    assert read(*repeated, *only_aggregates, complexity).measured == {"a": 2, "b": 5}


@pytest.mark.parametrize(("key", "status"), [("error_occurred", "error"), ("skipped", "skipped")])
def test_a_benchmark_that_no_longer_runs_is_a_regression(read, key, status):
    old, new = read(row("a", 1)), read(row("a", 1), row("a", 0, **{key: True}))
    assert judge([old], [new]).changes.newly_failing == {"a": status}


@pytest.mark.parametrize(("bad", "cause"), [(row("a", 1, "min"), "time_unit 'min'"), ({}, "has no name")])
def test_a_row_that_cannot_be_read_is_refused(read, bad, cause):
    with pytest.raises(InputError, match=rf"benchmarks\[0\].* {cause}"):
        read(bad)


@pytest.mark.parametrize("counter", ["threads", "skipped", "error_occurred", "real_time", "name", "time_unit"])
def test_a_counter_may_have_the_name_of_a_fixed_key(tmp_path, counter):
    fixed = json.dumps(row("a", 5, iterations=3, threads=1)).removesuffix("}")
    (tmp_path / "r.json").write_text(f'{{"context": {{}}, "benchmarks": [{fixed}, "{counter}": 3.0e+00}}]}}')
    run = read_run(tmp_path / "r.json")
    assert (run.measured, run.failures) == ({"a": 5}, {})


def test_benchmarks_of_one_name_do_not_hide_each_other(read):
    rows = [row("a", time, family_index=family) for family, time in [(4, 1), (4, 3), (5, 100), (6, 1)]]
    assert read(*rows).measured == {"a": 2, "a #2": 100, "a #3": 1}
