"""The contents of a case's tensors while it runs, and which task touched each element."""

import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fuzzgen.ir.case import Role, Tensor
from fuzzgen.ir.types import Shape, require
from fuzzgen.ops.numbers import Array, Bounded
from fuzzgen.ops.views import window
from fuzzgen.oracle.inputs import draw
from fuzzgen.oracle.tasks import Task, members

_NO_TASK = -1


@dataclass(frozen=True)
class Region:
    """A window of a tensor."""

    offsets: Shape
    extent: Shape

    def within(self, array: NDArray[np.generic]) -> tuple[slice, ...]:
        return window(self.offsets, self.extent, array.shape)

    def overlaps(self, other: "Region") -> bool:
        return self._starts_before_end_of(other) and other._starts_before_end_of(self)

    def _starts_before_end_of(self, other: "Region") -> bool:
        return all(map(operator.lt, self.offsets, map(operator.add, other.offsets, other.extent)))


@dataclass
class Contents:
    """One tensor. What was never written is NaN."""

    value: Array
    error: Array | None = None
    writer: NDArray[np.int32] | None = None
    """The number of the task that last wrote each element."""
    is_input: bool = False
    tiles: dict[Region, Bounded] = field(default_factory=dict)
    """What was read since the last write. Giving the same object again lets the evaluator reuse its results."""

    @classmethod
    def at_start(cls, tensor: Tensor) -> "Contents":
        return cls(draw(tensor) if tensor.fill else np.full(tensor.shape, np.nan), is_input=tensor.role is Role.INPUT)

    def copy(self) -> "Contents":
        error = None if self.error is None else self.error.copy()
        writer = np.full(self.value.shape, _NO_TASK, np.int32) if self.writer is None else self.writer.copy()
        return Contents(self.value.copy(), error, writer)

    def writers(self, region: Region) -> int:
        if self.writer is None:
            return 0
        numbers = self.writer[region.within(self.writer)]
        first, last = int(numbers.min()), int(numbers.max())
        present = (first,) if first == last else np.unique(numbers).tolist()
        return sum(1 << number for number in present if number != _NO_TASK)

    def read(self, region: Region, copy: bool) -> Bounded:
        if region not in self.tiles:
            where, take = region.within(self.value), np.array if copy else np.asarray
            value = take(self.value[where])
            require(not math.isnan(value.sum()), "a load reads what was never written")
            self.tiles[region] = Bounded(value, None if self.error is None else take(self.error[where]))
        return self.tiles[region]

    def write(self, region: Region, tile: Bounded, task: Task) -> None:
        assert self.writer is not None
        where = region.within(self.value)
        self.tiles.clear()
        self.value[where] = tile.value
        self.writer[where] = task.number
        if self.error is None and tile.error is not None:
            self.error = np.zeros(self.value.shape)
        if self.error is not None:
            self.error[where] = tile.slack


@dataclass
class Memory:
    """A tensor is copied before its first write, so a `fork` costs little and never changes the original."""

    at_start: Mapping[str, Contents]
    written: dict[str, Contents] = field(default_factory=dict)
    reads: dict[str, tuple[tuple[Task, Region], ...]] = field(default_factory=dict)
    """Of the tensors that may be written."""
    tasks: list[Task] = field(default_factory=list)
    _own: set[str] = field(default_factory=set)
    """The written tensors that no other memory shares."""

    def fork(self) -> "Memory":
        self._own.clear()
        return Memory(self.at_start, dict(self.written), dict(self.reads), list(self.tasks))

    def __getitem__(self, name: str) -> Contents:
        return self.written.get(name) or self.at_start[name]

    def start_task(self, unordered: int) -> Task:
        self.tasks.append(Task(len(self.tasks), unordered))
        return self.tasks[-1]

    def peek(self, name: str, region: Region) -> Bounded:
        """Reads without a task."""
        return self[name].read(region, copy=name in self._own)

    def read(self, name: str, region: Region, task: Task) -> Bounded:
        writers = self[name].writers(region)
        # Neither compiler orders a kernel's own stores against its loads, or against each other.
        require(not writers & task.bit, "a kernel reads what it wrote")
        self._follow(task, writers)
        if not self[name].is_input:
            self.reads[name] = (*self.reads.get(name, ()), (task, region))
        return self.peek(name, region)

    def write(self, name: str, offsets: Shape, tile: Bounded, task: Task) -> None:
        region = Region(offsets, tile.value.shape)
        writers = self[name].writers(region)
        require(not writers & task.bit, "a kernel writes an element twice")
        self._follow(task, writers)
        for reader, earlier in self.reads.get(name, ()):
            if reader is not task and region.overlaps(earlier):
                task.needs |= reader.bit
                if name in reader.writes:
                    self._follow(task, reader.bit)
        task.writes.add(name)
        if name not in self._own:
            self.written[name] = self[name].copy()
            self._own.add(name)
        self.written[name].write(region, tile, task)

    def _follow(self, task: Task, writers: int) -> None:
        task.needs |= writers
        for number in members(writers & ~task.follows):
            task.follows |= self.tasks[number].bit | self.tasks[number].follows
