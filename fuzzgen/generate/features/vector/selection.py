"""Choosing elements by a comparison."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Group, OpGenerator, feature_of_ops
from fuzzgen.generate.builder.values import combine, compute, fresh, one_of, partner
from fuzzgen.generate.features.kernels.kernel_styles import TENSOR_LEVEL
from fuzzgen.generate.features.vector.arithmetic import constant, with_drawn_operands
from fuzzgen.generate.features.vector.merging import mix_in
from fuzzgen.ir.types import Tile
from fuzzgen.ops import OPS, forms

_MASKS = [op.name for op in OPS.values() if op.form in (forms.COMPARE, forms.COMPARE_SCALAR)]
_INDICATORS = [op.name for op in OPS.values() if op.form in (forms.INDICATOR, forms.INDICATOR_SCALAR)]
_SELECTS = ("select", "selects")
_SEARCHES = ("count_above", "first_above")


def _compared(b: Builder, x: str, name: str) -> str:
    op = OPS[name]
    tests_equality = name.removeprefix("is_").startswith(("eq", "ne"))
    # Fresh values are exact, so a comparison of them is certain even where that of a computed one is not.
    subject = fresh(b, b.tile(x)) if tests_equality or b.chance(0.4) else x
    if not tests_equality:
        return with_drawn_operands(b, op, subject)
    # Random values are never equal, but a maximum equals one of its operands half of the time.
    if not op.form.takes.scalar:
        return b.apply(name, subject, b.apply("maximum", subject, fresh(b, b.tile(x))))
    return b.apply(name, b.apply("maxs", subject, scalar=0.5), scalar=0.5)


def mask_for(b: Builder, x: str) -> str:
    return _compared(b, x, one_of(b, _MASKS, b.tile(x).dtype))


def select(b: Builder, x: str) -> str:
    dtype = b.tile(x).dtype
    if not b.has_op("select"):
        indicator = _compared(b, x, one_of(b, _INDICATORS, dtype))
        return compute(b, "mul", x, indicator) if b.chance(0.5) else combine(b, x, indicator)
    mask = mask_for(b, x)
    if one_of(b, _SELECTS, dtype) == "selects":
        return compute(b, "selects", x, mask, scalar=constant(b, dtype))
    return compute(b, "select", *b.rng.sample((x, partner(b, x)), 2), mask)


def search(b: Builder, x: str) -> str:
    tile = b.tile(x)
    wide_enough = tile.shape[1] >= 32
    subject = x if wide_enough and b.chance(0.5) else fresh(b, Tile((tile.shape[0], 32), tile.dtype))
    threshold = b.rng.choice((-0.75, -0.5, -0.25))
    return mix_in(b, x, b.apply(one_of(b, _SEARCHES, tile.dtype), subject, scalar=threshold))


SELECT = feature_of_ops(
    "select",
    Group.TYPES,
    "Compare and select",
    [*_MASKS, *_INDICATORS, *_SELECTS],
    (OpGenerator(select, weight=1.5, fits=lambda tile: tile.shape[-1] > 1),),
)
SEARCH = feature_of_ops(
    "search",
    Group.ROUTING,
    "The positions and the number of the elements above a threshold",
    _SEARCHES,
    (OpGenerator(search, fits=Tile.is_whole_matrix),),
    likes=(TENSOR_LEVEL,),
).as_rare()
