"""Modelled time across the chip: when each block of each task starts, and on which cores."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

from fuzzgen.emulator.errors import Place
from fuzzgen.emulator.ordering import Task
from fuzzgen.emulator.pipelines.routes import Pipe
from fuzzgen.emulator.signals import CUBE

_BUSY = sys.maxsize


class Seat(NamedTuple):
    """One physical core."""

    cluster: int
    lane: int
    rank: int = 0


class Span(NamedTuple):
    """The cycles in which one pipe ran one instruction, or one core ran one kernel."""

    seat: Seat
    pipe: Pipe | None
    """None for a kernel."""
    start: int
    end: int
    name: str
    place: Place


class Timeline:
    """Give one to a run, and read `cycles` afterwards. Tasks get their cores in the order of submission."""

    def __init__(self, keep_spans: bool = False) -> None:
        self.cycles = 0
        """When the last task ends."""
        self.spans: list[Span] | None = [] if keep_spans else None
        self._free_at: dict[Seat, int] = {}
        self._ended: dict[int, tuple[Task, int]] = {}
        """Each task that ran and its end, by its bit."""

    def start_block(
        self, task: Task, lanes: Sequence[int], clusters: int, rank: int = 0
    ) -> tuple[int, dict[int, Seat]]:
        """Takes the cores on which a block of `task` can start first. Returns that cycle, and a core for each lane."""
        choices = [[Seat(cluster, lane, rank) for lane in lanes] for cluster in range(clusters)]
        if len(lanes) == 1 and CUBE not in lanes:
            choices += [[Seat(cluster, 1 - lanes[0], rank)] for cluster in range(clusters)]
        ready = self._ready(task)
        free_at = [max([self._free_at.get(seat, 0) for seat in seats]) for seats in choices]
        # Of the cores that are free in time, the one that was busy longest leaves the others to earlier work.
        in_time = [cycle for cycle in free_at if cycle <= ready]
        chosen = max(in_time) if in_time else min(free_at)
        seats = choices[free_at.index(chosen)]
        self._free_at.update(dict.fromkeys(seats, _BUSY))
        # Blocks that wait for other ranks may hold all the cores. One more then shares a core with them.
        return max(ready, 0 if chosen == _BUSY else chosen), dict(zip(lanes, seats, strict=True))

    def end_kernel(self, task: Task, seat: Seat, end: int) -> None:
        self._free_at[seat] = end
        self.end_no_earlier(task, end)

    def end_no_earlier(self, task: Task, end: int) -> None:
        _, so_far = self._ended.get(task.bit, (task, 0))
        self._ended[task.bit] = task, max(so_far, end)
        self.cycles = max(self.cycles, end)

    def _ready(self, task: Task) -> int:
        """Returns the end of the last task that it waits for. One that ran ends after all that it waited for itself."""
        ready, waiting_for = 0, task.after & ~task.bit
        while waiting_for:
            latest = 1 << waiting_for.bit_length() - 1
            waiting_for ^= latest
            if latest in self._ended:
                other, end = self._ended[latest]
                ready = max(ready, end)
                waiting_for &= ~other.after
        return ready
