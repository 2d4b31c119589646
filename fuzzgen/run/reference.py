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
        """Returns the largest of the outputs' medians, over the elements that have a finite tolerance above 0."""
        arrays = [np.ravel(tolerance) for tolerance in self.tolerances.values()]
        counted = [each[(each > 0) & np.isfinite(each)] for each in arrays]
        return max((float(np.median(each)) for each in counted if each.size), default=0.0)

    def wrong_elements(self, before: Arguments, after: Tensors) -> dict[str, Mask]:
        """Returns them for each tensor that has any."""
        masks = {}
        for name, first_values in tensors_of(before).items():
            if name in self.expected:
                masks[name] = _wrong(after[name], self.expected[name], self.tolerances[name])
            elif after[name] is not first_values:
                masks[name] = _changed(first_values, after[name])
        return {name: mask for name, mask in masks.items() if mask.any()}


def anything_goes(arguments: Arguments) -> Reference:
    """It is for a run in which only a fault or a metric counts."""
    tensors = tensors_of(arguments)
    return Reference(tensors, dict.fromkeys(tensors, np.inf))


def _wrong(got: NDArray[Any], expected: NDArray[Any], tolerance: Tolerance) -> Mask:
    """Only the elements that differ are widened, because a large cache has few of them."""
    mask = _changed(expected, got)
    wanted, allowed = (np.broadcast_to(each, mask.shape)[mask] for each in (expected, tolerance))
    mask[mask] = beyond(got[mask], wanted, allowed) & np.isfinite(allowed)
    return mask


def _changed(before: NDArray[Any], after: NDArray[Any]) -> Mask:
    """An input may hold NaN, as padding does."""
    changed = np.asarray(before != after)
    return np.asarray(changed & ~(np.isnan(before) & np.isnan(after))) if changed.any() else changed
