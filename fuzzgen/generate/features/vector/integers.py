"""Work on integers: counts, triangles, logic, and the bits of other dtypes."""

from dataclasses import replace

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Group, OpGenerator, feature_of_ops
from fuzzgen.generate.builder.grow import grow_a_little
from fuzzgen.generate.builder.values import compute, fresh, one_of
from fuzzgen.generate.features.control_flow.indices import below
from fuzzgen.generate.features.vector.arithmetic import with_drawn_operands
from fuzzgen.generate.features.vector.dtypes import perhaps_grown
from fuzzgen.generate.features.vector.merging import mix_in
from fuzzgen.ir.index import arith
from fuzzgen.ir.types import DType, Tile
from fuzzgen.ops import OPS, bits

_COUNTS = ("arange", "arange_down", "random_bytes")
_TRIANGLES = ("lower_triangle", "upper_triangle")
_LOGIC = [op.name for op in bits.OPS if op.category != "bits"]
_SOURCE_OF = {
    "split_words": DType.INT32,
    "split_halfwords": DType.INT16,
    "join_bytes": DType.INT8,
    "clear_low_bits": DType.FP32,
}


def count(b: Builder, x: str) -> str:
    """It is a count of the columns, or of all elements."""
    rows, columns = b.tile(x).shape
    op = one_of(b, _COUNTS)
    length = b.rng.choice((columns, columns, rows * columns))
    dtype = DType.INT16 if length % 16 == 0 and b.has_op(op, DType.INT16) and b.chance(0.3) else DType.INT32
    runtime_start = dtype is DType.INT32 and b.scope.ops[op].runtime and b.chance(0.4)
    start = below(b, 8) if runtime_start else b.rng.randint(0 if op == "random_bytes" else -4, 8)
    return mix_in(b, x, grow_a_little(b, b.apply(op, scalar=start, shape=(1, length), dtype=dtype)))


def triangle(b: Builder, x: str) -> str:
    """Adds a triangle, as a causal mask uses one."""
    tile = b.tile(x)
    diagonal = arith("-", below(b, 4), 1) if b.chance(0.3) else b.rng.randint(-2, 4)
    mask = b.apply(one_of(b, _TRIANGLES, tile.dtype), shape=tile.shape, offsets=(diagonal,), dtype=tile.dtype)
    return compute(b, "mul", x, mask) if b.chance(0.7) else mix_in(b, x, mask)


def logic(b: Builder, x: str) -> str:
    tile, op = b.tile(x), one_of(b, _LOGIC)
    if b.has_op(op, tile.dtype):
        return with_drawn_operands(b, OPS[op], x)
    dtypes = [each for each in sorted(b.scope.ops[op].dtypes) if tile.shape[-1] * each.size % b.limits.row_bytes == 0]
    integers = fresh(b, replace(tile, dtype=b.rng.choice(dtypes or [DType.INT32]), marked=False))
    return mix_in(b, x, grow_a_little(b, with_drawn_operands(b, OPS[op], integers)))


def same_bytes(b: Builder, x: str) -> str:
    tile, op = b.tile(x), one_of(b, _SOURCE_OF)
    dtype = _SOURCE_OF[op]
    if op == "clear_low_bits" and tile.dtype is dtype:
        return b.apply(op, x)
    source = x if tile.dtype is dtype else fresh(b, Tile((tile.shape[0], 32), dtype))
    view = b.apply(op, perhaps_grown(b, source))
    return mix_in(b, x, perhaps_grown(b, view))


ARANGE = feature_of_ops(
    "arange",
    Group.TYPES,
    "A row that counts up or down, or holds random numbers",
    _COUNTS,
    (OpGenerator(count, fits=Tile.is_whole_matrix),),
)
TRIANGLES = feature_of_ops(
    "triangles",
    Group.TYPES,
    "A triangle of ones, as in a causal mask",
    _TRIANGLES,
    (OpGenerator(triangle, fits=Tile.is_whole_matrix),),
)
BITWISE = feature_of_ops(
    "bitwise", Group.TYPES, "Logic and shifts on integers", _LOGIC, (OpGenerator(logic, weight=2),)
)
REINTERPRET = feature_of_ops(
    "reinterpret",
    Group.VIEWS,
    "The same bytes in another dtype",
    _SOURCE_OF,
    (OpGenerator(same_bytes, fits=Tile.is_whole_matrix),),
)
