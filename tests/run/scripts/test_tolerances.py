"""Expectations from several runs, where an output starts undefined. No compiler is needed."""

import numpy as np
import pytest

from fuzzgen.run.scripts.tolerances import Spread, for_a_compiler, for_a_golden
from fuzzgen.targets.pl.interpreter.values import Arithmetic


def expectation_of(program, dtype):
    def run(arithmetic):
        start = arithmetic.undefined((8,), np.dtype(dtype))
        result = start.copy()
        program(result)
        return {"y": start}, {"y": result}

    spread = Spread(*run(Arithmetic()))
    spread.add(*run(Arithmetic(1, 1)))
    return spread.expectation({"y": np.full(8, 77, dtype)}, tolerance=for_a_compiler)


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


def test_the_rounding_of_large_elements_does_not_widen_a_goldens_tolerance_for_small_ones():
    values = np.geomspace(0.01, 100, 1000).astype(np.float32)
    assert (for_a_golden(values, values / 256) < values / 20).all()


def test_an_element_that_stood_still_by_chance_gets_the_tolerance_of_those_like_it():
    values, furthest = np.linspace(0, 1, 1000, dtype=np.float32), np.full(1000, 0.01)
    furthest[[0, 500]] = 0
    assert for_a_golden(values, furthest).min() >= 0.02
