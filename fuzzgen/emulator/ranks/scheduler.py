"""Lets the orchestrations and tasks of all ranks take turns. Each is a coroutine, so a run is deterministic.

A wait is released only when nothing else can run. By then its cell has had every notify that could arrive before any
wait returns, and a rank that can run too far ahead has done so. A notify that stands behind another wait has not
come yet. If one could have ended a wait, the run is repeated, and the waits for that cell are released last.
"""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import partial

from greenlet import getcurrent, greenlet

from fuzzgen.emulator.errors import EmulatorError, Fault, FaultKind
from fuzzgen.emulator.ordering import Task
from fuzzgen.emulator.races import Moment
from fuzzgen.emulator.ranks.cells import Notify, Wait
from fuzzgen.emulator.signals import ENDED, Clock, merge

_WAITS_SHOWN = 8


class Dependencies:
    """Calls a function when all the tasks that one task waits for have ended."""

    def __init__(self) -> None:
        self._ended = 0
        self._waiting: dict[int, list[tuple[Task, Callable[[], None]]]] = defaultdict(list)
        """By the number of the last task that each still waits for."""

    def are_met(self, task: Task) -> bool:
        return not self._missing(task)

    def when_met(self, task: Task, call: Callable[[], None]) -> None:
        if missing := self._missing(task):
            self._waiting[missing.bit_length()].append((task, call))
        else:
            call()

    def end(self, task: Task) -> None:
        self._ended |= task.bit
        for waiting in self._waiting.pop(task.bit.bit_length(), ()):
            self.when_met(*waiting)

    def _missing(self, task: Task) -> int:
        return task.after & ~(self._ended | task.bit)


class Scheduler:
    def __init__(self, late_cells: Collection[str] = ()) -> None:
        self._late_cells = late_cells
        self.numbers: Iterator[int] = itertools.count()
        """The tasks of all ranks are numbered together."""
        self.is_in_deadlock = False
        self._dependencies = Dependencies()
        self._main = getcurrent()
        self._ready: deque[greenlet] = deque()
        self._started: dict[greenlet, None] = {}
        self._sleeping: dict[greenlet, Sequence[Wait]] = {}
        self._ended: dict[int, Task] = {}

    def spawn(self, work: Callable[[], None]) -> None:
        coroutine = greenlet(work, self._main)
        coroutine.gr_context = copy_context()
        self._ready.append(coroutine)

    def start(self, task: Task, work: Callable[[], None]) -> None:
        """Runs `work` as `task`, when all that it waits for has ended."""

        def run() -> None:
            self._inherit(task)
            work()
            self._end(task)

        self._dependencies.when_met(task, partial(self.spawn, run))

    def join(self, step: Task) -> None:
        """Holds up the caller until all that `step` waits for has ended. The step itself takes no time."""
        if not self._dependencies.are_met(step):
            self._dependencies.when_met(step, partial(self._ready.append, getcurrent()))
            self._main.switch()
        self._inherit(step)
        self._end(step)

    def sleep(self, waits: Sequence[Wait]) -> None:
        """Holds up the caller until one of `waits` is released."""
        self._sleeping[getcurrent()] = waits
        self._main.switch()

    def run(self) -> bool:
        """Runs all that can run, and says whether that is everything."""
        while self._ready or self._release_met_waits():
            coroutine = self._ready.popleft()
            self._started[coroutine] = None
            coroutine.switch()
            if coroutine.dead:
                del self._started[coroutine]
        return not self._sleeping

    def close(self) -> None:
        """Frees the coroutines that have not ended."""
        for coroutine in self._started:
            coroutine.throw()

    def _release_met_waits(self) -> bool:
        if self._release(lambda wait: wait.accepts(wait.cell.value) and wait.cell.name not in self._late_cells):
            return True
        # One at a time, since the notify that one could miss may stand behind another.
        return self._release(lambda wait: not self._ready and wait.accepts(wait.cell.value))

    def _release(self, may_end: Callable[[Wait], bool]) -> bool:
        for coroutine, waits in list(self._sleeping.items()):
            for wait in waits:
                wait.is_released = may_end(wait)
            if any(wait.is_released for wait in waits):
                del self._sleeping[coroutine]
                self._ready.append(coroutine)
        return bool(self._ready)

    def _inherit(self, task: Task) -> None:
        """A task knows all that the tasks before it had heard from other ranks."""
        heard: Clock = {}
        earlier = task.after & ~task.bit
        while earlier:
            latest = self._ended[earlier.bit_length()]
            earlier &= ~latest.after
            merge(heard, latest.heard)
            merge(heard, latest.heard_while_running)
            task.after |= latest.after
        task.after |= heard.pop(ENDED, 0)
        task.heard = without_ended(heard, task.after)

    def _end(self, task: Task) -> None:
        self._ended[task.bit.bit_length()] = task
        self._dependencies.end(task)

    def explain_deadlock(self) -> Fault:
        """To learn whom each one waits for, it lets the waits return and sees who notifies their cells next."""
        self.is_in_deadlock = True
        stuck = [wait for waits in self._sleeping.values() for wait in waits]
        stuck.sort(key=lambda wait: wait.cell.name)
        shown = {wait: (wait.cell.value, len(wait.cell.notifies)) for wait in stuck[:_WAITS_SHOWN]}

        def next_notify(wait: Wait) -> Notify | None:
            later = wait.cell.notifies[shown[wait][1] :]
            return next((each for each in later if each.value > 0 or not each.adds), None)

        with suppress(EmulatorError):
            while not all(map(next_notify, shown)) and self._release(lambda wait: True):
                self.run()
        lines = [f"deadlock: it waits for {stuck[0]}, and no rank can go on"]
        for wait, (value, _) in shown.items():
            notify = next_notify(wait)
            sender = f"{_with_source(notify.moment)} does not get as far as its notify" if notify else None
            lines += [
                f"  {_with_source(wait.moment)} waits for {wait}, and it is {value}",
                f"    {sender or 'no rank has a notify left for it'}",
            ]
        if len(stuck) > len(shown):
            lines.append(f"  {len(stuck) - len(shown)} more cores wait")
        return Fault(FaultKind.ENDLESS_LOOP, "\n".join(lines), stuck[0].moment.place)


def without_ended(clock: Clock, ended: int) -> Clock:
    """Leaves out the cores of tasks that are known to have ended, so that a clock does not grow with the run."""
    return {core: time for core, time in clock.items() if not ended & core[0].bit}


def _with_source(moment: Moment) -> str:
    return f"{moment} ({moment.place.origin})" if moment.place.origin else str(moment)
