"""A quantised matmul: rows are scaled into bytes, multiplied on the cube, and scaled back."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, KernelGenerator, KernelRequest, OpGenerator
from fuzzgen.generate.builder.values import combine, fresh
from fuzzgen.generate.features.cube.crossings import as_vector, new_matmul, times_a_new_matrix
from fuzzgen.generate.features.cube.mixed import has_matrices, kernel_around
from fuzzgen.generate.features.vector.dtypes import convert
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.types import DType, Space, Tile

_BYTES_IN_A_ROW = 32


def quantised_matmul(b: Builder, x: str) -> str:
    """It is of the value itself, or of weights and activations that come as bytes."""
    shape = b.tile(x).shape
    if b.settings.exact or b.chance(0.4):
        total, row_scales = new_matmul(b, b.tile(x), DType.INT8), fresh(b, Tile((shape[0], 1), DType.FP32))
    else:
        largest = b.apply("maxs", b.apply("row_max", b.apply("abs", x)), scalar=0.125)
        row_scales = b.apply("muls", largest, scalar=1 / b.rng.choice((16, 64, 64)))
        whole_numbers = b.apply("to_int_rint", b.apply("row_div_by", x, row_scales), dtype=DType.INT32)
        total = times_a_new_matrix(b, convert(b, whole_numbers, DType.INT8))
    scaled = b.apply("row_mul_by", b.apply("widen", as_vector(b, total), dtype=DType.FP32), row_scales)
    if b.chance(0.6):
        scaled = b.apply("col_mul_by", scaled, fresh(b, Tile((1, shape[1]), DType.FP32)))
    return combine(b, x, b.apply("muls", scaled, scalar=2.0**-5))


def _can_be_quantised(tile: Tile) -> bool:
    is_whole = tile.is_whole_matrix() and tile.dtype is DType.FP32
    return is_whole and tile.shape[0] % 16 == 0 and tile.shape[1] % _BYTES_IN_A_ROW == 0


def quantised_kernel(b: Builder, request: KernelRequest) -> Tensor:
    return kernel_around(b, request, [_QUANTISED])


_QUANTISED = OpGenerator(quantised_matmul, weight=0.3, fits=_can_be_quantised)

QUANTISED_MATMUL = Feature(
    "quantised_matmul",
    Group.CUBE,
    "A matmul of INT8 operands, with scales for its rows and columns",
    lambda facts: any(tile.space is Space.MATRIX and tile.dtype is DType.INT8 for tile in facts.tiles),
    (KernelGenerator(quantised_kernel, weight=1.4, fits=has_matrices), _QUANTISED),
).as_rare()
