"""Derives tolerances from how far results move when their rounding does, and tells when they check too little."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fuzzgen.runner.reference import Mask, Reference
from fuzzgen.targets.pl.interpreter.values import Array, epsilon, is_float
from fuzzgen.targets.tensors import Tensors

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

    def expectation(self, before: Tensors, margin: float) -> Expectation:
        """An element may be off by `margin` times the furthest that it moved. Unwritten ones must stay as `before`."""
        written = {name: mask.copy() for name, mask in self._written.items() if mask.any()}
        expected = {name: np.where(mask, self._exact[name], before[name]) for name, mask in written.items()}
        tolerances = {name: np.zeros(mask.shape) for name, mask in written.items()}
        for name, furthest in self._furthest.items():
            mask = written[name]
            tolerances[name][mask] = tolerance_of(expected[name][mask], furthest[mask], margin)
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


def tolerance_of(values: Array, furthest: Array, margin: float) -> Array:
    finite = furthest[np.isfinite(furthest)]
    # By chance an element may move little in every run, so none gets less than most of its tensor.
    usual = np.quantile(finite, 0.9) if finite.size else 0
    last_place = epsilon(values.dtype) * finite_sizes(values) if is_float(values.dtype) else 0
    return np.asarray(margin * np.maximum(furthest, usual) + last_place)


def _loose_share(sizes: Array, tolerances: Array) -> float:
    largest = sizes[np.isfinite(sizes)].max(initial=0)
    return float(np.mean((tolerances > _LOOSE * largest) | np.isnan(sizes)))
