"""Sets of bytes in one tensor's storage, and an index that finds those that overlap."""

import math
from typing import NamedTuple

import numpy as np

from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.tensors import Tensor

CACHE_LINE = 64


class Region(NamedTuple):
    """The elements that `shape` and `strides` (in bytes) reach from byte `start`, or those of them in `picked`."""

    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    width: int
    """The bytes of one element."""
    picked: bytes = b""
    """The positions of a gather or scatter, as int64. They are bytes so that a region can be a key."""

    @classmethod
    def of(cls, tensor: Tensor, elements: Array, picked: Array | None) -> "Region":
        positions = b"" if picked is None else np.unique(picked).astype(np.int64).tobytes()
        return cls(tensor.start, elements.shape, elements.strides, elements.itemsize, positions)

    @property
    def end(self) -> int:
        reach = sum([(extent - 1) * stride for extent, stride in zip(self.shape, self.strides, strict=True)])
        return self.start + reach + self.width

    def cache_line(self, storage_size: int) -> "Region":
        """Returns the line of the first byte. Every tensor's storage starts on a line."""
        start = self.start - self.start % CACHE_LINE
        return Region(start, (min(CACHE_LINE, storage_size - start),), (1,), 1)

    def offsets(self) -> Array:
        """Returns the position of each byte in the storage."""
        if self.picked:
            indices = np.unravel_index(np.frombuffer(self.picked, np.int64), self.shape)
        else:
            indices = np.indices(self.shape, sparse=True)
        starts = self.start + sum(index * stride for index, stride in zip(indices, self.strides, strict=True))
        return np.ravel(np.ravel(starts)[:, None] + np.arange(self.width))

    def overlaps(self, other: "Region", data: Array) -> bool:
        if self.picked or other.picked:
            return bool(np.isin(self.offsets(), other.offsets()).any())
        return bool(np.shares_memory(self._view(data), other._view(data)))

    def _view(self, data: Array) -> Array:
        return np.ndarray((*self.shape, self.width), np.uint8, data, self.start, (*self.strides, 1))

    def bounds(self) -> tuple[int, int, int, int]:
        """Returns the first byte, the end, and the pitch and length of rows that hold it. One row has no pitch."""
        steps = [(extent, stride) for extent, stride in zip(self.shape, self.strides, strict=True) if extent > 1]
        columns = steps.pop()[0] if steps and steps[-1][1] == self.width else 1
        return self.start, self.end, math.gcd(*(stride for _, stride in steps)), columns * self.width


class RegionIndex:
    """Regions of one storage. A query remembers its answer, because loops come back to the same regions."""

    def __init__(self, data: Array) -> None:
        self._data = data
        self._regions: list[Region] = []
        self._bounds = np.empty((4, 8), np.int64)
        self._indexed = 0
        """How many of the regions have their bounds. Most indices are never asked."""
        self._answers: dict[Region, tuple[int, list[Region]]] = {}

    def add(self, region: Region) -> None:
        self._regions.append(region)

    def overlapping(self, region: Region) -> list[Region]:
        searched, found = self._answers.get(region) or (0, [])
        count = len(self._regions)
        if searched < count:
            start, end, pitch, length = region.bounds()
            starts, ends, pitches, lengths = self._all_bounds()[:, searched:count]
            period = np.maximum(np.gcd(pitches, pitch), 1)
            gaps = (starts - start) % period
            lies_between_its_rows = (length <= gaps) & (gaps + lengths <= period)
            near = (starts < end) & (start < ends) & ~lies_between_its_rows
            candidates = [self._regions[searched + index] for index in near.nonzero()[0].tolist()]
            found += [other for other in candidates if other == region or region.overlaps(other, self._data)]
            self._answers[region] = count, found
        return found

    def _all_bounds(self) -> Array:
        while len(self._regions) > self._bounds.shape[1]:
            self._bounds = np.concatenate([self._bounds, self._bounds], axis=1)
        for number in range(self._indexed, len(self._regions)):
            self._bounds[:, number] = self._regions[number].bounds()
        self._indexed = len(self._regions)
        return self._bounds
