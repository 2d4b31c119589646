import pytest

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.results import read_run
from fuzzgen.latency_judge.run import Metric
from tests.latency_judge.samples import save


def benchmark(file, median):
    return {"name": "test_sum", "fullname": f"{file}::test_sum", "stats": {"min": median / 2, "median": median}}


def test_a_benchmark_has_its_full_name_and_its_median_in_seconds(tmp_path):
    path = save(tmp_path / "r.json", {"machine_info": {}, "benchmarks": [benchmark("a.py", 2), benchmark("b.py", 4)]})
    run = read_run(path)
    assert (run.measured, run.metric) == ({"a.py::test_sum": 2, "b.py::test_sum": 4}, Metric("median", "s"))
    assert read_run(path, "min").measured["a.py::test_sum"] == 1


@pytest.mark.parametrize(("second", "cause"), [(benchmark("a.py", 4), "repeats the name"), (7, "has no name")])
def test_a_benchmark_that_would_be_lost_is_refused(tmp_path, second, cause):
    with pytest.raises(InputError, match=rf"benchmarks\[1\] {cause}"):
        read_run(save(tmp_path / "r.json", {"benchmarks": [benchmark("a.py", 2), second]}))
