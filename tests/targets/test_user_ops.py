"""Ops from a user's own file. Each test starts a process, since loading one changes the tables for good."""

import os
import subprocess
import sys

import pytest

from fuzzgen.errors import InputError
from fuzzgen.targets import user_ops
from fuzzgen.targets.registry import TARGETS
from tests.paths import ROOT
from tests.test_docs import examples

EXAMPLE = next(text for text in examples("guide/own-ops.md", "python") if "ROWS" in text)


def emit(folder, variable):
    (folder / "my_ops.py").write_text(EXAMPLE)
    (folder / "c.yaml").write_text("name: mine\nops: square\nshape: [8, 16]\nnum_kernels: 1")
    command = [sys.executable, "-m", "fuzzgen", "emit", "--config", "c.yaml", "--target", "pl", "--out", "out"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), user_ops.VARIABLE: variable}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def test_the_example_of_the_manual_gives_a_module_with_the_op(tmp_path):
    assert "square:1" in emit(tmp_path, "my_ops.py").stdout
    (module,) = (tmp_path / "out").glob("test_*.py")
    assert "torch.square(" in module.read_text()


def test_a_file_that_is_missing_ends_the_command_with_its_name(tmp_path):
    result = emit(tmp_path, "other.py")
    assert (result.returncode, result.stderr) == (2, "error: other.py (in FUZZGEN_OPS): no such file\n")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("OPS = [", "1 / 0\nOPS = [", r"line \d+: ZeroDivisionError"),
        ("OPS = [", "OPS = (", "SyntaxError"),
        ("OPS = ", "MINE = ", "must define OPS"),
        ("ROWS = ", "MINE = ", "must define ROWS"),
        ('Op("square"', 'Op("exp"', "an op exp already"),
        ('Op("square"', 'Op("x; y"', "not a name"),
        ('{"square":', '{"squared":', "neither OPS nor fuzzgen defines"),
        ("pl.mul({x}, {x})", "pl.mul({q})", "no placeholder {q}"),
        ('"pl":', '"pl.cube":', "is not one of"),
        ("ROWS = ", "ROWS = {}\nMINE = ", "no row for square"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(tmp_path, monkeypatch, old, new, message):
    monkeypatch.setattr(user_ops, "OPS", dict(user_ops.OPS))
    monkeypatch.setattr(user_ops, "FORMS", {})
    (tmp_path / "mine.py").write_text(EXAMPLE.replace(old, new))
    monkeypatch.setenv(user_ops.VARIABLE, str(tmp_path / "mine.py"))
    with pytest.raises(InputError, match=f"mine.py .in FUZZGEN_OPS.: .*{message}"):
        user_ops.add_user_ops(TARGETS)
