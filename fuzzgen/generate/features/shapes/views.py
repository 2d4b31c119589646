"""Views of tiles, such as slice, reshape and transpose. Each generator returns the original shape."""

import math
from dataclasses import replace

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, OpGenerator
from fuzzgen.generate.builder.grow import grow_a_little
from fuzzgen.generate.builder.values import combine, fresh, one_of, overwritable, partner, store_in_new_output
from fuzzgen.generate.features.control_flow.indices import below
from fuzzgen.ir.index import Index, arith, variables
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.shapes import resized, transposed
from fuzzgen.ir.types import Shape, Tile, require
from fuzzgen.kernel_facts.facts import VIEWS, Facts

_BLOCK_BYTES = 32


def _unit(b: Builder, tile: Tile, axis: int) -> int:
    """Returns what offsets and lengths on this axis are a multiple of."""
    if axis < len(tile.shape) - 2:
        return 1
    if axis < len(tile.shape) - 1:
        return b.rng.choice((1, 4, 8, 8))
    if b.limits.row_bytes == 1 and b.chance(0.2):
        return 1
    return _BLOCK_BYTES // tile.dtype.size


def _offsets(b: Builder, whole: Tile, part: Shape) -> tuple[Index, ...]:
    def along(axis: int, room: int) -> Index:
        unit = _unit(b, whole, axis)
        if room >= unit and b.maybe(MOVING_OFFSETS, 0.7):
            return arith("*", below(b, room // unit + 1), unit)
        return b.rng.randint(0, room // unit) * unit

    return tuple(along(axis, side - part[axis]) for axis, side in enumerate(whole.shape))


def _smaller_shape(b: Builder, tile: Tile, axis: int) -> Shape:
    unit = _unit(b, tile, axis)
    require(tile.shape[axis] > unit, "too small to cut")
    return resized(tile.shape, axis, b.rng.randint(1, (tile.shape[axis] - 1) // unit) * unit)


def _cut(b: Builder, source: str, shape: Shape) -> str:
    op = "slice" if b.chance(0.7) else one_of(b, ("slice", "extract"), b.tile(source).dtype)
    return _perhaps_stored(b, b.apply(op, source, shape=shape, offsets=_offsets(b, b.tile(source), shape)))


def _perhaps_stored(b: Builder, view: str) -> str:
    if b.context.may_output and not b.context.skippable and b.maybe(STORED_VIEW, 0.4):
        store_in_new_output(b, view)
    return view


def _piece(b: Builder, x: str, shape: Shape) -> str:
    """Returns a smaller value: part of `x` if slices are on."""
    if b.maybe(SLICE, 0.7):
        return _cut(b, x, shape)
    return fresh(b, Tile(shape, b.tile(x).dtype))


def _instead_of(b: Builder, x: str, other: str) -> str:
    """Returns `other` as the result, combined with `x` if nothing else reads that."""
    if x in b.block.unread:
        return combine(b, *b.rng.sample((x, other), 2))
    return other


def slice_of_larger(b: Builder, x: str) -> str:
    tile = b.tile(x)
    if len(tile.shape) == 2 and b.maybe(CONCAT, 0.4):
        source = b.apply("concat", x, partner(b, x))
    else:
        axis = b.rng.randrange(len(tile.shape))
        larger = resized(tile.shape, axis, tile.shape[axis] + b.rng.choice((16, tile.shape[axis])))
        source = grow_a_little(b, fresh(b, Tile(larger, tile.dtype)))
    if b.maybe(VIEW_OF_VIEW, 0.7):
        sides = zip(tile.shape, b.tile(source).shape, strict=True)
        halfway = tuple(side + (whole - side) // 32 * 16 for side, whole in sides)
        source = _cut(b, source, halfway)
    return _instead_of(b, x, _cut(b, source, tile.shape))


def stored_slice(b: Builder, x: str) -> str:
    tile = b.tile(x)
    shape = _smaller_shape(b, tile, b.rng.randrange(len(tile.shape)))
    store_in_new_output(b, b.apply("slice", x, shape=shape, offsets=_offsets(b, tile, shape)))
    return x


def joined(b: Builder, x: str, op: str, axis: int) -> str:
    tile = b.tile(x)
    first = _smaller_shape(b, tile, axis)
    second = resized(first, axis, tile.shape[axis] - first[axis])
    pieces = [grow_a_little(b, _piece(b, x, shape)) for shape in (first, second)]
    return _instead_of(b, x, b.apply(op, *pieces))


def concat(b: Builder, x: str) -> str:
    return joined(b, x, "concat", axis=1)


def stack(b: Builder, x: str) -> str:
    return joined(b, x, "stack", axis=0)


def assemble(b: Builder, x: str) -> str:
    tile = b.tile(x)
    shape = _smaller_shape(b, tile, b.rng.randrange(len(tile.shape)))
    part = grow_a_little(b, _piece(b, x, shape))
    return b.apply("assemble", overwritable(b, x), part, offsets=_offsets(b, tile, shape))


def reshape(b: Builder, x: str) -> str:
    shape = b.tile(x).shape
    return b.apply("reshape", _between_views(b, b.apply("reshape", x, shape=_other_shape(b, shape))), shape=shape)


def _other_shape(b: Builder, shape: Shape) -> Shape:
    size = math.prod(shape)
    columns = b.rng.choice([each for each in (8, 16, 32, 64, 128, size) if size % each == 0])
    other: Shape = (size // columns, columns)
    if b.maybe(RANK1):
        other = (size,)
    elif b.maybe(RANK3) and other[0] % 2 == 0:
        other = (2, other[0] // 2, columns)
    elif b.maybe(RANK4) and other[0] % 4 == 0:
        other = (2, 2, other[0] // 4, columns)
    require(other != shape, "the same shape")
    return other


def chain_of_views(b: Builder, x: str) -> str:
    """Views of any kinds follow each other with no op in between. The chain may run again, on other windows."""
    tile = b.tile(x)
    kinds = b.rng.sample(("slice", "reshape", b.rng.choice(("slice", "transpose"))), b.rng.choice((2, 2, 3)))
    shape, shapes = tile.shape, list[Shape]()
    for kind in reversed(kinds):
        shapes.insert(0, shape)
        if kind == "slice":
            axis = b.rng.choice((0, b.rng.randrange(len(shape))))
            shape = resized(shape, axis, shape[axis] * b.rng.choice((2, 2, 3)))
        else:
            require(len(shape) > 1 or kind == "reshape", "a vector has no transpose")
            shape = _other_shape(b, shape) if kind == "reshape" else transposed(shape)
    source = grow_a_little(b, fresh(b, Tile(shape, tile.dtype)))
    for _ in range(b.rng.choice((1, 2))):
        view = source
        for kind, shape in zip(kinds, shapes, strict=True):
            if kind == "slice":
                view = _cut(b, view, shape)
            else:
                view = b.apply(kind, view, shape=shape if kind == "reshape" else ())
        x = combine(b, x, view)
    return x


def transpose(b: Builder, x: str) -> str:
    tile = b.tile(x)
    if b.chance(0.3):
        other = grow_a_little(b, fresh(b, replace(tile, shape=transposed(tile.shape))))
        return _instead_of(b, x, b.apply("transpose", other))
    view = b.apply("transpose", x)
    if b.tile(view).fits(tile):
        return _perhaps_stored(b, view)
    return b.apply("transpose", _between_views(b, view))


def _between_views(b: Builder, view: str) -> str:
    """Returns what comes between a view and the view that undoes it."""
    return grow_a_little(b, _perhaps_stored(b, view), at_least=0 if b.maybe(VIEW_OF_VIEW) else 1)


def alias(b: Builder, x: str) -> str:
    return b.apply("alias", x)


def _has_moving_offsets(facts: Facts) -> bool:
    windows = (node for node in facts.body.of(Apply) if node.op in ("slice", "assemble"))
    return any(variables(offset) for node in windows for offset in node.offsets)


_SLICE = OpGenerator(slice_of_larger, fits=Tile.is_whole)
_RESHAPE = OpGenerator(reshape, fits=Tile.is_whole)
STACK = OpGenerator(stack, weight=0.5, fits=Tile.is_whole_matrix)

SLICE = Feature("slice", Group.VIEWS, "A window of a tile", lambda facts: facts.made_by("slice", "extract"), (_SLICE,))
ASSEMBLE = Feature(
    "assemble",
    Group.VIEWS,
    "One tile written into another",
    lambda facts: facts.made_by("assemble"),
    (OpGenerator(assemble, fits=Tile.is_whole),),
)
RESHAPE = Feature(
    "reshape", Group.VIEWS, "The same elements in another shape", lambda facts: facts.made_by("reshape"), (_RESHAPE,)
)
TRANSPOSE = Feature(
    "transpose",
    Group.VIEWS,
    "The last two axes swapped",
    lambda facts: facts.made_by("transpose"),
    (OpGenerator(transpose, fits=lambda tile: tile.is_whole() and len(tile.shape) > 1),),
)
CONCAT = Feature(
    "concat",
    Group.VIEWS,
    "Tiles joined side by side",
    lambda facts: facts.made_by("concat"),
    (OpGenerator(concat, fits=Tile.is_whole_matrix),),
)
MOVING_OFFSETS = Feature(
    "moving_offsets",
    Group.VIEWS,
    "A slice or assemble at an offset known only at run time",
    _has_moving_offsets,
    (_SLICE,),
)
VIEW_OF_VIEW = Feature(
    "view_of_view",
    Group.VIEWS,
    "A slice, reshape or transpose of another",
    lambda facts: any(facts.flows(view, *VIEWS) for view in VIEWS),
    (_SLICE, OpGenerator(chain_of_views, weight=1.5, fits=Tile.is_whole)),
)
ALIAS = Feature(
    "alias", Group.VIEWS, "An alias for a value", lambda facts: facts.made_by("alias"), (OpGenerator(alias),)
)
STORED_VIEW = Feature(
    "stored_view",
    Group.VIEWS,
    "A view stored with no op in between",
    lambda facts: any(facts.flows(view, "store") for view in VIEWS),
    (OpGenerator(stored_slice, weight=0.5, fits=Tile.is_whole),),
)


def _tiles_of_rank(rank: int, description: str) -> Feature:
    def recognise(facts: Facts) -> bool:
        return any(len(tile.shape) == rank for tile in facts.tiles)

    return Feature(f"rank{rank}", Group.SHAPES, description, recognise, (_RESHAPE,))


RANK1 = _tiles_of_rank(1, "One-dimensional tiles")
RANK3 = _tiles_of_rank(3, "Three-dimensional tiles")
RANK4 = _tiles_of_rank(4, "Four-dimensional tiles")
