"""Comparing a tensor with its reference in float64, whole or a piece at a time."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Element:
    index: tuple[int, ...]
    got: float
    expected: float
    tolerance: float


@dataclass(frozen=True)
class Difference:
    """How a tensor differs from its reference. The error figures cover the finite elements."""

    shape: tuple[int, ...]
    off: int
    """Elements beyond their tolerance. One that is not finite always is."""
    worst: Element
    """The element that exceeds its tolerance by most, or comes nearest to it."""
    mae: float
    rmse: float
    max_abs: float
    cosine: float | None


def beyond(got: ArrayLike, expected: ArrayLike, tolerance: ArrayLike) -> NDArray[np.bool_]:
    """Where `got` is further from `expected` than `tolerance`, or is not a number."""
    with np.errstate(invalid="ignore"):
        error = np.abs(np.asarray(got, np.float64) - np.asarray(expected, np.float64))
    return np.asarray(~(error <= np.asarray(tolerance)))


class Comparison:
    """Takes a tensor in row-major pieces, so that memory does not grow with its size."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        self._seen = self._finite = self._off = 0
        self._sum = self._squares = self._max = 0.0
        self._dot = self._got_squares = self._expected_squares = 0.0
        self._worst_excess = -math.inf
        self._worst = Element((), 0.0, 0.0, 0.0)

    def add(self, got: ArrayLike, expected: ArrayLike, tolerance: ArrayLike) -> None:
        """The next elements. `tolerance` is one number or one for each."""
        allowed = np.broadcast_to(np.asarray(tolerance, np.float64), np.shape(got)).ravel()
        with np.errstate(invalid="ignore", over="ignore"):
            ours, theirs = (np.asarray(values, np.float64).ravel() for values in (got, expected))
            error = np.abs(ours - theirs)
            finite = np.isfinite(error)
            excess = np.where(finite, error - allowed, np.inf)
            at = int(excess.argmax())
            if excess[at] > self._worst_excess:
                index = tuple(int(i) for i in np.unravel_index(self._seen + at, self._shape))
                self._worst_excess = float(excess[at])
                self._worst = Element(index, float(ours[at]), float(theirs[at]), float(allowed[at]))
            self._off += int(np.count_nonzero(excess > 0))
            self._seen += ours.size
            if not finite.all():
                ours, theirs, error = ours[finite], theirs[finite], error[finite]
            self._finite += error.size
            self._sum += float(error.sum())
            self._squares += float(error @ error)
            self._max = float(error.max(initial=self._max))
            self._dot += float(ours @ theirs)
            self._got_squares += float(ours @ ours)
            self._expected_squares += float(theirs @ theirs)

    def result(self) -> Difference:
        count = max(self._finite, 1)
        norms = math.sqrt(self._got_squares) * math.sqrt(self._expected_squares)
        return Difference(
            self._shape,
            self._off,
            self._worst,
            mae=self._sum / count,
            rmse=math.sqrt(self._squares / count),
            max_abs=self._max,
            cosine=self._dot / norms if norms else None,
        )


def compare(got: ArrayLike, expected: ArrayLike, tolerance: ArrayLike) -> Difference:
    comparison = Comparison(np.shape(expected))
    comparison.add(got, expected, tolerance)
    return comparison.result()
