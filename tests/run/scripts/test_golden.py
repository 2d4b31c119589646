"""What a golden function must give, and how far from it a result may be. No compiler is needed."""

import ml_dtypes
import numpy as np
import pytest
import torch

from fuzzgen.errors import InputError
from fuzzgen.run.scripts.golden import Golden

X = np.random.default_rng(0).standard_normal((8, 2048)).astype(ml_dtypes.bfloat16)
BEFORE = {"x": X, "y": np.full(X.shape, np.nan, np.float32)}


def softmax(x):
    return torch.softmax(x.float(), -1)


RIGHT = softmax(torch.from_numpy(X.astype(np.float32))).numpy()


def judged(function, y, rounding=(), **tolerances):
    """Whether `y` is wrong, and why the comparison proves nothing."""
    after = {"x": X, "y": y}
    expectation = Golden("f", function, ["x"], ["y"], **tolerances).expectation(
        BEFORE, after, dict(rounding), "pl.BF16"
    )
    reasons = expectation.loose() | expectation.passed_by_zeros()
    return bool(expectation.reference.wrong_elements(BEFORE, after)), reasons.get("y", "")


@pytest.mark.parametrize(("factor", "is_wrong"), [(1.01, False), (1.1, True), (-1, True), (0, True)])
def test_without_a_meaning_the_tolerance_follows_the_size_of_the_output(factor, is_wrong):
    assert judged(softmax, RIGHT * factor) == (is_wrong, "")


def test_with_a_meaning_the_tolerance_is_its_rounding():
    assert judged(softmax, RIGHT * 1.000001, {"y": 1e-9}) == (False, "")
    assert judged(softmax, RIGHT * 1.001, {"y": 1e-9}) == (True, "")


def test_a_golden_that_computes_in_a_narrow_type_is_allowed_its_own_error():
    def narrow(x):
        return (x.exp() / x.exp().sum(-1, keepdim=True)).float()

    assert judged(narrow, RIGHT, {"y": 1e-9}) == (False, "")


def test_a_tolerance_that_zeros_would_pass_proves_nothing():
    is_wrong, reason = judged(softmax, -RIGHT, rtol=0.02, atol=0.1)
    assert not is_wrong and reason.startswith("zeros would pass for y")


def test_nan_in_a_golden_frees_an_unwritten_element_but_checks_no_written_one():
    def upper_half(x):
        return torch.cat([softmax(x)[:4], torch.full((4, 2048), torch.nan)])

    assert judged(upper_half, np.concatenate([RIGHT[:4], BEFORE["y"][4:]])) == (False, "")
    assert "is no number" in judged(upper_half, RIGHT)[1]


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda x: {}, "no value for y"),
        (lambda x: {"z": x}, "no value for y"),
        (lambda x: {"y": None}, "its y is no tensor"),
        (lambda x: {"y": x, "z": x}, "it returns 'z'"),
        (lambda x: (x, x), "2 values for the outputs"),
    ],
)
def test_a_golden_must_give_every_output(function, said):
    with pytest.raises(InputError, match=said):
        judged(function, RIGHT)
