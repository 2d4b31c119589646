"""Whole rows or columns that are taken or added at a vector of indices, and one-hot rows."""

from fuzzgen.contracts import InRange
from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Group, OpGenerator, feature_of_ops
from fuzzgen.generate.builder.grow import grow_a_little
from fuzzgen.generate.builder.values import combine, fresh, overwritable
from fuzzgen.generate.features.vector.dtypes import convert
from fuzzgen.generate.features.vector.merging import index_tile
from fuzzgen.ir.shapes import resized
from fuzzgen.ir.types import FLOATS, Tile

_LINES = ("rows", "columns")
"""By axis."""
_OPS = frozenset({"one_hot", *(f"{verb}_{lines}" for verb in ("take", "add_to") for lines in _LINES)})


def take_lines(b: Builder, x: str) -> str:
    """They are lines of the value itself, or of a table."""
    tile, axis = b.tile(x), b.rng.randrange(2)
    source = x
    if b.chance(0.6):
        source = fresh(b, Tile(resized(tile.shape, axis, b.rng.choice((8, 24, 40))), tile.dtype))
    index = index_tile(b, (tile.shape[axis],), InRange(0, b.tile(source).shape[axis]))
    taken = b.apply(f"take_{_LINES[axis]}", source, index)
    return taken if source == x else combine(b, x, taken)


def add_to_lines(b: Builder, x: str) -> str:
    """Indices may repeat. The value is added into zeros, or another is added into it."""
    tile, axis = b.tile(x), b.rng.randrange(2)
    if b.chance(0.3):
        zero = 0.0 if tile.dtype in FLOATS else 0
        total, source = b.apply("full", scalar=zero, shape=tile.shape, dtype=tile.dtype), x
    else:
        source = grow_a_little(b, fresh(b, Tile(resized(tile.shape, axis, b.rng.choice((8, 16))), tile.dtype)))
        total = overwritable(b, x)
    index = index_tile(b, (b.tile(source).shape[axis],), InRange(0, tile.shape[axis]))
    return b.apply(f"add_to_{_LINES[axis]}", total, source, index)


def one_hot(b: Builder, x: str) -> str:
    tile = b.tile(x)
    rows, classes = tile.shape
    encoded = b.apply("one_hot", index_tile(b, (rows,), InRange(0, classes)), shape=tile.shape)
    return combine(b, x, convert(b, encoded, tile.dtype))


def _is_matrix(tile: Tile) -> bool:
    return tile.is_whole_matrix() and min(tile.shape) > 1


INDEX_VECTORS = feature_of_ops(
    "index_vectors",
    Group.ROUTING,
    "`index_select`, `index_add` and `one_hot`, with a vector of indices",
    _OPS,
    (
        OpGenerator(take_lines, weight=0.6, fits=_is_matrix),
        OpGenerator(add_to_lines, weight=0.8, fits=_is_matrix),
        OpGenerator(one_hot, weight=0.4, fits=_is_matrix),
    ),
)
