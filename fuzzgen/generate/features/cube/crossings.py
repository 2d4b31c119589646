"""Steps that take a value from the vector unit to the cube and back. They have no feature of their own."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.values import fresh
from fuzzgen.generate.features.cube.accumulators import Multiplier
from fuzzgen.generate.features.cube.matmuls import (
    ACCUMULATOR_CASTS,
    IMPLICIT_MOVES,
    draw_transposes,
    fresh_accumulation,
    loop_kind,
    wants_a_loop,
)
from fuzzgen.generate.features.vector.dtypes import BF16, FP16, convert
from fuzzgen.ir.shapes import transposed
from fuzzgen.ir.types import HALVES, DType, Space, Tile
from fuzzgen.ops.matrices import PLAIN


def operand_dtype(b: Builder) -> DType:
    halves = [dtype for dtype, feature in ((DType.FP16, FP16), (DType.BF16, BF16)) if b.maybe(feature, 0.8)]
    return b.rng.choice(halves or [DType.FP32])


def new_matmul(b: Builder, like: Tile, dtype: DType | None = None) -> str:
    """Returns an accumulator with the shape and the valid part of `like`, from new inputs."""
    looped = wants_a_loop(b) and b.chance(0.8)
    steps = b.rng.randint(2, 4) if looped else b.rng.choice((1, 1, 2))
    return fresh_accumulation(b, like, dtype or operand_dtype(b), steps, looped).total(b, loop_kind(b))


def matmul_with(b: Builder, x: str, total: str | None = None) -> str:
    """Returns an accumulator of the shape of a whole vector tile, which is one of its operands.

    It is added to `total`.
    """
    return times_a_new_matrix(b, convert(b, x, operand_dtype(b)), total)


def times_a_new_matrix(b: Builder, x: str, total: str | None = None) -> str:
    shape = b.tile(x).shape
    turned = draw_transposes(b, 0.5)
    is_left = b.chance(0.8)
    # Only a square tile can be read transposed and keep its shape.
    turns_x = turned[not is_left] and shape == transposed(shape)
    transposes = (turns_x, turned[1]) if is_left else (turned[0], turns_x)
    is_implicit = b.has_op("as_matrix") and transposes == PLAIN and b.maybe(IMPLICIT_MOVES, 0.8)
    ours = b.apply("as_matrix" if is_implicit else "to_matrix", x)
    side = shape[1] if is_left else shape[0]
    other = fresh(b, Tile((side, side), b.tile(x).dtype, space=Space.MATRIX))
    left, right = (ours, other) if is_left else (other, ours)
    return Multiplier(transposes, direct=is_implicit)(b, left, right, total)


def on_vector_unit(b: Builder, total: str) -> str:
    """Returns the accumulator as a vector tile, made smaller so that matmuls of matmuls stay in range."""
    if b.maybe(ACCUMULATOR_CASTS, 0.6):
        return cast_of(b, total)
    return scaled_down(b, as_vector(b, total))


def as_vector(b: Builder, total: str) -> str:
    is_implicit = b.has_op("as_matrix") and b.maybe(IMPLICIT_MOVES, 0.8)
    return b.apply("as_vector" if is_implicit else "to_vector", total)


def cast_of(b: Builder, total: str) -> str:
    """Unlike a move, a cast is a copy in every style of kernel, so the accumulator can still be added to."""
    narrow = b.apply("narrow_to_vector", total, dtype=b.rng.choice(sorted(HALVES)))
    return scaled_down(b, b.apply("widen", narrow, dtype=DType.FP32))


def scaled_down(b: Builder, x: str) -> str:
    return b.apply("muls", x, scalar=b.rng.choice((0.125, 0.25, -0.25)))
