"""Type rules, one for each shape of op."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from fuzzgen.ir.index import Index
from fuzzgen.ir.limits import Family, Form, Takes
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.shapes import check_window, origin, resized, transposed
from fuzzgen.ir.types import FLOATS, HALVES, INTEGERS, STORABLE, DType, Shape, Space, Tile, require

Rule = Callable[[Apply, Sequence[Tile]], Tile]
_NOTHING = Takes()


def on_vector(
    family: Family, arity: int, rule: Rule, takes: Takes = _NOTHING, view: bool = False, consumes: bool = False
) -> Form:
    """Returns the form of an op whose operands are all in the vector unit's memory."""

    def checked(node: Apply, tiles: Sequence[Tile]) -> Tile:
        require(all(tile.space is Space.VECTOR for tile in tiles), "a vector op takes vector tiles")
        return rule(node, tiles)

    return Form(family, arity, checked, takes, view, consumes)


def with_shape(tile: Tile, shape: Shape, extent: tuple[Index, ...] | None = None) -> Tile:
    return replace(tile, shape=shape, valid=None if extent == shape else extent)


def require_whole(*tiles: Tile, rank: int | None = None) -> None:
    """They have no tail, and one dtype."""
    require(all(tile.valid is None for tile in tiles), "this op takes no tail")
    require(all(rank in (None, len(tile.shape)) for tile in tiles), "this op takes another rank")
    require(all(tile.dtype is tiles[0].dtype for tile in tiles), "operands have one dtype")


def same_type(_: Apply, tiles: Sequence[Tile]) -> Tile:
    require(all(tile.fits(tiles[0]) for tile in tiles[1:]), "operands have one type")
    return tiles[0]


def reduced(tile: Tile, axis: int) -> Tile:
    """Returns the type of a reduction of `tile` along `axis`, which counts from the end."""
    require(len(tile.shape) > 1 and tile.shape[-1] > 1 and tile.shape[axis] > 1, "nothing to reduce or expand")
    shape, extent = list(tile.shape), list(tile.extent)
    shape[axis] = extent[axis] = 1
    return with_shape(tile, tuple(shape), tuple(extent))


def _expanded(axis: int) -> Rule:
    def rule(_: Apply, tiles: Sequence[Tile]) -> Tile:
        require(reduced(tiles[0], axis).fits(tiles[1]), "the vector does not span the tile")
        return tiles[0]

    return rule


UNARY = on_vector("elementwise", 1, same_type)
BINARY = on_vector("elementwise", 2, same_type)
SCALAR = on_vector("elementwise", 1, same_type, Takes(scalar=True))
ROWWISE = on_vector("rowwise", 1, same_type)
ROW_REDUCE = on_vector("row_reduce", 1, lambda _, tiles: reduced(tiles[0], -1))
COLUMN_REDUCE = on_vector("column_reduce", 1, lambda _, tiles: reduced(tiles[0], -2))
ROW_EXPAND = on_vector("row_expand", 2, _expanded(-1))
COLUMN_EXPAND = on_vector("column_expand", 2, _expanded(-2))


def _slice(node: Apply, tiles: Sequence[Tile]) -> Tile:
    require_whole(*tiles)
    check_window(node.offsets, node.shape, tiles[0].shape)
    return with_shape(tiles[0], node.shape)


def _slice_of_tail(node: Apply, tiles: Sequence[Tile]) -> Tile:
    """Returns what is valid of the window, all of which is constant."""
    (tile,) = tiles
    check_window(node.offsets, node.shape, tile.shape)
    starts, ends = ([each for each in numbers if isinstance(each, int)] for numbers in (node.offsets, tile.valid or ()))
    require(len(starts) == len(ends) == 2, "a constant window of a constant tail")
    valid = tuple(min(side, end - start) for side, start, end in zip(node.shape, starts, ends, strict=True))
    require(min(valid) > 0, "nothing of the window is valid")
    return with_shape(tile, node.shape, valid)


def _assemble(node: Apply, tiles: Sequence[Tile]) -> Tile:
    require_whole(*tiles)
    check_window(node.offsets, tiles[1].shape, tiles[0].shape)
    return tiles[0]


def _reshape(node: Apply, tiles: Sequence[Tile]) -> Tile:
    require_whole(*tiles)
    require(math.prod(node.shape) == math.prod(tiles[0].shape), "a reshape keeps the number of elements")
    return with_shape(tiles[0], node.shape)


def _transpose(_: Apply, tiles: Sequence[Tile]) -> Tile:
    require_whole(*tiles)
    require(len(tiles[0].shape) > 1, "a transpose takes two axes")
    return replace(tiles[0], shape=transposed(tiles[0].shape), marked=True)


def _joined(axis: int) -> Rule:
    def rule(_: Apply, tiles: Sequence[Tile]) -> Tile:
        require_whole(*tiles, rank=2)
        first, second = tiles[0].shape, tiles[1].shape
        require(first[1 - axis] == second[1 - axis], "joined tiles agree in the other axis")
        return with_shape(tiles[0], resized(first, axis, first[axis] + second[axis]))

    return rule


def _fillpad(_: Apply, tiles: Sequence[Tile]) -> Tile:
    require(tiles[0].valid, "only a tail is padded")
    return replace(tiles[0], valid=None, marked=True)


def _padded_larger(node: Apply, tiles: Sequence[Tile]) -> Tile:
    check_window(origin(node.shape), tiles[0].shape, node.shape)
    require(tiles[0].shape[-1] > 1, "a single column is not padded")
    return replace(tiles[0], shape=node.shape, valid=None, marked=True)


def _against_padded(_: Apply, tiles: Sequence[Tile]) -> Tile:
    require(tiles[1].valid and tiles[0].fits(replace(tiles[1], valid=None)), "a tile and a tail of its shape")
    return tiles[0]


def _trim(node: Apply, tiles: Sequence[Tile]) -> Tile:
    require_whole(*tiles)
    check_window(origin(tiles[0].shape), node.offsets, tiles[0].shape)
    require(node.offsets != tiles[0].shape, "a valid shape must differ from the shape")
    return replace(tiles[0], valid=node.offsets, marked=True)


def _full(node: Apply, _: Sequence[Tile]) -> Tile:
    return Tile(node.shape, node.dtype or DType.FP32)


ALIAS = Form("alias", 1, same_type, view=True)
SLICE = on_vector("slice", 1, _slice, Takes(shape=True, offsets=True), view=True)
SLICE_OF_TAIL = on_vector("slice", 1, _slice_of_tail, Takes(shape=True, offsets=True), view=True)
EXTRACT = on_vector("extract", 1, _slice, Takes(shape=True, offsets=True))
ASSEMBLE = on_vector("assemble", 2, _assemble, Takes(offsets=True), consumes=True)
RESHAPE = on_vector("reshape", 1, _reshape, Takes(shape=True), view=True)
TRANSPOSE = on_vector("transpose", 1, _transpose, view=True)
CONCAT = on_vector("concat", 2, _joined(1))
STACK = on_vector("stack", 2, _joined(0))
FILLPAD = on_vector("fillpad", 1, _fillpad)
FILLPAD_IN_PLACE = on_vector("fillpad", 1, _fillpad, consumes=True)
FILLPAD_LARGER = on_vector("fillpad", 1, _padded_larger, Takes(shape=True))
PADDED = on_vector("padded", 2, _against_padded)
TRIM = on_vector("trim", 1, _trim, Takes(offsets=True), view=True)
"""Its `offsets` are where the valid part ends."""
FULL = on_vector("full", 0, _full, Takes(scalar=True, shape=True, dtype=True))


def _cast(sources: frozenset[DType], results: frozenset[DType]) -> Form:
    def rule(node: Apply, tiles: Sequence[Tile]) -> Tile:
        require(tiles[0].dtype in sources and node.dtype in results, "no such cast")
        require(node.dtype is not tiles[0].dtype, "a cast changes the dtype")
        return replace(tiles[0], dtype=node.dtype or DType.FP32)

    return on_vector("cast", 1, rule, Takes(dtype=True))


_FP32 = frozenset({DType.FP32})
WIDEN = _cast(STORABLE, _FP32)
NARROW = _cast(FLOATS, HALVES)
TO_INTEGER = _cast(FLOATS, INTEGERS)
FROM_INTEGER = _cast(INTEGERS, STORABLE - _FP32)


def _compare(node: Apply, tiles: Sequence[Tile]) -> Tile:
    require(tiles[0].shape[-1] > 1, "a select takes row-major tiles, and a single column is not one")
    return replace(same_type(node, tiles), dtype=DType.MASK)


def _select(node: Apply, tiles: Sequence[Tile]) -> Tile:
    require(_compare(node, tiles[:2]).fits(tiles[2]), "the mask does not span the operands")
    return tiles[0]


def _indicator(node: Apply, tiles: Sequence[Tile]) -> Tile:
    return replace(_compare(node, tiles), dtype=tiles[0].dtype)


COMPARE = on_vector("compare", 2, _compare)
COMPARE_SCALAR = on_vector("compare", 1, _compare, Takes(scalar=True))
SELECT = on_vector("select", 3, _select)
INDICATOR = on_vector("compare", 2, _indicator)
INDICATOR_SCALAR = on_vector("compare", 1, _indicator, Takes(scalar=True))
