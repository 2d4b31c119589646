"""The expected outputs of a run, and the check that finds wrong elements."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzgen.oracle.compare import beyond
from fuzzgen.oracle.tasks import Waits
from fuzzgen.targets.tensors import Arguments, Tensors, tensors_of

Mask = NDArray[np.bool_]
Tolerance = NDArray[Any] | float


@dataclass(frozen=True)
class Reference:
    expected: Tensors
    """The outputs. Every other tensor must stay as it is."""
    tolerances: Mapping[str, Tolerance]
    """For each output: one absolute tolerance, or one for each element. An infinite one lets any value pass."""
    order: Sequence[Waits] = ()
    """What each call must wait for, whatever the values are."""
    device_tolerances: Callable[[], Mapping[str, Tolerance]] | None = None
    """Wider ones, for a program with ops that a real device only estimates. It may raise `Failure`."""

    def on_device(self) -> "Reference":
        return replace(self, tolerances=self.device_tolerances()) if self.device_tolerances else self

    def typical_tolerance(self) -> float:
        """The largest of the outputs' medians, over the elements that have a finite tolerance above 0."""
        arrays = [np.ravel(tolerance) for tolerance in self.tolerances.values()]
        counted = [each[(each > 0) & np.isfinite(each)] for each in arrays]
        return max((float(np.median(each)) for each in counted if each.size), default=0.0)

    def is_all_nan(self) -> bool:
        return any(np.isnan(values).all() for values in self.expected.values())

    def wrong_elements(self, before: Arguments, after: Tensors) -> dict[str, Mask]:
        """For each tensor that has any."""
        masks = {}
        for name, first_values in tensors_of(before).items():
            if name in self.expected:
                expected, tolerance = self.expected[name], self.tolerances[name]
                masks[name] = beyond(after[name], expected, tolerance)
                if masks[name].any():
                    masks[name] &= _changed(expected, after[name]) & np.isfinite(tolerance)
            elif after[name].tobytes() != first_values.tobytes():
                masks[name] = _changed(first_values, after[name])
        return {name: mask for name, mask in masks.items() if mask.any()}


def anything_goes(arguments: Arguments) -> Reference:
    """For a run in which only a fault or a metric counts."""
    tensors = tensors_of(arguments)
    return Reference(tensors, dict.fromkeys(tensors, np.inf))


def _changed(before: NDArray[Any], after: NDArray[Any]) -> Mask:
    """An input may hold NaN, as padding does."""
    both_nan = np.isnan(before) & np.isnan(after)
    return np.asarray((before != after) & ~both_nan)
