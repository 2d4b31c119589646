"""Matrix products on the cube.

The cube takes three addresses and M, K and N, but no strides. So it reads and writes each operand as a tile
of just that size, whatever the operand's type says (a2a3/TMatmul.hpp:40). `accPhase` only synchronises the
cube with the store that follows, and changes no value.
"""

from collections.abc import Callable

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Unsupported
from fuzzgen.emulator.instructions.operands import Operand, remembered, valid_part
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import Window, merge
from fuzzgen.emulator.numeric import FP4_PAIR, Array, is_integer, widened
from fuzzgen.emulator.tiles import OnChipMemory, Tile

SCALE_GROUP = 32
"""The elements along K that share one MX scale."""
SCALE_ADDRESS_SHIFT = 4
"""The scales of an operand lie at its own address, shifted right by this (a5/utils.hpp:85)."""
# Up to this depth, float32 holds every sum of products of bytes exactly.
_EXACT_DEPTH = 1024


def _product(a: Array, b: Array) -> Array:
    if is_integer(a.dtype) and len(b) <= _EXACT_DEPTH:
        return np.asarray(a.astype(np.float32) @ b.astype(np.float32))
    return np.asarray(widened(a) @ widened(b))


def _multiply(core: Core, left: Operand, right: Operand, result: Window, addend: Window | None) -> None:
    (a, a_marks), (b, b_marks) = left, right
    if not (a.size and b.size):
        return
    product = _product(a, b)
    marks = merge(
        None if a_marks is None else a_marks.max(axis=1, keepdims=True),
        None if b_marks is None else b_marks.max(axis=0, keepdims=True),
    )
    if is_integer(result.dtype):
        product = product.astype(result.dtype)
    if addend is not None:
        values, addend_marks = core.read(addend)
        product += values
        marks = merge(marks, addend_marks)
    core.write(result, product.astype(result.dtype, copy=False), marks)


@remembered
def _windows(left: Tile, right: Tile, dst: Tile) -> tuple[Window, Window, Window]:
    """The left tile gives M and K, and the right tile gives N."""
    (m, k), n = left.valid, right.valid[1]
    if m:
        valid_part(right, (k, n))
    return left.packed((m, k)).region, right.packed((k, n)).region, dst.packed((m, n)).region


def _operands(core: Core, left: Tile, right: Tile, dst: Tile) -> tuple[Operand, Operand, Window]:
    a, b, result = _windows(left, right, dst)
    return core.read(a), core.read(b), result


def _vector_operands(core: Core, left: Tile, right: Tile, dst: Tile) -> tuple[Operand, Operand, Window]:
    """The right tile gives K and N, and the left one is a plain row of elements (a2a3/TMatmul.hpp:110)."""
    k, n = right.valid
    row = left.storage.window(left.start, left.dtype, (1, k), (0, 1))
    return core.read(row), core.read(right.packed((k, n)).region), dst.packed((1, n)).region


def _scaled(core: Core, tile: Tile, scales: Tile, lines: int, depth: int) -> Operand:
    """Returns `lines` rows of the left operand or columns of the right one, as rows of `depth` scaled numbers."""
    is_left = tile.type.space == "left"
    if tile.dtype == FP4_PAIR:
        raise Unsupported("a product of FP4 tiles")
    if isinstance(tile.storage, OnChipMemory) and scales.start != tile.start >> SCALE_ADDRESS_SHIFT:
        raise Fault(
            FaultKind.BROKEN_RULE, f"the scales of the {tile.type.space} operand are not where the cube reads them"
        )

    def read(source: Tile, length: int) -> Operand:
        values, marks = core.read(source.packed((lines, length) if is_left else (length, lines)).region)
        return (values, marks) if is_left else (values.T, None if marks is None else marks.T)

    (values, marks), (factors, factor_marks) = read(tile, depth), read(scales, -(-depth // SCALE_GROUP))
    if factor_marks is not None:
        marks = merge(marks, factor_marks.max(axis=1, keepdims=True))
    return widened(values) * widened(factors).repeat(SCALE_GROUP, axis=1)[:, :depth], marks


def _mx_operands(
    core: Core, left: Tile, left_scales: Tile, right: Tile, right_scales: Tile, dst: Tile
) -> tuple[Operand, Operand, Window]:
    (m, k), n = left.valid, right.valid[1]
    b, b_marks = _scaled(core, right, right_scales, n, k)
    return (
        _scaled(core, left, left_scales, m, k),
        (b.T, None if b_marks is None else b_marks.T),
        dst.packed((m, n)).region,
    )


def _define(name: str, inputs: str, operands: Callable[..., tuple[Operand, Operand, Window]]) -> None:
    @instruction(name, f"{inputs}>T")
    def plain(core: Core, *tiles: Tile, accPhase: str = "") -> None:
        _multiply(core, *operands(core, *tiles), addend=None)

    @instruction(f"{name}.acc", f"T{inputs}>T")
    def accumulate(core: Core, total: Tile, *tiles: Tile, accPhase: str = "") -> None:
        """The device never looks at `total`. It adds to what the destination holds (a2a3/TMatmul.hpp:170)."""
        left, right, result = operands(core, *tiles)
        _multiply(core, left, right, result, addend=result)

    @instruction(f"{name}.bias", f"{inputs}T>T")
    def with_bias(core: Core, *tiles: Tile, accPhase: str = "") -> None:
        *factors, bias, dst = tiles
        left, right, result = operands(core, *factors, dst)
        _multiply(core, left, right, result, addend=bias.window((1, right[0].shape[1])))


_define("tmatmul", "TT", _operands)
_define("tgemv", "TT", _vector_operands)
_define("tmatmul.mx", "TXTX", _mx_operands)
