"""Batches of matmuls with sides of any length, for a compiler that pads them to whole fractals itself."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, KernelGenerator, KernelRequest
from fuzzgen.generate.builder.grow import grow_a_little
from fuzzgen.generate.features.cube.accumulators import Multiplier, Panel, depth_axes, in_order
from fuzzgen.generate.features.cube.crossings import on_vector_unit, operand_dtype
from fuzzgen.generate.features.cube.matmuls import FRACTAL, draw_transposes
from fuzzgen.generate.features.kernels.grids import each_tile
from fuzzgen.generate.features.kernels.kernel_styles import new_kernel
from fuzzgen.generate.features.kernels.vector_kernels import vector_kernel
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.types import DType
from fuzzgen.kernel_facts.facts import Facts

_BATCHES = ((), (2,), (2,), (3,), (5,))
_LONGEST = 4 * FRACTAL


def ragged_matmul(b: Builder, request: KernelRequest) -> Tensor:
    """It stands beside the usual kernel. The program may cut the rows or the columns too, which leaves a tail."""
    batch, dtype, transposes = b.rng.choice(_BATCHES), operand_dtype(b), draw_transposes(b, 0.5)
    rows, depth, columns = (b.rng.randint(2, _LONGEST) for _ in range(3))
    output = b.tensors.output((*batch, rows, columns), DType.FP32)
    tile = (*batch, *(2 * FRACTAL if side > 2 * FRACTAL and b.chance(0.5) else side for side in (rows, columns)))
    with new_kernel(b, tile) as kernel, each_tile(b, output, tile) as cell:
        operands = []
        for depth_axis, axis in zip(depth_axes(transposes), (-2, -1), strict=True):
            own_batch = (1,) if batch and axis == -1 and b.chance(0.25) else batch
            sides = in_order(depth_axis, output.shape[axis], depth)
            tensor = b.tensors.input((*own_batch, *sides), dtype)
            panel = Panel(tensor, depth_axis, cell.offsets[axis], tile[axis], cell.valid[axis])
            operands.append(panel.loaded_in_parts(b, 1)(0))
        result = Multiplier(transposes)(b, operands[0], operands[1])
        if b.chance(0.5):
            result = grow_a_little(b, on_vector_unit(b, result))
        b.store(result, output, cell.offsets)
    b.add(kernel.call)
    return vector_kernel(b, request)


def _has_a_ragged_operand(facts: Facts) -> bool:
    operands = (each.tile for value in facts.made_by("matmul") for each in facts.operands_of(value))
    return any(side % FRACTAL and side > 1 for tile in operands for side in tile.shape[-2:])


RAGGED_MATMUL = Feature(
    "ragged_matmul",
    Group.CUBE,
    "A matmul, or a batch of them, whose sides are no multiples of 16 and may have tails",
    _has_a_ragged_operand,
    (KernelGenerator(ragged_matmul, weight=0.6),),
)
