"""Expectations from several runs, where an output starts undefined. No compiler is needed."""

import numpy as np
import pytest

from fuzzgen.handwritten.tolerances import Spread
from fuzzgen.targets.pl.interpreter.values import Arithmetic


def expectation_of(program, dtype):
    def run(arithmetic):
        start = arithmetic.undefined((8,), np.dtype(dtype))
        result = start.copy()
        program(result)
        return {"y": start}, {"y": result}

    spread = Spread(*run(Arithmetic()))
    spread.add(*run(Arithmetic(1, 1)))
    return spread.expectation({"y": np.full(8, 77, dtype)}, margin=8)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_unwritten_elements_keep_their_garbage_and_written_ones_are_exact(dtype):
    expectation = expectation_of(lambda y: np.copyto(y[:4], np.arange(4, dtype=dtype)), dtype)
    assert expectation.reference.expected["y"].tolist() == [0, 1, 2, 3, 77, 77, 77, 77]
    assert not expectation.reference.tolerances["y"].any()
    assert expectation.loose() == expectation.passed_by_zeros() == {}


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_a_sum_onto_an_undefined_output_checks_nothing(dtype):
    assert "undefined" in expectation_of(lambda y: np.add(y, 5, out=y), dtype).loose()["y"]


def test_an_output_of_zeros_checks_nothing_whatever_garbage_is_beside_it():
    assert "zeros would pass" in expectation_of(lambda y: y[:4].fill(0), np.float32).passed_by_zeros()["y"]
