"""Gather and scatter between tiles: by indices, by blocks, by a pattern of columns and by comparison."""

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Malformed
from fuzzgen.emulator.instructions.operands import Operand, Scalar, chosen, read_as, scalar_operand, use_scratch
from fuzzgen.emulator.instructions.overlap import REPEAT_BYTES, apart, in_order
from fuzzgen.emulator.instructions.selection import COMPARISONS
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import Marks, ScatteredWindow, Window, merge
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.tiles import BLOCK_BYTES, Shape, Tile, smaller

PATTERNS = {
    "P0101": (0, 2),
    "P1010": (1, 2),
    "P0001": (0, 4),
    "P0010": (1, 4),
    "P0100": (2, 4),
    "P1000": (3, 4),
    "P1111": (0, 1),
}
"""The first column that a mask pattern takes, and the distance to the next."""
_BLOCKS_IN_A_REPEAT = REPEAT_BYTES // BLOCK_BYTES


def read_indices(core: Core, window: Window) -> Operand:
    values, marks = core.read(window)
    return values.astype(np.int64), marks


def scatter_positions(core: Core, index: Window, count: int) -> Array:
    """Returns which of `count` elements a scatter writes. Of two equal indices, the later one wins."""
    indices, marks = read_indices(core, index)
    if marks is not None:
        raise core.depends_on(int(marks.max()))
    outside = indices[(indices < 0) | (indices >= count)]
    if outside.size:
        raise Fault(FaultKind.OUT_OF_BOUNDS, f"element {outside[0]} of {count}")
    return indices


def pick(core: Core, flat: Window, indices: Array, marks: Marks) -> Operand:
    """An index out of range gives an unwritten value, which is harmless in a lane that nothing uses."""
    if indices.size and not flat.values.size:
        raise Fault(FaultKind.OUT_OF_BOUNDS, "the source is empty")
    outside = (indices < 0) | (indices >= flat.values.size)
    if outside.any():
        indices = np.where(outside, 0, indices)
        marks = merge(marks, outside * np.uint8(core.mark()))
    values, picked_marks = core.read(ScatteredWindow(flat, indices))
    return values, merge(marks, picked_marks)


@instruction("tgather/index", "TXW>T", "TX>T")
def _gather(core: Core, src: Tile, index: Tile, *rest: Tile) -> None:
    scratch, dst = rest if len(rest) > 1 else (None, rest[0])
    apart(dst.region, src.region)
    in_order(dst.region, index.window(dst.valid))
    picked = pick(core, src.flat, *read_indices(core, index.window(dst.valid)))
    use_scratch(core, scratch, src.region)
    core.write(dst.region, *picked)


@instruction("tscatter/index", "TX>T")
def _scatter(core: Core, src: Tile, index: Tile, dst: Tile) -> None:
    """The device clears the whole destination first, and takes the indices as flat (a2a3/TScatter.hpp:36)."""
    whole, source = dst.window(dst.shape), src.window(index.valid)
    apart(whole, source)
    apart(whole, index.region, "the indices")
    places = ScatteredWindow(dst.flat, scatter_positions(core, index.region, dst.flat.values.size))
    core.write(whole, 0)
    core.write(places, *core.read(source))


def _block_offsets(core: Core, offsets: Tile, shape: Shape) -> Operand:
    """Returns one for each block of the result.

    After the whole repeats, a2a3 reads the offsets for the rest of all rows from one place on, a repeat's
    worth for each row, whatever the width of their tile (a2a3/TGatherB.hpp:73).
    """
    rows, blocks = shape
    positions = np.arange(rows)[:, None] * offsets.layout.cols + np.arange(blocks)
    whole = blocks - blocks % _BLOCKS_IN_A_REPEAT
    if core.arch == "a2a3":
        positions[:, whole:] = np.arange(rows)[:, None] * _BLOCKS_IN_A_REPEAT + np.arange(whole, blocks)
    values, marks = pick(core, offsets.flat, positions, None)
    return values.astype(np.int64), marks


@instruction("tgatherb", "TX>T")
def _gather_blocks(core: Core, src: Tile, offsets: Tile, dst: Tile) -> None:
    """Each offset is in bytes, and takes one block."""
    rows, cols = dst.valid
    block, size = dst.type.block, dst.dtype.itemsize
    apart(dst.region, src.region)
    starts, marks = _block_offsets(core, offsets, (rows, -(-cols // block)))
    if (starts % BLOCK_BYTES)[np.s_[:] if marks is None else marks == 0].any():
        raise Fault(FaultKind.BROKEN_RULE, f"an offset is no multiple of {BLOCK_BYTES}")
    column = np.arange(cols)
    indices = starts[:, column // block] // size + column % block
    flat = src.storage.window(src.start, dst.dtype, (src.flat.nbytes // size,), (1,))
    core.write(dst.region, *pick(core, flat, indices, None if marks is None else marks[:, column // block]))


def _columns(tile: Tile, shape: Shape, pattern: str, axis: str) -> Window:
    """Returns the elements of the first `shape` of `tile` that a mask pattern takes."""
    chosen({"row": None}, axis, "axis")
    first, step = chosen(PATTERNS, pattern, "mask pattern")
    rows, cols = shape
    tile.window(shape)  # checks the bounds
    start = tile.start + first * tile.dtype.itemsize
    return tile.storage.window(start, tile.dtype, (rows, len(range(first, cols, step))), (tile.layout.cols, step))


@instruction("tgather/mask", "T>T")
def _gather_columns(core: Core, src: Tile, dst: Tile, maskPattern: str = "", axis: str = "row") -> None:
    """The rows of the result follow each other with no gap, whatever its width (a2a3/TGather.hpp:107)."""
    source = _columns(src, src.valid, maskPattern, axis)
    rows, cols = source.values.shape
    dst.window((rows, cols))  # checks the bounds
    result = dst.storage.window(dst.start, dst.dtype, (rows, cols), (cols, 1))
    apart(result, source)
    core.write(result, *read_as(core, src, source, dst.dtype))


@instruction("tscatter/mask", "T>T")
def _scatter_columns(core: Core, src: Tile, dst: Tile, maskPattern: str = "", axis: str = "row") -> None:
    _, step = chosen(PATTERNS, maskPattern, "mask pattern")
    result = _columns(dst, (src.valid[0], src.valid[1] * step), maskPattern, axis)
    if step == 1:  # a plain copy (a2a3/TScatter.hpp:158)
        in_order(result, src.region)
    else:
        apart(dst.window(dst.shape), src.region)
        core.write(dst.window(dst.shape), 0)
    core.write(result, *core.read(src.region))


@instruction("tgather/compare", "TsW>XX")
def _gather_matches(
    core: Core, src: Tile, value: Scalar, scratch: Tile, dst: Tile, counts: Tile, cmpMode: str = "eq", offset: str = "0"
) -> None:
    """Gives, for each row, the flat positions of the elements that match, and their number (a2a3/TGather.hpp:246)."""
    if not offset.removeprefix("-").isdecimal() or len(offset) > 11:
        raise Malformed(f"the offset {offset[:20]} is not a number of 32 bits")
    (values, marks), (wanted, wanted_mark) = core.read(src.region), scalar_operand(value, src.dtype)
    matches = chosen(COMPARISONS, cmpMode, "comparison")(values, wanted)
    marks = merge(marks, wanted_mark)
    rows = len(matches)
    row_marks = None if marks is None else np.broadcast_to(marks, src.valid).max(axis=1, initial=0)
    totals = counts.storage.window(counts.start, counts.dtype, (rows,), (1,))
    apart(totals, src.region)
    use_scratch(core, scratch, src.region, dst.window(smaller(dst.shape, src.valid)), totals)
    for row in range(rows):
        positions = np.flatnonzero(matches[row]) + row * src.layout.cols + int(offset)
        result = dst.window((1, len(positions)), row, 0)
        apart(result, src.region)
        core.write(result, positions, None if row_marks is None else row_marks[row])
    core.write(totals, matches.sum(axis=1), row_marks)
