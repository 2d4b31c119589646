import math

import numpy as np
import pytest

from fuzzgen.oracle.compare import Comparison, Element, beyond, compare


def test_the_figures_are_those_of_their_definitions():
    found = compare([[3, 4]], [[4, 0]], 1)
    assert (found.mae, found.rmse, found.max_abs) == (2.5, math.sqrt(8.5), 4)
    assert found.cosine == pytest.approx(0.6)
    assert (found.off, found.worst) == (1, Element((0, 1), 4, 0, 1))


def test_an_error_equal_to_the_tolerance_is_within_it():
    assert compare([1.5], [1.0], 0.5).off == 0
    assert beyond([1.5, 1.6, math.nan], 1.0, 0.5).tolist() == [False, True, True]


def test_the_worst_element_is_furthest_beyond_its_own_tolerance():
    assert compare([10, 1], [0, 0], [20, 0.5]).worst.index == (1,)


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_an_element_that_is_not_finite_is_the_worst_and_spoils_no_figure(value):
    found = compare([9.0, value], [1.0, 1.0], 1e30)
    assert (found.off, found.worst.index, found.mae) == (1, (1,), 8)


def test_an_output_with_no_finite_element_has_no_error_figure():
    found = compare([math.nan, math.inf], [1.0, 1.0], 0)
    assert found.off == 2 and all(map(math.isnan, [found.mae, found.rmse, found.max_abs]))


def test_the_cosine_is_none_when_a_norm_is_zero():
    assert compare([0, 0], [1, 2], 0).cosine is None


def test_narrow_types_are_compared_in_float64():
    assert compare(np.uint8([0]), np.uint8([255]), 0).max_abs == 255
    assert compare(np.float16([60000]), np.float16([-60000]), 0).rmse == 120000


def test_pieces_give_what_the_whole_gives():
    got, expected = np.random.default_rng(0).normal(size=(2, 7, 11))
    comparison = Comparison((7, 11))
    for ours, theirs in zip(*(np.array_split(values.ravel(), 9) for values in (got, expected)), strict=True):
        comparison.add(ours, theirs, 1)
    pieces, whole = comparison.result(), compare(got, expected, 1)
    assert (pieces.off, pieces.worst, pieces.max_abs) == (whole.off, whole.worst, whole.max_abs)
    assert (pieces.mae, pieces.rmse, pieces.cosine) == pytest.approx((whole.mae, whole.rmse, whole.cosine))
