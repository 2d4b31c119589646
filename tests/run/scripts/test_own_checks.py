"""Which checks count as noticing wrong results, and what a copy of a script may do. No compiler is needed."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch

from fuzzgen.run.isolate import isolated
from fuzzgen.run.scripts.own_checks import OwnChecks

RIGHT = torch.softmax(torch.linspace(0, 99, 128).sin().reshape(8, 16), -1)
FIRST_HALF = "the first half of y's new values (64 of its 128 elements)"


def unnoticed_by(rest_of_script, right=RIGHT):
    def script():
        own_checks, y, failed = OwnChecks(), right.clone(), True
        part = own_checks.first_unnoticed({"y": (y, np.ones(y.shape, bool))})
        try:
            rest_of_script(y)
            failed = False
        finally:
            own_checks.end_copy(failed)
        assert torch.equal(y, right)
        return part

    return isolated(script, 60, memory=None)


def asserting(condition):
    def rest(y):
        assert condition(y)

    return rest


@pytest.mark.parametrize(
    ("condition", "part"),
    [
        (lambda y: torch.allclose(y, RIGHT, rtol=0.02, atol=0), None),
        (lambda y: (~torch.isclose(y, RIGHT)).float().mean() < 0.05, None),
        (lambda y: y.isfinite().all() and 0 < y.min() < y.max() < 1, FIRST_HALF),
        (lambda y: torch.allclose(y.sum(-1), torch.ones(8)), FIRST_HALF),
        (lambda y: torch.allclose(y, RIGHT, atol=0.5), FIRST_HALF),
        (lambda y: torch.equal(y[:2], RIGHT[:2]), FIRST_HALF.replace("first", "second")),
    ],
    ids=["close", "mostly close", "range", "row sums", "wide tolerance", "first rows"],
)
def test_only_a_comparison_of_the_elements_notices_wrong_ones(condition, part):
    assert unnoticed_by(asserting(condition)) == part


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.int8, torch.int32])
@pytest.mark.parametrize("value", [0, 1, 5])
def test_an_output_of_one_value_can_be_wrong_too(dtype, value):
    right = torch.full((4,), value, dtype=dtype)
    assert unnoticed_by(asserting(lambda y: torch.allclose(y, right, atol=0.01)), right) is None


def test_a_script_that_fails_in_any_copy_has_not_noticed_anything():
    def rest(_):
        assert os.getpid() == os.getpgid(0)

    assert unnoticed_by(rest) == "y"


@pytest.mark.parametrize(
    "change",
    [
        lambda path, y: path.open("x").close(),
        lambda path, y: path.mkdir(),
        lambda path, y: path.exists() or torch.save(y, path),
        lambda path, y: os.system(f"echo >> {path}") or (len(path.read_text()) == 1 or path.unlink()),
    ],
    ids=["open", "mkdir", "torch.save", "command"],
)
def test_a_copy_changes_no_file(tmp_path, change):
    def rest(y):
        was_there = (tmp_path / "result").exists()
        change(tmp_path / "result", y)
        assert not was_there

    assert unnoticed_by(rest) == FIRST_HALF
    assert (tmp_path / "result").exists()


def test_a_copy_gets_past_a_clean_up_and_an_open_log_without_touching_them(tmp_path):
    (tmp_path / "scratch").touch()
    with (tmp_path / "log").open("wb", buffering=0) as log:

        def rest(y):
            log.write(b"x")
            os.unlink(tmp_path / "scratch")  # noqa: PTH108
            assert torch.equal(y, RIGHT)

        assert unnoticed_by(rest) is None
    assert Path(log.name).read_text() == "x"
