"""Rules on operands that several families of instructions share: types, overlap and scratch."""

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import NEVER_WRITTEN, Marks, ScatteredWindow, Unwritten, Window, shadow_of
from fuzzgen.emulator.numeric import Array, DType, Number, fit, is_integer
from fuzzgen.emulator.tiles import Shape, Tile, smaller

Scalar = Number | Unwritten


def scalar_operand(value: Scalar, dtype: DType) -> tuple[Array, Marks]:
    """An instruction takes its scalar in the tile's element type."""
    if isinstance(value, Unwritten):
        return np.zeros((), dtype), np.array(value.mark, np.uint8)
    return np.array(fit(value, dtype), dtype), None


def same_type(first: Tile, *others: Tile) -> None:
    for other in others:
        if other.type.dtype != first.type.dtype:
            raise Fault(FaultKind.TYPE, f"tiles of {first.dtype} and {other.dtype}, which must have one type")


def same_width(first: DType, second: DType) -> None:
    if first.itemsize != second.itemsize:
        raise Fault(FaultKind.TYPE, f"it does not convert, but goes from {first} to {second}")


def integers(tile: Tile) -> None:
    if not is_integer(tile.dtype):
        raise Fault(FaultKind.TYPE, f"a tile of {tile.dtype} where it takes integers")


def _overlap(a: Window, b: Window) -> bool:
    # Fractal tiles are the cube's, whose instructions go from one memory to another.
    if type(a) is ScatteredWindow or type(b) is ScatteredWindow:
        return False
    return bool(np.shares_memory(a.values, b.values))


def apart(result: Window, other: Window, role: str = "a source") -> None:
    """For instructions that cannot work in place."""
    if _overlap(result, other):
        raise Fault(FaultKind.OVERLAP, f"the destination overlaps {role}")


def _bytes_in_order(values: Array) -> tuple[Array, Array]:
    """The address of each byte, and its turn: the row, plus the share of the row that comes before it."""
    (rows, cols), (row_step, col_step) = values.shape, values.strides
    row, col = np.arange(rows)[:, None], np.arange(cols)
    starts = values.ctypes.data + row * row_step + col * col_step
    addresses = starts[..., None] + np.arange(values.itemsize)
    return addresses.ravel(), np.repeat((row + col / cols).ravel(), values.itemsize)


def in_step(result: Window, source: Window) -> None:
    """For instructions that work upwards, element by element: none may be overwritten before it is read."""
    if result is source or not _overlap(result, source):
        return
    written, read = result.values, source.values
    if written.strides == read.strides and written.ctypes.data == read.ctypes.data:
        return
    write_addresses, write_turns = _bytes_in_order(written)
    read_addresses, read_turns = _bytes_in_order(read)
    _, writes, reads = np.intersect1d(write_addresses, read_addresses, return_indices=True)
    if (write_turns[writes] < read_turns[reads]).any():
        shift = written.ctypes.data - read.ctypes.data
        raise Fault(
            FaultKind.OVERLAP,
            f"the destination, {shift:+} bytes from a source, overwrites elements before they are read",
        )


def use_scratch(core: Core, scratch: Tile | None, *operands: Window, used: Shape | None = None) -> None:
    """Leave `scratch` without a value, after checking that `operands` are clear of it. a5 uses registers.

    `used` is the corner that the instruction is sure to write, if that is not the whole tile.
    """
    if scratch is None or core.arch == "a5":
        return
    window = scratch.window(smaller(scratch.shape, used or scratch.shape))
    if any(_overlap(window, operand) for operand in operands):
        raise Fault(FaultKind.OVERLAP, "the scratch tile overlaps another operand")
    window.put(window.get()[0], shadow_of(np.array(NEVER_WRITTEN), window))
