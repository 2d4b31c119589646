"""Bytes, with a shadow that tells which of them hold nothing that the program wrote.

A shadow byte is 0 for a proper value and NEVER_WRITTEN for untouched memory. Any other number marks a
value that was computed from untouched memory, and names the instruction that first read it.
"""

from collections.abc import Sequence
from functools import reduce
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


def marks_of(shadow: Array) -> Array:
    """Returns the highest shadow byte of each element."""
    parts = np.array(shadow, order="C")[..., None].view(np.uint8)
    return np.asarray(reduce(np.maximum, [parts[..., byte] for byte in range(shadow.itemsize)]))


class Origins:
    """The instructions that marks stand for."""

    def __init__(self) -> None:
        self._places: list[Place] = []
        self._marks: dict[tuple[str, int], int] = {}

    def mark(self, place: Place) -> int:
        """Returns the mark of `place`. When the marks run out, later places share the last one."""
        key = (place.source.name, place.line)
        if key not in self._marks:
            if len(self._places) < NEVER_WRITTEN - 1:
                self._places.append(place)
            self._marks[key] = len(self._places)
        return self._marks[key]

    def fault(self, mark: int, consequence: str) -> Fault:
        place = self._places[min(mark, len(self._places)) - 1]
        return Fault(FaultKind.UNWRITTEN, f"it reads memory that holds no value, and {consequence}", place)


class Storage:
    """One on-chip memory, or the bytes of one tensor."""

    def __init__(self, name: str, data: Array, written: bool) -> None:
        self.name = name
        self.data = data
        self.shadow = np.zeros(data.size, np.uint8)
        """Others may read and clear it, but put marks in it only through `forget` or a window."""
        self.markings = 0
        """How often marks were put in the shadow. A window that had none keeps none until this changes."""
        if not written:
            self.forget(0, data.size)

    def forget(self, start: int, end: int) -> None:
        """Leaves the bytes from `start` to `end` without a value."""
        self.shadow[start:end] = NEVER_WRITTEN
        self.markings += 1

    def window(self, start: int, dtype: DType, shape: Sequence[int], strides: Sequence[int]) -> "Window":
        """`start` is in bytes and `strides` in elements."""
        return Window(self, start, *self.view(start, dtype, shape, [stride * dtype.itemsize for stride in strides]))

    def view(self, start: int, dtype: DType, shape: Sequence[int], steps: Sequence[int]) -> tuple[int, Array]:
        """Returns the address after the last element, and the elements. `steps` are in bytes."""
        if 0 in shape:
            return start, np.empty(shape, dtype)
        end = start + dtype.itemsize
        inside = start >= 0
        used_steps = []
        for extent, step in zip(shape, steps, strict=True):
            used_steps.append(step if extent > 1 else dtype.itemsize)
            inside &= step >= 0 or extent == 1
            end += (extent - 1) * step
        if not inside or end > self.data.size:
            raise Fault(FaultKind.OUT_OF_BOUNDS, f"bytes {start} to {end} of {self.name}, which has {self.data.size}")
        return end, np.ndarray(shape, dtype, self.data, start, used_steps)


class Window:
    """The elements that one operand covers: a strided view of its storage, from byte `start` to `end`."""

    __slots__ = ("_shadow", "_unmarked_at", "dtype", "end", "nbytes", "start", "storage", "values")

    def __init__(self, storage: Storage, start: int, end: int, values: Array) -> None:
        self.storage = storage
        self.start = start
        self.end = end
        self.values = values
        self.dtype = values.dtype
        self.nbytes = values.nbytes
        self._shadow: Array | None = None
        self._unmarked_at = 0

    @property
    def shadow(self) -> Array:
        """Returns the shadow bytes, laid out as `values`."""
        if self._shadow is None:
            values = self.values
            dtype = _SHADOW_TYPES.get(values.itemsize, values.dtype)
            if values.size:
                self._shadow = np.ndarray(values.shape, dtype, self.storage.shadow, self.start, values.strides)
            else:
                self._shadow = np.empty(values.shape, dtype)
        return self._shadow

    def detached(self) -> "Window":
        """Returns a window like this one, on bytes of its own."""
        storage = Storage(self.storage.name, np.zeros(self.end - self.start, np.uint8), written=True)
        return Window(storage, 0, *storage.view(0, self.dtype, self.values.shape, self.values.strides))

    def get(self) -> Array:
        return self.values

    def marks(self) -> Marks:
        if self._unmarked_at == self.storage.markings:
            return None
        shadow = self._gather(self.shadow, _SHADOW_TYPES[self.dtype.itemsize])
        if np.count_nonzero(shadow):
            return marks_of(shadow)
        self._unmarked_at = self.storage.markings
        return None

    def read(self) -> tuple[Array, Marks]:
        return self.get(), self.marks()

    def put(self, values: Any, marks: Marks = None) -> None:
        self._scatter(self.values, self.dtype, values)
        if marks is not None:
            self.mark(marks)
        elif self._unmarked_at != self.storage.markings:
            self._scatter(self.shadow, _SHADOW_TYPES[self.dtype.itemsize], 0)
            self._unmarked_at = self.storage.markings

    def mark(self, marks: Array | int) -> None:
        """Put `marks` in every byte of the elements."""
        dtype = _SHADOW_TYPES[self.dtype.itemsize]
        in_every_byte = dtype.type(int.from_bytes(b"\1" * dtype.itemsize, "little"))
        self._scatter(self.shadow, dtype, np.asarray(marks, dtype) * in_every_byte)
        self.storage.markings += 1

    def _gather(self, view: Array, dtype: DType) -> Array:
        """Returns the elements of this window out of `view`, which is `values` or `shadow`."""
        return view

    def _scatter(self, view: Array, dtype: DType, new: Any) -> None:
        view[...] = new


class ScatteredWindow(Window):
    """Elements that no strides describe: `positions` picks them out of a flat window."""

    __slots__ = ("positions",)

    def __init__(self, flat: Window, positions: Array) -> None:
        super().__init__(flat.storage, flat.start, flat.end, flat.values)
        self.positions = positions
        self.nbytes = positions.size * self.dtype.itemsize

    def get(self) -> Array:
        return self._gather(self.values, self.dtype)

    def _gather(self, view: Array, dtype: DType) -> Array:
        return view.take(self.positions)

    def _scatter(self, view: Array, dtype: DType, new: Any) -> None:
        view[self.positions] = new
