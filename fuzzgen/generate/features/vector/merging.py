"""Helpers that merge a value of any shape and dtype into a kernel's result."""

import math
from collections.abc import Iterable
from dataclasses import replace

from fuzzgen.contracts import Contract
from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.values import combine, compute, store_in_new_output
from fuzzgen.generate.features.vector.dtypes import convert
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.shapes import origin, resized
from fuzzgen.ir.types import DType, Shape, Space


def mix_in(b: Builder, x: str, value: str) -> str:
    """Returns a value of `x`'s type that depends on both. Where none can, `value` becomes an output of its own."""
    tile, other = b.tile(x), b.tile(value)
    if tile.is_whole() and other.is_whole():
        if other.shape == tile.shape:
            return combine(b, x, convert(b, value, tile.dtype))
        for axis, op in ((-1, "row_add_by"), (-2, "col_add_by")):
            if len(tile.shape) == 2 and other.shape == resized(tile.shape, axis, 1):
                return compute(b, op, x, convert(b, value, tile.dtype))
        if len(other.shape) == 2 and math.prod(other.shape) == math.prod(tile.shape):
            return combine(b, x, reshaped(b, convert(b, value, tile.dtype), tile.shape))
    elif replace(other, dtype=tile.dtype).fits(tile):
        return combine(b, x, convert(b, value, tile.dtype))
    store_in_new_output(b, value)
    return x


def mix_all_in(b: Builder, x: str, values: Iterable[str]) -> str:
    for value in values:
        x = mix_in(b, x, value)
    return x


def reshaped(b: Builder, x: str, shape: Shape) -> str:
    return x if b.tile(x).shape == shape else b.apply("reshape", x, shape=shape)


def index_tile(b: Builder, shape: Shape, contract: Contract, dtype: DType = DType.INT32) -> str:
    return b.load(b.tensors.indices(shape, contract, dtype=dtype), origin(shape), shape)


def whole(b: Builder, tensor: Tensor) -> str:
    """Returns the tensor as an op's operand."""
    return b.load(tensor, origin(tensor.shape), tensor.shape, space=Space.GLOBAL)
