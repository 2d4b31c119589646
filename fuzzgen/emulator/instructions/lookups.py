"""Gather and scatter between a tensor, which serves as a table, and a tile."""

import math

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind
from fuzzgen.emulator.instructions.indexed import pick, read_indices, scatter_positions
from fuzzgen.emulator.instructions.operands import Operand, chosen
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import ScatteredWindow
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.tensors import THE_PROGRAM, Tensor
from fuzzgen.emulator.tiles import Tile

_TAKES_ROWS = {"row": True, "elem": False}
# What each mode makes of an index, given the size of the table (a2a3/MGather.hpp:36).
_OUT_OF_RANGE = {
    "undefined": lambda indices, size: indices,
    "zero": lambda indices, size: np.minimum(indices, size - 1),
    "clamp": lambda indices, size: np.minimum(indices, size - 1),
    "wrap": lambda indices, size: indices % size,
}


def _flattened(part: Tensor, count: int | None = None) -> Tensor:
    return part.relaid([math.prod(part.shapes) if count is None else count], [1])


def _read_index(core: Core, index: Tile | Tensor, dst: Tile, takes_rows: bool) -> Operand:
    """The index is a column with one index for each row of `dst`, or one index for each element."""
    rows, cols = dst.valid
    if isinstance(index, Tile):
        if not takes_rows:
            return read_indices(core, index.window(dst.valid))
        index.window((1, rows) if index.type.row_major else (rows, 1))  # checks the bounds
        return read_indices(core, index.storage.window(index.start, index.dtype, (rows, 1), (1, 1)))
    if takes_rows:
        part = index.relaid([rows, 1], [1, 1])
    else:
        part = index.relaid([rows, cols], [index.strides[-2] if len(index.shapes) > 1 else 0, 1])
    return read_indices(core, core.access("reads", part))


def _look_up(core: Core, table: Tensor, index: Tile | Tensor, dst: Tile, coalesce: str, mode: str) -> Operand:
    takes_rows = chosen(_TAKES_ROWS, coalesce, "coalesce mode")
    entries = math.prod(table.shapes[:-1] if takes_rows else table.shapes)
    if not entries:
        raise Fault(FaultKind.OUT_OF_BOUNDS, "the table is empty")
    given, marks = _read_index(core, index, dst, takes_rows)
    given &= 0xFFFFFFFF  # the device takes them as unsigned
    positions: Array = chosen(_OUT_OF_RANGE, mode, "out-of-range mode")(given, entries)
    count = None
    if takes_rows:
        stride = table.strides[-2] if len(table.shapes) > 1 else table.shapes[-1]
        positions = positions * stride + np.arange(dst.valid[1])
        count = (entries - 1) * stride + table.shapes[-1]
    flat = _flattened(table, count)
    used = (positions < flat.shapes[0]) & ((given < entries) | (mode != "zero"))
    values, value_marks = pick(core, core.access("reads", flat, positions[used]), positions, marks)
    if mode == "zero":
        outside = np.broadcast_to(given >= entries, values.shape)
        values[outside] = 0
        if value_marks is not None:
            value_marks = np.where(outside, 0 if marks is None else marks, value_marks).astype(np.uint8)
    return values, value_marks


@instruction("mgather/vec", "PX>T")
def _gather(
    core: Core, table: Tensor, index: Tile, dst: Tile, coalesce: str = "row", gatherOob: str = "undefined"
) -> None:
    core.write(dst.region, *_look_up(core, table, index, dst, coalesce, gatherOob))


@instruction("mgather/mat", "PP>T")
def _gather_rows_into_mat(
    core: Core, table: Tensor, index: Tensor, dst: Tile, coalesce: str = "row", gatherOob: str = "undefined"
) -> None:
    if gatherOob == "zero":  # a2a3/MGather.hpp:295
        core.write(dst.window(dst.shape), 0)
    core.write(dst.region, *_look_up(core, table, index, dst, coalesce, gatherOob))


@instruction("mgather/mat", "PPP>T")
def _gather_elements_into_mat(
    core: Core,
    table: Tensor,
    index: Tensor,
    scratch: Tensor,
    dst: Tile,
    coalesce: str = "elem",
    gatherOob: str = "undefined",
) -> None:
    """The whole tile is put together in a scratch tensor, which starts as zeros (a2a3/MGather.hpp:328)."""
    core.write(dst.window(dst.shape), 0)
    core.write(dst.region, *_look_up(core, table, index, dst, coalesce, gatherOob))
    room = _flattened(scratch, dst.flat.values.size)
    # The compiler declares it an input of the task. That does harm only if another task uses it, which is a race.
    if room.input_of != THE_PROGRAM:
        room.input_of = ""
    used = core.access("writes", room)
    core.write(used, *core.read(dst.flat))


@instruction("mscatter", "TX>P")
def _scatter(core: Core, src: Tile, index: Tile, table: Tensor) -> None:
    flat = _flattened(table)
    positions = scatter_positions(core, index.window(src.valid), flat.shapes[0])
    core.write(ScatteredWindow(core.access("writes", flat, positions), positions), *core.read(src.region))
