"""Moving the elements of a tile by a tile of indices, by a mask pattern, or one at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps

from fuzzgen.contracts import Distinct, Injection, InRange
from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Group, OpGenerator, feature_of_ops
from fuzzgen.generate.builder.grow import grow_a_little
from fuzzgen.generate.builder.values import combine, fresh, one_of, overwritable, partner
from fuzzgen.generate.features.control_flow.indices import INDEX_ARITHMETIC, RUNTIME_SCALARS, below
from fuzzgen.generate.features.kernels.kernel_styles import TENSOR_LEVEL
from fuzzgen.generate.features.vector.dtypes import FP16, convert
from fuzzgen.generate.features.vector.merging import index_tile, mix_in
from fuzzgen.ir.shapes import resized
from fuzzgen.ir.types import DType, Tile
from fuzzgen.ops import patterns
from fuzzgen.ops.indexed import BLOCK_COLUMNS, LIST_LENGTH
from fuzzgen.ops.patterns import PATTERNS

_BLOCK_BYTES = 32
_GATHERS = ("gather", "gather_flat", "gather_blocks")
_SCATTERS = ("scatter", "scatter_flat")
_ELEMENT_OPS = ("add_element", "copy_element", "add_listed")
_PATTERN_OF = {pattern.op(verb): (pattern, verb) for pattern in PATTERNS for verb in ("take", "put", "spread")}


def _index_dtype(b: Builder, data: Tile) -> DType:
    """It is as wide as the data, on a target whose gathers take such indices."""
    return DType.INT16 if data.dtype.size < 4 and b.has_op("gather_flat") else DType.INT32


def gather(b: Builder, x: str) -> str:
    tile = b.tile(x)
    rows, columns = tile.shape
    op = one_of(b, _GATHERS, tile.dtype)
    if op == "gather_blocks":
        blocks = index_tile(b, (max(rows * columns // 64, 1), 8), InRange(0, rows * columns // BLOCK_COLUMNS))
        return mix_in(b, x, b.apply(op, x, blocks))
    choices = InRange(0, columns if op == "gather" else rows * columns)
    index_dtype = _index_dtype(b, tile) if b.chance(0.5) else DType.INT32
    if b.chance(0.8):
        return b.apply(op, x, index_tile(b, tile.shape, choices, index_dtype))
    return mix_in(b, x, b.apply(op, x, index_tile(b, (rows, b.rng.choice((16, 32))), choices, index_dtype)))


def scatter(b: Builder, x: str) -> str:
    tile = b.tile(x)
    rows, columns = tile.shape
    index_dtype, fewest = _index_dtype(b, tile), _BLOCK_BYTES // tile.dtype.size
    if one_of(b, _SCATTERS, tile.dtype) == "scatter_flat":
        # A device clears the places that no index names, so the indices name all.
        index = index_tile(b, tile.shape, Injection(rows * columns, 0), index_dtype)
        return b.apply("scatter_flat", fresh(b, tile), x, index)
    if columns > fewest:
        index = index_tile(b, (rows, fewest), Distinct(columns), index_dtype)
        source = grow_a_little(b, fresh(b, Tile((rows, fewest), tile.dtype)))
        return b.apply("scatter", overwritable(b, x), source, index)
    wider = overwritable(b, fresh(b, Tile((rows, 2 * columns), tile.dtype)))
    return mix_in(b, x, b.apply("scatter", wider, x, index_tile(b, tile.shape, Distinct(2 * columns), index_dtype)))


def _also_in_halves(build: Callable[[Builder, str], str]) -> Callable[[Builder, str], str]:
    """Data of 16 bits takes other indices, and so another way through a compiler."""

    @wraps(build)
    def in_a_drawn_dtype(b: Builder, x: str) -> str:
        tile = b.tile(x)
        if tile.dtype is DType.FP32 and tile.shape[1] % 16 == 0 and b.has(FP16) and b.chance(0.6):
            return convert(b, build(b, convert(b, x, DType.FP16)), tile.dtype)
        return build(b, x)

    return in_a_drawn_dtype


def update_rows(b: Builder, x: str) -> str:
    """`x` is the target if it has rows to spare, and otherwise the new rows."""
    tile = b.tile(x)
    rows, columns = tile.shape
    count = 8 if rows > 8 else rows
    target = x if rows > count else fresh(b, Tile((2 * rows, columns), tile.dtype))
    source = grow_a_little(b, fresh(b, Tile((count, columns), tile.dtype))) if target == x else x
    index = index_tile(b, (1, count), Distinct(b.tile(target).shape[0]))
    updated = b.apply("update_rows", overwritable(b, target), source, index)
    return updated if target == x else mix_in(b, x, updated)


def mask_pattern(b: Builder, x: str) -> str:
    tile = b.tile(x)
    op = one_of(b, _PATTERN_OF, tile.dtype)
    pattern, verb = _PATTERN_OF[op]
    wide = replace(tile, shape=resized(tile.shape, 1, tile.shape[1] * pattern.step), marked=False)
    x_is_wide = tile.shape[1] * tile.dtype.size % (pattern.step * _BLOCK_BYTES) == 0
    can_place = b.has_op(PATTERNS[-1].op("put")) or b.has_op(PATTERNS[-1].op("spread"))
    if not (x_is_wide and can_place):
        if verb == "take":
            return combine(b, x, b.apply(op, grow_a_little(b, fresh(b, wide))))
        filled = b.apply(op, overwritable(b, fresh(b, wide)), x) if verb == "put" else b.apply(op, x)
        return mix_in(b, x, filled)
    others = [each for each in PATTERNS if each.step == pattern.step and each != pattern]
    if verb == "take" and not others:
        return b.apply(op, x)
    other = b.rng.choice(others)
    taken, placed = (pattern, other) if verb == "take" else (other, pattern)
    columns = grow_a_little(b, b.apply(taken.op("take"), x))
    if b.has_op(placed.op("put")):
        return b.apply(placed.op("put"), overwritable(b, x), columns)
    return combine(b, x, b.apply(placed.op("spread"), columns))


def one_element(b: Builder, x: str) -> str:
    tile = b.tile(x)
    op = one_of(b, _ELEMENT_OPS)
    if op == "add_listed":
        integers = x if tile.dtype is DType.INT32 else fresh(b, Tile(tile.shape, DType.INT32))
        total = b.apply(op, integers, fresh(b, Tile((1, LIST_LENGTH), DType.INT32)), offsets=(below(b, LIST_LENGTH),))
        return total if integers == x else mix_in(b, x, total)
    other = partner(b, x)
    moving = b.has(RUNTIME_SCALARS, INDEX_ARITHMETIC) or b.chance(0.3)
    offsets = tuple(below(b, side) if moving and side > 1 else b.rng.randrange(side) for side in tile.shape)
    if op == "add_element":
        return b.apply("add_element", x, other, offsets=offsets)
    return b.apply("copy_element", overwritable(b, x), other, offsets=offsets)


def _on_matrices(build: Callable[[Builder, str], str]) -> tuple[OpGenerator]:
    return (OpGenerator(_also_in_halves(build), fits=Tile.is_whole_matrix),)


GATHER = feature_of_ops(
    "gather",
    Group.ROUTING,
    "Elements chosen by an index tile",
    _GATHERS,
    _on_matrices(gather),
    likes=(FP16, TENSOR_LEVEL),
)
SCATTER = feature_of_ops(
    "scatter",
    Group.ROUTING,
    "Elements placed by an index tile",
    _SCATTERS,
    _on_matrices(scatter),
    likes=(FP16, TENSOR_LEVEL),
).as_rare()
SCATTER_UPDATE = feature_of_ops(
    "scatter_update",
    Group.ROUTING,
    "Rows of a tile replaced at the places that an index tile gives",
    ["update_rows"],
    _on_matrices(update_rows),
    likes=(
        FP16,
        TENSOR_LEVEL,
    ),
)
MASK_PATTERNS = feature_of_ops(
    "mask_patterns",
    Group.ROUTING,
    "Every second or fourth column, taken or written",
    [op.name for op in patterns.OPS],
    (OpGenerator(mask_pattern, weight=2, fits=Tile.is_whole_matrix),),
    likes=(TENSOR_LEVEL,),
)
TILE_ELEMENTS = feature_of_ops(
    "tile_elements",
    Group.VIEWS,
    "One element of a tile, read, written or kept in an array",
    _ELEMENT_OPS,
    _on_matrices(one_element),
)
