"""A speed-up: delays writes to tiles in fractal layout until their bytes are needed.

The cube's operands go from a load through an extract to a matmul, each in the layout that the step before gave them.
Putting them into fractals and taking them out again would be most of the work, and changes nothing.
"""

from typing import Any

import numpy as np

from fuzzgen.emulator.fractals import FractalWindow, Grid
from fuzzgen.emulator.memory import Marks, Storage
from fuzzgen.emulator.numeric import Array, DType


class DeferredWrites:
    """Those of one memory. No two of them share a range of addresses."""

    def __init__(self) -> None:
        self.values: dict[DeferringWindow, Array] = {}
        """Proper values, line by line, in arrays that never change. So a transposed tile at one address finds them."""
        self.is_on = True

    def stop(self) -> None:
        self.is_on = False
        for window in list(self.values):
            window.write_now(self.values.pop(window))

    def near(self, window: "DeferringWindow") -> list["DeferringWindow"]:
        return [other for other in self.values if other.start < window.end and window.start < other.end]


class DeferringWindow(FractalWindow):
    __slots__ = ("_deferred", "_layout", "_lines", "_places", "_whole")

    def __init__(
        self,
        deferred: DeferredWrites,
        storage: Storage,
        address: int,
        dtype: DType,
        grid: Grid,
        rows: range,
        cols: range,
    ) -> None:
        super().__init__(storage, address, dtype, grid, rows, cols)
        self._deferred = deferred
        self._layout = address, dtype, grid._replace(lines_are_rows=True)
        self._lines, self._places = (rows, cols) if grid.lines_are_rows else (cols, rows)
        self._whole: tuple[DeferringWindow, tuple[slice, slice]] = self, np.s_[:, :]
        """The window in which it last found its values, and where in that one."""

    def read(self) -> tuple[Array, Marks]:
        values = self._deferred_values()
        return (FractalWindow.get(self), FractalWindow.marks(self)) if values is None else (values, None)

    def get(self) -> Array:
        return self.read()[0]

    def marks(self) -> Marks:
        return self.read()[1]

    def put(self, values: Any, marks: Marks = None) -> None:
        deferred = self._deferred
        is_whole = type(values) is np.ndarray and values.shape == self._shape and values.dtype == self.dtype
        if not (deferred.is_on and is_whole and marks is None):
            self._settle(overwritten=True)
            super().put(values, marks)
            return
        if self not in deferred.values:
            self._settle(overwritten=True)
        if values.flags.writeable:
            values = values.copy("K")
            values.flags.writeable = False
        deferred.values[self] = values if self._lines_are_rows else values.T

    def mark(self, marks: Array | int) -> None:
        self._settle()
        super().mark(marks)

    def write_now(self, lines: Array) -> None:
        super().put(lines if self._lines_are_rows else lines.T)

    def _deferred_values(self) -> Array | None:
        """If there are none, its bytes are brought up to date."""
        deferred = self._deferred.values
        if self._whole[0] not in deferred:
            whole = next((other for other in self._deferred.near(self) if other._contains(self)), None)
            if whole is None:
                self._settle()
                return None
            top, left = self._lines.start - whole._lines.start, self._places.start - whole._places.start
            self._whole = whole, np.s_[top : top + len(self._lines), left : left + len(self._places)]
        whole, part = self._whole
        return deferred[whole][part] if self._lines_are_rows else deferred[whole][part].T

    def _contains(self, other: "DeferringWindow") -> bool:
        pairs = ((self._lines, other._lines), (self._places, other._places))
        return self._layout == other._layout and all(a.start <= b.start and b.stop <= a.stop for a, b in pairs)

    def _settle(self, overwritten: bool = False) -> None:
        """Makes the writes that may touch it, but for those of which nothing would be left."""
        covers_its_range = overwritten and self.nbytes == self.end - self.start
        for other in self._deferred.near(self):
            values = self._deferred.values.pop(other)
            if not (covers_its_range and self.start <= other.start and other.end <= self.end):
                other.write_now(values)
