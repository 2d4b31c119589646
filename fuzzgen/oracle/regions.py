"""Names parts of a case's tensors: a tensor, then the views that lead from it to the part."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzgen.ir.nodes import ViewKind
from fuzzgen.ir.types import Shape, require
from fuzzgen.ops.views import window


class Step(NamedTuple):
    kind: ViewKind
    offsets: Shape
    shape: Shape


@dataclass(frozen=True)
class Region:
    tensor: str
    steps: tuple[Step, ...] = ()

    def view(self, kind: ViewKind, offsets: Shape, shape: Shape) -> "Region":
        return Region(self.tensor, (*self.steps, Step(kind, offsets, shape)))

    def of(self, whole: NDArray[Any]) -> NDArray[Any]:
        """Returns the region's elements in an array of the tensor's shape. Writing to them writes to the array."""
        part = whole
        for kind, offsets, shape in self.steps:
            if kind == "reshape":
                is_blank = not any(part.strides)
                require(
                    part.flags.c_contiguous or is_blank, "only elements that lie next to each other take another shape"
                )
                part = part.reshape(shape)
            elif kind == "item":
                part = part[window(offsets, (1,), part.shape[:1])][0]
            else:
                part = part[window(offsets, shape, part.shape)]
        return part

    def overlaps(self, other: "Region", whole: NDArray[Any]) -> bool:
        return bool(np.shares_memory(self.of(whole), other.of(whole)))
