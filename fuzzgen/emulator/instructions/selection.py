"""Comparisons into packed masks, and selection by them.

Each row of a mask holds one bit for each element, lowest bit first. Its shadow is packed in the same way, so
that an unwritten element does not spoil the seven that share its byte.
"""

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind
from fuzzgen.emulator.instructions.operands import Operand, Scalar, chosen, scalar_operand, use_scratch
from fuzzgen.emulator.instructions.overlap import apart, in_order
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import Window, merge
from fuzzgen.emulator.numeric import DTYPES, is_integer
from fuzzgen.emulator.tiles import Shape, Tile

COMPARISONS: dict[str, np.ufunc] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def _mask_bytes(mask: Tile, shape: Shape) -> Window:
    rows, cols = shape
    size = mask.dtype.itemsize
    count = -(-cols // 8)
    mask.window((rows, -(-count // size)))  # checks the bounds
    return mask.storage.window(mask.start, DTYPES["ui8"], (rows, count), (mask.layout.cols * size, 1))


def _operand(core: Core, operand: Tile | Scalar, like: Tile, result: Window) -> Operand:
    if not isinstance(operand, Tile):
        return scalar_operand(operand, like.dtype)
    window = operand.window(like.valid)
    in_order(result, window)
    return core.read(window)


@instruction("tcmp", "TT>X")
@instruction("tcmps", "Ts>X")
def _compare(core: Core, a: Tile, b: Tile | Scalar, dst: Tile, cmpMode: str = "eq") -> None:
    compare = chosen(COMPARISONS, cmpMode, "comparison")
    if core.arch == "a2a3" and a.dtype == np.int32 and cmpMode not in ("eq", "ne"):  # a2a3/TCmp.hpp:23
        raise Fault(FaultKind.BROKEN_RULE, f"a2a3 compares int32 for equality only, not with {cmpMode}")
    result = _mask_bytes(dst, a.valid)
    (left, left_marks), (right, right_marks) = _operand(core, a, a, result), _operand(core, b, a, result)
    if core.arch == "a2a3" and is_integer(a.dtype) and a.dtype.itemsize == 2:  # a2a3/TCmps.hpp:60
        left, right = left.view(np.float16), right.view(np.float16)
    marks = merge(left_marks, right_marks)
    if marks is not None:
        marks = np.packbits(np.broadcast_to(marks, a.valid), axis=1, bitorder="little")
    core.write(result, np.packbits(compare(left, right), axis=1, bitorder="little"), marks)


def _choose(core: Core, mask: Window, a: Tile, b: Tile | Scalar, dst: Tile) -> Operand:
    apart(dst.region, mask, "the mask")
    takes_first = np.unpackbits(mask.values, axis=1, count=dst.valid[1], bitorder="little")
    unknown = np.unpackbits(mask.shadow, axis=1, count=dst.valid[1], bitorder="little")
    core.machine.bytes_moved += mask.nbytes
    first, first_marks = _operand(core, a, dst, dst.region)
    second, second_marks = _operand(core, b, dst, dst.region)
    marks = unknown * np.uint8(core.mark()) if unknown.any() else None
    if first_marks is not None:
        marks = merge(marks, first_marks * takes_first)
    if second_marks is not None:
        marks = merge(marks, second_marks * (1 - takes_first))
    return np.where(takes_first, first, second), marks


@instruction("tsel", "XTTW>T")
def _select(core: Core, mask: Tile, a: Tile, b: Tile, scratch: Tile, dst: Tile) -> None:
    bits = _mask_bytes(mask, dst.valid)
    values, marks = _choose(core, bits, a, b, dst)
    use_scratch(core, scratch, dst.region, a.window(dst.valid), b.window(dst.valid), bits)
    core.write(dst.region, values, marks)


@instruction("tsels", "XTWs>T")
def _select_scalar(core: Core, mask: Tile, a: Tile, scratch: Tile, b: Scalar, dst: Tile) -> None:
    bits = _mask_bytes(mask, dst.valid)
    values, marks = _choose(core, bits, a, b, dst)
    # The scratch only carries the scalar into a register, before anything is written.
    use_scratch(core, scratch, a.window(dst.valid), bits)
    core.write(dst.region, values, marks)
