"""What the instructions of one core have read and written, to find those that a new instruction conflicts with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fuzzgen.emulator.errors import Place
from fuzzgen.emulator.memory import ScatteredWindow, Storage, Window
from fuzzgen.emulator.pipelines.routes import Pipe
from fuzzgen.emulator.regions import Region, RegionIndex


class Access(NamedTuple):
    storage: Storage
    region: Region
    writes: bool

    @classmethod
    def of(cls, window: Window, writes: bool) -> "Access":
        picked = b""
        if isinstance(window, ScatteredWindow):
            picked = np.unique(window.positions).astype(np.int64).tobytes()
        values = window.values
        return cls(window.storage, Region(window.start, values.shape, values.strides, values.itemsize, picked), writes)


@dataclass(slots=True, eq=False)
class Issued:
    """The work that one instruction gives to one pipe."""

    pipe: Pipe
    place: Place
    loops: Sequence[tuple[str, int]]
    accesses: Sequence[Access]
    number: int = 0
    """Each pipe counts its instructions from 1."""
    end: int = 0
    """In modelled cycles."""


class Conflict(NamedTuple):
    """Two accesses to one byte, of which at least one writes."""

    access: Access
    earlier: Issued
    earlier_access: Access


class AccessLog:
    """Keeps the last read and the last write of each region by each pipe. A flag covers the earlier ones too."""

    def __init__(self) -> None:
        self._indices: dict[Storage, RegionIndex] = {}
        self._last: dict[tuple[Storage, Region], dict[tuple[Pipe, bool], Issued]] = {}

    def conflicts(self, issued: Issued) -> Iterator[Conflict]:
        for access in issued.accesses:
            storage = access.storage
            for region in self._indices[storage].overlapping(access.region) if storage in self._indices else ():
                for (_, wrote), earlier in self._last[storage, region].items():
                    if wrote or access.writes:
                        yield Conflict(access, earlier, Access(storage, region, wrote))

    def add(self, issued: Issued) -> None:
        for storage, region, writes in issued.accesses:
            if (storage, region) not in self._last:
                if storage not in self._indices:
                    self._indices[storage] = RegionIndex(storage.data)
                self._indices[storage].add(region)
                self._last[storage, region] = {}
            self._last[storage, region][issued.pipe, writes] = issued
