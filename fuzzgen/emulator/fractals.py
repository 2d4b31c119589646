"""Windows on tiles that are stored as a grid of fractals, as the cube's tiles are.

A fractal has up to 16 *lines*: rows if it is row-major, and columns if not. Each line is one contiguous
*run* of 32 or 64 bytes. Runs are copied as single items, which is several times faster than by element.
"""

from typing import Any, NamedTuple

import numpy as np

from fuzzgen.emulator.memory import Storage, Window
from fuzzgen.emulator.numeric import Array, DType


class Grid(NamedTuple):
    """Where the fractals of a tile lie."""

    lines: int
    """In one fractal."""
    run: int
    """The elements in one line of one fractal."""
    step_down: int
    """The bytes from a fractal to the one that holds the next lines."""
    step_along: int
    """The bytes from a fractal to the one in which its lines go on."""
    lines_are_rows: bool

    def offset(self, row: int, col: int, itemsize: int) -> int:
        """Returns the bytes from the first element of the tile to the one at (`row`, `col`)."""
        line, place = (row, col) if self.lines_are_rows else (col, row)
        fractal = line // self.lines * self.step_down + place // self.run * self.step_along
        return fractal + (line % self.lines * self.run + place % self.run) * itemsize


class FractalWindow(Window):
    """A rectangle of a tile. `values` holds the runs around it, as [fractal, line, run]."""

    __slots__ = ("_crop", "_is_exact", "_lines_are_rows", "_shape")

    def __init__(self, storage: Storage, address: int, dtype: DType, grid: Grid, rows: range, cols: range) -> None:
        lines, places = (rows, cols) if grid.lines_are_rows else (cols, rows)
        run_bytes = grid.run * dtype.itemsize
        first_run, end_run = places.start // grid.run, -(-places.stop // grid.run)
        first_fractal, end_fractal = lines.start // grid.lines, -(-lines.stop // grid.lines)
        start = address + first_fractal * grid.step_down + first_run * grid.step_along
        skipped = lines.start % grid.lines
        if end_fractal - first_fractal == 1 or grid.step_down == grid.lines * run_bytes:
            # The lines are evenly spaced, so the view needs no others.
            shape = (1, len(lines), end_run - first_run)
            start, skipped = start + skipped * run_bytes, 0
        else:
            shape = (end_fractal - first_fractal, grid.lines, end_run - first_run)
        steps = (grid.step_down, run_bytes, grid.step_along)
        super().__init__(storage, start, *storage.view(start, np.dtype(f"V{run_bytes}"), shape, steps))
        before = places.start % grid.run
        self._crop = np.s_[skipped : skipped + len(lines), before : before + len(places)]
        self._shape = (len(rows), len(cols))
        self._lines_are_rows = grid.lines_are_rows
        self.dtype = dtype
        self.nbytes = len(rows) * len(cols) * dtype.itemsize
        self._is_exact = self.nbytes == self.values.nbytes

    def get(self) -> Array:
        return self._gather(self.values, self.dtype)

    def _gather(self, view: Array, dtype: DType) -> Array:
        lines = _as_lines(view, dtype)
        if not self._is_exact:
            lines = lines[self._crop]
        return lines if self._lines_are_rows else lines.T

    def _scatter(self, view: Array, dtype: DType, new: Any) -> None:
        if isinstance(new, int) and new == 0 and self._is_exact:
            view[...] = np.zeros((), view.dtype)
            return
        new = np.asarray(new, dtype)
        if new.shape != self._shape:
            new = np.broadcast_to(new, self._shape)
        if not self._lines_are_rows:
            new = new.T
        if not self._is_exact:
            lines = _as_lines(view, dtype)
            lines[self._crop] = new
        elif new.strides[1] == dtype.itemsize:
            lines = new
        else:
            lines = new.copy()
        view[...] = lines.view(view.dtype).reshape(view.shape)


def _as_lines(runs: Array, dtype: DType) -> Array:
    return runs.copy().reshape(-1, runs.shape[2]).view(dtype)
