"""Gather and scatter, by a tile of indices or by a fixed pattern of columns."""

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Unsupported
from fuzzgen.emulator.instructions.moves import read_as
from fuzzgen.emulator.instructions.rules import apart, integers, same_type, same_width, use_scratch
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import Marks, ScatteredWindow, Window, merge
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.tensors import Tensor
from fuzzgen.emulator.tiles import Shape, Tile

# The first column that a pattern takes, and the distance to the next.
_PATTERNS = {
    "P0101": (0, 2),
    "P1010": (1, 2),
    "P0001": (0, 4),
    "P0010": (1, 4),
    "P0100": (2, 4),
    "P1000": (3, 4),
    "P1111": (0, 1),
}


def _indices(core: Core, tile: Tile, shape: Shape) -> tuple[Array, Marks]:
    integers(tile)
    values, marks = core.read(tile.window(shape))
    return values.astype(np.int64), marks


def _targets(core: Core, tile: Tile, shape: Shape, flat: Window) -> ScatteredWindow:
    """Where a scatter writes."""
    indices, marks = _indices(core, tile, shape)
    if marks is not None:
        raise core.depends_on(int(marks.max()))
    outside = indices[(indices < 0) | (indices >= flat.values.size)]
    if outside.size:
        raise Fault(FaultKind.OUT_OF_BOUNDS, f"element {outside[0]} of {flat.values.size}")
    return ScatteredWindow(flat, indices)


def _pick(core: Core, flat: Window, indices: Array, marks: Marks) -> tuple[Array, Marks]:
    """An index out of range gives an unwritten value, which is harmless in a lane that nothing uses."""
    if indices.size and not flat.values.size:
        raise Fault(FaultKind.OUT_OF_BOUNDS, "the source is empty")
    outside = (indices < 0) | (indices >= flat.values.size)
    values, picked_marks = core.read(ScatteredWindow(flat, np.where(outside, 0, indices)))
    if outside.any():
        marks = merge(marks, outside * np.uint8(core.mark()))
    return values, merge(marks, picked_marks)


@instruction("tgather", "TTT>T")
def _gather(core: Core, src: Tile, index: Tile, scratch: Tile, dst: Tile) -> None:
    same_type(dst, src)
    result, source = dst.window(dst.valid), src.window(src.valid)
    apart(result, source)
    picked = _pick(core, src.flat(), *_indices(core, index, dst.valid))
    use_scratch(core, scratch, source)
    core.write(result, *picked)


@instruction("tscatter", "TT>T")
def _scatter(core: Core, src: Tile, index: Tile, dst: Tile) -> None:
    """The device clears the whole destination first, and takes the indices as flat."""
    same_type(dst, src)
    whole, source = dst.window(dst.shape), src.window(index.valid)
    apart(whole, source)
    apart(whole, index.window(index.valid), "the indices")
    targets = _targets(core, index, index.valid, dst.flat())
    core.write(whole, 0)
    core.write(targets, *core.read(source))


def _pattern(name: str) -> Shape:
    if name not in _PATTERNS:
        raise Unsupported(f"the mask pattern {name!r}")
    return _PATTERNS[name]


@instruction("tgather", "T>T")
def _gather_columns(core: Core, src: Tile, dst: Tile, maskPattern: str = "") -> None:
    first, step = _pattern(maskPattern)
    source = src.window(src.valid)[:, first::step]
    values, marks = read_as(core, src, source, dst.dtype)
    result = dst.window((values.shape[0], values.shape[1]))
    apart(result, source)
    core.write(result, values, marks)


@instruction("tscatter", "T>T")
def _scatter_columns(core: Core, src: Tile, dst: Tile, maskPattern: str = "") -> None:
    first, step = _pattern(maskPattern)
    whole, source = dst.window(dst.shape), src.window(src.valid)
    apart(whole, source)
    core.write(whole, 0)
    result = dst.window((src.valid[0], src.valid[1] * step))[:, first::step]
    core.write(result, *read_as(core, src, source, dst.dtype))


def _flattened(part: Tensor) -> Tensor:
    return part.relaid([part.window().values.size], [1])


@instruction("mgather", "PT>T")
def _gather_from_tensor(core: Core, part: Tensor, index: Tile, dst: Tile, coalesce: str = "row") -> None:
    same_width(part.dtype, dst.dtype)
    rows, cols = dst.valid
    if coalesce == "elem":
        indices, marks = _indices(core, index, dst.valid)
    else:
        indices, marks = _indices(core, index, (1, rows) if index.valid[0] == 1 else (rows, 1))
        indices = indices.reshape(rows, 1) * part.shapes[-1] + np.arange(cols)
        marks = None if marks is None else marks.reshape(rows, 1)
    flat = _flattened(part)
    inside = indices[(indices >= 0) & (indices < flat.shapes[0])]
    values, marks = _pick(core, core.access("reads", flat, inside), indices, marks)
    core.write(dst.window(dst.valid), values.view(dst.dtype), marks)


@instruction("mscatter", "TT>P")
def _scatter_to_tensor(core: Core, src: Tile, index: Tile, part: Tensor) -> None:
    flat = _flattened(part)
    positions = _targets(core, index, src.valid, flat.window()).positions
    targets = ScatteredWindow(core.access("writes", flat, positions), positions)
    core.write(targets, *read_as(core, src, src.window(src.valid), part.dtype))
