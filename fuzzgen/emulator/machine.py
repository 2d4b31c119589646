"""The state of a run, and of each core while it executes a kernel."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fuzzgen.emulator.errors import EmulatorError, Fault, FaultKind, Place, Unsupported
from fuzzgen.emulator.memory import (
    NEVER_WRITTEN,
    Marks,
    Origins,
    Storage,
    Unwritten,
    Window,
    marks_of,
    shadow_of,
)
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.ordering import Access, Ordering, Task
from fuzzgen.emulator.tensors import Tensor

# A `while` is called endless after this many trips in a row. Kernels loop over tiles, not elements.
WHILE_LIMIT = 100_000
# All the loops of a run together. Past it the run would take minutes.
TRIP_LIMIT = 2_000_000

_COMMON_KIB = {"mat": 512, "left": 64, "right": 64}
_CAPACITY_KIB = {
    "a2a3": {**_COMMON_KIB, "vec": 192, "acc": 128, "bias": 1},
    "a5": {**_COMMON_KIB, "vec": 256, "acc": 256, "bias": 4},
}
ARCHITECTURES = tuple(_CAPACITY_KIB)


@dataclass
class Machine:
    """What all the tasks of a run share."""

    origins: Origins = field(default_factory=Origins)
    ordering: Ordering = field(default_factory=Ordering)
    instructions: int = 0
    bytes_moved: int = 0
    peak_memory: int = 0
    trips: int = 0

    def count_trip(self) -> None:
        self.trips += 1
        if self.trips > TRIP_LIMIT:
            raise Unsupported(f"a run of more than {TRIP_LIMIT} loop trips")

    def access(self, task: Task, access: Access, tensor: Tensor) -> Window:
        """The elements of `tensor`, if `task` may use them in this way."""
        window = tensor.window()
        if access != "reads" and tensor.input_of and window.values.size:
            raise Fault(FaultKind.WRITE_TO_INPUT, f"{tensor.storage.name} is an input of {tensor.input_of}")
        self.ordering.record(task, access, tensor.storage, window.values)
        return window


class Blocked(Exception):
    """The instruction waits for another core, and is to be tried again."""


Step = Callable[["Core"], int | None]
"""Executes one line, and returns the step to go on with if that is not the next."""


@dataclass
class Cluster:
    """The cores that execute one block of a task."""

    vector_cores: int
    pipes: dict[tuple[str, str, int], deque[Any]] = field(default_factory=lambda: defaultdict(deque))


class Core:
    """One execution of a kernel. Its on-chip memory starts unwritten."""

    def __init__(
        self, machine: Machine, task: Task, cluster: Cluster, lane: int, arch: str, places: Sequence[Place]
    ) -> None:
        self.machine = machine
        self.task = task
        self.cluster = cluster
        self.lane = lane
        self.arch = arch
        self.values: list[Any] = []
        self.position = 0
        self.scalar_reads = 0
        self.high_water: dict[str, int] = {}
        self._places = places
        self._memories: dict[str, Storage] = {}

    @property
    def place(self) -> Place:
        return self._places[self.position]

    def resume(self, steps: Sequence[Step]) -> bool:
        """Execute until the kernel ends (True) or waits for another core (False)."""
        end = len(steps)
        try:
            while self.position < end:
                jump = steps[self.position](self)
                self.position = self.position + 1 if jump is None else jump
        except Blocked:
            return False
        except EmulatorError as error:
            error.locate(self.place)
            raise
        return True

    def memory(self, space: str, end: int) -> Storage:
        """An on-chip memory that is about to be used up to byte `end`."""
        if space not in self._memories:
            if space not in _CAPACITY_KIB[self.arch]:
                raise Unsupported(f"the {space} memory")
            data = np.zeros(_CAPACITY_KIB[self.arch][space] << 10, np.uint8)
            self._memories[space] = Storage(f"the {space} memory", data, written=True)
        storage, used = self._memories[space], self.high_water.get(space, 0)
        # Marking all of it at the start would touch more pages than a small kernel does.
        if end > used:
            storage.shadow[used:end] = NEVER_WRITTEN
            self.high_water[space] = end
        return storage

    def mark(self) -> int:
        """The mark for unwritten values that the current instruction is the first to read."""
        return self.machine.origins.mark(self.place)

    def read(self, window: Window) -> tuple[Array, Marks]:
        values, shadow = window.get()
        self.machine.bytes_moved += values.nbytes
        if not np.count_nonzero(shadow):
            return values, None
        marks = marks_of(shadow)
        marks[marks == NEVER_WRITTEN] = self.mark()
        return values, marks

    def write(self, window: Window, values: Any, marks: Marks = None) -> None:
        self.machine.bytes_moved += window.put(values, 0 if marks is None else shadow_of(marks, window))

    def known(self, slots: Sequence[int]) -> list[Any]:
        """The values in `slots`, which decide a branch or an address."""
        values = [self.values[slot] for slot in slots]
        for value in values:
            if type(value) is Unwritten:
                raise self.depends_on(value.mark)
        return values

    def depends_on(self, mark: int) -> Fault:
        place = self.place
        user = f"{place.instruction} at {place.source.name}:{place.line}"
        return self.machine.origins.fault(mark, f"the result decides a branch or an address in {user}")
