"""Derives tolerances from how far results move when their rounding does, and tells when they check too little."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from fuzzgen.run.reference import Mask, Reference
from fuzzgen.targets.pl.interpreter.values import Array, epsilon, is_float
from fuzzgen.targets.tensors import Tensors

_MARGIN = 8
"""The tolerance, in multiples of the furthest that an element moved."""
_MARGIN_FOR_A_GOLDEN = 2
"""A cast is moved by several times its true error, so less is needed."""
_MORE_WITNESSES = 32
"""The next larger elements count as well, because the very smallest have too few like them."""
_LOOSE = 0.1
"""An element whose tolerance is more than this share of its tensor's largest value checks next to nothing."""
_MOST_LOOSE = 0.1
"""The share of a tensor's written elements that may be loose."""


@dataclass(frozen=True)
class Expectation:
    reference: Reference
    written: Mapping[str, Mask]
    """For each output of the reference, the elements that get a new value."""

    def loose(self, strict: bool = False) -> dict[str, str]:
        """Returns the outputs of which too much may have any value, with the reason. With `strict`, one element is."""
        return {
            name: f"too much of {name} is undefined, is no number, or depends on rounding"
            for name in self.written
            if _loose_share(*self._sizes_and_tolerances(name)) > (0 if strict else _MOST_LOOSE)
        }

    def passed_by_zeros(self) -> dict[str, str]:
        """Returns the outputs for which zeros would be right, with the reason."""
        reasons = {}
        for name in self.written:
            sizes, tolerances = self._sizes_and_tolerances(name)
            if (sizes <= tolerances).all() and np.isfinite(tolerances).all():
                largest = f"its largest value is {sizes.max():.3g}"
                reasons[name] = f"zeros would pass for {name}: {largest}, and the tolerance is {tolerances.max():.3g}"
        return reasons

    def _sizes_and_tolerances(self, name: str) -> tuple[Array, Array]:
        written = self.written[name]
        tolerances = np.broadcast_to(self.reference.tolerances[name], written.shape)
        return np.abs(self.reference.expected[name][written].astype(np.float64)), tolerances[written]


class Spread:
    """Collects how far the results of several runs are from those of the exact one.

    Each run has starting values of its own, because the tensors that start undefined differ from run to run.
    """

    def __init__(self, start: Tensors, exact: Tensors) -> None:
        self._exact = exact
        self._written = {name: differs(start[name], values) for name, values in exact.items()}
        self._furthest: dict[str, Array] = {}

    def add(self, start: Tensors, moved: Tensors) -> None:
        for name, exact in self._exact.items():
            self._written[name] |= differs(start[name], moved[name])
            where = differs(exact, moved[name]) & self._written[name]
            if where.any():
                furthest = self._furthest.setdefault(name, np.zeros(exact.shape))
                furthest[where] = np.maximum(furthest[where], distance(exact[where], moved[name][where]))

    def expectation(self, before: Tensors, tolerance: Callable[[Array, Array], Array]) -> Expectation:
        """`tolerance` is given the written elements and how far they moved. The others must stay as `before`."""
        written = {name: mask.copy() for name, mask in self._written.items() if mask.any()}
        expected = {name: np.where(mask, self._exact[name], before[name]) for name, mask in written.items()}
        tolerances = {name: np.zeros(mask.shape) for name, mask in written.items()}
        for name, furthest in self._furthest.items():
            mask = written[name]
            tolerances[name][mask] = tolerance(expected[name][mask], furthest[mask])
        return Expectation(Reference(expected, tolerances), written)


def differs(a: Array, b: Array) -> Mask:
    """Compares the bits."""
    bits = f"u{a.itemsize}"
    return np.asarray(a.view(bits) != b.view(bits))


def distance(a: Array, b: Array) -> Array:
    """It is infinite where either is not a finite number."""
    with np.errstate(invalid="ignore"):
        apart = np.abs(a.astype(np.float64) - b.astype(np.float64))
    return np.asarray(np.nan_to_num(apart, nan=np.inf, posinf=np.inf))


def finite_sizes(values: Array) -> Array:
    """Returns the absolute values, with 0 for NaN and infinity."""
    return np.asarray(np.nan_to_num(np.abs(values.astype(np.float64)), posinf=0))


def for_a_compiler(values: Array, furthest: Array) -> Array:
    """Returns the tolerance of each element, from the furthest that it moved."""
    return np.asarray(_MARGIN * np.maximum(furthest, _usual(furthest)) + _last_place(values))


def for_a_golden(values: Array, furthest: Array) -> Array:
    """Does the same as `for_a_compiler`, for runs that move the casts too.

    A last cast moves each element in proportion to its size, which says nothing of the small ones. So what is usual
    counts only as far as some element of up to twice the size has moved.
    """
    sizes = finite_sizes(values)
    order = np.argsort(sizes, axis=None)
    so_far = np.maximum.accumulate(np.nan_to_num(furthest, posinf=0).ravel()[order])
    last_alike = np.searchsorted(sizes.ravel()[order], 2 * sizes, side="right") + _MORE_WITNESSES
    usual = np.minimum(_usual(furthest), so_far.take(last_alike, mode="clip"))
    return np.asarray(_MARGIN_FOR_A_GOLDEN * np.maximum(furthest, usual) + _last_place(values))


def _usual(furthest: Array) -> float:
    """By chance an element may move little in every run, so none gets less than most of its tensor."""
    finite = furthest[np.isfinite(furthest)]
    return float(np.quantile(finite, 0.9)) if finite.size else 0.0


def _last_place(values: Array) -> Array | float:
    return epsilon(values.dtype) * finite_sizes(values) if is_float(values.dtype) else 0.0


def _loose_share(sizes: Array, tolerances: Array) -> float:
    largest = sizes[np.isfinite(sizes)].max(initial=0)
    return float(np.mean((tolerances > _LOOSE * largest) | np.isnan(sizes)))
