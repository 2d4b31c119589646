"""Matmuls of one row or one vector with a matrix."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Group, KernelGenerator, KernelRequest, feature_of_ops
from fuzzgen.generate.builder.values import fresh, store_in_new_output
from fuzzgen.generate.features.cube.accumulators import allow_cancellation
from fuzzgen.generate.features.cube.crossings import on_vector_unit, operand_dtype
from fuzzgen.generate.features.cube.matmuls import CUBE_TAILS
from fuzzgen.generate.features.kernels.vector_kernels import vector_kernel
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.types import DType, Space, Tile
from fuzzgen.ops import OPS
from fuzzgen.ops.record import Trait

_ROW_BYTES = 512
"""The cube reads a single row in pieces of this size."""


def row_times_matrix(b: Builder, request: KernelRequest) -> Tensor:
    """It stands beside the usual kernel."""
    dtype, columns = operand_dtype(b), b.rng.choice((16, 32, 64))
    depth = _ROW_BYTES // dtype.size
    valid_depth = b.rng.randint(2, depth) if b.maybe(CUBE_TAILS) else depth
    valid_columns = b.rng.randint(2, columns) if b.maybe(CUBE_TAILS) else columns

    def operands() -> tuple[str, str]:
        row = Tile((1, depth), dtype, (1, valid_depth), Space.MATRIX)
        return fresh(b, row), fresh(b, Tile((depth, columns), dtype, (valid_depth, valid_columns), Space.MATRIX))

    with b.kernel() as kernel:
        allow_cancellation(b)
        if b.chance(0.3):
            bias = Tile((1, columns), DType.FP32, (1, valid_columns), Space.MATRIX)
            total = b.apply("gemv_bias", *operands(), fresh(b, bias))
        else:
            total = b.apply("gemv", *operands())
        if b.chance(0.5):
            total = b.apply("gemv_acc", total, *operands())
        store_in_new_output(b, on_vector_unit(b, total) if b.chance(0.3) else total)
    b.add(kernel.call)
    return vector_kernel(b, request)


def vector_and_matrix(b: Builder, request: KernelRequest) -> Tensor:
    """Adds, beside the usual kernel, one on tensors, whose matmuls take operands of one axis."""
    dtype, (length, depth) = operand_dtype(b), b.rng.choices((16, 32, 64), k=2)
    op = b.rng.choice(_WITH_A_VECTOR)
    with b.kernel(b.rng.choice(("scope", "tensors"))) as kernel:
        allow_cancellation(b)
        vector = fresh(b, Tile((depth,), dtype, space=Space.MATRIX))
        shape = (length, depth) if op in ("matvec", "vecmat_bt") else (depth, length)
        matrix = fresh(b, Tile(shape, dtype, space=Space.MATRIX))
        result = b.apply(op, matrix, vector) if OPS[op].trait is Trait.MATRIX_FIRST else b.apply(op, vector, matrix)
        store_in_new_output(b, b.apply("reshape", result, shape=(1, length)))
    b.add(kernel.call)
    return vector_kernel(b, request)


_WITH_A_VECTOR = ("matvec", "matvec_at", "vecmat", "vecmat_bt")

GEMV = feature_of_ops(
    "gemv",
    Group.CUBE,
    "The matmul of one row and a matrix, with the cube's own instruction for it",
    ("gemv", "gemv_acc", "gemv_bias"),
    (KernelGenerator(row_times_matrix, weight=0.3),),
).as_rare()
VECTOR_OPERANDS = feature_of_ops(
    "vector_operands",
    Group.CUBE,
    "A matmul of tensors in which one has a single axis, and the other may be transposed",
    _WITH_A_VECTOR,
    (KernelGenerator(vector_and_matrix, weight=0.18),),
).as_rare()
