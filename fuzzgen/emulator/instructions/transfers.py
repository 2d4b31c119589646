"""Loads and stores, between a part of a tensor and a tile."""

import math

from fuzzgen.emulator.errors import Fault, FaultKind
from fuzzgen.emulator.instructions.operands import Operand, chosen, pad_value, read_as
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import merge
from fuzzgen.emulator.numeric import FP8_E8M0, Array
from fuzzgen.emulator.tensors import Tensor
from fuzzgen.emulator.tiles import Shape, Tile, round_up

# a2a3 passes the stride of a load into fractals in 16 bits (common/arch/memory/tload_common.hpp:252).
_FRACTAL_STRIDE_LIMIT = 65535


def _is_by_columns(tile: Tile) -> bool:
    return tile.type.format in ("DN", "ZN")


def _as_matrix(core: Core, part: Tensor, tile: Tile) -> Shape:
    """Returns the shape of `part` in `tile`, after checking that the device can copy it.

    The leading dimensions fold into the rows of the tile, or into its columns if it is column-major.
    """
    shapes, strides = part.shapes, part.strides
    if len(shapes) == 1:
        shapes, strides = [1, *shapes], [0, *strides]
    by_columns = _is_by_columns(tile)
    along, across = (-2, -1) if by_columns else (-1, -2)
    length = shapes[along]
    lines = math.prod(shapes) // length
    shape = (length, lines) if by_columns else (lines, length)
    transposes = core.arch == "a5" and tile.type.format == "NZ" and strides[across] == 1
    if length > 1 and strides[along] != 1 and not transposes:
        line = "column" if by_columns else "row"
        raise Fault(
            FaultKind.BROKEN_RULE,
            f"it copies each {line} in one piece, but the elements lie {strides[along]} apart in the tensor",
        )
    if shape != tile.valid:
        raise Fault(
            FaultKind.BROKEN_RULE, f"the part of the tensor is {part.shapes}, but {tile.valid} of the tile is valid"
        )
    if core.arch == "a2a3" and tile.type.space == "mat" and lines > 1 and strides[across] > _FRACTAL_STRIDE_LIMIT:
        raise Fault(FaultKind.BROKEN_RULE, f"a stride of {strides[across]}, where {_FRACTAL_STRIDE_LIMIT} is the most")
    return shape


def _folded(array: Array, shape: Shape, by_columns: bool) -> Array:
    if by_columns and array.ndim > 2:
        return array.swapaxes(-1, -2).reshape(shape[::-1]).T
    return array.reshape(shape)


def _unfolded(array: Array, shapes: list[int], by_columns: bool) -> Array:
    if by_columns and len(shapes) > 2:
        return array.T.reshape([*shapes[:-2], shapes[-1], shapes[-2]]).swapaxes(-1, -2)
    return array.reshape(shapes)


def _finish_blocks(core: Core, dst: Tile, shape: Shape) -> None:
    """A load writes whole blocks. After the data comes the pad value, if the tile has one."""
    rows, cols = shape
    if dst.type.row_major:
        rest = dst.window((rows, round_up(cols, dst.type.block) - cols), 0, cols)
    else:
        rest = dst.window((round_up(rows, dst.type.block) - rows, cols), rows, 0)
    if dst.type.pad:
        core.write(rest, pad_value(dst.type))
    elif rest.nbytes:
        core.spoil(rest)


def _read_scales(core: Core, part: Tensor, dst: Tile) -> Operand:
    """MX scales are in fractals in the tensor already, as dense as a tile of their shape (PTOToEmitC.cpp:662)."""
    rows, cols = dst.valid
    lines, length = (rows, cols) if dst.type.row_major else (cols, rows)
    grid = dst.type.grid
    fractals, runs = -(-lines // grid.lines), -(-length // grid.run)
    size = grid.lines * grid.run
    in_fractals = part.relaid([fractals, grid.lines, runs, grid.run], [runs * size, grid.run, size, 1])

    def arranged(array: Array) -> Array:
        matrix = array.reshape(fractals * grid.lines, -1)[:lines, :length]
        return matrix if dst.type.row_major else matrix.T

    values, marks = core.read(core.access("reads", in_fractals))
    return arranged(values), None if marks is None else arranged(marks)


@instruction("tload", "P>T")
def _load(core: Core, part: Tensor, dst: Tile, layout: str = "nd") -> None:
    """`layout` repeats that of the tensor's view, which the rules have checked against the tile."""
    if 0 in part.shapes:
        return
    if dst.dtype == FP8_E8M0 and dst.type.is_fractal:
        core.write(dst.region, *_read_scales(core, part, dst))
        return
    shape, by_columns = _as_matrix(core, part, dst), _is_by_columns(dst)
    values, marks = core.read(core.access("reads", part))
    if values.shape != shape:
        values, marks = _folded(values, shape, by_columns), None if marks is None else _folded(marks, shape, by_columns)
    core.write(dst.window(shape), values.view(dst.dtype), marks)
    if dst.type.space == "vec" and not dst.type.is_fractal and shape[0 if by_columns else 1] % dst.type.block:
        _finish_blocks(core, dst, shape)


@instruction("tstore", "T>P")
def _store(core: Core, src: Tile, part: Tensor, atomicType: str = "atomic_none") -> None:
    adds = chosen({"atomic_none": False, "atomic_add": True}, atomicType, "atomic type")
    if 0 in part.shapes:
        return
    shape, by_columns = _as_matrix(core, part, src), _is_by_columns(src)
    target = core.access("adds to" if adds else "writes", part)
    # An accumulator is read at the pitch that `compact=` says (common/arch/memory/tstore_common.hpp:177).
    source = src.compacted() if src.type.space == "acc" else src
    values, marks = read_as(core, src, source.window(shape), part.dtype)
    if values.shape != target.values.shape:
        values = _unfolded(values, part.shapes, by_columns)
        marks = None if marks is None else _unfolded(marks, part.shapes, by_columns)
    if adds:
        old, old_marks = core.read(target)
        values, marks = old + values, merge(marks, old_marks)
    core.write(target, values, marks)
