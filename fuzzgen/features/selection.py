"""Choosing elements by a mask or by a tile of indices."""

from fuzzgen.builder.builder import Builder
from fuzzgen.builder.feature import Feature, Group, OpGenerator
from fuzzgen.builder.grow import grow, grow_a_little
from fuzzgen.builder.values import compute, fresh, partner
from fuzzgen.contracts import Contract, Distinct, InRange, Permutation
from fuzzgen.features.arithmetic import pick_op, with_drawn_operands
from fuzzgen.ir.shapes import origin
from fuzzgen.ir.types import Shape, Tile
from fuzzgen.ops import forms


def mask_for(b: Builder, x: str) -> str:
    op = pick_op(b, x, forms.COMPARE, forms.COMPARE_SCALAR)
    tests_equality = op.name.startswith(("eq", "ne"))
    # Fresh values are exact, so a comparison of them is certain even where that of a computed one is not.
    subject = fresh(b, b.tile(x)) if tests_equality or b.chance(0.4) else x
    if not tests_equality:
        return with_drawn_operands(b, op, subject)
    # Random values are never equal, but a maximum equals one of its operands half of the time.
    if op.form is forms.COMPARE:
        return b.apply(op.name, subject, b.apply("maximum", subject, fresh(b, b.tile(x))))
    return b.apply(op.name, b.apply("maxs", subject, scalar=0.5), scalar=0.5)


def select(b: Builder, x: str) -> str:
    mask = mask_for(b, x)
    return compute(b, "select", *b.rng.sample((x, partner(b, x)), 2), mask)


def index_tile(b: Builder, shape: Shape, contract: Contract) -> str:
    return b.load(b.tensors.indices(shape, contract), origin(shape), shape)


def gather(b: Builder, x: str) -> str:
    rows, columns = shape = b.tile(x).shape
    if b.has_op("gather"):
        return b.apply("gather", x, index_tile(b, shape, InRange(0, columns)))
    return b.apply("gather_flat", x, index_tile(b, shape, InRange(0, rows * columns)))


def scatter(b: Builder, x: str) -> str:
    tile = b.tile(x)
    rows, columns = tile.shape
    if not b.has_op("scatter"):
        index = b.apply("reshape", index_tile(b, (1, rows * columns), Permutation()), shape=tile.shape)
        return b.apply("scatter_flat", grow(b, fresh(b, tile), 1), x, index)
    if columns == 8 or b.chance(0.5):
        index = index_tile(b, tile.shape, Permutation())
        return b.apply("scatter", grow(b, fresh(b, tile), 1), x, index)
    index = index_tile(b, (rows, 8), Distinct(columns))
    source = grow_a_little(b, fresh(b, Tile((rows, 8), tile.dtype)))
    return b.apply("scatter", x if x in b.scope.owned else grow(b, x, 1), source, index)


SELECT = Feature(
    "select",
    Group.TYPES,
    "Compare and select",
    lambda facts: facts.made_by("select"),
    (OpGenerator(select, fits=lambda tile: tile.shape[-1] > 1),),
)
GATHER = Feature(
    "gather",
    Group.ROUTING,
    "Elements chosen by an index tile",
    lambda facts: facts.made_by("gather"),
    (OpGenerator(gather, fits=Tile.is_whole_matrix),),
)
SCATTER = Feature(
    "scatter",
    Group.ROUTING,
    "Elements placed by an index tile",
    lambda facts: facts.made_by("scatter"),
    (OpGenerator(scatter, fits=Tile.is_whole_matrix),),
)
