"""Whether an instruction overwrites a source before it has read it, in the order in which the device works."""

from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind
from fuzzgen.emulator.memory import Window
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.tiles import BLOCK_BYTES, Tile

REPEAT_BYTES = 256
"""What one repeat of a vector instruction handles."""
# The repeat count and the stride between repeats, in blocks, are fields of 8 bits on a2a3.
FIELD_LIMIT = 255
_FEW_REPEATS = 4


class Order(Enum):
    ROWS = auto()
    """Row after row. All of a5 works so."""
    STRIPS = auto()
    """The first repeat of every row, then the second repeat of every row, and so on."""
    TAILS_LAST = auto()
    """The whole repeats row after row, and then what is left of each row."""


def stride_fits(*tiles: Tile) -> bool:
    """Says whether one a2a3 instruction can step from row to row."""
    return all(tile.layout.cols * tile.dtype.itemsize <= FIELD_LIMIT * BLOCK_BYTES for tile in tiles)


def arithmetic_order(dst: Tile, sources: list[Tile], has_scalar: bool) -> Order:
    """Returns the order of most a2a3 arithmetic (a2a3/TBinOp.hpp:242 and 350, TBinSOp.hpp:183, TUnaryOp.hpp:193)."""
    tiles = [dst, *sources]
    same_stride = all(tile.layout.cols == dst.layout.cols for tile in sources)
    if len(sources) > 1 and not same_stride:
        return Order.TAILS_LAST
    # The form with a scalar looks only at the valid columns that the types state.
    valid_cols = dst.type.valid[1] if has_scalar else dst.valid[1]
    if same_stride and valid_cols == dst.layout.cols:
        return Order.ROWS
    rows, repeats = dst.type.rows, dst.layout.cols * dst.dtype.itemsize // REPEAT_BYTES
    if rows <= repeats or (repeats > 1 and rows * repeats < _FEW_REPEATS):
        return Order.ROWS
    return Order.STRIPS if rows <= FIELD_LIMIT and stride_fits(*tiles) else Order.TAILS_LAST


def may_overlap(a: Window, b: Window) -> bool:
    return a.start < b.end and b.start < a.end and a.storage is b.storage


def overlap(a: Window, b: Window) -> bool:
    return may_overlap(a, b) and bool(np.shares_memory(a.values, b.values))


def overlaps_partly(result: Window, source: Window) -> bool:
    """Returns False if the two are far apart or the very same elements, which is harmless in any order."""
    if result is source or not may_overlap(result, source):
        return False
    return (result.start, result.end, result.values.strides) != (source.start, source.end, source.values.strides)


def apart(result: Window, other: Window, role: str = "a source") -> None:
    """It is for instructions that cannot work in place."""
    if overlap(result, other):
        raise Fault(FaultKind.OVERLAP, f"the destination overlaps {role}")


def in_order(result: Window, source: Window, order: Order = Order.ROWS) -> None:
    """It is for instructions that work element by element: none may be overwritten before it is read."""
    if not overlaps_partly(result, source):
        return
    if type(result) is not Window or type(source) is not Window:
        apart(result, source)
    elif _overwrites_early(_Rectangle.of(result), _Rectangle.of(source), order):
        shift = result.start - source.start
        raise Fault(
            FaultKind.OVERLAP,
            f"the destination, {shift:+} bytes from a source, overwrites elements before they are read",
        )


class _Rectangle(NamedTuple):
    start: int
    shape: tuple[int, ...]
    steps: tuple[int, ...]
    itemsize: int

    @classmethod
    def of(cls, window: Window) -> "_Rectangle":
        return cls(window.start, window.values.shape, window.values.strides, window.values.itemsize)

    def bytes_in_order(self, order: Order, repeat: int) -> tuple[Array, Array]:
        """Returns the address of each byte, and a number that grows with the time at which the device comes to it."""
        (rows, cols), (row_step, col_step) = self.shape, self.steps
        row, col = np.arange(rows)[:, None], np.arange(cols)
        turn = row + col / cols
        if order is Order.STRIPS:
            turn += rows * (col // repeat)
        elif order is Order.TAILS_LAST:
            turn += rows * (col >= cols - cols % repeat)
        starts = self.start + row * row_step + col * col_step
        return (starts[..., None] + np.arange(self.itemsize)).ravel(), np.repeat(turn.ravel(), self.itemsize)


@lru_cache(maxsize=1024)
def _overwrites_early(written: _Rectangle, read: _Rectangle, order: Order) -> bool:
    repeat = REPEAT_BYTES // max(written.itemsize, read.itemsize)
    write_addresses, write_turns = written.bytes_in_order(order, repeat)
    read_addresses, read_turns = read.bytes_in_order(order, repeat)
    first = min(written.start, read.start)
    written_at = np.full(max(write_addresses.max(), read_addresses.max()) + 1 - first, np.inf)
    written_at[write_addresses - first] = write_turns
    return bool((written_at[read_addresses - first] < read_turns).any())
