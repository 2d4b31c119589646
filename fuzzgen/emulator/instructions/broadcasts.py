"""Instructions that repeat a scalar, a column or a row over a tile, alone or as an operand of arithmetic."""

from functools import partial

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind
from fuzzgen.emulator.instructions.elementwise import ARITHMETIC, Formula, compute
from fuzzgen.emulator.instructions.operands import Operand, Scalar, scalar_operand, spoil, valid_part
from fuzzgen.emulator.instructions.overlap import REPEAT_BYTES, Order, apart, in_order, overlaps_partly, stride_fits
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.numeric import DTYPES
from fuzzgen.emulator.tiles import BLOCK_BYTES, Tile, round_up

# a2a3 keeps the vector memory from here on as scratch for its own use (common/constants.hpp:30).
_RESERVED_SCRATCH = 184 << 10
# A column is spread into scratch 8 rows a repeat, and at most 240 rows at a time if it has more than 255.
_ROWS_IN_A_REPEAT, _ROWS_AT_ONCE, _ROWS_IN_A_PASS = 8, 255, 240


@instruction("texpands", "s>T")
def _fill(core: Core, value: Scalar, dst: Tile) -> None:
    """A Mat tile is filled beyond its valid region (a2a3/TExpandS.hpp:98)."""
    core.write(dst.window(dst.shape) if dst.type.space == "mat" else dst.region, *scalar_operand(value, dst.dtype))


@instruction("trowexpand", "T>T")
def _repeat_column(core: Core, src: Tile, dst: Tile) -> None:
    source = valid_part(src, (dst.valid[0], 1))
    apart(dst.region, source)
    core.write(dst.region, *core.read(source))


@instruction("tcolexpand", "T>T")
def _repeat_row(core: Core, src: Tile, dst: Tile) -> None:
    core.write(dst.region, *core.read(valid_part(src, (1, dst.valid[1]))))


def _full_and_vector(a: Tile, b: Tile, dst: Tile) -> tuple[Tile, Tile]:
    """The device takes the second source for the full one whenever the first is not (a2a3/TRowExpandSub.hpp:48)."""
    if a.valid == dst.valid:
        return a, b
    if b.valid != dst.valid:
        raise Fault(FaultKind.BROKEN_RULE, "neither source has the valid shape of the destination")
    return b, a


def _read_blocks(core: Core, vector: Tile, dst: Tile) -> Operand:
    """A row-major vector has one block for each row, which repeats along that row."""
    rows, cols = dst.valid
    block = vector.type.block
    valid_part(vector, (rows, min(block, cols)))
    # a2a3 steps from block to block whatever the width of the tile (a2a3/TRowExpandBinOp.hpp:19).
    stride = block if core.arch == "a2a3" else vector.layout.cols
    window = vector.storage.window(vector.start, vector.dtype, (rows, min(block, cols)), (stride, 1))
    apart(dst.region, window, "the vector that it broadcasts")
    values, marks = core.read(window)
    repeat = np.arange(cols) % block
    return values[:, repeat], None if marks is None else marks[:, repeat]


def _read_column(core: Core, vector: Tile, full: Tile, scratch: Tile | None, dst: Tile) -> Operand:
    """a2a3 first spreads the column into scratch, so it may overlap the result (a2a3/TRowExpandBinOp.hpp:107)."""
    rows = dst.valid[0]
    window = valid_part(vector, (rows, 1))
    if core.arch == "a5" or rows > _ROWS_AT_ONCE:
        apart(dst.region, window, "the vector that it broadcasts")
    values, marks = core.read(window)
    if core.arch == "a2a3" and (scratch or core.high_water.get("vec", 0) > _RESERVED_SCRATCH):
        size = round_up(rows if rows <= _ROWS_AT_ONCE else _ROWS_IN_A_PASS, _ROWS_IN_A_REPEAT) * BLOCK_BYTES
        storage, start = (scratch.storage, scratch.start) if scratch else (core.memory("vec", 0), _RESERVED_SCRATCH)
        spoil(core, storage.window(start, DTYPES["ui8"], (size,), (1,)), dst.region, full.region, window)
    return values, marks


def _by_row(formula: Formula, core: Core, a: Tile, b: Tile, *rest: Tile, precisionType: str = "") -> None:
    scratch, dst = rest if len(rest) > 1 else (None, rest[0])
    if 0 in dst.valid:
        return
    full, vector = _full_and_vector(a, b, dst)
    if overlaps_partly(dst.region, full.region):
        rows, cols = dst.valid
        by_strips = core.arch == "a2a3" and stride_fits(dst, full) and cols * dst.dtype.itemsize // REPEAT_BYTES <= rows
        in_order(dst.region, full.region, Order.STRIPS if by_strips else Order.ROWS)  # a2a3/TRowExpandBinOp.hpp:95
    source = core.read(full.region)
    if vector.type.row_major:
        repeated = _read_blocks(core, vector, dst)
    else:
        repeated = _read_column(core, vector, full, scratch, dst)
    compute(core, formula, dst.region, *((source, repeated) if full is a else (repeated, source)))


def _by_column(formula: Formula, core: Core, a: Tile, b: Tile, dst: Tile, precisionType: str = "") -> None:
    rows, cols = dst.valid
    if not (rows and cols):
        return
    full, vector = _full_and_vector(a, b, dst)
    line = valid_part(vector, (1, cols))
    by_strips = core.arch == "a2a3" and dst.type.valid[1] == dst.layout.cols  # a2a3/TColExpandBinOp.hpp:67
    in_order(dst.region, full.region, Order.STRIPS if by_strips else Order.ROWS)
    # The last row may replace the vector, since nothing reads it afterwards.
    apart(dst.window((rows - 1, cols)), line, "the vector that it broadcasts")
    source, repeated = core.read(full.region), core.read(line)
    compute(core, formula, dst.region, *((source, repeated) if full is a else (repeated, source)))


for _name, _formula in {**ARITHMETIC, "expdif": lambda a, b: np.exp((a - b).astype(np.float64))}.items():
    instruction(f"trowexpand{_name}", "TT>T", "TTW>T")(partial(_by_row, _formula))
    instruction(f"tcolexpand{_name}", "TT>T")(partial(_by_column, _formula))
