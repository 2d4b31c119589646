"""`--platform` on the real simulator, through each command."""

import importlib.util
import json
import shutil

import pytest

from fuzzgen.run.probes import elementwise_probe
from fuzzgen.targets.pl.target import PL
from tests.run.projects import COMPILER, Project, text_of
from tests.targets.pl.assemblers import REAL, real_but
from tests.targets.pl.programs import module

pytestmark = pytest.mark.skipif(
    not (COMPILER == "pl" and REAL and shutil.which("g++-15") and importlib.util.find_spec("simpler")),
    reason="needs pl, ptoas, PyPTO's runtime and g++-15",
)

LARGE_PRODUCT = """\
import pypto.language as pl

@pl.program
class Program:
    @pl.function(type=pl.FunctionType.Orchestration)
    def main(
        self,
        a: pl.Tensor[[256, 16], pl.FP16],
        b: pl.Tensor[[16, 256], pl.FP16],
        c: pl.Out[pl.Tensor[[256, 256], pl.FP32]],
    ):
        with pl.at(level=pl.Level.CORE_GROUP):
            c = pl.assemble(c, pl.matmul(a, b, out_dtype=pl.FP32), [0, 0])
        return c
"""


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path / "project")
    made.add("product", text_of(elementwise_probe(PL, "mul").case))
    return made


def only_finding(folder):
    (file,) = folder.rglob("finding.json")
    return json.loads(file.read_text())["outcome"], file.parent


def test_a_fault_in_the_cpp_alone_is_a_finding_of_the_platform(project, tmp_path, monkeypatch):
    real_but(tmp_path / "tools", monkeypatch, "s/TMUL(/TSUB(/", "cpp")
    assert project.run("fuzzgen reduce generated/test_product.py --platform a2a3sim").returncode == 0
    outcome, folder = only_finding(project.work)
    assert (outcome["symptom"], outcome["stage"], outcome["platform"]) == ("wrong values", "runtime", "a2a3sim")
    assert "cannot tell" in project.run(f"fuzzgen recheck {folder}").stdout
    assert project.run(f"pytest {folder / 'test_repro.py'}").stdout.count("still failing")
    monkeypatch.undo()
    assert project.run(f"fuzzgen recheck {folder} --platform a2a3sim").stdout.startswith("fixed")


def test_recheck_records_that_the_simulator_confirms_a_finding(project, tmp_path, monkeypatch):
    real_but(tmp_path / "tools", monkeypatch, "s/pto.tmul /pto.tsub /; s/TMUL(/TSUB(/", "*")
    project.run("fuzzgen reduce generated/test_product.py")
    assert only_finding(project.work)[0]["confirmed_by"] == []
    assert "confirmed by the simulator" in project.run("fuzzgen recheck findings --platform a2a3sim").stdout
    assert only_finding(project.work)[0]["confirmed_by"] == ["simulator"]


def test_a_campaign_draws_its_cases_for_the_platform(project):
    (project.work / "small.yaml").write_text("name: small\nnum_kernels: 1\nnum_ops: 1\nops: [sub]\nshape: [16, 16]\n")
    done = project.run("fuzzgen fuzz --config small.yaml --count 2 --no-known --platform a5sim")
    assert done.returncode == 0, done.stdout
    assert json.loads((project.work / "campaign/campaign.json").read_text())["verdicts"] == {"pass": 2}


def test_check_goes_on_to_the_platform(project, tmp_path, monkeypatch):
    (project.work / "kernel.py").write_text(module("z = pl.mul(x, y)"))
    assert "pass on a5sim too: 1" in project.run("fuzzgen check kernel.py --platform a5sim").stdout
    real_but(tmp_path / "tools", monkeypatch, "s/TMUL(/TSUB(/", "cpp")
    done = project.run("fuzzgen check kernel.py --platform a5sim")
    assert done.returncode == 1 and "This is on a5sim" in done.stdout


def test_the_simulator_of_a5_holds_a_whole_accumulator_of_a5(project):
    (project.work / "kernel.py").write_text(LARGE_PRODUCT)
    assert "pass on a5sim too: 1" in project.run("fuzzgen check kernel.py --platform a5sim").stdout
