"""Reorders a column-major array that may not fit in memory. `numpy.savez` stores a transposed array that way."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fuzzgen.store.files import MEBIBYTE

_RUN = 2048
"""Elements in one read or write. A block in memory holds at most the square of this."""


def to_row_major(read: Callable[[int], bytes], target: IO[bytes], shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    """Copies the array that `read` gives into `target`, a block at a time, and leaves `target` at its start."""
    # Reading is fast along the first axes and writing along the last ones, so a block is long in both.
    for_reading = _run_extent(shape)
    for_writing = _run_extent(shape[::-1])[::-1]
    block = [max(sizes) for sizes in zip(for_reading, for_writing, strict=True)]
    corners = product(*(range(0, size, step) for size, step in zip(shape, block, strict=True)))

    # A compressed member of an NPZ cannot seek quickly, so it is copied first.
    with tempfile.TemporaryFile() as source:
        while data := read(MEBIBYTE):
            source.write(data)
        for corner in corners:
            extent = [min(step, size - start) for size, step, start in zip(shape, block, corner, strict=True)]
            values = _read_block(source, shape, corner, extent, dtype)
            _write_block(target, shape, corner, values)
    target.seek(0)


def _read_block(
    source: IO[bytes], shape: Sequence[int], corner: Sequence[int], extent: Sequence[int], dtype: np.dtype[Any]
) -> NDArray[Any]:
    data = bytearray()
    # A column-major array is a row-major one with its axes reversed.
    for offset, count in _runs(shape[::-1], corner[::-1], extent[::-1]):
        source.seek(offset * dtype.itemsize)
        data += source.read(count * dtype.itemsize)
    return np.frombuffer(data, dtype).reshape(extent, order="F")


def _write_block(target: IO[bytes], shape: Sequence[int], corner: Sequence[int], block: NDArray[Any]) -> None:
    values = block.ravel()
    written = 0
    for offset, count in _runs(shape, corner, block.shape):
        target.seek(offset * values.itemsize)
        target.write(values[written : written + count].tobytes())
        written += count


def _run_extent(shape: Sequence[int]) -> list[int]:
    """Returns the extent of a block of at most `_RUN` elements that fills the first axes first."""
    extent: list[int] = []
    for size in shape:
        extent.append(min(size, _RUN // math.prod(extent)))
    return extent


def _runs(shape: Sequence[int], corner: Sequence[int], extent: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Yields the offset and length of each contiguous part of a block in a row-major array."""
    # The block covers every axis after this one whole, so a run spans them.
    last_cut_axis = max((axis for axis, size in enumerate(shape) if extent[axis] < size), default=0)
    strides = [math.prod(shape[axis + 1 :]) for axis in range(last_cut_axis + 1)]
    length = extent[last_cut_axis] * strides[last_cut_axis]
    outer_ranges = [range(corner[axis], corner[axis] + extent[axis]) for axis in range(last_cut_axis)]
    for outer_index in product(*outer_ranges):
        index = (*outer_index, corner[last_cut_axis])
        yield sum(position * stride for position, stride in zip(index, strides, strict=True)), length
