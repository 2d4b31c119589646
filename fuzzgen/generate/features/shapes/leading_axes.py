"""Tiles of three and four axes, which a compiler must flatten to two."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, OpGenerator
from fuzzgen.generate.builder.grow import grow, grow_a_little
from fuzzgen.generate.builder.values import compute, fresh, overwritable
from fuzzgen.generate.features.control_flow.indices import below
from fuzzgen.generate.features.shapes.views import MOVING_OFFSETS, RANK4
from fuzzgen.generate.features.vector.arithmetic import pick_op
from fuzzgen.generate.features.vector.merging import mix_in
from fuzzgen.ir.index import Index
from fuzzgen.ir.types import Tile, require
from fuzzgen.kernel_facts.facts import Facts
from fuzzgen.ops import forms


def _assembled(b: Builder, x: str) -> str:
    """The part is one position of each axis before the one that is cut, and all of those after it."""
    tile = b.tile(x)
    cuttable = [axis for axis, side in enumerate(tile.shape[:-1]) if side > 1]
    require(cuttable, "too small to cut")
    cut = b.rng.choice(cuttable)
    shape = (*(1,) * cut, b.rng.randint(1, tile.shape[cut] - 1), *tile.shape[cut + 1 :])
    part = grow_a_little(b, fresh(b, Tile(shape, tile.dtype)))
    offsets = tuple(_offset(b, whole - side) for whole, side in zip(tile.shape, shape, strict=True))
    return b.apply("assemble", overwritable(b, x), part, offsets=offsets)


def _offset(b: Builder, room: int) -> Index:
    return below(b, room + 1) if room and b.maybe(MOVING_OFFSETS) else b.rng.randint(0, room)


def _transposed_and_back(b: Builder, x: str) -> str:
    return b.apply("transpose", grow(b, b.apply("transpose", x), 1))


def _reduced_and_expanded(b: Builder, x: str) -> str:
    column = compute(b, pick_op(b, x, forms.ROW_REDUCE, category="reduction").name, x)
    return compute(b, pick_op(b, x, forms.ROW_EXPAND, category="broadcast").name, x, column)


def on_leading_axes(b: Builder, x: str) -> str:
    tile = b.tile(x)
    step = b.rng.choice((_assembled, _assembled, _transposed_and_back, _reduced_and_expanded))
    if len(tile.shape) > 2:
        return step(b, x)
    leading = [b.rng.randint(2, 3) for _ in range(2 if b.has(RANK4) or b.chance(0.3) else 1)]
    side = 32 // tile.dtype.size
    batch = fresh(b, Tile((*leading, side, b.rng.choice((side, 2 * side))), tile.dtype))
    return mix_in(b, x, grow_a_little(b, step(b, batch)))


def _works_on_a_batch(facts: Facts) -> bool:
    return any(len(value.tile.shape) > 2 for value in facts.made_by("assemble", "transpose", "row_reduce"))


LEADING_AXES = Feature(
    "leading_axes",
    Group.SHAPES,
    "Assembles, transposes and reductions of tiles with three or four axes",
    _works_on_a_batch,
    (OpGenerator(on_leading_axes, weight=1.5, fits=Tile.is_whole),),
)
