"""Element types other than FP32, and the casts between them."""

from dataclasses import replace

from fuzzgen.builder.builder import Builder
from fuzzgen.builder.feature import Feature, Group, OpGenerator
from fuzzgen.builder.grow import grow_a_little
from fuzzgen.builder.values import combine, fresh
from fuzzgen.ir.types import DType
from fuzzgen.ops.casts import MODES


def convert(b: Builder, x: str, dtype: DType) -> str:
    """Through FP32 where no single cast does it, with a drawn rounding mode if casts are on."""
    source = b.tile(x).dtype
    if source is dtype:
        return x
    if source is not DType.FP32 and dtype is not DType.INT32:
        x = b.apply("widen", x, dtype=DType.FP32)
    if dtype is DType.FP32:
        return x
    mode = b.rng.choice(list(MODES)) if b.has(CASTS) else "rint"
    return b.apply(f"to_int_{mode}" if dtype is DType.INT32 else f"narrow_{mode}", x, dtype=dtype)


def through_another_dtype(b: Builder, x: str) -> str:
    tile = b.tile(x)
    other = DType.FP32
    if tile.dtype is DType.FP32:
        switched_on = [dtype for dtype, feature in FEATURE_OF_DTYPE.items() if b.has(feature)]
        other = b.rng.choice(switched_on or list(FEATURE_OF_DTYPE))
    if b.chance(0.3):
        loaded = grow_a_little(b, fresh(b, replace(tile, dtype=other)))
        return combine(b, x, convert(b, loaded, tile.dtype))
    return convert(b, grow_a_little(b, convert(b, x, other)), tile.dtype)


_CAST = OpGenerator(through_another_dtype, weight=0.7)


def _values_of(dtype: DType) -> Feature:
    return Feature(
        dtype.value.lower(),
        Group.TYPES,
        f"{dtype.value} values",
        lambda facts: any(tile.dtype is dtype for tile in facts.tiles),
        (_CAST,),
    )


FP16 = _values_of(DType.FP16)
BF16 = _values_of(DType.BF16)
INT32 = _values_of(DType.INT32)
FEATURE_OF_DTYPE = {DType.FP16: FP16, DType.BF16: BF16, DType.INT32: INT32}

CASTS = Feature(
    "casts", Group.TYPES, "Conversions, in each rounding mode", lambda facts: facts.made_by("cast"), (_CAST,)
)
