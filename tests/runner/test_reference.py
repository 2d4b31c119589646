"""Comparing a run's tensors with the reference."""

from types import SimpleNamespace

import pytest
import torch

from fuzzgen.program import validate
from fuzzgen.runner.reference import from_module, from_oracle
from fuzzgen.targets.driver import Failure
from tests.cases import doubling

PROGRAM = validate(doubling())
REFERENCE = from_oracle(PROGRAM)


def right_tensors():
    tensors = REFERENCE.fresh_arguments()
    tensors["out0"][:] = 2 * tensors["x0"]
    return tensors


def test_a_changed_input_is_a_mismatch():
    tensors = right_tensors()
    assert REFERENCE.mismatch(tensors) is None
    tensors["x0"][3, 4] = 0
    outcome = REFERENCE.mismatch(tensors)
    assert outcome.symptom == "an input changed" and "worst at [3, 4]" in outcome.message


def test_the_picture_shows_where_an_output_is_wrong():
    tensors = right_tensors()
    tensors["out0"][15, 16:] = float("nan")
    assert REFERENCE.mismatch(tensors).picture == ("0" * 32,) * 15 + ("0" * 16 + "9" * 16,)


def test_a_torch_golden_that_differs_from_the_evaluation_is_our_error():
    module = SimpleNamespace(
        OUTPUTS=["out0"],
        make_arguments=lambda: {name: torch.from_numpy(each) for name, each in REFERENCE.fresh_arguments().items()},
        golden=lambda x0, out0: out0.copy_(2.001 * x0),
    )
    with pytest.raises(Failure) as raised:
        from_module(module, PROGRAM)
    assert (raised.value.verdict, raised.value.symptom) == ("error", "goldens differ")
