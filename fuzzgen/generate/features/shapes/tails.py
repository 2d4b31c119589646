"""Tail tiles (only partly valid), padding, and tensors with a dynamic first axis."""

from dataclasses import replace

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, OpGenerator
from fuzzgen.generate.builder.grow import grow, grow_a_little
from fuzzgen.generate.builder.values import combine, fresh, one_of, overwritable, store_in_new_output
from fuzzgen.generate.features.control_flow.indices import INDEX_ARITHMETIC, below
from fuzzgen.generate.features.kernels.outputs import SEVERAL_OUTPUTS
from fuzzgen.ir.index import Index, arith, variables
from fuzzgen.ir.nodes import Load
from fuzzgen.ir.types import Shape, Tile
from fuzzgen.kernel_facts.facts import Facts


def valid_part(b: Builder, shape: Shape) -> tuple[Index, ...]:
    def along(side: int) -> Index:
        if side == 1 or b.chance(0.3):
            return side
        if b.maybe(INDEX_ARITHMETIC, 0.3):
            return arith("+", below(b, side), 1)
        return b.rng.randint(1, side)

    return tuple(map(along, shape))


def padding(b: Builder, x: str) -> str:
    """It goes from a tail through a whole tile and back, or from a whole tile through a tail and back."""
    tile = b.tile(x)
    if tile.valid:
        return b.apply("trim", grow_a_little(b, b.apply("fillpad", x), at_least=1), offsets=tile.valid)
    valid = valid_part(b, tile.shape)
    if b.maybe(VALID_SHAPE):
        tail = b.apply("trim", grow(b, x, 1), offsets=valid)
    else:
        tail = fresh(b, replace(tile, valid=valid, marked=False))
    tail = grow_a_little(b, tail)
    if b.context.may_output and b.maybe(SEVERAL_OUTPUTS):
        store_in_new_output(b, tail)
    if b.has_op("maximum_padded") and b.chance(0.3):
        return b.apply(b.rng.choice(("maximum_padded", "minimum_padded")), x, tail)
    op = one_of(b, ("fillpad", "fillpad_in_place"), tile.dtype)
    return combine(b, x, b.apply(op, tail if op == "fillpad" else overwritable(b, tail)))


def padding_to_a_larger_tile(b: Builder, x: str) -> str:
    tile = b.tile(x)
    rows, columns = tile.shape
    shape = (b.rng.randint(1, rows), b.rng.choice((columns, min(columns, 16))))
    smaller = Tile(shape, tile.dtype, valid_part(b, shape) if b.chance(0.5) else None)
    return combine(b, x, b.apply("fillpad_larger", grow_a_little(b, fresh(b, smaller)), shape=tile.shape))


def slice_of_tail(b: Builder, x: str) -> str:
    """The window may lie inside the valid part, or reach beyond it."""
    tile = b.tile(x)
    rows, columns = tile.shape
    corner = (b.rng.randint(0, 8), b.rng.choice((0, 0, 16)))
    valid = (
        b.rng.randint(corner[0] + 1, rows + 8),
        b.rng.choice((columns + 16, corner[1] + b.rng.randint(1, columns))),
    )
    source = grow_a_little(b, fresh(b, Tile((rows + 8, columns + 16), tile.dtype, valid)))
    part = grow(b, b.apply("slice_of_tail", source, shape=tile.shape, offsets=corner), 1)
    return combine(b, x, part if b.tile(part).is_whole() else b.apply("fillpad", part))


def _valid_shapes_of_loads(facts: Facts) -> list[bool]:
    """Says, for each load that has one, whether it is known only at run time."""
    return [any(map(variables, load.valid)) for load in facts.body.of(Load) if load.valid]


_PADDING = OpGenerator(padding, fits=lambda tile: len(tile.shape) == 2)

TAILS = Feature(
    "tails", Group.SHAPES, "Shapes that the tiles do not divide", lambda facts: any(_valid_shapes_of_loads(facts))
)
VALID_SHAPE = Feature(
    "valid_shape",
    Group.SHAPES,
    "A tile of which a constant part is valid",
    lambda facts: facts.made_by("trim") or not all(_valid_shapes_of_loads(facts)),
    (_PADDING, OpGenerator(slice_of_tail, weight=0.4, fits=Tile.is_whole_matrix)),
    ops=frozenset({"slice_of_tail"}),
)
FILLPAD = Feature(
    "fillpad",
    Group.SHAPES,
    "A tail padded to a whole tile",
    lambda facts: facts.made_by("fillpad", "padded"),
    (_PADDING, OpGenerator(padding_to_a_larger_tile, weight=0.4, fits=Tile.is_whole_matrix)),
)
DYNAMIC_DIMS = Feature(
    "dynamic_dims",
    Group.SHAPES,
    "A first extent that the compiler is not told",
    lambda facts: any(tensor.dynamic for tensor in facts.kernel.tensors),
)
