"""One device while it runs one orchestration, and what the devices of a run share."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Unsupported
from fuzzgen.emulator.machine import Core, Machine, RunningTask
from fuzzgen.emulator.memory import Storage, Window
from fuzzgen.emulator.numeric import Array, wrap
from fuzzgen.emulator.ordering import Declared, Ordering, Task
from fuzzgen.emulator.races import Access, Moment
from fuzzgen.emulator.ranks.cells import Cell, Notify, Wait
from fuzzgen.emulator.ranks.scheduler import Scheduler, without_ended
from fuzzgen.emulator.ranks.windows import WindowBuffer
from fuzzgen.emulator.signals import ENDED, Blocked, Clock, CoreId, merge
from fuzzgen.emulator.tensors import Tensor

# The runtime's MAX_COMPLETIONS_PER_TASK.
_MAX_DEFERRED_WAITS = 64


@dataclass
class World:
    host: Machine
    """It has the faults, the races and the cost of the whole run."""
    contexts: Mapping[int, Tensor]
    scheduler: Scheduler = field(default_factory=Scheduler)
    cells: dict[tuple[Storage, int], Cell] = field(default_factory=dict)


class _RankOrdering(Ordering):
    """Tasks end in any order here, so each step of the orchestration is a task too, and it really waits."""

    def __init__(self, scheduler: Scheduler, where: str, finished: int) -> None:
        super().__init__()
        self._numbers = scheduler.numbers
        self._scheduler, self._where = scheduler, where
        self._finished = self._submitted = finished

    def submit(self, description: str, tracked: Declared, explicit: Iterable[Task]) -> Task:
        task = super().submit(f"{description} {self._where}", tracked, explicit)
        self._submitted |= task.bit
        return task

    def orchestration(self, description: str) -> Task:
        step = self.submit(description, (), ())
        self._scheduler.join(step)
        self._finished = step.after
        return step

    def last_step(self, description: str) -> Task:
        """Waits for all the tasks."""
        self._finished |= self._submitted
        return self.orchestration(description)


class Rank(Machine):
    ordering: _RankOrdering

    def __init__(self, world: World, rank: int | None, finished: int) -> None:
        """`rank` is None for the host. `finished` has the bits of the tasks that end before this starts."""
        host = world.host
        super().__init__(host.arch, False, host.watch, host.timeline)
        self.rank, where = rank or 0, "on the host" if rank is None else f"on rank {rank}"
        self.origins, self.races, self.spare_memories = host.origins, host.races, host.spare_memories
        self.ordering = _RankOrdering(world.scheduler, where, finished)
        self.contexts = world.contexts
        self._world = world
        self._waits: dict[Task, dict[CoreId, Wait]] = defaultdict(dict)
        self._deferred: dict[Task, list[tuple[Core, Wait]]] = defaultdict(list)
        self._unfenced: dict[tuple[Task, CoreId], list[Moment]] = defaultdict(list)

    def report(self, fault: Fault) -> None:
        self._world.host.report(fault)

    def start(self, task: Task, work: Callable[[], None]) -> None:
        def run() -> None:
            work()
            for core, wait in self._deferred.pop(task, ()):
                self._sleep_through(core, wait)
                if self.timeline and core.running.signals.taken:
                    self.timeline.end_no_earlier(task, max(stamp.cycle for stamp in core.running.signals.taken))
            self._waits.pop(task, None)

        self._world.scheduler.start(task, run)

    def waits_for_other_ranks(self, running: RunningTask) -> bool:
        waits = list(self._waits[running.task].values())
        if waits:
            self._world.scheduler.sleep(waits)
        return bool(waits)

    def access(
        self,
        moment: Moment,
        clock: Clock,
        access: Access,
        tensor: Tensor,
        picked: Array | None = None,
        cached: bool = False,
    ) -> Window:
        if access in ("writes", "adds to") and moment.core is not None and isinstance(tensor.storage, WindowBuffer):
            moment.fenced = math.inf
            self._unfenced[moment.task, moment.core].append(moment)
        return super().access(moment, clock, access, tensor, picked, cached)

    def fence(self, core: Core) -> None:
        for moment in self._unfenced.pop((core.running.task, core.id), ()):
            moment.fenced = _clock_of(core)[core.id]

    def notify(self, core: Core, signal: Tensor, value: int, adds: bool) -> None:
        """Follows comm/a2a3/TNotify.hpp, which also writes back the cache line of the cell."""
        # The compiler may pass a signal as an input, since it is none of the program's results.
        element = replace(signal.element(0), input_of="")
        cell, clock, signals = self._cell(element), _clock_of(core), core.running.signals
        core.write_back(element)
        moment = core.now()
        window = self.access(moment, clock, "notifies", element)
        if rival := cell.rival_of(moment, clock, value, adds):
            detail = f"two notifies of {cell.name} are not both adds, and nothing orders them"
            sides = f"\n  notifies: {moment}\n  notifies: {rival.moment}"
            self.report(Fault(FaultKind.RACE, detail + sides, moment.place))
        notify = Notify(value, adds, moment, _for_other_tasks(moment.task, clock), signals.stamp)
        core.write(window, np.asarray(wrap(notify.applied_to(cell.value), 32)))
        cell.receive(notify, clock)
        clock[core.id] += 1
        signals.events += 1

    def wait(self, core: Core, signal: Tensor, expected: int, is_exact: bool) -> None:
        """Raises `Blocked` until the scheduler releases the wait."""
        waits = self._waits[core.running.task]
        wait = waits.get(core.id)
        if wait is None:
            wait = waits[core.id] = Wait(self._cell(signal), expected, is_exact, core.now())
        if not wait.is_released:
            raise Blocked(str(wait))
        del waits[core.id]
        self._end_wait(core, wait)

    def wait_alone(self, core: Core, signal: Tensor, expected: int) -> None:
        """Waits without letting the other cores of the task take a turn."""
        self._sleep_through(core, Wait(self._cell(signal), expected, False, core.now()))

    def defer_wait(self, core: Core, signal: Tensor, expected: int) -> None:
        """The kernel goes on, and its task does not end until the cell has the value."""
        deferred = self._deferred[core.running.task]
        if not 0 <= expected < 1 << 31:
            raise Fault(FaultKind.BROKEN_RULE, f"a deferred wait expects 0 to {(1 << 31) - 1}, got {expected}")
        if len(deferred) == _MAX_DEFERRED_WAITS:
            raise Fault(FaultKind.BROKEN_RULE, f"a task may defer at most {_MAX_DEFERRED_WAITS} waits")
        deferred.append((core, Wait(self._cell(signal), expected, False, core.now())))

    def _sleep_through(self, core: Core, wait: Wait) -> None:
        self._world.scheduler.sleep([wait])
        self._end_wait(core, wait)

    def _end_wait(self, core: Core, wait: Wait) -> None:
        task, clock, signals = core.running.task, _clock_of(core), core.running.signals
        heard, used = wait.guarantees(*wait.cell.seen_by(wait.moment, clock))
        wait.cell.last_wait = wait.moment, used
        merge(task.heard_while_running, heard)
        # The task's own cores go by their plain ids.
        merge(clock, {key[1] if key is not ENDED and key[0] is task else key: heard[key] for key in heard})
        signals.taken = [notify.stamp for notify in used]
        signals.events += 1

    def _cell(self, signal: Tensor) -> Cell:
        key = signal.storage, signal.start
        if key not in self._world.cells:
            name = f"cell {signal.start // signal.dtype.itemsize} of {signal.storage.name}"
            self._world.cells[key] = Cell(name, signal.element(0).window())
        return self._world.cells[key]


def rank_of(core: Core) -> Rank:
    if not isinstance(core.machine, Rank):
        raise Unsupported("communication between ranks, in a program that was launched on one device")
    return core.machine


def _clock_of(core: Core) -> Clock:
    return core.running.signals.clock(core.id)


def _for_other_tasks(task: Task, clock: Clock) -> Clock:
    """Returns all that a core of `task` knows, with each core named together with its task."""
    known = dict(task.heard)
    merge(known, {(task, key) if isinstance(key, CoreId) else key: time for key, time in clock.items()})
    ended = known.pop(ENDED, 0) | task.after & ~task.bit
    return without_ended(known, ended) | {ENDED: ended}
