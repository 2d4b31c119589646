"""Tensors in global memory: flat storage, and strided views that start somewhere in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fuzzgen.emulator.errors import Fault, FaultKind, Unsupported
from fuzzgen.emulator.memory import Storage, Window
from fuzzgen.emulator.numeric import DType

# It keeps a wrong extent from exhausting the host.
ELEMENT_LIMIT = 1 << 28
RANK_LIMIT = 8
THE_PROGRAM = "the program"
"""The `input_of` of a tensor that nothing may write to during the run."""


def dense_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def check_size(shape: Sequence[int], existing: int = 0) -> None:
    """So many elements exist already, as a model's weights do, and a view of them takes no more memory."""
    if len(shape) > RANK_LIMIT or math.prod([extent or 1 for extent in shape]) > max(ELEMENT_LIMIT, existing):
        raise Unsupported(f"a tensor of more than {ELEMENT_LIMIT} elements or {RANK_LIMIT} dimensions")


@dataclass(slots=True)
class Tensor:
    """A view of `storage`, from byte `start`. Orchestration code may assign to its fields."""

    storage: Storage
    start: int
    dtype: DType
    shapes: list[int]
    strides: list[int]
    manual_dep: bool = False
    """The runtime does not order tasks by this tensor."""
    input_of: str = ""
    """What declares it read-only, if anything does."""

    def relaid(self, shapes: list[int], strides: list[int], start: int | None = None) -> "Tensor":
        start = self.start if start is None else start
        return Tensor(self.storage, start, self.dtype, shapes, strides, False, self.input_of)

    def part(self, offsets: Sequence[int], sizes: list[int], folding: bool = False) -> "Tensor":
        """With `folding`, a middle dimension may run on into the one before it, as kernels let it."""
        if not len(offsets) == len(sizes) == len(self.shapes):
            raise Fault(FaultKind.TYPE, f"{len(sizes)} dimensions of a tensor that has {len(self.shapes)}")
        if 0 in sizes:
            return self.relaid(sizes, list(self.strides))
        first = excess = 0
        inside = True
        for axis, (offset, size, stride) in enumerate(zip(offsets, sizes, self.strides, strict=True)):
            over = offset + size - self.shapes[axis]
            inside &= offset >= 0 and size > 0 and (over <= 0 or (folding and 0 < axis < len(sizes) - 1))
            first += offset * stride
            excess += over * stride
        if not inside or excess > 0:
            where = f"{sizes} at {list(offsets)} of {self.storage.name}"
            raise Fault(FaultKind.OUT_OF_BOUNDS, f"{where}, seen as {self.shapes}")
        return self.relaid(sizes, list(self.strides), self.start + first * self.dtype.itemsize)

    def element(self, index: int) -> "Tensor":
        """Returns the element that lies `index` elements after the start."""
        return self.relaid([1], [1], self.start + index * self.dtype.itemsize)

    def window(self) -> Window:
        check_size(self.shapes, self.storage.data.size // self.dtype.itemsize)
        shapes = [max(extent, 0) for extent in self.shapes]
        return self.storage.window(self.start, self.dtype, shapes or [1], self.strides or [1])
