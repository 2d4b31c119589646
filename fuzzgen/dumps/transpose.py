"""Reordering a column-major array that may not fit in memory, as `numpy.savez` stores a transposed one."""

import math
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from itertools import product
from typing import IO, Any

import numpy as np

_RUN = 2048
"""Elements in one read or write. A block in memory holds at most the square of this."""


def to_row_major(source: IO[bytes], target: IO[bytes], shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    """Copy a block at a time, and leave `target` at its start."""
    # Long in the first axes for reading, and in the last ones for writing.
    block = list(map(max, _leading(shape), _leading(shape[::-1])[::-1]))
    with tempfile.TemporaryFile() as columns:
        shutil.copyfileobj(source, columns)  # A compressed member cannot seek quickly.
        for corner in product(*(range(0, size, step) for size, step in zip(shape, block, strict=True))):
            extent = [min(step, size - at) for size, step, at in zip(shape, block, corner, strict=True)]
            gathered = bytearray()
            for offset, count in _runs(shape[::-1], corner[::-1], extent[::-1]):
                columns.seek(offset * dtype.itemsize)
                gathered += columns.read(count * dtype.itemsize)
            values = np.frombuffer(gathered, dtype).reshape(extent, order="F").ravel()
            for number, (offset, count) in enumerate(_runs(shape, corner, extent)):
                target.seek(offset * dtype.itemsize)
                target.write(values[number * count : (number + 1) * count].tobytes())
    target.seek(0)


def _leading(shape: Sequence[int]) -> list[int]:
    """The extent of a run that starts along the first axis."""
    extent: list[int] = []
    for size in shape:
        extent.append(min(size, _RUN // math.prod(extent)))
    return extent


def _runs(shape: Sequence[int], corner: Sequence[int], extent: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The offset and length of each unbroken stretch that a block has in a row-major array."""
    cut = max((axis for axis, size in enumerate(shape) if extent[axis] < size), default=0)
    strides = [math.prod(shape[axis + 1 :]) for axis in range(cut + 1)]
    for index in product(*(range(corner[axis], corner[axis] + extent[axis]) for axis in range(cut))):
        offset = sum(at * stride for at, stride in zip((*index, corner[cut]), strides, strict=True))
        yield offset, extent[cut] * strides[cut]
