"""emit, pytest and judge on the installed compiler."""

import re
from types import SimpleNamespace

import pytest

from tests.run.projects import COMPILER, Project, needs_compiler, needs_wheel

pytestmark = needs_compiler

CONFIG = """
shape: [32, 64]
num_ops: 3
cases:
  - {name: sequential, num_kernels: 2}
  - {name: branching, mode: branching, num_kernels: 2}
  - {name: mixed, mode: mixed, numerics: exact}
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Two runs. The second is under xdist, and on the wheel it has the smallest tiles."""
    project = Project(tmp_path_factory.mktemp("job"))
    (project.work / "c.yaml").write_text(CONFIG)
    assert project.run("fuzzgen emit --config c.yaml").returncode == 0
    first, baseline = project.run("pytest generated/"), project.run("fuzzgen judge")
    for path in project.work.glob("generated/*.py"):
        path.write_text(re.sub(r"set_vec_tile_shapes\(\d+, \d+\)", "set_vec_tile_shapes(4, 8)", path.read_text()))
    second, judged = project.run("pytest generated/ -n 2"), project.run("fuzzgen judge --fail-on-regression")
    return SimpleNamespace(project=project, runs=(first, second), baseline=baseline, judged=judged)


@pytest.mark.parametrize("number", [0, 1], ids=["plain", "xdist"])
def test_every_case_passes_and_has_a_latency_in_one_results_file(job, number):
    run, files = job.runs[number], job.project.results()
    assert run.returncode == 0 and "3 passed" in run.stdout and "fuzzgen: 3 pass. Results" in run.stdout, run.stdout
    assert len(files) == 2
    results = files[number]
    names = {path.stem.removeprefix("test_") for path in job.project.work.glob("generated/*.py")}
    assert set(results["results"]) == set(results["cases"]) == names
    assert all(each["latency"] > 0 for each in results["results"].values())
    assert (results["schema_version"], results["target"], results["failures"]) == (1, COMPILER, {})
    assert "partial" not in results and results["compiler_build"]["fingerprint"]
    if COMPILER == "pl":
        assert results["passes"]["ConvertToSSA"] == 3 and results["passes"]["InsertCommFence"] == 0
        assert "Passes that changed no program: " in run.stdout


def test_the_judge_takes_one_run_as_the_baseline_and_compares_two(job):
    assert job.baseline.returncode == 0 and "baseline" in job.baseline.stdout
    assert "cases=3\n\n| case | old | new | speedup |" in job.judged.stdout


@needs_wheel
def test_the_judge_catches_the_slowdown_of_smaller_tiles(job):
    assert job.judged.returncode == 1, job.judged.stdout
    assert job.project.results()[0]["metric"] == "modelled_cycles"


def test_nothing_is_left_but_the_results(job):
    assert job.project.litter() == set()
