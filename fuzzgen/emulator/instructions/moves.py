"""Copies between tensors and tiles, and between tiles."""

import math

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Unsupported
from fuzzgen.emulator.instructions.rules import (
    Scalar,
    apart,
    in_step,
    same_width,
    scalar_operand,
    use_scratch,
)
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import Marks, Window, merge
from fuzzgen.emulator.numeric import Array, DType, convert, is_integer
from fuzzgen.emulator.tensors import Tensor
from fuzzgen.emulator.tiles import Shape, Tile, smaller

_PAD_ZERO, _PAD_MAX = 1, 2


def read_as(core: Core, src: Tile, window: Window, dtype: DType) -> tuple[Array, Marks]:
    """Only the way out of the accumulator converts. Every other copy moves bits."""
    values, marks = core.read(window)
    if src.type.space == "acc":
        return convert(values, dtype), marks
    same_width(src.dtype, dtype)
    return values.view(dtype), marks


def _reshaped(values: Array, marks: Marks, shape: tuple[int, ...]) -> tuple[Array, Marks]:
    return values.reshape(shape), None if marks is None else marks.reshape(shape)


def _as_matrix(part: Tensor, tile: Tile) -> Shape:
    """The leading dimensions of a tensor fold into the rows of a tile."""
    rows, cols = math.prod(part.shapes[:-1]), part.shapes[-1]
    if 1 in tile.valid and math.prod(tile.valid) == rows * cols:
        return tile.valid
    return rows, cols


@instruction("tload", "P>T")
def _load(core: Core, part: Tensor, dst: Tile) -> None:
    same_width(part.dtype, dst.dtype)
    values, marks = core.read(core.access("reads", part))
    if values.size:
        shape = _as_matrix(part, dst)
        core.write(dst.window(shape), *_reshaped(values.view(dst.dtype), marks, shape))


@instruction("tstore", "T>P")
def _store(core: Core, src: Tile, part: Tensor, atomicType: str = "atomic_none") -> None:
    if atomicType not in ("atomic_none", "atomic_add"):
        raise Unsupported(atomicType)
    adds = atomicType == "atomic_add"
    target = core.access("adds to" if adds else "writes", part)
    if not target.values.size:
        return
    source = src.window(_as_matrix(part, src))
    values, marks = _reshaped(*read_as(core, src, source, part.dtype), target.values.shape)
    if adds:
        old, old_marks = core.read(target)
        values, marks = old + values, merge(marks, old_marks)
    core.write(target, values, marks)


def _copy(core: Core, src: Tile, source: Window, dst: Tile, result: Window) -> None:
    in_step(result, source)
    if dst.type.space == "bias":
        values, marks = core.read(source)
        core.write(result, convert(values, dst.dtype), marks)
    else:
        core.write(result, *read_as(core, src, source, dst.dtype))


@instruction("tmov", "T>T")
def _move(core: Core, src: Tile, dst: Tile) -> None:
    if src.type.space == "mat":
        shape = smaller(src.shape, dst.shape)  # whole fractals, valid or not
    elif src.type.space == "acc":
        shape = src.valid
    else:
        shape = smaller(src.valid, dst.valid)
    _copy(core, src, src.window(shape), dst, dst.window(shape))


@instruction("textract", "Tii>T")
def _extract(core: Core, src: Tile, row: int, col: int, dst: Tile) -> None:
    _copy(core, src, src.window(dst.valid, row, col), dst, dst.window(dst.valid))


@instruction("tinsert", "Tii>T")
def _insert(core: Core, src: Tile, row: int, col: int, dst: Tile) -> None:
    _copy(core, src, src.window(src.valid), dst, dst.window(src.valid, row, col))


@instruction("ttrans", "TT>T")
def _transpose(core: Core, src: Tile, scratch: Tile, dst: Tile) -> None:
    source, result = src.window(src.valid), dst.window((src.valid[1], src.valid[0]))
    apart(result, source)
    use_scratch(core, scratch, result, source)
    values, marks = read_as(core, src, source, dst.dtype)
    core.write(result, values.T, None if marks is None else marks.T)


@instruction("tconcat", "TT>T")
def _concatenate(core: Core, left: Tile, right: Tile, dst: Tile) -> None:
    rows = dst.valid[0]
    whole = dst.window((rows, left.valid[1] + right.valid[1]))
    for src, col in ((left, 0), (right, left.valid[1])):
        source = src.window((rows, src.valid[1]))
        apart(whole, source)
        _copy(core, src, source, dst, dst.window((rows, src.valid[1]), 0, col))


def _pad_value(dst: Tile) -> float:
    if not dst.type.pad and dst.type.space == "vec":
        raise Fault(FaultKind.BROKEN_RULE, "the type of the destination names no pad value")
    if dst.type.pad <= _PAD_ZERO:
        return 0
    if is_integer(dst.dtype):
        limits = np.iinfo(dst.dtype)
        return limits.max if dst.type.pad == _PAD_MAX else limits.min
    return math.inf if dst.type.pad == _PAD_MAX else -math.inf


@instruction("tfillpad", "T>T")
@instruction("tfillpad_expand", "T>T")
def _fill_padding(core: Core, src: Tile, dst: Tile) -> None:
    pad = _pad_value(dst)
    (rows, cols), (all_rows, all_cols) = src.valid, dst.shape
    _copy(core, src, src.window(src.valid), dst, dst.window(src.valid))
    core.write(dst.window((rows, all_cols - cols), 0, cols), pad)
    core.write(dst.window((all_rows - rows, all_cols), rows, 0), pad)


def element(tile: Tile, index: int) -> Window:
    """The element that lies `index` elements after the first one, in address order."""
    flat = tile.flat()
    if not 0 <= index < flat.values.size:
        raise Fault(FaultKind.OUT_OF_BOUNDS, f"element {index} of a tile that has {flat.values.size}")
    return flat[index : index + 1]


@instruction("tsetval", "is>T")
def _set_element(core: Core, index: int, value: Scalar, dst: Tile) -> None:
    core.write(element(dst, index), *scalar_operand(value, dst.dtype))
