"""The host's part of a run: when each dispatch starts on its device, and which tensors are copied there and back.

It follows the runtime's src/common/hierarchical/orchestrator.cpp. Dispatches depend on each other through their tensors
as tasks do. A device runs one at a time, in the order in which they become ready.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from fuzzgen.emulator.cost import Cost
from fuzzgen.emulator.errors import OWN_WORDS, Fault, FaultKind, Place, Source
from fuzzgen.emulator.machine import Machine
from fuzzgen.emulator.memory import Storage
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.orchestration.values import EntryArguments
from fuzzgen.emulator.ordering import Direction, Ordering, Task
from fuzzgen.emulator.pipelines.timeline import Timeline
from fuzzgen.emulator.program import Entry, Run, check_written, load_entry, raising_faults, without_collections
from fuzzgen.emulator.races import Moment
from fuzzgen.emulator.ranks.collectives import builtin_collective
from fuzzgen.emulator.ranks.rank import Rank, World
from fuzzgen.emulator.ranks.scheduler import Dependencies, Scheduler
from fuzzgen.emulator.ranks.windows import WindowBuffer
from fuzzgen.emulator.rules.table import LateFault
from fuzzgen.emulator.tensors import THE_PROGRAM, Tensor, dense_strides
from fuzzgen.emulator.words import Words

HOST_FILE = "orchestration/host_orch.py"


@dataclass(frozen=True)
class Argument:
    name: str
    tensor: Tensor
    direction: Direction
    """What the host code declares. It decides the dependencies."""
    copied: Direction | None
    """Which ways the runtime copies it. It is None for a tensor that lives on the device."""
    is_read_only: bool = False


@dataclass(frozen=True, eq=False)
class Dispatch:
    name: str
    program: Path | Entry
    """The folder of an orchestration, or a function that runs on the host."""
    rank: int | None
    """It is None on the host."""
    tensors: Sequence[Argument]
    scalars: Sequence[int] = ()
    line: int = 0
    """The line of the host code that submits it."""


def execute_dispatches(
    folder: Path,
    dispatches: Sequence[Dispatch],
    contexts: Mapping[int, Tensor],
    arch: str,
    keep_going: bool = False,
    words: Words = OWN_WORDS,
    fill_output: Callable[[Array], None] | None = None,
    timeline: Timeline | None = None,
    assembled: bool = False,
) -> Run:
    """Runs what the host code in `folder` has submitted, and raises as `run` does.

    `contexts` has each communication context by its address. `fill_output` gives an output its first values on the
    device. Without it, an output starts with the values that it has on the host.
    """
    run = partial(
        _Run, Source.read(folder, HOST_FILE), partial(load_entry, words=words, assembled=assembled), fill_output
    )
    storages = {each.tensor.storage for dispatch in dispatches for each in dispatch.tensors if not each.is_read_only}
    # A function on the host is the user's own, and must not be called twice.
    can_repeat = all(dispatch.rank is not None for dispatch in dispatches)
    first_values = {storage: storage.data.copy() if storage.data.any() else 0 for storage in storages if can_repeat}
    world = World(host := Machine(arch, keep_going, None, timeline), contexts)
    (first := run(world)).execute(dispatches)
    if can_repeat and (early := {cell.name for cell in world.cells.values() if cell.was_read_early}):
        for storage, values in first_values.items():
            storage.data[...] = values
        run(World(Machine(arch, keep_going, None, None), contexts, Scheduler(early))).execute(dispatches)
    return Run(Cost(host.instructions, host.bytes_moved, host.peak_memory), (), first.late_fault)


class _Run:
    def __init__(
        self,
        source: Source,
        load: Callable[[Path], tuple[Entry, LateFault | None]],
        fill_output: Callable[[Array], None] | None,
        world: World,
    ) -> None:
        self._world, self._source, self._load, self._fill_output = world, source, load, fill_output
        self._programs: dict[Path, Entry] = {}
        self.late_fault: LateFault | None = None
        self._dependencies = Dependencies()
        self._queues: dict[int | None, deque[tuple[Dispatch, Task]]] = defaultdict(deque)
        """The dispatches that are ready on each rank. The first is running."""
        self._last_steps: dict[int, tuple[Task, Task]] = {}
        """Each dispatch that has ended, as the host orders it and as its last step, by its bit."""

    def execute(self, dispatches: Sequence[Dispatch]) -> None:
        with np.errstate(all="ignore"), without_collections(), raising_faults(self._world.host):
            try:
                self._schedule(dispatches)
            finally:
                # A window may be kept for the next run, in which the marks of this one would name other lines.
                for storage in {argument.tensor.storage for dispatch in dispatches for argument in dispatch.tensors}:
                    if storage.markings:
                        storage.shadow[...] = 0

    def _schedule(self, dispatches: Sequence[Dispatch]) -> None:
        ordering, host = Ordering(), self._world.host
        on_rank: dict[int | None, list[tuple[Task, int]]] = defaultdict(list)
        for dispatch in dispatches:
            task = ordering.submit(dispatch.name, [(each.direction, each.tensor) for each in dispatch.tensors], ())
            # Only its tensors decide when it joins the device's queue.
            self._dependencies.when_met(replace(task), partial(self._enqueue, dispatch, task))
            producers = task.after & ~task.bit
            for earlier, its_producers in on_rank[dispatch.rank] if dispatch.rank is not None else ():
                # One that is ready no later than this one stands before it in that queue.
                if not its_producers & ~producers:
                    task.after |= earlier.after
            on_rank[dispatch.rank].append((task, producers))
        with closing(self._world.scheduler) as scheduler:
            # A task that a fault has ended sends no more notifies, so a deadlock after that tells nothing new.
            if not scheduler.run() and not any(fault.kind is not FaultKind.RACE for fault in host.faults.values()):
                races = dict(host.faults)
                deadlock = scheduler.explain_deadlock()
                host.faults = races
                host.report(deadlock)

    def _enqueue(self, dispatch: Dispatch, task: Task) -> None:
        queue = self._queues[dispatch.rank]
        queue.append((dispatch, task))
        if len(queue) == 1:
            self._world.scheduler.spawn(partial(self._serve, queue))

    def _serve(self, queue: deque[tuple[Dispatch, Task]]) -> None:
        while queue:
            dispatch, task = queue[0]
            self._last_steps[task.bit] = task, self._dispatch(dispatch, self._finished_before(task))
            self._dependencies.end(task)
            queue.popleft()

    def _finished_before(self, task: Task) -> int:
        """Returns the bits of the devices' tasks that belong to the dispatches that `task` waits for."""
        finished, earlier = 0, task.after & ~task.bit
        while earlier:
            latest, last_step = self._last_steps[1 << earlier.bit_length() - 1]
            finished |= last_step.after
            earlier &= ~latest.after
        return finished

    def _dispatch(self, dispatch: Dispatch, finished: int) -> Task:
        world, place = self._world, Place(self._source, dispatch.line)
        rank = Rank(world, dispatch.rank, finished)
        first = Moment(rank.ordering.orchestration(f"the start of {dispatch.name} ({place})"), place)
        tensors = [self._copy_in(rank, first, argument) for argument in dispatch.tensors]
        try:
            # After a deadlock the run goes on only to explain it, and a user's function must not see that.
            if dispatch.rank is not None or not world.scheduler.is_in_deadlock:
                self._program(dispatch, place)(rank, EntryArguments(tensors, list(dispatch.scalars)))
        except Fault as fault:
            fault.locate(place)
            rank.report(fault)
        last = Moment(rank.ordering.last_step(f"the end of {dispatch.name} ({place})"), place)
        for argument, tensor in zip(dispatch.tensors, tensors, strict=True):
            _copy_out(rank, last, argument, tensor)
        world.host.instructions += rank.instructions
        world.host.bytes_moved += rank.bytes_moved
        world.host.peak_memory = max(world.host.peak_memory, rank.peak_memory)
        return last.task

    def _program(self, dispatch: Dispatch, place: Place) -> Entry:
        folder = dispatch.program
        if not isinstance(folder, Path):
            return folder
        if collective := builtin_collective(folder, place):
            return collective
        if folder not in self._programs:
            self._programs[folder], late_fault = self._load(folder)
            self.late_fault = self.late_fault or late_fault
        return self._programs[folder]

    def _copy_in(self, rank: Rank, moment: Moment, argument: Argument) -> Tensor:
        """Returns the tensor as the device has it (the runtime's runtime_maker.cpp, `stage_device_args`)."""
        tensor, input_of = argument.tensor, THE_PROGRAM if argument.is_read_only else ""
        if argument.copied is None:
            if argument.is_read_only:
                rank.access(moment, {}, "reads", tensor)
            return replace(tensor, input_of=input_of)
        window = tensor.window() if argument.copied == "output" else rank.access(moment, {}, "reads", tensor)
        values = np.ascontiguousarray(window.values) if argument.is_read_only else window.values.copy()
        if argument.copied == "output" and self._fill_output is not None:
            self._fill_output(values)
        storage = Storage(argument.name, values.reshape(-1).view(np.uint8), written=True)
        return Tensor(storage, 0, tensor.dtype, list(tensor.shapes), dense_strides(tensor.shapes), input_of=input_of)


def _copy_out(rank: Rank, moment: Moment, argument: Argument, on_device: Tensor) -> None:
    if argument.copied is None and argument.is_read_only:
        # Kernels do not record their reads of it, so the dispatch reads it at its start and at its end.
        rank.access(moment, {}, "reads", argument.tensor)
    if argument.copied == "input" or isinstance(on_device.storage, WindowBuffer):
        return
    if on_device.window().marks() is not None:
        check_written(rank, on_device)
    if argument.copied is not None:
        rank.access(moment, {}, "writes", argument.tensor).put(on_device.window().values)
