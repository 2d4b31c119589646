"""Compares a tensor with its reference in float64, whole or a piece at a time."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Values = NDArray[np.float64]


@dataclass(frozen=True)
class Element:
    index: tuple[int, ...]
    got: float
    expected: float
    tolerance: float


@dataclass(frozen=True)
class Difference:
    """How a tensor differs from its reference.

    The error figures cover the finite elements. If no element is finite, they are NaN.
    """

    shape: tuple[int, ...]
    off: int
    """How many elements are beyond their tolerance. An element that is not finite always counts."""
    worst: Element
    """The element that exceeds its tolerance by most, or comes nearest to it."""
    mae: float
    rmse: float
    max_abs: float
    cosine: float | None


def beyond(got: ArrayLike, expected: ArrayLike, tolerance: ArrayLike) -> NDArray[np.bool_]:
    """Returns where `got` is further from `expected` than `tolerance`, or is not a number."""
    with np.errstate(invalid="ignore"):
        error = np.abs(np.asarray(got, np.float64) - np.asarray(expected, np.float64))
    return np.asarray(~(error <= np.asarray(tolerance)))


class Comparison:
    """Takes a tensor in row-major pieces, so that memory does not grow with its size."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        self._seen = 0
        self._off = 0
        self._worst = Element((), 0.0, 0.0, 0.0)
        self._worst_excess = -math.inf
        # These cover only the elements whose error is finite.
        self._finite = 0
        self._error_sum = self._error_squares = self._error_max = 0.0
        self._dot = self._got_squares = self._expected_squares = 0.0

    def add(self, got: ArrayLike, expected: ArrayLike, tolerance: ArrayLike) -> None:
        """Adds the next elements. `tolerance` is one number, or one for each element."""
        with np.errstate(invalid="ignore", over="ignore"):
            tolerance = np.broadcast_to(np.asarray(tolerance, np.float64), np.shape(got)).ravel()
            got = np.asarray(got, np.float64).ravel()
            expected = np.asarray(expected, np.float64).ravel()
            error = np.abs(got - expected)
            finite = np.isfinite(error)
            excess = np.where(finite, error - tolerance, np.inf)

            worst = int(excess.argmax())
            if excess[worst] > self._worst_excess:
                index = tuple(int(i) for i in np.unravel_index(self._seen + worst, self._shape))
                self._worst = Element(index, float(got[worst]), float(expected[worst]), float(tolerance[worst]))
                self._worst_excess = float(excess[worst])
            self._off += int(np.count_nonzero(excess > 0))
            self._seen += got.size

            if finite.all():  # The usual case needs no copies.
                self._add_to_sums(got, expected, error)
            else:
                self._add_to_sums(got[finite], expected[finite], error[finite])

    def _add_to_sums(self, got: _Values, expected: _Values, error: _Values) -> None:
        self._finite += error.size
        self._error_sum += float(error.sum())
        self._error_squares += float(error @ error)
        self._error_max = float(error.max(initial=self._error_max))
        self._dot += float(got @ expected)
        self._got_squares += float(got @ got)
        self._expected_squares += float(expected @ expected)

    def result(self) -> Difference:
        if self._finite == 0:
            # Zeros would read as a perfect match.
            return Difference(self._shape, self._off, self._worst, math.nan, math.nan, math.nan, cosine=None)
        norms = math.sqrt(self._got_squares) * math.sqrt(self._expected_squares)
        return Difference(
            self._shape,
            self._off,
            self._worst,
            mae=self._error_sum / self._finite,
            rmse=math.sqrt(self._error_squares / self._finite),
            max_abs=self._error_max,
            cosine=self._dot / norms if norms else None,
        )


def compare(got: ArrayLike, expected: ArrayLike, tolerance: ArrayLike) -> Difference:
    comparison = Comparison(np.shape(expected))
    comparison.add(got, expected, tolerance)
    return comparison.result()
