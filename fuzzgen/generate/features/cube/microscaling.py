"""MX matmuls, on the back ends that have them."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Group, KernelGenerator, KernelRequest, feature_of_ops
from fuzzgen.generate.builder.values import fresh, store_in_new_output
from fuzzgen.generate.features.cube.accumulators import allow_cancellation
from fuzzgen.generate.features.cube.crossings import on_vector_unit
from fuzzgen.generate.features.cube.matmuls import loop_kind
from fuzzgen.generate.features.kernels.vector_kernels import vector_kernel
from fuzzgen.ir.case import Fill, Tensor
from fuzzgen.ir.types import DType, Shape, Space, Tile, require
from fuzzgen.ops.microscaling import GROUP, OPS


def _operand(b: Builder, op: str, shape: Shape, scales: Shape) -> str:
    """Small integers, scaled by 1 or 2."""
    tiles = []
    for sides, dtype, span in ((shape, DType.FP8, (-3, 4)), (scales, DType.SCALE, (1, 3))):
        tensor = b.tensors.input(sides, dtype, Fill("integers", b.tensors.seed(), span))
        tiles.append(b.load(tensor, (0, 0), sides, space=Space.MATRIX))
    return b.apply(op, *tiles)


def microscaled_matmul(b: Builder, request: KernelRequest) -> Tensor:
    """It stands beside the usual kernel. Later steps take one operand again, or both."""
    require("matmul_mx" in b.limits.kernels["function"].ops, "this back end has no MX matmul")
    rows, depth, columns = b.rng.choice((16, 32, 64)), b.rng.choice((64, 128)), b.rng.choice((32, 64))

    def new_right() -> str:
        return _operand(b, "scale_right", (depth, columns), (depth // GROUP, columns))

    with b.kernel() as kernel:
        allow_cancellation(b)
        left, right = _operand(b, "scale_left", (rows, depth), (rows, depth // GROUP)), new_right()
        if b.chance(0.3):
            total = b.apply("matmul_mx_bias", left, right, fresh(b, Tile((1, columns), DType.FP32, space=Space.MATRIX)))
        else:
            total = b.apply("matmul_mx", left, right)
        if b.chance(0.4):
            total = b.apply("matmul_mx_acc", total, left, new_right())
        if b.chance(0.4):
            with b.loop(b.rng.randint(2, 3), kind=loop_kind(b), carry=[total], in_place=True) as loop:
                loop.next(b.apply("matmul_mx_acc", loop.value, left, right if b.chance(0.5) else new_right()))
            total = loop.result
        store_in_new_output(b, on_vector_unit(b, total) if b.chance(0.3) else total)
    b.add(kernel.call)
    return vector_kernel(b, request)


MATMUL_MX = feature_of_ops(
    "matmul_mx",
    Group.CUBE,
    "On a5, a matmul of 8-bit floats with a scale for each 32 of them",
    (op.name for op in OPS),
    (KernelGenerator(microscaled_matmul, weight=0.9),),
).as_rare()
