"""Which tasks the runtime orders.

Tasks run here one after another. On a device a task waits only for its explicit dependencies, for the tasks that
created its tensors, and for the earlier tasks that declared a write to something that it declares as `input` or
`inout`. The paths cited are in the runtime's src/a2a3/runtime/tensormap_and_ringbuffer/runtime/.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise
from typing import Literal

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind
from fuzzgen.emulator.memory import Storage
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.signals import Clock
from fuzzgen.emulator.tensors import Tensor
from fuzzgen.emulator.tiles import round_up

Direction = Literal["input", "output", "inout", "no_dep"]
Declared = Sequence[tuple[Direction, Tensor]]

# The runtime rounds the size of a tensor that it creates up to this (pto_constants.h, PTO2_PACKED_OUTPUT_ALIGN).
_HEAP_ALIGNMENT = 1024


@dataclass(eq=False)
class Task:
    description: str
    bit: int
    """1 << n for the n-th submitted task. 0 for what the orchestration does itself, which ends before it goes on."""
    after: int
    """The bits of this task and of all that end before it starts."""
    consumers: list["Task"] = field(default_factory=list, repr=False)
    """Those that name it or use a tensor that it created. The runtime forgets others (pto_orchestrator.cpp:481)."""
    heard: Clock = field(default_factory=dict, repr=False)
    """What the tasks before it have learnt from notifies."""
    heard_while_running: Clock = field(default_factory=dict, repr=False)

    def follows(self, other: "Task") -> bool:
        return self.after & other.bit == other.bit


@dataclass(frozen=True)
class _Entry:
    """A tensor in the runtime's TensorMap."""

    task: Task
    tensor: Tensor
    elements: Array


class Ordering:
    def __init__(self, on_host: bool = False) -> None:
        """With `on_host` the runtime is host_build_graph (its pto_runtime2.cpp:150 and 326)."""
        self._on_host = on_host
        self._numbers: Iterator[int] = count()
        self._finished = 0
        self._writers: dict[Storage, list[_Entry]] = defaultdict(list)
        self._creators: dict[Storage, Task] = {}

    def submit(self, description: str, tracked: Declared, explicit: Iterable[Task]) -> Task:
        """Follows pto_dep_compute.h. In a manual scope no tensor is tracked."""
        retained = [*explicit, *(creator for _, tensor in tracked for creator in self._creator(tensor))]
        producers = list(retained)
        for direction, tensor in tracked:
            if direction in ("input", "inout") and not tensor.manual_dep:
                producers += self._earlier_writers(tensor)
        bit = 1 << next(self._numbers)
        task = Task(description, bit, self._finished | bit)
        for producer in producers:
            task.after |= producer.after
        for producer in retained:
            producer.consumers.append(task)
        for direction, tensor in tracked:
            if direction in ("output", "inout") and not tensor.manual_dep:
                self._register(task, direction, tensor)
        return task

    def created(self, task: Task, tensors: Iterable[Tensor]) -> None:
        self._creators.update({tensor.storage: task for tensor in tensors})

    def orchestration(self, description: str) -> Task:
        """Returns a step of the orchestration itself, at this point."""
        return Task(description, 0, self._finished)

    def wait_for(self, tensor: Tensor, consumers_too: bool) -> None:
        """The orchestration waits before it reads or writes an element (pto_runtime2.cpp, wait_for_tensor_ready)."""
        producers = self._creator(tensor) + self._earlier_writers(tensor)
        if producers and self._on_host:
            detail = (
                f"under host_build_graph the orchestration ends before any task runs, so it cannot use an element of "
                f"{tensor.storage.name}, which comes from {producers[-1].description}"
            )
            raise Fault(FaultKind.BROKEN_RULE, detail)
        for producer in producers:
            self._finished |= producer.after
            for consumer in producer.consumers if consumers_too else ():
                self._finished |= consumer.after

    def _creator(self, tensor: Tensor) -> list[Task]:
        creator = self._creators.get(tensor.storage)
        return [] if creator is None else [creator]

    def _earlier_writers(self, tensor: Tensor) -> list[Task]:
        entries = self._writers[tensor.storage]
        if not entries:
            return []
        elements = tensor.window().values
        return [entry.task for entry in entries if self._overlap(tensor, elements, entry)]

    def _register(self, task: Task, direction: Direction, tensor: Tensor) -> None:
        entries = self._writers[tensor.storage]
        if direction == "inout":
            # The task follows these writers, so whoever would wait for them can wait for it.
            entries[:] = [entry for entry in entries if not _same_elements(entry.tensor, tensor)]
        entries.append(_Entry(task, tensor, tensor.window().values))

    def _overlap(self, tensor: Tensor, elements: Array, entry: _Entry) -> bool:
        """It is exact for two boxes in one row-major layout, and otherwise by address range (pto_tensormap.h)."""
        if not np.may_share_memory(elements, entry.elements):
            return False
        other = entry.tensor
        if tensor.strides == other.strides and tensor.dtype == other.dtype and self._is_row_major(tensor):
            return bool(np.shares_memory(elements, entry.elements))
        return True

    def _is_row_major(self, tensor: Tensor) -> bool:
        size = tensor.storage.data.size
        if tensor.storage in self._creators:
            size = round_up(size, _HEAP_ALIGNMENT)
        steps = [size // tensor.dtype.itemsize, *tensor.strides]
        return steps[-1] == 1 and all(inner > 0 and outer % inner == 0 for outer, inner in pairwise(steps))


def _same_elements(a: Tensor, b: Tensor) -> bool:
    return (a.start, a.dtype, a.shapes, a.strides) == (b.start, b.dtype, b.shapes, b.strides)
