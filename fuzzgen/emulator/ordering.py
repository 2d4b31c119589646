"""Which tasks the runtime orders, and the races between those that it does not.

Tasks run here one after another. On a device a task waits only for the earlier tasks that declared a write to
something that it declares as `input` or `inout`, and for its explicit dependencies. Those declarations give
the order. The loads and stores that really happen give the conflicts.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Place
from fuzzgen.emulator.memory import Storage
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.tensors import Tensor

Access = Literal["reads", "writes", "adds to"]
Direction = Literal["input", "output", "inout", "no_dep"]
_ACCESSES: tuple[Access, ...] = ("reads", "writes", "adds to")


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    place: Place
    bit: int
    after: int
    """The bits of this task and of all that end before it starts."""


def _may_overlap(a: Tensor, b: Tensor) -> bool:
    """As the runtime sees it: exactly for equal strides, and otherwise by the ranges of addresses."""
    test = np.shares_memory if a.strides == b.strides else np.may_share_memory
    return bool(test(a.window().values, b.window().values))


class Ordering:
    def __init__(self) -> None:
        self._count = 0
        self._finished = 0
        self._producers: dict[Storage, list[tuple[Task, Tensor]]] = defaultdict(list)
        self._accesses: dict[tuple[Storage, Access], dict[Task, list[Array]]] = defaultdict(dict)

    def submit(
        self, name: str, place: Place, tracked: Sequence[tuple[Direction, Tensor]], explicit: Iterable[Task]
    ) -> Task:
        bit = 1 << self._count
        self._count += 1
        after = self._finished | bit
        for earlier in explicit:
            after |= earlier.after
        tracked = [(direction, tensor) for direction, tensor in tracked if not tensor.manual_dep]
        for direction, tensor in tracked:
            if direction in ("input", "inout"):
                for producer, written in reversed(self._producers[tensor.storage]):
                    if not after & producer.bit and _may_overlap(tensor, written):
                        after |= producer.after
        task = Task(name, place, bit, after)
        for direction, tensor in tracked:
            if direction in ("output", "inout"):
                self._producers[tensor.storage].append((task, tensor))
        return task

    def wait_for_producers(self, tensor: Tensor, place: Place) -> Task:
        """The orchestration itself reads `tensor`. It acts as a task that ends before any later one."""
        task = self.submit("the orchestration", place, [("input", tensor)], ())
        self._finished = task.after
        return task

    def wait_for_all(self) -> None:
        self._finished = (1 << self._count) - 1

    def record(self, task: Task, access: Access, storage: Storage, elements: Array) -> None:
        for other_access in _ACCESSES:
            if other_access == access != "writes":
                continue
            for other, regions in self._accesses[storage, other_access].items():
                if not task.after & other.bit and any(np.shares_memory(elements, r) for r in regions):
                    raise Fault(
                        FaultKind.RACE,
                        f"{_describe(task)} {access} elements of {storage.name} that {_describe(other)} "
                        f"{other_access}, and nothing orders the two",
                    )
        self._accesses[storage, access].setdefault(task, []).append(elements)


def _describe(task: Task) -> str:
    return f"{task.name} ({task.place.source.name}:{task.place.line})"
