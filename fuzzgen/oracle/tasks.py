"""The order that a program asks for between its tasks, so that no program with a race counts as valid.

A task waits for those that the program names. The runtime also orders it after the earlier tasks that wrote what it
touches, if it tracks that tensor for both. It does not order a task after those that only read. Sets of tasks are
integers with one bit for each task.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fuzzgen.ir.types import require


@dataclass(eq=False)
class Task:
    """One call of a kernel, or a barrier."""

    number: int
    is_barrier: bool = False
    unordered: int = 0
    """The tasks of other iterations of a parallel loop, which the program says that it does not depend on."""
    tracked: frozenset[str] = frozenset()
    """The tensors from which the runtime derives its order."""
    block: int = 0
    """The one that is running."""
    needs: int = 0
    """The earlier tasks whose reads or writes conflict with its own."""
    follows: int = 0
    """The tasks that end before it starts."""
    asked: int = 0
    """Those of them that the program names, directly or through others that it names."""
    writes: set[str] = field(default_factory=set)

    @property
    def bit(self) -> int:
        return 1 << self.number

    def wait_for(self, named: Iterable["Task"]) -> None:
        for other in named:
            self.follow(other)
            self.asked |= other.bit | other.asked

    def follow(self, other: "Task") -> None:
        self.follows |= other.bit | other.follows

    def conflicts_with(self, other: "Task", tensor: str) -> None:
        self.needs |= other.bit
        if tensor in other.writes and tensor in other.tracked and tensor in self.tracked:
            self.follow(other)

    def check_order(self) -> None:
        """It is called once the task has run."""
        require(not self.needs & self.unordered, "iterations of a parallel loop touch the same element")
        require(not self.needs & ~self.follows, "two tasks touch the same element, and nothing orders them")


def members(tasks: int) -> Iterator[int]:
    """Returns the numbers of the tasks in a set."""
    return (number for number in range(tasks.bit_length()) if tasks >> number & 1)


class Waits(NamedTuple):
    """What one call of a kernel waits for, directly or through others."""

    calls: frozenset[int]
    """Calls are numbered from 0 in the order in which the orchestration function makes them."""
    barriers: int


def waits_of(predecessors: Sequence[int], is_barrier: Sequence[bool]) -> tuple[Waits, ...]:
    """Returns them for each call. Both arguments have an item for each task, barriers included."""
    calls = [task for task, barrier in enumerate(is_barrier) if not barrier]
    call_numbers = {task: number for number, task in enumerate(calls)}
    waits = []
    for task in calls:
        earlier = list(members(predecessors[task]))
        numbers = frozenset(call_numbers[each] for each in earlier if each in call_numbers)
        waits.append(Waits(numbers, len(earlier) - len(numbers)))
    return tuple(waits)


def asked_order(tasks: Sequence[Task]) -> tuple[Waits, ...]:
    """It is empty if the program names no task to wait for."""
    if not any(task.asked for task in tasks):
        return ()
    return waits_of([task.asked for task in tasks], [task.is_barrier for task in tasks])
