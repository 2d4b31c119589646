"""The contents of a case's tensors while it runs, and which task touched each element."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzgen.ir.case import Role, Tensor
from fuzzgen.ir.types import require
from fuzzgen.ops.numbers import FORMATS, Array, Bounded
from fuzzgen.oracle.inputs import draw
from fuzzgen.oracle.regions import Region
from fuzzgen.oracle.tasks import Task, members

_NO_TASK = -1


@dataclass
class Contents:
    """One tensor. What was never written is NaN."""

    tensor: Tensor
    value: Array
    error: Array | None = None
    writer: NDArray[np.int32] | None = None
    """The number of the task that last wrote each element."""
    tiles: dict[Region, Bounded] = field(default_factory=dict)
    """What was read since the last write. Giving the same object again lets the evaluator reuse its results."""

    @classmethod
    def at_start(cls, tensor: Tensor) -> "Contents":
        if tensor.fill:
            return cls(tensor, draw(tensor))
        first = np.nan if tensor.initial_value is None else float(tensor.initial_value)
        # It takes no memory until it is copied to be written.
        return cls(tensor, np.broadcast_to(first, tensor.shape))

    def copy(self) -> "Contents":
        error = None if self.error is None else self.error.copy()
        writer = np.full(self.value.shape, _NO_TASK, np.int32) if self.writer is None else self.writer.copy()
        return Contents(self.tensor, self.value.copy(), error, writer)

    def writers(self, region: Region) -> int:
        if self.writer is None:
            return 0
        numbers = region.of(self.writer)
        first, last = int(numbers.min()), int(numbers.max())
        present = (first,) if first == last else np.unique(numbers).tolist()
        return sum(1 << number for number in present if number != _NO_TASK)

    def read(self, region: Region, copy: bool) -> Bounded:
        if region not in self.tiles:
            take = np.array if copy else np.asarray
            value = take(region.of(self.value))
            require(not math.isnan(value.sum()), "a load reads what was never written")
            self.tiles[region] = Bounded(value, None if self.error is None else take(region.of(self.error)))
        return self.tiles[region]

    def write(self, region: Region, tile: Bounded, writer: int = _NO_TASK) -> None:
        assert self.writer is not None
        self.tiles.clear()
        region.of(self.value)[...] = tile.value
        region.of(self.writer)[...] = writer
        if self.error is None and tile.error is not None:
            self.error = np.zeros(self.value.shape)
        if self.error is not None:
            region.of(self.error)[...] = tile.slack


class _Reading(NamedTuple):
    task: Task
    block: int
    regions: list[Region]
    """It grows only while the task runs."""


class AtomicSum:
    """The terms that one task has added to a tensor. The bound holds for every order of the additions."""

    def __init__(self, before: Contents) -> None:
        self._format = FORMATS[before.tensor.dtype]
        self._magnitude, self._additions = np.abs(before.value), np.zeros(before.value.shape)
        self._rounding = np.zeros(before.value.shape)
        self._whole_numbers = True

    def plus(self, region: Region, total: Bounded, term: Bounded) -> Bounded:
        magnitude, additions, rounding = map(region.of, (self._magnitude, self._additions, self._rounding))
        magnitude += term.largest
        additions += 1
        require(magnitude.max() < self._format.limit, "an atomic sum is too large")
        self._whole_numbers &= all(each.error is None and not np.fmod(each.value, 1).any() for each in (total, term))
        if self._whole_numbers and magnitude.max() <= 2**self._format.fraction_bits:
            return Bounded(total.value + term.value)
        new_rounding = additions * (magnitude * self._format.epsilon + self._format.floor)
        error = total.slack + term.slack + new_rounding - rounding
        rounding[...] = new_rounding
        return Bounded(total.value + term.value, error)


@dataclass
class Memory:
    """A tensor is copied before its first write, so a `fork` costs little and never changes the original."""

    at_start: Mapping[str, Contents]
    written: dict[str, Contents] = field(default_factory=dict)
    readings: dict[str, tuple[_Reading, ...]] = field(default_factory=dict)
    """Of the tensors that may be written."""
    tasks: list[Task] = field(default_factory=list)
    _own: set[str] = field(default_factory=set)
    """The written tensors that no other memory shares."""
    _sums: dict[str, AtomicSum] = field(default_factory=dict)
    """Those of the running task."""
    _ended: int = 0
    """The tasks of earlier dispatches."""

    def fork(self) -> "Memory":
        self._own.clear()
        return Memory(self.at_start, dict(self.written), dict(self.readings), list(self.tasks))

    def __getitem__(self, name: str) -> Contents:
        return self.written.get(name) or self.at_start[name]

    def forget(self, names: Iterable[str]) -> None:
        """It is for tensors that nothing will touch again."""
        for name in names:
            self.written.pop(name, None)
            self.readings.pop(name, None)
            self._own.discard(name)

    def start_task(self, is_barrier: bool = False, unordered: int = 0, tracked: frozenset[str] = frozenset()) -> Task:
        self._sums.clear()
        self.tasks.append(Task(len(self.tasks), is_barrier, unordered, tracked, follows=self._ended))
        return self.tasks[-1]

    def next_dispatch(self) -> None:
        self._ended = (1 << len(self.tasks)) - 1

    def peek(self, region: Region) -> Bounded:
        """Reads without a task."""
        return self[region.tensor].read(region, copy=region.tensor in self._own)

    def read(self, region: Region, task: Task) -> Bounded:
        name = region.tensor
        # Neither compiler orders a kernel's own stores against its loads, or against each other.
        require(not self._meet_writers(region, task), "a kernel reads what it wrote")
        if self[name].tensor.role is not Role.INPUT:
            readings = self.readings.get(name, ())
            if not readings or (readings[-1].task, readings[-1].block) != (task, task.block):
                readings = self.readings[name] = (*readings, _Reading(task, task.block, []))
            readings[-1].regions.append(region)
        return self.peek(region)

    def is_written_by_first_block(self, region: Region, task: Task) -> bool:
        """It is asked while that block runs. For a later one, the writer could be any block before it."""
        return task.block == 0 and self[region.tensor].writers(region) == task.bit

    def write(self, region: Region, tile: Bounded, task: Task) -> None:
        require(not self._meet_writers(region, task), "a kernel writes an element twice")
        require(region.tensor not in self._sums, "a kernel either adds to a tensor or writes it")
        self._put(region, tile, task)

    def add(self, region: Region, term: Bounded, task: Task) -> None:
        """It is an atomic add."""
        name = region.tensor
        if name not in self._sums:
            require(name not in task.writes, "a kernel either adds to a tensor or writes it")
            self._sums[name] = AtomicSum(self[name])
        self._meet_writers(region, task)
        self._put(region, self._sums[name].plus(region, self.peek(region), term), task)

    def _meet_writers(self, region: Region, task: Task) -> bool:
        """Says whether the task itself is one of them."""
        writers = self[region.tensor].writers(region)
        for number in members(writers & ~task.bit):
            task.conflicts_with(self.tasks[number], region.tensor)
        return bool(writers & task.bit)

    def _put(self, region: Region, tile: Bounded, task: Task) -> None:
        name = region.tensor
        if name not in self._own:
            self.written[name] = self[name].copy()
            self._own.add(name)
        contents = self.written[name]
        for reader, block, earlier in self.readings.get(name, ()):
            is_another = (reader, block) != (task, task.block)
            if is_another and any(region.overlaps(each, contents.value) for each in earlier):
                require(reader is not task, "one block overwrites what another reads")
                task.conflicts_with(reader, name)
        task.writes.add(name)
        contents.write(region, tile, task.number)
