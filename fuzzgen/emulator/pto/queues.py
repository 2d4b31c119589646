"""The state of the queues of tiles between the cube and the vector cores, and the memory that they use.

It follows `TPipe` in pto-isa's npu/a2a3/TPush.hpp and npu/a5/TPush.hpp.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Place
from fuzzgen.emulator.machine import Core, RunningTask
from fuzzgen.emulator.memory import Marks, Storage
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.pto.builder import Kernel
from fuzzgen.emulator.tiles import Tile


class Reservation(NamedTuple):
    """On-chip memory that `reserve_buffer` keeps for the slots of a queue."""

    storage: Storage | None
    """None if the assembler chooses its address."""
    start: int
    size: int
    place: Place

    def overlaps(self, storage: Storage | None, start: int, size: int) -> bool:
        same_memory = storage is self.storage and storage is not None
        return same_memory and start < self.start + self.size and self.start < start + size


class Pushed(NamedTuple):
    values: Array
    marks: Marks
    place: Place
    is_fractal: bool


@dataclass
class QueueEnd:
    """One core's side of one direction of a pipe."""

    slot_size: int
    slots: int
    local_slots: int
    """How many popped tiles the consumer's own memory holds. On a5 the queue itself lies there."""
    reservation: Reservation | None
    """The consumer's memory for those."""
    count: int = 0
    """The tiles that were pushed or popped so far."""
    held: deque[Storage] = field(default_factory=deque)
    """The slots that were popped and not yet freed."""
    _local: dict[int, Storage] = field(default_factory=dict)

    @property
    def _period(self) -> int:
        """Slots are given back in batches of this many (`SyncPeriod`)."""
        return self.slots if self.slots <= 2 else self.slots // 2

    @property
    def must_wait_for_room(self) -> bool:
        """It is asked before the next push (`shouldWaitFree`)."""
        return self.count >= self.slots and self.count % self._period == 0

    @property
    def gives_room_back(self) -> bool:
        """It is asked after the last pop (`shouldNotifyFree`)."""
        return self.count % self._period == 0

    def next_slot(self, tile_size: int) -> Storage:
        """Returns where the next popped tile lies. A tile that was popped into the same slot before is lost."""
        number = self.count % self.local_slots
        if self.reservation is not None and number * self.slot_size + tile_size > self.reservation.size:
            detail = f"slot {number}, of {self.slot_size} bytes each, in a reserved buffer of {self.reservation.size}"
            raise Fault(FaultKind.OUT_OF_BOUNDS, detail)
        if number not in self._local:
            self._local[number] = Storage("a queue slot", np.zeros(self.slot_size, np.uint8), written=False)
        self._local[number].forget(0, self.slot_size)
        return self._local[number]


def check_reservations(core: Core, kernel: Kernel) -> None:
    """After a kernel: no tile that it used may lie in the slots of a queue, which other cores fill at any time."""
    for reservation in core.reservations.values():
        for slot in kernel.used - kernel.lowered_subviews:
            tile = core.values[slot]
            if isinstance(tile, Tile) and reservation.overlaps(tile.storage, tile.address, tile.layout.size):
                detail = f"a tile at address {tile.address} lies in the {reservation.size} bytes that are reserved"
                raise Fault(FaultKind.OVERLAP, detail, reservation.place)


def check_all_popped(running: RunningTask) -> None:
    """It is called after a task.

    The flag of such a tile stays set, so the next kernel on that core would pop a stale tile.
    """
    for pushed in running.signals.payloads_left():
        raise Fault(FaultKind.BROKEN_RULE, "the tile is never popped", pushed.place)
