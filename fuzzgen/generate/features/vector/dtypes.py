"""Element types other than FP32, and the casts between them."""

from dataclasses import replace
from functools import partial

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.dullness import require_variety
from fuzzgen.generate.builder.feature import Feature, Group, OpGenerator
from fuzzgen.generate.builder.grow import grow_a_little
from fuzzgen.generate.builder.values import combine, fresh
from fuzzgen.ir.types import HALVES, INTEGERS, DType
from fuzzgen.kernel_facts.facts import Facts
from fuzzgen.ops.casts import MODES


def cast(b: Builder, x: str, dtype: DType) -> str:
    """Returns one op, with a drawn rounding mode if casts are on."""
    if dtype is DType.FP32:
        return b.apply("widen", x, dtype=dtype)
    if b.tile(x).dtype in INTEGERS:
        return b.apply("from_int", x, dtype=dtype)
    mode = b.rng.choice(list(MODES)) if b.has(CASTS, CAST_CHAINS) else "rint"
    result = b.apply(f"to_int_{mode}" if dtype in INTEGERS else f"narrow_{mode}", x, dtype=dtype)
    if not b.settings.constant_inputs:
        require_variety(b.samples_of(result)[0])
    return result


def convert(b: Builder, x: str, dtype: DType) -> str:
    """Converts it by casts that are one instruction each, unless `cast_chains` leaves the route to the compiler."""
    source = b.tile(x).dtype
    if source is dtype:
        return x
    if b.maybe(CAST_CHAINS, 0.8) and (result := b.attempt("cast", partial(cast, b, x, dtype))):
        return result
    for step in _route(source, dtype):
        x = cast(b, x, step)
    return x


def _route(source: DType, dtype: DType) -> list[DType]:
    """Returns the dtypes after `source`. FP32 converts to and from all others but INT8, whose neighbour is FP16."""
    if source is dtype:
        return []
    if source is DType.INT8:
        return [DType.FP16, *_route(DType.FP16, dtype)]
    if dtype is DType.INT8:
        return [*_route(source, DType.FP16), dtype]
    if DType.FP32 in (source, dtype) or (source in HALVES and dtype is DType.INT32):
        return [dtype]
    return [DType.FP32, dtype]


def _other_dtypes(b: Builder) -> list[DType]:
    """Returns those that are switched on. Without any, those that the target has."""
    switched_on = [dtype for dtype, feature in FEATURE_OF_DTYPE.items() if b.has(feature)]
    return switched_on or [dtype for dtype in FEATURE_OF_DTYPE if b.has_op("widen", dtype)]


def perhaps_grown(b: Builder, x: str) -> str:
    """Some dtypes are only moved and converted."""
    return grow_a_little(b, x) if b.has_op("add", b.tile(x).dtype) else x


def through_another_dtype(b: Builder, x: str) -> str:
    tile = b.tile(x)
    other = b.rng.choice(_other_dtypes(b)) if tile.dtype is DType.FP32 else DType.FP32
    if b.chance(0.3):
        loaded = perhaps_grown(b, fresh(b, replace(tile, dtype=other)))
        return combine(b, x, convert(b, loaded, tile.dtype))
    return convert(b, perhaps_grown(b, convert(b, x, other)), tile.dtype)


def cast_chain(b: Builder, x: str) -> str:
    """Adds several casts in a row, between any two dtypes."""
    tile = b.tile(x)
    offered = [each for each in (DType.FP32, *FEATURE_OF_DTYPE) if each is not tile.dtype]
    fitting = [each for each in offered if tile.shape[-1] * each.size % b.limits.row_bytes == 0] or offered
    first, *others = b.rng.sample(fitting, min(len(fitting), b.rng.randint(2, 3)))
    starts_from_x = b.chance(0.5)
    value = convert(b, x, first) if starts_from_x else fresh(b, replace(tile, dtype=first))
    for dtype in (*others, tile.dtype):
        value = convert(b, value, dtype)
    return value if starts_from_x else combine(b, x, value)


def index_dtype(b: Builder) -> DType:
    """It is for a tensor whose elements are read as indices."""
    readable = [dtype for dtype in FEATURE_OF_DTYPE if dtype in b.limits.index_dtypes and dtype is not DType.INT8]
    return b.rng.choice([dtype for dtype in readable if b.maybe(FEATURE_OF_DTYPE[dtype], 0.8)] or [DType.INT32])


def _has_a_cast_between_distant_dtypes(facts: Facts) -> bool:
    pairs = ((facts.operands_of(each)[0].tile.dtype, each.tile.dtype) for each in facts.made_by("cast"))
    return any(len(_route(*pair)) > 1 for pair in pairs)


_CAST = OpGenerator(through_another_dtype, weight=0.7)


def _values_of(dtype: DType) -> Feature:
    def recognise(facts: Facts) -> bool:
        in_indices = dtype is not DType.INT32 and any(tensor.dtype is dtype for tensor in facts.kernel.tensors)
        return in_indices or any(tile.dtype is dtype for tile in facts.tiles)

    return Feature(dtype.value.lower(), Group.TYPES, f"{dtype.value} values", recognise, (_CAST,))


FP16 = _values_of(DType.FP16)
BF16 = _values_of(DType.BF16)
INT8 = _values_of(DType.INT8)
INT16 = _values_of(DType.INT16)
INT32 = _values_of(DType.INT32)
INT64 = _values_of(DType.INT64)
FEATURE_OF_DTYPE = {
    DType.FP16: FP16,
    DType.BF16: BF16,
    DType.INT32: INT32,
    DType.INT16: INT16,
    DType.INT8: INT8,
    DType.INT64: INT64,
}

CASTS = Feature(
    "casts", Group.TYPES, "Conversions, in each rounding mode", lambda facts: facts.made_by("cast"), (_CAST,)
)
CAST_CHAINS = Feature(
    "cast_chains",
    Group.TYPES,
    "Casts between any two dtypes, of which the compiler may make several",
    _has_a_cast_between_distant_dtypes,
    (OpGenerator(cast_chain),),
)
