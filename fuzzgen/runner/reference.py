"""What a run's tensors must be, and which of their elements are not."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzgen.oracle.compare import beyond
from fuzzgen.targets.tensors import Arguments, Tensors, tensors_of

Mask = NDArray[np.bool_]
Tolerance = NDArray[Any] | float


@dataclass(frozen=True)
class Reference:
    expected: Tensors
    """The outputs. Every other tensor must stay as it is."""
    tolerances: Mapping[str, Tolerance]
    """For each output: one absolute tolerance, or one for each element."""

    def wrong_elements(self, before: Arguments, after: Tensors) -> dict[str, Mask]:
        """For each tensor that has any."""
        masks = {}
        for name, first_values in tensors_of(before).items():
            if name in self.expected:
                masks[name] = beyond(after[name], self.expected[name], self.tolerances[name])
            elif after[name].tobytes() != first_values.tobytes():
                masks[name] = _changed(first_values, after[name])
        return {name: mask for name, mask in masks.items() if mask.any()}


def _changed(before: NDArray[Any], after: NDArray[Any]) -> Mask:
    """An input may hold NaN, as padding does."""
    both_nan = np.isnan(before) & np.isnan(after)
    return np.asarray((before != after) & ~both_nan)
