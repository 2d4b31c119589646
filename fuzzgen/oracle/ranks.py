"""What one rank does between ranks, and which steps of all the ranks it knows to have come before."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import count
from operator import or_

import numpy as np

from fuzzgen.ir.case import Case
from fuzzgen.ir.communication import Collective, Notify, Reduction, Wait
from fuzzgen.ir.index import value_of
from fuzzgen.ir.types import DType, Shape, require
from fuzzgen.ops import OPS
from fuzzgen.ops.numbers import FORMATS, Bounded
from fuzzgen.oracle.frames import Frame, values_of
from fuzzgen.oracle.regions import Region
from fuzzgen.oracle.tasks import Task, members
from fuzzgen.oracle.turns import wait_until
from fuzzgen.oracle.windows import Cell, Step, Window


class World:
    """What the ranks share."""

    def __init__(self, case: Case) -> None:
        self.ranks = case.ranks
        self.tensors = {each.name: each for each in case.tensors if each.is_window}
        self.windows = {name: [Window(each) for _ in range(case.ranks)] for name, each in self.tensors.items()}
        self.cells: dict[tuple[str, int, Shape], Cell] = defaultdict(Cell)
        self.meetings: dict[int, list[tuple[Collective, Step]]] = defaultdict(list)
        self.steps = count()


class Rank:
    def __init__(self, world: World, number: int) -> None:
        self.world, self.number = world, number
        self._step = Step(0, 0)
        self._before_dispatch = self._before_task = 0
        self._task = 0
        self._steps_of_tasks: dict[int, int] = defaultdict(int)
        """By each task's number: its steps, and all that come before them."""
        self._writers: dict[str, list[Task]] = defaultdict(list)
        self._meetings = count()

    def next_dispatch(self) -> None:
        """The dispatches of one rank run in the order of the program."""
        self._before_dispatch = reduce(or_, self._steps_of_tasks.values(), 0)

    def start_task(self, task: Task, written: Iterable[str]) -> None:
        """A window is passed whole, so the runtime orders a task after all that declare a write to it."""
        for name in task.tracked.intersection(self.world.windows):
            for writer in self._writers[name]:
                task.follow(writer)
        for name in task.tracked.intersection(written):
            self._writers[name].append(task)
        earlier = (self._steps_of_tasks[number] for number in members(task.follows))
        self._task, self._before_task = task.number, reduce(or_, earlier, self._before_dispatch)
        self.start_block()

    def start_block(self) -> None:
        self._next_step(self._before_task)

    def _next_step(self, after: int) -> None:
        bit = 1 << next(self.world.steps)
        self._step = Step(bit, after | bit)
        self._steps_of_tasks[self._task] |= self._step.after

    def read(self, region: Region, peer: int | None = None) -> Bounded:
        return self._window(region.tensor, peer).read(region, self._step)

    def write(self, region: Region, tile: Bounded, peer: int | None = None, atomic: bool = False) -> None:
        self._window(region.tensor, peer).write(region, tile, self._step, atomic)

    def _window(self, name: str, peer: int | None) -> Window:
        return self.world.windows[name][self._checked(self.number if peer is None else peer)]

    def _checked(self, peer: int) -> int:
        require(0 <= peer < self.world.ranks, "there is no such rank")
        return peer

    def notify(self, node: Notify, frame: Frame) -> None:
        cell = self._cell(node, self._checked(value_of(node.peer, frame)), frame)
        cell.notify(value_of(node.value, frame), node.adds, self._step)
        self._next_step(self._step.after)

    def wait(self, node: Wait, frame: Frame) -> None:
        cell, expected = self._cell(node, self.number, frame), value_of(node.expected, frame)
        wait_until(lambda: cell.value >= expected)
        self._next_step(self._step.after | cell.heard(expected, node.is_exact))

    def _cell(self, node: Notify | Wait, rank: int, frame: Frame) -> Cell:
        offsets, shape = values_of(node.offsets, frame), self.world.tensors[node.signal].shape
        require(all(0 <= at < side for at, side in zip(offsets, shape, strict=True)), "a cell is outside its signal")
        return self.world.cells[node.signal, rank, offsets]

    def collective(self, node: Collective, pushed: Bounded | None = None, counts: Bounded | None = None) -> None:
        """When it returns, no other rank touches this rank's windows any more."""
        if node.signal:
            self._window(node.signal, None).touch(Region(node.signal), "write", self._step)
        if node.target and pushed:
            for peer in range(self.world.ranks):
                part = pushed if node.kind == "allgather" else _part_of(pushed, peer, self.world.ranks)
                if counts and node.received_counts:
                    count = min(int(counts.value[peer, 0]), len(part.value))
                    require(count >= 0, "a count is negative")
                    self.write(self._own_rows(node.received_counts), Bounded(np.full((1, 1), float(count))), peer)
                    part = Bounded(np.where(np.indices(part.value.shape)[0] < count, part.value, np.nan), part.error)
                self.write(self._own_rows(node.target), part, peer)
        self._meet(node)
        if node.target and not pushed:
            region = self._own_rows(node.target) if node.kind == "reduce_scatter" else Region(node.target)
            if node.kind == "broadcast":
                result = self.read(region, node.root)
            else:
                parts = [self.read(region, peer) for peer in range(self.world.ranks)]
                result = _reduced(parts, node.reduction, self.world.tensors[node.target].dtype)
            self._meet(node)
            self.write(region, result)

    def _own_rows(self, name: str) -> Region:
        height, width = self.world.tensors[name].shape
        rows = height // self.world.ranks
        return Region(name).view("slice", (self.number * rows, 0), (rows, width))

    def _meet(self, node: Collective) -> None:
        arrived = self.world.meetings[next(self._meetings)]
        arrived.append((node, self._step))
        require(arrived[0][0] == node, "the ranks call different collectives")
        wait_until(lambda: len(arrived) == self.world.ranks)
        self._next_step(reduce(or_, (step.after for _, step in arrived)))


def _part_of(whole: Bounded, rank: int, ranks: int) -> Bounded:
    error = None if whole.error is None else np.split(whole.error, ranks)[rank]
    return Bounded(np.split(whole.value, ranks)[rank], error)


def _reduced(parts: Sequence[Bounded], reduction: Reduction, dtype: DType) -> Bounded:
    """The bound holds for every order of the ranks, with a rounding after each."""
    if reduction in ("max", "min"):
        op = OPS[f"{reduction}imum"]
        return reduce(lambda first, second: op.apply([first, second], dtype, first.value.shape, ()), parts)
    format, roundings = FORMATS[dtype], len(parts) - 1
    values, largest = np.array([each.value for each in parts]), np.array([each.largest for each in parts])
    if reduction == "sum":
        value, magnitude = values.sum(0), largest.sum(0)
        inherited, peak, growth = sum(each.slack for each in parts), magnitude, 1.0
    else:
        value, magnitude = values.prod(0), largest.prod(0)
        # A later factor also multiplies the error of a product that was too small to be normal.
        inherited = magnitude - np.abs(value)
        peak = growth = np.maximum(largest, 1).prod(0)
    require(peak.max() < format.limit, "a reduction over the ranks is too large")
    are_whole = all(each.error is None for each in parts) and not np.fmod(values, 1).any()
    if are_whole and peak.max() <= 2**format.fraction_bits:
        return Bounded(value)
    return Bounded(value, inherited + roundings * (magnitude * format.epsilon + growth * format.floor))
