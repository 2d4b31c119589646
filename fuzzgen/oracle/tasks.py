"""The order that a program asks for between its tasks, so that no program with a race counts as valid.

A runtime orders a task after the earlier tasks that wrote what it touches. It does not order a task after those that
only read. Sets of tasks are integers with one bit for each task.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from fuzzgen.ir.types import require


@dataclass
class Task:
    """One call of a kernel."""

    number: int
    unordered: int
    """The tasks of other iterations of a parallel loop, which the program says that it does not depend on."""
    needs: int = 0
    """The earlier tasks whose reads or writes conflict with its own."""
    follows: int = 0
    """The tasks that end before it starts."""
    writes: set[str] = field(default_factory=set)

    @property
    def bit(self) -> int:
        return 1 << self.number

    def check_order(self) -> None:
        """Once the task has run."""
        require(not self.needs & self.unordered, "iterations of a parallel loop touch the same element")
        require(not self.needs & ~self.follows, "a task overwrites what an earlier task may still be reading")


def members(tasks: int) -> Iterator[int]:
    """The numbers of the tasks in a set."""
    return (number for number in range(tasks.bit_length()) if tasks >> number & 1)
