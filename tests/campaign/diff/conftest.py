from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from fuzzgen.campaign.diff.sides import Sides
from fuzzgen.cli import main
from fuzzgen.targets.registry import TARGETS
from tests.compilers import COMPILER, MockSide, mock_compiler, passing

CONFIG = "name: t\nshape: [16, 16]\nnum_kernels: 1\nnum_ops: 3\nfeatures: [transpose, concat]\n"


@pytest.fixture
def diff(tmp_path, monkeypatch):
    """Runs the command on two mock compilers, whose only known bugs are the local ones."""
    monkeypatch.chdir(tmp_path)
    Path("small.yaml").write_text(CONFIG)
    monkeypatch.setitem(TARGETS, "pl", replace(TARGETS["pl"], known_bugs=tmp_path / "none"))
    monkeypatch.setattr("fuzzgen.run.gcov.has_counters", lambda: False)

    def run(old, new, *options, **fields_of_new):
        compiler = replace(COMPILER, passes=("SomePass",))
        sides = Sides(MockSide(old, compiler), replace(MockSide(new, compiler), **fields_of_new))
        for module in ("sides", "comparing", "reducing", "reach", "waivers"):
            monkeypatch.setattr(f"fuzzgen.campaign.diff.{module}.sides_of", lambda _: sides)
        words = ["diff", "--old", "a", "--new", "b", "--config", "small.yaml", "--count", "12", "-j1", *options]
        with mock_compiler(passing):
            return CliRunner().invoke(main, words)

    return run
