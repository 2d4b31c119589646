"""Cuts a tensor into tiles, and lays loops over them. It has no feature of its own: most kernel generators use it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.features.control_flow.loops import PARALLEL, PIPELINE, UNROLL, WHILE_LOOP
from fuzzgen.generate.features.shapes.tails import TAILS
from fuzzgen.generate.features.spelling.syntax import RETURNED_TENSORS
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import LoopKind, Rows
from fuzzgen.ir.types import DType, Shape, require

_TILE_ELEMENTS = 2048
"""8 KiB of FP32, so that ten or so live tiles fit with room to spare."""
_ELEMENTS_FOR_THE_COMPILER = 1 << 16
"""A compiler that cuts a value itself compiles each of its tiles, so a loop goes over a larger tensor."""
_BLOCK_BYTES = 32


@dataclass(frozen=True)
class Cell:
    """Where one iteration's tile lies in the tensor."""

    offsets: tuple[Index, ...]
    shape: Shape
    valid: tuple[Index, ...]


@dataclass(frozen=True)
class Band:
    """Some whole rows of a tensor."""

    first: Index
    rows: int


def choose_tile(b: Builder, shapes: Sequence[Shape], dtype: DType, split: bool) -> Shape:
    """Returns a tile for the first shape that fits in the others. With `split` it takes several iterations to cover."""
    whole = shapes[0]
    split = split or b.maybe(PARALLEL, 0.8) or b.maybe(WHILE_LOOP) or b.maybe(RETURNED_TENSORS, 0.3) or b.chance(0.15)
    tails = b.maybe(TAILS, 0.8)
    must_fit_on_chip = bool(b.limits.kernels["function"].capacity)
    budget = _TILE_ELEMENTS if must_fit_on_chip else min(math.prod(whole), _ELEMENTS_FOR_THE_COMPILER)
    tile: list[int] = []
    for axis in reversed(range(len(whole))):
        side, is_last = whole[axis], axis == len(whole) - 1
        room = min(budget, *(shape[axis] for shape in shapes if shape[axis] > 1 or side == 1))
        if must_fit_on_chip and is_last and len(whole) > 1:
            # The other axes need some of the budget too.
            room = min(room, budget // 16)
        if axis == 0 and split:
            room = min(room, max(side // 2, 1))
        elif axis == 0 and tails:
            room = min(room, max(side - 1, 1))
        wants_tail = tails and (axis == 0 or b.chance(0.3))
        tile.insert(0, _side_of_tile(b, whole, axis, room, dtype, wants_tail, must_fit_on_chip))
        budget = max(budget // tile[0], 1)
    return tuple(tile)


def _side_of_tile(
    b: Builder, whole: Shape, axis: int, room: int, dtype: DType, wants_tail: bool, must_fit_on_chip: bool
) -> int:
    side = whole[axis]
    # In a tensor of one column, it is the rows that lie next to each other.
    is_contiguous = side > 1 and (axis == len(whole) - 1 or whole[-1] == 1)
    unit = 8 if room >= 8 else 1
    if is_contiguous:
        unit = _BLOCK_BYTES // dtype.size
    aligned = range(unit, room + 1, unit)
    if wants_tail and (leaving_a_tail := [each for each in aligned[-3:] if side % each]):
        return b.rng.choice(leaving_a_tail)
    if room == side and not must_fit_on_chip:
        return side
    dividing = [each for each in aligned if side % each == 0]
    if not dividing and not is_contiguous and not b.has(TAILS):
        dividing = [each for each in range(1, room + 1) if side % each == 0]
    require(dividing or aligned, "no tile fits this shape")
    return (dividing or aligned)[-1]


@contextmanager
def each_tile(b: Builder, tensor: Tensor, tile: Shape, band: Band | None = None) -> Iterator[Cell]:
    """Opens a loop for each axis along which one tile does not cover the tensor or its band, or one loop for all."""
    first_row: Index = band.first if band else 0
    sides = (band.rows if band else tensor.shape[0], *tensor.shape[1:])
    extents: list[Index] = list(sides)
    if tensor.dynamic and band is None:
        extents[0] = rows = b.name("n")
        b.add(Rows(rows, tensor.name))

    counts = [-(-side // step) for side, step in zip(sides, tile, strict=True)]
    if tensor.is_static and sum(count > 1 for count in counts) > 1 and b.chance(0.3):
        with b.loop(math.prod(counts), kind=_grid_kind(b, math.prod(counts))) as loop:
            yield _cell(_positions_from(loop.index, counts), tile, sides, extents, first_row)
        return
    with ExitStack() as loops:
        positions: list[Index] = []
        for extent, step in zip(extents, tile, strict=True):
            stop = arith("//", arith("+", extent, step - 1), step)
            positions.append(0 if extent == step else loops.enter_context(b.loop(stop, kind=_grid_kind(b, stop))).index)
        yield _cell(positions, tile, sides, extents, first_row)


def _positions_from(number: str, counts: Sequence[int]) -> list[Index]:
    """Returns the position, along each axis, of the tile with that number."""
    positions: list[Index] = []
    for axis, count in enumerate(counts):
        quotient = arith("//", number, math.prod(counts[axis + 1 :]))
        positions.append(arith("%", quotient, count) if count > 1 else 0)
    return positions


def _cell(positions: Sequence[Index], tile: Shape, sides: Shape, extents: Sequence[Index], first_row: Index) -> Cell:
    offsets = [arith("*", position, step) for position, step in zip(positions, tile, strict=True)]
    valid = [
        arith("min", step, arith("-", extent, offset)) if side % step else step
        for side, extent, step, offset in zip(sides, extents, tile, offsets, strict=True)
    ]
    return Cell((arith("+", first_row, offsets[0]), *offsets[1:]), tile, tuple(valid))


def _grid_kind(b: Builder, stop: Index) -> LoopKind:
    if b.maybe(PARALLEL, 0.8):
        return "parallel"
    if b.maybe(WHILE_LOOP):
        return "while"
    if b.maybe(PIPELINE, 0.3):
        return "pipeline"
    if isinstance(stop, int) and stop <= 4 and b.maybe(UNROLL, 0.3):
        return "unroll"
    return "range"
