"""`emit --pass`, on a mock compiler whose one pass changes the programs that transpose."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from fuzzgen.cli import main
from fuzzgen.generate.emit.module import read_module
from fuzzgen.targets.driver import Code
from tests.compilers import COMPILER


@pytest.fixture
def emit(tmp_path, monkeypatch):
    def code(job, _options):
        return Code("", True, {"FoldTranspose": "pl.transpose" in job.source, "Idle": False})

    runner = SimpleNamespace(compiler=replace(COMPILER, passes=("FoldTranspose", "Idle")), code=code)
    monkeypatch.setattr("fuzzgen.campaign.aiming.runner_for", lambda _: runner)
    monkeypatch.setattr("fuzzgen.campaign.aiming._CANDIDATES", 20)
    monkeypatch.chdir(tmp_path)

    def run(more_keys="", *options):
        keys = "name: t\nshape: [16, 16]\nnum_kernels: 1\nnum_ops: 2\nfeatures: [transpose, concat, slice, alias]\n"
        (tmp_path / "c.yaml").write_text(keys + more_keys)
        return CliRunner().invoke(main, ["emit", "--config", "c.yaml", "--target", "pl", "--count", "6", *options])

    return run


@pytest.mark.parametrize("words", [("passes: FoldTranspose",), ("passes: [Idle]", "--pass", "FoldTranspose")])
def test_every_emitted_case_is_changed_by_the_pass(emit, tmp_path, words):
    assert emit(*words).exit_code == 0
    programs = [read_module(path).unedited() for path in tmp_path.glob("generated/*.py")]
    assert ["transpose" in each.ops for each in programs] == [True] * 6


def test_a_pass_that_changes_no_case_is_refused_with_the_reason(emit, tmp_path):
    done = emit("passes: Idle")
    assert done.exit_code == 2 and "Idle changed none of 20 cases" in done.output
    assert not list(tmp_path.glob("generated/*"))
