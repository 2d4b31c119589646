"""The rules for shapes, and for windows inside them."""

import math

from fuzzgen.ir.index import Index
from fuzzgen.ir.types import Shape, require

MAX_RANK = 4
MAX_ELEMENTS = 1 << 22


def check_shape(shape: Shape) -> None:
    require(1 <= len(shape) <= MAX_RANK and min(shape) > 0, "a shape must have one to four positive extents")
    require(math.prod(shape) <= MAX_ELEMENTS, f"a shape has at most {MAX_ELEMENTS} elements")


def check_window(offsets: tuple[Index, ...], extent: tuple[Index, ...], whole: Shape) -> None:
    """What is constant must be in bounds. The oracle checks the rest as it runs."""
    require(len(offsets) == len(extent) == len(whole), "a window must have the rank of its tensor or tile")
    for offset, length, limit in zip(offsets, extent, whole, strict=True):
        start = offset if isinstance(offset, int) else 0
        count = length if isinstance(length, int) else 1
        require(start >= 0 and count > 0 and start + count <= limit, "a window is out of bounds")


def origin(shape: Shape) -> Shape:
    """Returns the offsets of the first element."""
    return (0,) * len(shape)


def is_column(shape: Shape) -> bool:
    return len(shape) == 2 and shape[1] == 1


def resized(shape: Shape, axis: int, length: int) -> Shape:
    sides = list(shape)
    sides[axis] = length
    return tuple(sides)


def transposed(shape: Shape) -> Shape:
    """Returns the shape with the last two axes swapped."""
    *batch, rows, columns = shape
    return (*batch, columns, rows)
