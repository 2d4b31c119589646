"""Moves through views: each leaves the value's shape and comes back to it."""

import math
from dataclasses import replace

from fuzzgen.generate.builder import Builder
from fuzzgen.generate.chain import combine, few, grow
from fuzzgen.generate.draft import Move
from fuzzgen.generate.scalars import below
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.types import Shape, Tile, require

_BLOCK_BYTES = 32


def _resized(shape: Shape, axis: int, length: int) -> Shape:
    return tuple(length if each == axis else side for each, side in enumerate(shape))


def _unit(b: Builder, tile: Tile, axis: int) -> int:
    """What offsets and lengths on this axis are a multiple of."""
    if axis < len(tile.shape) - 1:
        return b.draft.rng.choice((1, 4, 8, 8))
    loose = b.draft.limits.row_bytes == 1 and b.draft.rng.random() < 0.2
    return 1 if loose else _BLOCK_BYTES // tile.dtype.size


def _offsets(b: Builder, whole: Tile, part: Shape) -> tuple[Index, ...]:
    def along(axis: int, room: int) -> Index:
        unit = _unit(b, whole, axis)
        if room >= unit and b.draft.maybe("moving_offsets", 0.7):
            return arith("*", below(b, room // unit + 1), unit)
        return b.draft.rng.randint(0, room // unit) * unit

    return tuple(along(axis, side - part[axis]) for axis, side in enumerate(whole.shape))


def _smaller(b: Builder, tile: Tile, axis: int) -> Shape:
    unit = _unit(b, tile, axis)
    require(tile.shape[axis] > unit, "too small to cut")
    return _resized(tile.shape, axis, b.draft.rng.randint(1, (tile.shape[axis] - 1) // unit) * unit)


def _cut(b: Builder, source: str, shape: Shape) -> str:
    return _perhaps_stored(b, b.apply("slice", source, shape=shape, offsets=_offsets(b, b.tile(source), shape)))


def _perhaps_stored(b: Builder, view: str) -> str:
    if b.may_output and not b.skippable and b.draft.maybe("stored_view", 0.4):
        b.emit(view)
    return view


def _piece(b: Builder, x: str, shape: Shape) -> str:
    """A smaller value: part of `x` where slices are on."""
    return _cut(b, x, shape) if b.draft.maybe("slice", 0.7) else b.fresh(Tile(shape, b.tile(x).dtype))


def _with(b: Builder, x: str, other: str) -> str:
    """`other` as the result, unless that would leave `x` unread."""
    return combine(b, *b.draft.rng.sample((x, other), 2)) if x in b.unread else other


def slice_(b: Builder, x: str) -> str:
    tile, rng = b.tile(x), b.draft.rng
    axis = rng.randrange(len(tile.shape))
    if len(tile.shape) == 2 and b.draft.maybe("concat", 0.4):
        source = b.apply("concat", x, b.partner(x))
    else:
        larger = _resized(tile.shape, axis, tile.shape[axis] + rng.choice((16, tile.shape[axis])))
        source = few(b, b.fresh(Tile(larger, tile.dtype)))
    if b.draft.maybe("view_of_view", 0.7):
        outer = b.tile(source).shape
        halfway = (side + (whole - side) // 32 * 16 for side, whole in zip(tile.shape, outer, strict=True))
        source = _cut(b, source, tuple(halfway))
    return _with(b, x, _cut(b, source, tile.shape))


def stored_view(b: Builder, x: str) -> str:
    tile = b.tile(x)
    shape = _smaller(b, tile, b.draft.rng.randrange(len(tile.shape)))
    b.emit(b.apply("slice", x, shape=shape, offsets=_offsets(b, tile, shape)))
    return x


def _joined(b: Builder, x: str, op: str, axis: int) -> str:
    tile = b.tile(x)
    require(len(tile.shape) == 2, "only matrices are joined")
    first = _smaller(b, tile, axis)
    second = _resized(first, axis, tile.shape[axis] - first[axis])
    return _with(b, x, b.apply(op, few(b, _piece(b, x, first)), few(b, _piece(b, x, second))))


def concat(b: Builder, x: str) -> str:
    return _joined(b, x, "concat", 1)


def stack(b: Builder, x: str) -> str:
    return _joined(b, x, "stack", 0)


def assemble(b: Builder, x: str) -> str:
    tile = b.tile(x)
    shape = _smaller(b, tile, b.draft.rng.randrange(len(tile.shape)))
    part = few(b, _piece(b, x, shape))
    target = x if x in b.scope.owned else grow(b, x, 1)
    return b.apply("assemble", target, part, offsets=_offsets(b, tile, shape))


def reshape(b: Builder, x: str) -> str:
    shape, draft = b.tile(x).shape, b.draft
    size = math.prod(shape)
    columns = draft.rng.choice([each for each in (8, 16, 32, 64, 128, size) if size % each == 0])
    other: Shape = (size // columns, columns)
    if draft.maybe("rank1"):
        other = (size,)
    elif draft.maybe("rank3") and other[0] % 2 == 0:
        other = (2, other[0] // 2, columns)
    require(other != shape, "the same shape")
    view = _perhaps_stored(b, b.apply("reshape", x, shape=other))
    return b.apply("reshape", few(b, view, least=not draft.maybe("view_of_view")), shape=shape)


def transpose(b: Builder, x: str) -> str:
    tile = b.tile(x)
    if b.draft.rng.random() < 0.3:
        turned = replace(tile, shape=(*tile.shape[:-2], *tile.shape[:-3:-1]))
        return _with(b, x, b.apply("transpose", few(b, b.fresh(turned))))
    view = _perhaps_stored(b, b.apply("transpose", x))
    if b.tile(view).fits(tile):
        return view
    return b.apply("transpose", few(b, view, least=not b.draft.maybe("view_of_view")))


def alias(b: Builder, x: str) -> str:
    return b.apply("alias", x)


def extra_output(b: Builder, x: str) -> str:
    b.emit(x)
    return x


MOVES = [
    Move(slice_, ("slice", "moving_offsets", "view_of_view")),
    Move(stored_view, ("stored_view",), 0.5),
    Move(concat, ("concat",)),
    Move(stack, ("scratch_sources",), 0.5),
    Move(assemble, ("assemble",)),
    Move(reshape, ("reshape", "rank1", "rank3")),
    Move(transpose, ("transpose",)),
    Move(alias, ("alias",)),
    Move(extra_output, ("several_outputs",)),
]
