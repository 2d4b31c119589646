"""Bytes with a shadow that tells which of them hold nothing that the program wrote.

A shadow byte is 0 for a proper value and NEVER_WRITTEN for untouched memory. Any other number marks a
value that was computed from untouched memory, and names the instruction that first read it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Place
from fuzzgen.emulator.numeric import Array, DType

NEVER_WRITTEN = 255
_SHADOW_TYPES = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}

Marks = Array | None
"""One shadow byte for each element, or None when all are proper values."""


class Unwritten(NamedTuple):
    """A scalar that came from untouched memory."""

    mark: int


def merge(first: Marks, second: Marks) -> Marks:
    if first is None:
        return second
    return first if second is None else np.maximum(first, second)


class Origins:
    """The instructions that marks stand for."""

    def __init__(self) -> None:
        self._places: list[Place] = []
        self._marks: dict[tuple[str, int], int] = {}

    def mark(self, place: Place) -> int:
        """The mark of `place`. When the marks run out, later places share the last one."""
        key = (place.source.name, place.line)
        if key not in self._marks:
            if len(self._places) < NEVER_WRITTEN - 1:
                self._places.append(place)
            self._marks[key] = len(self._places)
        return self._marks[key]

    def fault(self, mark: int, consequence: str) -> Fault:
        place = self._places[min(mark, len(self._places)) - 1]
        return Fault(FaultKind.UNWRITTEN, f"it reads memory that holds no value, and {consequence}", place)


class Window:
    """The elements that one operand covers, as views of its storage."""

    __slots__ = ("shadow", "values")

    def __init__(self, values: Array, shadow: Array) -> None:
        self.values = values
        self.shadow = shadow

    def __getitem__(self, key: Any) -> "Window":
        return Window(self.values[key], self.shadow[key])

    def get(self) -> tuple[Array, Array]:
        return self.values, self.shadow

    def put(self, values: Any, shadow: Any) -> int:
        """Returns the number of bytes written."""
        self.values[...] = values
        self.shadow[...] = shadow
        return self.values.nbytes


class ScatteredWindow(Window):
    """Elements that no strides describe: `positions` picks them out of flat views."""

    __slots__ = ("positions",)

    def __init__(self, flat: Window, positions: Array) -> None:
        super().__init__(flat.values, flat.shadow)
        self.positions = positions

    def __getitem__(self, key: Any) -> Window:
        return ScatteredWindow(self, self.positions[key])

    def get(self) -> tuple[Array, Array]:
        return self.values[self.positions], self.shadow[self.positions]

    def put(self, values: Any, shadow: Any) -> int:
        self.values[self.positions] = values
        self.shadow[self.positions] = shadow
        return self.positions.size * self.values.itemsize


def marks_of(shadow: Array) -> Array:
    """The highest shadow byte of each element."""
    return np.asarray(np.ascontiguousarray(shadow)[..., None].view(np.uint8).max(axis=-1))


def shadow_of(marks: Array, window: Window) -> Array:
    """`marks` in every byte of the elements of `window`."""
    dtype = window.shadow.dtype
    return np.asarray(marks.astype(dtype) * dtype.type(int.from_bytes(b"\1" * dtype.itemsize, "little")))


class Storage:
    """One on-chip memory, or the bytes of one tensor."""

    def __init__(self, name: str, data: Array, written: bool) -> None:
        self.name = name
        self.data = data
        self.shadow = np.zeros(data.size, np.uint8)
        if not written:
            self.shadow.fill(NEVER_WRITTEN)

    def window(self, start: int, dtype: DType, shape: Sequence[int], strides: Sequence[int]) -> Window:
        """`start` is in bytes and `strides` in elements."""
        size = dtype.itemsize
        if 0 in shape:
            return Window(np.empty(shape, dtype), np.empty(shape, _SHADOW_TYPES[size]))
        steps = [stride * size if extent > 1 else size for extent, stride in zip(shape, strides, strict=True)]
        end = start + size + sum([(extent - 1) * step for extent, step in zip(shape, steps, strict=True)])
        if start < 0 or end > self.data.size or min(steps) < 0:
            raise Fault(FaultKind.OUT_OF_BOUNDS, f"bytes {start} to {end} of {self.name}, which has {self.data.size}")
        return Window(
            np.ndarray(shape, dtype, self.data, start, steps),
            np.ndarray(shape, _SHADOW_TYPES[size], self.shadow, start, steps),
        )
