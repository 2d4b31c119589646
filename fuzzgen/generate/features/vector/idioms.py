"""The computations that models are made of. Each has random parts, and any other generator may run inside it."""

from collections.abc import Callable
from functools import partial

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, OpGenerator
from fuzzgen.generate.builder.grow import grow
from fuzzgen.generate.builder.values import compute, fresh, store_in_new_output, unmarked
from fuzzgen.generate.features.control_flow.loops import PIPELINE, UNROLL
from fuzzgen.generate.features.kernels.kernel_styles import TENSOR_LEVEL
from fuzzgen.generate.features.vector.dtypes import convert
from fuzzgen.generate.features.vector.merging import mix_in
from fuzzgen.ir.nodes import LoopKind
from fuzzgen.ir.types import FLOATS, DType, Tile
from fuzzgen.kernel_facts.facts import Facts, Value
from fuzzgen.ops import forms
from fuzzgen.ops.patterns import Pattern

_INT8_RANGE = 127.0
_EVEN, _ODD = Pattern(0, 2), Pattern(1, 2)


def _perhaps_changed(b: Builder, x: str) -> str:
    return grow(b, x, 1) if b.chance(0.2) else x


def _exp_less(b: Builder, x: str, largest: str) -> str:
    if b.has_op("row_expdif_by") and b.chance(0.3):
        return compute(b, "row_expdif_by", x, largest)
    return compute(b, "exp", b.apply("row_sub_by", x, largest))


def _divided_by_rows(b: Builder, x: str, divisors: str) -> str:
    if b.chance(0.3):
        return b.apply("row_mul_by", x, compute(b, "recip", divisors))
    return compute(b, "row_div_by", x, divisors)


def with_a_sink(b: Builder, total: str) -> str:
    """Returns the denominator of a softmax, with one more term. Without it, a wrong maximum would cancel."""
    return b.apply("adds", total, scalar=b.rng.choice((0.5, 1.0)))


def softmax(b: Builder, x: str) -> str:
    scores = b.apply("muls", x, scalar=b.rng.choice((0.125, 0.25, 0.5))) if b.chance(0.5) else x
    powers = _perhaps_changed(b, _exp_less(b, scores, b.apply("row_max", scores)))
    return _divided_by_rows(b, powers, with_a_sink(b, b.apply("row_sum", powers)))


def _kind_of_loop(b: Builder) -> LoopKind:
    if b.maybe(PIPELINE):
        return "pipeline"
    return "unroll" if b.maybe(UNROLL) else "range"


def online_softmax(b: Builder, x: str) -> str:
    """Returns a weighted mean over several blocks of scores, of which `x` is the first."""
    tile = b.tile(x)
    scores = unmarked(b, x)
    largest = b.apply("row_max", scores)
    powers = _exp_less(b, scores, largest)
    inits = [largest, b.apply("row_sum", powers), b.apply("mul", powers, fresh(b, tile))]
    with b.loop(b.rng.randint(2, 3), kind=_kind_of_loop(b), carry=inits) as loop:
        old_largest, old_total, old_sum = loop.values
        scores = unmarked(b, _perhaps_changed(b, fresh(b, tile, differs=True)))
        largest = b.apply("maximum", old_largest, b.apply("row_max", scores))
        correction = compute(b, "exp", b.apply("sub", old_largest, largest))
        powers = _exp_less(b, scores, largest)
        total = b.apply("add", b.apply("mul", correction, old_total), b.apply("row_sum", powers))
        weighted = b.apply("mul", powers, fresh(b, tile))
        loop.next(largest, total, b.apply("add", b.apply("row_mul_by", old_sum, correction), weighted))
    largest, total, weighted_sum = loop.results
    # Such kernels also give out the last maximum, without which a wrong one would cancel.
    return b.apply("row_add_by", _divided_by_rows(b, weighted_sum, total), largest)


def rms_norm(b: Builder, x: str) -> str:
    tile = b.tile(x)
    wide = convert(b, x, DType.FP32)
    if b.chance(0.25):
        wide = b.apply("row_sub_by", wide, _mean_of_rows(b, wide))
    mean_square = b.apply("adds", _mean_of_rows(b, b.apply("mul", wide, wide)), scalar=b.rng.choice((1e-2, 0.25)))
    if b.chance(0.3):
        normed = compute(b, "row_div_by", wide, compute(b, "sqrt", mean_square))
    else:
        root = "precise_rsqrt" if b.has_op("precise_rsqrt") and b.chance(0.5) else "rsqrt"
        normed = b.apply("row_mul_by", wide, compute(b, root, mean_square))
    gain = convert(b, fresh(b, forms.reduced(tile, -2)), DType.FP32)
    return convert(b, b.apply("col_mul_by", _perhaps_changed(b, normed), gain), tile.dtype)


def _mean_of_rows(b: Builder, x: str) -> str:
    return b.apply("muls", b.apply("row_sum", x), scalar=1 / b.tile(x).shape[-1])


def _rotated(b: Builder, first: str, second: str) -> tuple[str, str]:
    """It turns by one angle for each column, or one for each element."""
    half = b.tile(first)
    times, angles = ("col_mul_by", forms.reduced(half, -2)) if b.chance(0.6) else ("mul", half)
    if b.has_op("sin", half.dtype) and b.chance(0.2):
        angle = fresh(b, angles)
        cos, sin = compute(b, "cos", angle), compute(b, "sin", angle)
    else:
        cos, sin = fresh(b, angles), fresh(b, angles)
    new_first = b.apply("sub", b.apply(times, first, cos), b.apply(times, second, sin))
    new_second = b.apply("add", b.apply(times, second, cos), b.apply(times, first, sin))
    return _perhaps_changed(b, new_first), new_second


def rope(b: Builder, x: str) -> str:
    """It pairs the two halves of a row, or each column with its neighbour."""
    rows, columns = b.tile(x).shape
    if b.has_op(_EVEN.op("take")) and b.chance(0.4):
        even, odd = _rotated(b, b.apply(_EVEN.op("take"), x), b.apply(_ODD.op("take"), x))
        if b.has_op(_EVEN.op("put")):
            zeros = partial(b.apply, "full", scalar=0.0, shape=(rows, columns), dtype=b.tile(x).dtype)
            return b.apply("add", b.apply(_EVEN.op("put"), zeros(), even), b.apply(_ODD.op("put"), zeros(), odd))
        return b.apply("add", b.apply(_EVEN.op("spread"), even), b.apply(_ODD.op("spread"), odd))
    half = (rows, columns // 2)
    first, second = (b.apply("slice", x, shape=half, offsets=(0, start)) for start in (0, half[1]))
    return b.apply("concat", *_rotated(b, first, second))


def quantised(b: Builder, x: str) -> tuple[str, str]:
    """Returns an FP32 value as INT8, and the scale of each row by which it is multiplied back."""
    largest = b.apply("row_max", b.apply("abs", x))
    scale = b.apply("muls", b.apply("adds", largest, scalar=0.25), scalar=1 / _INT8_RANGE)
    integers = b.apply("to_int_rint", compute(b, "row_div_by", x, scale), dtype=DType.INT32)
    return convert(b, integers, DType.INT8), scale


def quantise(b: Builder, x: str) -> str:
    tile = b.tile(x)
    source = convert(b, x, DType.FP32) if tile.shape[1] % 32 == 0 else fresh(b, Tile((tile.shape[0], 32), DType.FP32))
    bytes_, scale = quantised(b, source)
    if b.context.may_output and b.chance(0.3):
        store_in_new_output(b, bytes_)
    restored = b.apply("row_mul_by", convert(b, bytes_, DType.FP32), scale)
    return convert(b, restored, tile.dtype) if b.tile(restored).shape == tile.shape else mix_in(b, x, restored)


def _sources(facts: Facts, value: Value, depth: int) -> set[str | None]:
    """Returns the ops that lead to a value, so far back."""
    earlier = (_sources(facts, operand, depth - 1) for operand in facts.operands_of(value) if depth)
    return {value.op}.union(*earlier)


def _has(op: str, *coming_from: str, depth: int = 2) -> Callable[[Facts], bool]:
    """Returns a recogniser: that op, shortly after one of the others."""

    def recognise(facts: Facts) -> bool:
        values = (value for value in facts.values.values() if value.op == op)
        return op in facts.ops and any(_sources(facts, value, depth).intersection(coming_from) for value in values)

    return recognise


def _has_running_maximum(facts: Facts) -> bool:
    maxima = (value for value in facts.made_by("row_reduce") if value.op == "row_max")
    return any(value.is_read_by("init") for value in maxima) and "maximum" in facts.ops


def _sums_squares(facts: Facts) -> bool:
    summed = (facts.operands_of(value)[0] for value in facts.made_by("row_reduce") if value.op == "row_sum")
    return any(value.op == "mul" and len(set(value.statement.operands)) == 1 for value in summed)


def _rotates(facts: Facts) -> bool:
    """Says whether a part of a tile is a factor of two products."""
    parts = facts.made_by("slice", "pattern")
    products = ("mul", "col_mul_by")
    return any(sum(getattr(use.statement, "op", None) in products for use in part.uses) == 2 for part in parts)


def _idiom(
    name: str, description: str, recognise: Callable[[Facts], bool], build: Callable[[Builder, str], str]
) -> Feature:
    def fits(tile: Tile) -> bool:
        return len(tile.shape) == 2 and min(tile.shape) > 1 and tile.dtype in FLOATS

    return Feature(name, Group.IDIOMS, description, recognise, (OpGenerator(build, fits=fits),), likes=(TENSOR_LEVEL,))


SOFTMAX = _idiom("softmax", "Softmax, written out in ops", _has("row_sum", "exp", "row_expdif_by"), softmax)
ONLINE_SOFTMAX = _idiom(
    "online_softmax", "Softmax over blocks, with a running maximum and sum", _has_running_maximum, online_softmax
).as_rare()
RMS_NORM = _idiom("rms_norm", "RMSNorm and LayerNorm", _sums_squares, rms_norm).as_rare()
ROPE = _idiom("rope", "Rotary position embedding, on halves or on neighbours", _rotates, rope).as_rare()
QUANTISATION = _idiom(
    "quantisation", "Rows scaled to INT8 and back", _has("to_int_rint", "row_div_by", depth=1), quantise
)
