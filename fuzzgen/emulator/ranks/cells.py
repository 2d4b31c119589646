"""Signal cells, and the order that a wait for one guarantees.

A wait may return as soon as any set of notifies gives the cell its value. So an event is known to come before the
wait returns only if the notifies that do not follow that event cannot give the value by themselves.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import or_
from typing import Any

from fuzzgen.emulator.memory import Window
from fuzzgen.emulator.races import Moment
from fuzzgen.emulator.signals import ENDED, Clock, Stamp, merge


@dataclass(frozen=True, eq=False)
class Notify:
    value: int
    adds: bool
    """It is an atomic add. Otherwise it sets the cell."""
    moment: Moment
    clock: Clock
    """All that is known to come before it, in the form that other tasks use."""
    stamp: Stamp

    def applied_to(self, value: int) -> int:
        return value + self.value if self.adds else self.value


@dataclass(eq=False)
class Cell:
    """One INT32 in a window buffer."""

    name: str
    window: Window
    notifies: list[Notify] = field(default_factory=list)
    """Those since the last ordinary store, in the order in which they arrived."""
    last_set: int = 0
    """The position of the last one that sets the cell."""
    last_wait: tuple[Moment, list[Notify]] | None = None
    """The last wait that has ended, with the notifies that ended it."""
    was_read_early: bool = False
    """A notify has come after a wait that it could have ended, in the place of another."""
    _first_value: int = 0
    _last_value: int = 0
    _last_look: tuple[Moment, int, list[Notify], int] | None = None
    """The last waiter, what `seen_by` gave it, and how many notifies there were. It saves replaying them all."""

    @property
    def value(self) -> int:
        return int(self.window.values[0])

    def rival_of(self, moment: Moment, clock: Clock, value: int, adds: bool) -> Notify | None:
        """Returns an earlier notify that could as well arrive after this one, and would then leave another value."""
        self._notice_stores()
        for other in self.notifies[self.last_set : self.last_set + 1 if adds else None]:
            commutes = other.adds == adds and (adds or other.value == value)
            if not commutes and not other.moment.precedes(moment, clock):
                return other
        return None

    def receive(self, notify: Notify, clock: Clock) -> None:
        """Call it after the cell's memory has changed. `clock` is that of the sender's core."""
        if self.last_wait and (notify.value > 0 or not notify.adds):
            wait, used = self.last_wait
            follows_them = all(each.moment.precedes(notify.moment, clock) for each in used)
            self.was_read_early |= not follows_them and not wait.precedes(notify.moment, clock)
        if not notify.adds:
            self.last_set = len(self.notifies)
        self.notifies.append(notify)
        self._last_value = self.value

    def seen_by(self, moment: Moment, clock: Clock) -> tuple[int, list[Notify]]:
        """Returns the value from the notifies that are known to precede `moment`, and the other notifies."""
        self._notice_stores()
        value, candidates = self._first_value, self.notifies
        if self._last_look is not None and self._last_look[0].precedes(moment, clock):
            _, value, left, count = self._last_look
            candidates = left + self.notifies[count:]
        others = []
        for notify in candidates:
            if notify.moment.precedes(moment, clock):
                value = notify.applied_to(value)
            else:
                others.append(notify)
        self._last_look = moment, value, others, len(self.notifies)
        return value, others

    def _notice_stores(self) -> None:
        if self.value != self._last_value:
            self._first_value = self._last_value = self.value
            self.notifies, self.last_set, self._last_look = [], 0, None


@dataclass(eq=False)
class Wait:
    cell: Cell
    expected: int
    is_exact: bool
    """The cell must equal `expected`. Otherwise it must be at least that."""
    moment: Moment
    is_released: bool = False

    def accepts(self, value: int) -> bool:
        return value == self.expected if self.is_exact else value >= self.expected

    def __str__(self) -> str:
        return f"{self.cell.name} to be {'' if self.is_exact else 'at least '}{self.expected}"

    def guarantees(self, value: int, notifies: Sequence[Notify]) -> tuple[Clock, list[Notify]]:
        """Returns what precedes the end of the wait in every schedule, and the notifies that end it in this one.

        `value` and `notifies` are what `Cell.seen_by` gives.
        """
        if self.accepts(value):
            return {}, []
        # An add that leads away from the expected value may come too late to matter.
        helpful = [each for each in notifies if not each.adds or (each.value > 0) == (value < self.expected)]
        decisive = partial(self._decisive, value)
        last = decisive(helpful)
        if last is None:
            return _joined(notifies), list(notifies)
        used = helpful[: helpful.index(last) + 1]
        has_one_sender = len({(each.moment.task, each.moment.core) for each in helpful}) == 1
        smallest = min(helpful, key=lambda each: abs(each.value))
        needs_all = all(each.adds for each in helpful) and not decisive(n for n in helpful if n is not smallest)
        if has_one_sender or needs_all:
            return _joined(used), used
        clock: Clock = {ENDED: 0}
        for tasks in _known_to_the_same(helpful):
            if not decisive(each for each in helpful if not each.clock[ENDED] & tasks):
                clock[ENDED] |= tasks
        for core in dict.fromkeys(core for each in used for core in each.clock if core is not ENDED):
            deciding = decisive(sorted(helpful, key=partial(_time_of, core)))
            if deciding is not None and core in deciding.clock:
                clock[core] = deciding.clock[core]
        return clock, used

    def _decisive(self, value: int, notifies: Iterable[Notify]) -> Notify | None:
        """Returns the notify that ends the wait if they arrive in this order."""
        is_rising = value < self.expected
        for notify in notifies:
            value = notify.applied_to(value)
            has_passed = notify.adds and (value > self.expected if is_rising else value < self.expected)
            if has_passed or self.accepts(value):
                return notify
        return None


def _joined(notifies: Iterable[Notify]) -> Clock:
    clock: Clock = {}
    for notify in notifies:
        merge(clock, notify.clock)
    return clock


def _time_of(core: Any, notify: Notify) -> float:
    """Returns how far a core of some task is known to have got before `notify`."""
    return math.inf if notify.clock[ENDED] & core[0].bit else notify.clock.get(core, 0)


def _known_to_the_same(notifies: Sequence[Notify]) -> list[int]:
    """Splits the bits of the ended tasks into groups, so that each notify follows all of a group or none of it."""
    groups = [reduce(or_, [each.clock[ENDED] for each in notifies])]
    for ended in {each.clock[ENDED] for each in notifies}:
        groups = [part for group in groups for part in (group & ended, group & ~ended) if part]
    return groups
