"""Comparisons into packed masks, and selection by them.

Each row of a mask holds one bit for each element, lowest bit first. Its shadow is packed in the same way, so
that an unwritten element does not spoil the seven that share its byte.
"""

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Unsupported
from fuzzgen.emulator.instructions.rules import Scalar, apart, in_step, same_type, scalar_operand, use_scratch
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import Marks, Window, merge
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.tiles import Shape, Tile

_COMPARISONS: dict[str, np.ufunc] = {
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
    return mask.storage.window(mask.start, np.dtype(np.uint8), (rows, count), (mask.layout.cols * size, 1))


def _operand(core: Core, operand: Tile | Scalar, like: Tile, result: Window) -> tuple[Array, Marks]:
    if not isinstance(operand, Tile):
        return scalar_operand(operand, like.dtype)
    same_type(like, operand)
    window = operand.window(like.valid)
    in_step(result, window)
    return core.read(window)


@instruction("tcmp", "TT>T")
@instruction("tcmps", "Ts>T")
def _compare(core: Core, a: Tile, b: Tile | Scalar, dst: Tile, cmpMode: str = "eq") -> None:
    if cmpMode not in _COMPARISONS:
        raise Unsupported(f"the comparison {cmpMode}")
    if core.arch == "a2a3" and a.dtype == np.int32 and cmpMode not in ("eq", "ne"):
        raise Fault(FaultKind.BROKEN_RULE, f"a2a3 compares int32 for equality only, not with {cmpMode}")
    result = _mask_bytes(dst, a.valid)
    (left, left_marks), (right, right_marks) = _operand(core, a, a, result), _operand(core, b, a, result)
    marks = merge(left_marks, right_marks)
    if marks is not None:
        marks = np.packbits(np.broadcast_to(marks, a.valid), axis=1, bitorder="little")
    core.write(result, np.packbits(_COMPARISONS[cmpMode](left, right), axis=1, bitorder="little"), marks)


def _choose(core: Core, mask: Tile, a: Tile, b: Tile | Scalar, dst: Tile) -> tuple[Array, Marks]:
    result, packed = dst.window(dst.valid), _mask_bytes(mask, dst.valid)
    apart(result, packed, "the mask")
    chosen, unknown = (np.unpackbits(bits, axis=1, count=dst.valid[1], bitorder="little") for bits in packed.get())
    core.machine.bytes_moved += packed.values.nbytes
    (yes, yes_marks), (no, no_marks) = _operand(core, a, dst, result), _operand(core, b, dst, result)
    marks = unknown * np.uint8(core.mark()) if unknown.any() else None
    if yes_marks is not None:
        marks = merge(marks, yes_marks * chosen)
    if no_marks is not None:
        marks = merge(marks, no_marks * (1 - chosen))
    return np.where(chosen, yes, no), marks


@instruction("tsel", "TTTT>T")
def _select(core: Core, mask: Tile, a: Tile, b: Tile, scratch: Tile, dst: Tile) -> None:
    values, marks = _choose(core, mask, a, b, dst)
    result = dst.window(dst.valid)
    use_scratch(core, scratch, result, a.window(dst.valid), b.window(dst.valid), _mask_bytes(mask, dst.valid))
    core.write(result, values, marks)


@instruction("tsels", "TTTs>T")
def _select_scalar(core: Core, mask: Tile, a: Tile, scratch: Tile, b: Scalar, dst: Tile) -> None:
    values, marks = _choose(core, mask, a, b, dst)
    # The scratch only carries the scalar into a register, before anything is written.
    use_scratch(core, scratch, a.window(dst.valid), _mask_bytes(mask, dst.valid))
    core.write(dst.window(dst.valid), values, marks)
