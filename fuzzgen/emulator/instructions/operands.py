"""Ways to read and use operands that several families of instructions share."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Unsupported
from fuzzgen.emulator.instructions.overlap import overlap
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import Marks, Unwritten, Window
from fuzzgen.emulator.numeric import DTYPES, Array, DType, Number, convert, fit, is_integer
from fuzzgen.emulator.tiles import Shape, Tile, TileType, smaller

Scalar = Number | Unwritten
Operand = tuple[Array, Marks]
_Choice = TypeVar("_Choice")
_Function = TypeVar("_Function", bound=Callable[..., Any])
_MOST_REMEMBERED = 256
_PAD_MAX, _PAD_MIN = 2, 3
_FLOAT32 = DTYPES["f32"]


def remembered(function: _Function) -> _Function:
    """It is for a function that checks tiles and finds their windows, and touches no data. It takes the destination
    last.

    Tiles never change, so a loop needs to call it only once for the same operands.
    """

    def call(*operands: Any) -> Any:
        results, key = operands[-1].remembered, (function, operands)
        found = results.get(key)
        if found is None:
            if len(results) == _MOST_REMEMBERED:
                results.clear()
            found = results[key] = function(*operands)
        return found

    return cast(_Function, call)


def chosen(choices: Mapping[str, _Choice], value: str, attribute: str) -> _Choice:
    """Returns what the value of an attribute stands for."""
    if value not in choices:
        raise Unsupported(f"the {attribute} {value!r}")
    return choices[value]


def is_true(value: str, attribute: str) -> bool:
    return chosen({"true": True, "false": False}, value, f"value of {attribute}")


def scalar_operand(value: Scalar, dtype: DType) -> Operand:
    """An instruction takes its scalar in the tile's element type."""
    if isinstance(value, Unwritten):
        return np.zeros((), dtype), np.array(value.mark, np.uint8)
    return np.array(value if dtype == _FLOAT32 else fit(value, dtype), dtype), None


def valid_part(source: Tile, shape: Shape) -> Window:
    """Returns the first `shape` of a source. The ISA defines nothing outside its valid region (a2a3/TAdd.hpp:57).

    The assembler can check that only where the types state the valid shapes.
    """
    if source.valid == shape:
        return source.region
    window, (rows, cols) = source.window(shape), source.valid
    if window.nbytes and (rows < shape[0] or cols < shape[1]):
        raise Fault(FaultKind.BROKEN_RULE, f"it reads {shape[0]}x{shape[1]} of a source that has {rows}x{cols} valid")
    return window


def same_width(first: DType, second: DType) -> None:
    if first.itemsize != second.itemsize:
        raise Fault(FaultKind.TYPE, f"it does not convert, but goes from {first} to {second}")


def read_as(core: Core, src: Tile, window: Window, dtype: DType) -> Operand:
    """Only an FP32 accumulator is converted on its way out (a2a3/common.hpp:19). Every other copy moves bits."""
    values, marks = core.read(window)
    if src.dtype == dtype:
        return values, marks
    if src.type.space == "acc" and src.dtype == _FLOAT32 and not is_integer(dtype):
        return convert(values, dtype), marks
    same_width(src.dtype, dtype)
    return values.view(dtype), marks


def pad_value(type: TileType) -> Number:
    if type.pad not in (_PAD_MAX, _PAD_MIN):
        return 0
    if is_integer(type.dtype):
        limits = np.iinfo(type.dtype)
        return limits.max if type.pad == _PAD_MAX else limits.min
    return math.inf if type.pad == _PAD_MAX else -math.inf


def element(tile: Tile, index: int) -> Window:
    """Returns the element that lies `index` elements after the first one, in address order."""
    count = tile.flat.values.size
    if not 0 <= index < count:
        raise Fault(FaultKind.OUT_OF_BOUNDS, f"element {index} of a tile that has {count}")
    return tile.storage.window(tile.start + index * tile.dtype.itemsize, tile.dtype, (1,), (1,))


def use_scratch(core: Core, scratch: Tile | None, *operands: Window, used: Shape | None = None) -> None:
    """Leaves `scratch` without a value, after checking that `operands` are clear of it. a5 uses registers.

    `used` is the corner that the instruction is sure to write, if that is not the whole tile.
    """
    if scratch is not None and core.arch == "a2a3":
        spoil(core, scratch.window(smaller(scratch.shape, used) if used else scratch.shape), *operands)


def spoil(core: Core, scratch: Window, *operands: Window) -> None:
    for operand in operands:
        if overlap(scratch, operand):
            raise Fault(FaultKind.OVERLAP, "the scratch tile overlaps another operand")
    core.spoil(scratch)
