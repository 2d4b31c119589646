"""The state of a run, of a task while its cores run, and of each core."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fuzzgen.emulator.errors import EmulatorError, Fault, FaultKind, Place, Unsupported
from fuzzgen.emulator.memory import NEVER_WRITTEN, Marks, Origins, Storage, Unwritten, Window
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.ordering import Ordering, Task
from fuzzgen.emulator.pipelines.timeline import Timeline
from fuzzgen.emulator.races import Access, Moment, Races
from fuzzgen.emulator.regions import CACHE_LINE, Region
from fuzzgen.emulator.signals import CUBE, Blocked, Clock, CoreId, Signals
from fuzzgen.emulator.tensors import THE_PROGRAM, Tensor
from fuzzgen.emulator.tiles import CubeMemory, OnChipMemory, Shape, Tile, TileType, tile_with_own_memory

# A `while` is called endless after this many iterations in a row. Kernels loop over tiles, not elements.
WHILE_LIMIT = 100_000
# All the loops of a run together. Past it the run would take minutes.
ITERATION_LIMIT = 2_000_000

_KEPT_WINDOWS = 1 << 16

_COMMON_KIB = {"mat": 512, "left": 64, "right": 64}
CAPACITY_KIB = {
    "a2a3": {**_COMMON_KIB, "vec": 192, "acc": 128, "bias": 1},
    "a5": {**_COMMON_KIB, "vec": 256, "acc": 256, "bias": 4, "left scale": 4, "right scale": 4},
}
_CUBE_MEMORIES = ("mat", "left", "right", "acc")
ARCHITECTURES = tuple(CAPACITY_KIB)
# A cluster is one cube core and two vector cores (the runtime's platform_config.h, PLATFORM_MAX_BLOCKDIM).
CLUSTERS = {"a2a3": 24, "a5": 36}
VECTOR_LANES = (0, 1)


class SubmittedTask(NamedTuple):
    """A task of a run. Tasks are numbered from 0 in the order of submission."""

    kernel: str | None
    """None for a dummy task."""
    predecessors: int
    """Bit n is set if the runtime lets this task start only after task n has ended, directly or through others."""


Watch = Callable[[Place, Array], None]
"""Is given what each instruction has written."""


class Machine:
    """What all the tasks of a run share."""

    def __init__(
        self, arch: str, keep_going: bool, watch: Watch | None, timeline: Timeline | None, on_host: bool = False
    ) -> None:
        self.arch = arch
        self.watch = watch
        self.timeline = timeline
        self.origins = Origins()
        self.ordering = Ordering(on_host)
        self.races = Races(self.report)
        self.tasks: list[SubmittedTask] = []
        self.faults: dict[tuple[FaultKind, str, int], Fault] = {}
        """With `keep_going`, the first fault of each kind at each line."""
        self.rank = 0
        self.contexts: Mapping[int, Tensor] = {}
        """The communication contexts, by the address that a kernel gets as a scalar."""
        self.instructions = 0
        self.bytes_moved = 0
        self.peak_memory = 0
        self.spare_memories: dict[tuple[str, str], list[OnChipMemory]] = defaultdict(list)
        """Those of cores that have ended, by architecture and name."""
        self._windows: dict[tuple[object, ...], Window] = {}
        self._iterations = 0
        self._keep_going = keep_going

    def report(self, fault: Fault) -> None:
        """Raise `fault`, or note it if the run is to go on. It must know its place."""
        if not self._keep_going:
            raise fault
        self.faults.setdefault((fault.kind, fault.file, fault.line), fault)

    def start(self, task: Task, work: Callable[[], None]) -> None:
        """Runs a task that was just submitted. On one device, all that it waits for has ended."""
        work()

    def waits_for_other_ranks(self, running: "RunningTask") -> bool:
        """Is called when no core of a task can go on. Returns True when another rank has changed that."""
        return False

    def fence(self, core: "Core") -> None:
        """Lets other ranks see what the core has written."""

    def count_iteration(self) -> None:
        self._iterations += 1
        if self._iterations > ITERATION_LIMIT:
            raise Unsupported(f"a run of more than {ITERATION_LIMIT} loop iterations")

    def window(self, tensor: Tensor) -> Window:
        """Loops and blocks come back to the same parts of a tensor, so their windows are kept."""
        key = (tensor.storage, tensor.start, tensor.dtype, *tensor.shapes, *tensor.strides)
        window = self._windows.get(key)
        if window is None:
            if len(self._windows) == _KEPT_WINDOWS:
                self._windows.clear()
            window = self._windows[key] = tensor.window()
        return window

    def access(
        self,
        moment: Moment,
        clock: Clock,
        access: Access,
        tensor: Tensor,
        picked: Array | None = None,
        cached: bool = False,
    ) -> Window:
        """Returns the elements of `tensor`, after the checks that it may be used in this way at this moment."""
        window = self.window(tensor)
        if not window.nbytes or (picked is not None and not picked.size):
            return window
        if access != "reads" and tensor.input_of:
            detail = f"{tensor.storage.name} is an input of {tensor.input_of}"
            self.report(Fault(FaultKind.WRITE_TO_INPUT, detail, moment.place))
            if not window.values.flags.writeable:
                return window.detached()
        if tensor.input_of != THE_PROGRAM:
            region = Region.of(tensor, window.values, picked)
            self.races.record(tensor.storage, region, access, moment, clock, cached)
        return window


Step = Callable[["Core"], int | None]
"""Executes one line, and returns the step to go on with if that is not the next."""


class Loop(NamedTuple):
    """The steps of a loop in a kernel, and the slot of its index."""

    name: str
    slot: int
    steps: range


@dataclass
class RunningTask:
    """What the cores of one task share."""

    machine: Machine
    task: Task
    place: Place
    """That of the submit."""
    blocks: int
    lanes: Sequence[int]
    """The cores that each block uses."""
    sync_start: bool
    sharded: bool
    """Whether each block gets its own part of the queues' buffer in global memory."""
    signals: Signals = field(default_factory=Signals)


class Core:
    """One execution of a kernel. Its on-chip memory starts unwritten."""

    def __init__(
        self, running: RunningTask, id: CoreId, arch: str, places: Sequence[Place], loops: Sequence[Loop]
    ) -> None:
        self.machine = running.machine
        self.running = running
        self.id = id
        self.arch = arch
        self.values: list[Any] = []
        self.position = 0
        self.scalar_reads = 0
        self.high_water: dict[str, int] = {}
        self.awaited = ""
        """What it last waited for."""
        self.queues: dict[tuple[int, bool], Any] = {}
        """Its end of each queue of tiles, by the pipe's id and whether the tiles go to the cube."""
        self.reservations: dict[int, Any] = {}
        """The on-chip buffers that it reserved for queues, by the slot of their handle."""
        self._places = places
        self._loops = loops
        self._memories: dict[str, OnChipMemory] = {}
        self._cached_stores: list[tuple[Storage, int, Moment]] = []
        self._clock = running.signals.clock(id)
        self._name = _core_name(running, id)

    @property
    def place(self) -> Place:
        return self._places[self.position]

    def access(self, access: Access, tensor: Tensor, picked: Array | None = None) -> Window:
        """Returns the elements of a tensor in global memory.

        A gather or scatter names the flat positions that it uses.
        """
        if tensor.input_of == THE_PROGRAM and access == "reads":
            return self.machine.window(tensor)
        return self.machine.access(self.now(), self._clock, access, tensor, picked)

    def scalar_store(self, element: Tensor) -> Window:
        """On a2a3 it goes through the core's data cache, which is not coherent with the other cores' caches.

        The line is written back whole when the kernel ends or invalidates it (PTOAS issue 915, pypto PR 2513).
        """
        if self.arch != "a2a3":
            return self.access("writes", element)
        moment = self.now()
        moment.time = math.inf
        self._cached_stores.append((element.storage, element.start // CACHE_LINE, moment))
        return self.machine.access(moment, self._clock, "writes", element, cached=True)

    def write_back(self, line_of: Tensor | None) -> None:
        """From now on, a signal orders other cores after the scalar stores to one cache line, or to all."""
        still_cached = []
        for storage, line, moment in self._cached_stores:
            if line_of is None or (storage is line_of.storage and line == line_of.start // CACHE_LINE):
                moment.time = self._clock[self.id]
            else:
                still_cached.append((storage, line, moment))
        self._cached_stores = still_cached

    def loop_indices(self) -> list[tuple[str, int]]:
        return [(loop.name, self.values[loop.slot]) for loop in self._loops if self.position in loop.steps]

    def now(self) -> Moment:
        return Moment(self.running.task, self.place, self.id, self._name, self._clock[self.id], self.loop_indices())

    def resume(self, steps: Sequence[Step]) -> bool:
        """Executes until the kernel ends (True) or waits for another core (False)."""
        end, position = len(steps), self.position
        try:
            while position < end:
                jump = steps[position](self)
                self.position = position = position + 1 if jump is None else jump
        except Blocked as blocked:
            self.awaited = blocked.args[0]
            return False
        except EmulatorError as error:
            error.locate(self.place)
            raise
        for space, memory in self._memories.items():
            memory.clear()
            self.machine.spare_memories[self.arch, space].append(memory)
        return True

    def memory(self, space: str, end: int) -> OnChipMemory:
        """Returns an on-chip memory that is about to be used up to byte `end`."""
        if space not in self._memories:
            if space not in CAPACITY_KIB[self.arch]:
                raise Unsupported(f"the {space} memory")
            spares = self.machine.spare_memories[self.arch, space]
            kind = CubeMemory if space in _CUBE_MEMORIES else OnChipMemory
            self._memories[space] = spares.pop() if spares else kind(space, CAPACITY_KIB[self.arch][space] << 10)
            self.high_water[space] = 0
        if end > self.high_water[space]:
            self.high_water[space] = end
        return self._memories[space]

    def tile_with_own_memory(self, type: TileType, valid: Shape, slot: int = 0) -> Tile:
        """Returns the tile of a line that gives no address. `slot` tells apart those that one line makes."""
        return tile_with_own_memory(type, valid)

    def mark(self) -> int:
        """Returns the mark for unwritten values that the current instruction is the first to read."""
        return self.machine.origins.mark(self.place)

    def read(self, window: Window) -> tuple[Array, Marks]:
        self.machine.bytes_moved += window.nbytes
        values, marks = window.read()
        if marks is not None:
            marks[marks == NEVER_WRITTEN] = self.mark()
        return values, marks

    def write(self, window: Window, values: Any, marks: Marks = None) -> None:
        self.machine.bytes_moved += window.nbytes
        window.put(values, marks)
        if self.machine.watch is not None:
            self.machine.watch(self.place, window.get())

    def spoil(self, window: Window) -> None:
        """Writes what is no value of the program, as an instruction does to its scratch."""
        window.mark(NEVER_WRITTEN)

    def known(self, slots: Sequence[int]) -> list[Any]:
        """Returns the values in `slots`, which decide a branch or an address."""
        values = []
        for slot in slots:
            value = self.values[slot]
            if type(value) is Unwritten:
                raise self.depends_on(value.mark)
            values.append(value)
        return values

    def depends_on(self, mark: int) -> Fault:
        place = self.place
        user = f"{place.instruction} at {place}"
        return self.machine.origins.fault(mark, f"the result decides a branch or an address in {user}")


def _core_name(running: RunningTask, id: CoreId) -> str:
    """Returns as much as tells it from the other cores of its task, such as "vector core 1 of block 3 of"."""
    words = []
    if len(running.lanes) > 1:
        words.append("the cube core of" if id.lane == CUBE else f"vector core {id.lane} of")
    if running.blocks > 1:
        words.append(f"block {id.block} of")
    return " ".join(words)
