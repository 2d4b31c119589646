"""Finds two accesses to global memory that conflict, and that nothing orders.

Two tasks are ordered by the runtime (ordering.py), and two cores of one task by their signals (signals.py).
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Place
from fuzzgen.emulator.memory import Storage
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.ordering import Task
from fuzzgen.emulator.regions import CACHE_LINE, Region, RegionIndex
from fuzzgen.emulator.signals import ENDED, Clock, CoreId

Access = Literal["reads", "writes", "adds to", "notifies", "passes tiles through", "writes back the cache line of"]
WRITE_BACK: Access = "writes back the cache line of"

_CONFLICTS: dict[Access, tuple[Access, ...]] = {
    "reads": ("writes", "adds to", "notifies", "passes tiles through"),
    "writes": ("writes", "reads", "adds to", "notifies", "passes tiles through", WRITE_BACK),
    "adds to": ("writes", "reads", "passes tiles through", WRITE_BACK),
    "passes tiles through": ("writes", "reads", "adds to", "passes tiles through"),
    "notifies": ("writes", "reads", WRITE_BACK),
    WRITE_BACK: ("writes", "adds to", "notifies"),
}


@dataclass(slots=True, eq=False)
class Moment:
    """Who made an access, and when."""

    task: Task
    place: Place
    core: CoreId | None = None
    """None for the orchestration and the scheduler, whose accesses come before any core of `task` starts."""
    core_name: str = ""
    time: float = 0
    """The core's own time. It is infinite while a scalar store stays in the core's cache."""
    loops: Sequence[tuple[str, int]] = ()
    fenced: float = 0
    """For a write to a window, the core's time at its next fence. Only a later notify tells other ranks of it."""

    def precedes(self, later: "Moment", clock: Clock) -> bool:
        """`clock` is that of the later one's core."""
        if self.task is not later.task:
            return later.task.follows(self.task) or self._is_told_by(clock) or self._is_told_by(later.task.heard)
        return self.core is None or self.core == later.core or self.time <= clock.get(self.core, 0)

    def _is_told_by(self, clock: Clock) -> bool:
        if clock.get(ENDED, 0) & self.task.bit:
            return True
        return self.core is not None and max(self.time, self.fenced) <= clock.get((self.task, self.core), 0)

    def __str__(self) -> str:
        if self.core is None:
            return self.task.description
        where = ", ".join([str(self.place), *(f"{name} = {index}" for name, index in self.loops)])
        return " ".join(filter(None, [self.core_name, self.task.description, f"at {where}"]))


class _Record(NamedTuple):
    access: Access
    region: Region
    moment: Moment


class _Log:
    """The accesses of one kind to one storage."""

    def __init__(self, storage: Storage) -> None:
        self.index = RegionIndex(storage.data)
        self.moments: dict[Region, list[Moment]] = {}
        self.tasks = 0
        """The bits of the tasks that made them."""

    def add(self, region: Region, moment: Moment, clock: Clock) -> None:
        self.tasks |= moment.task.bit
        moments = self.moments.get(region)
        if moments is None:
            self.index.add(region)
            moments = self.moments[region] = []
        # Whatever races with an earlier access that precedes this one races with this one too.
        while moments and moments[-1].precedes(moment, clock):
            moments.pop()
        moments.append(moment)


@dataclass(frozen=True)
class _Suspect:
    """A store that races with other cores of its task, unless it leaves their bytes as they are."""

    storage: Storage
    store: _Record
    others: Sequence[_Record]
    offsets: Array
    before: Array


class Races:
    def __init__(self, report: Callable[[Fault], None]) -> None:
        self._report = report
        self._logs: dict[tuple[Storage, Access], _Log] = {}
        self._suspect: _Suspect | None = None

    def record(
        self, storage: Storage, region: Region, access: Access, moment: Moment, clock: Clock, cached: bool
    ) -> None:
        """Call it before the access. A `cached` store also writes back the rest of its cache line."""
        self.settle()
        own = _Record(access, region, moment)
        records = [own, _Record(WRITE_BACK, region.cache_line(storage.data.size), moment)] if cached else [own]
        races = [(record, other) for record in records for other in self._unordered(storage, record, clock)]
        for record in records:
            if (storage, record.access) not in self._logs:
                self._logs[storage, record.access] = _Log(storage)
            self._logs[storage, record.access].add(record.region, moment, clock)
        if not races:
            return
        same_bytes = [other for record, other in races if record is own and other.access != WRITE_BACK]
        if (
            access == "writes"
            and _may_repeat(moment, same_bytes)
            and all(o.moment.task is moment.task for _, o in races)
        ):
            offsets = region.offsets()
            self._suspect = _Suspect(storage, own, same_bytes, offsets, storage.data[offsets])
        else:
            self._report(_race(storage, *races[0]))

    def settle(self) -> None:
        """Judges the last store, now that it is done."""
        suspect, self._suspect = self._suspect, None
        if suspect is None:
            return
        changed = suspect.offsets[suspect.storage.data[suspect.offsets] != suspect.before]
        for other in suspect.others if changed.size else ():
            if np.isin(changed, other.region.offsets()).any():
                self._report(_race(suspect.storage, suspect.store, other))
                return

    def _unordered(self, storage: Storage, record: _Record, clock: Clock) -> Iterator[_Record]:
        task = record.moment.task
        ended = task.after & ~task.bit
        for access in _CONFLICTS[record.access]:
            log = self._logs.get((storage, access))
            if log is None or log.tasks & ended == log.tasks:
                continue
            for region in log.index.overlapping(record.region):
                for moment in log.moments[region]:
                    if not moment.precedes(record.moment, clock):
                        yield _Record(access, region, moment)


def _may_repeat(moment: Moment, others: Sequence[_Record]) -> bool:
    """Cores that run the same code often store the same values, and any order of those gives one result."""
    return (
        moment.core is not None
        and any(other.access == "writes" for other in others)
        and all(other.access in ("writes", "reads") for other in others)
    )


def _race(storage: Storage, later: _Record, earlier: _Record) -> Fault:
    if WRITE_BACK in (later.access, earlier.access):
        conflict = (
            f"two cores write to one {CACHE_LINE}-byte cache line of {storage.name}, and nothing orders them. "
            "A scalar store writes back its whole line, so it can undo the other write"
        )
    else:
        conflict = (
            f"one side {later.access} elements of {storage.name} that the other {earlier.access}, "
            "and nothing orders the two"
        )
    sides = f"\n  {later.access}: {later.moment}\n  {earlier.access}: {earlier.moment}"
    if earlier.moment.fenced == math.inf:
        sides += ", with no fence after it"
    return Fault(FaultKind.RACE, conflict + sides, later.moment.place)
