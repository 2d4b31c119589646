"""Other names for the same op, and the statements that have such names."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, OpGenerator
from fuzzgen.generate.builder.grow import grow
from fuzzgen.generate.builder.values import compute
from fuzzgen.generate.features.vector.selection import mask_for
from fuzzgen.ir.types import FLOATS, Tile


def zeros_or_ones_where(b: Builder, x: str) -> str:
    tile = b.tile(x)
    filled = b.apply("full", scalar=b.rng.choice((0.0, 1.0)), shape=tile.shape, dtype=tile.dtype)
    return compute(b, "select", *b.rng.sample((x, filled), 2), mask_for(b, x))


def with_an_axis_of_one(b: Builder, x: str) -> str:
    shape, axis = b.tile(x).shape, b.rng.randrange(2)
    wider = b.apply("reshape", x, shape=(*shape[:axis], 1, *shape[axis:]))
    return b.apply("reshape", grow(b, wider, 1), shape=shape)


SYNONYMS = Feature(
    "synonyms",
    Group.SYNTAX,
    "Other names for an op, such as `greater`, `ones`, `unsqueeze` and `scatter_`",
    lambda facts: "synonyms" in facts.case.variants,
    (
        OpGenerator(zeros_or_ones_where, fits=lambda tile: tile.is_whole_matrix() and tile.dtype in FLOATS),
        OpGenerator(with_an_axis_of_one, weight=0.5, fits=Tile.is_whole_matrix),
    ),
    is_variant=True,
)
