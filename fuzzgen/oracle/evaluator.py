"""Runs statements in float64, keeping a bound on the error that any correct implementation may have."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
from typing_extensions import assert_never

from fuzzgen.ir import nodes
from fuzzgen.ir.case import Kernel
from fuzzgen.ir.communication import (
    PUSHING,
    Collective,
    Communication,
    NextDispatch,
    Notify,
    RankNumber,
    Transfer,
    Wait,
)
from fuzzgen.ir.index import Condition, Index, value_of
from fuzzgen.ir.nodes import Apply, Block, Call, If, Jump, Load, Loop, Statement, View
from fuzzgen.ir.types import DType, Shape, Tile, Type, require
from fuzzgen.ops import OPS
from fuzzgen.ops.numbers import FORMATS, Bounded
from fuzzgen.oracle.frames import (
    BLOCK_KEYS,
    Frame,
    position_in,
    region_named,
    region_of,
    scalar_value,
    tasks_named,
    value_named,
    values_of,
)
from fuzzgen.oracle.lanes import run_lanes
from fuzzgen.oracle.memory import Memory
from fuzzgen.oracle.ranks import Rank
from fuzzgen.oracle.regions import Region
from fuzzgen.oracle.tasks import Task
from fuzzgen.oracle.work import RememberedResults, Work

_LARGEST_WRITE = FORMATS[DType.INT32].limit
MOST_BLOCKS = 24
"""As many as can start together on the smallest chip."""


@dataclass
class Evaluator:
    """Raises `Invalid` for what only running shows: a domain, a window, a race."""

    types: Mapping[str, Type]
    kernels: Mapping[str, Kernel]
    memory: Memory
    remembered: RememberedResults | None = None
    work: Work = field(default_factory=Work)
    task: Task | None = None
    """The running call. Without one, a kernel's statements give their values and write nothing."""
    unordered: int = 0
    """The tasks of the earlier iterations of the parallel loops around the statement."""
    manual: bool = False
    """Inside a manual scope of the runtime."""
    estimates: Mapping[str, float] = field(default_factory=dict)
    """Ops that a device only estimates, each with the share of its result by which it may be off."""
    rank: Rank | None = None
    """It is set in a case for several ranks."""

    def run(self, block: Block, frame: Frame) -> Jump | None:
        """Returns the jump that was taken, if any."""
        for statement in block:
            if jump := self.step(statement, frame):
                return jump
        return None

    def step(self, statement: Statement, frame: Frame) -> Jump | None:
        match statement:
            case nodes.Apply():
                frame[statement.name] = self._apply(statement, frame)
            case nodes.Load():
                frame[statement.name] = self._load(statement, frame)
            case nodes.Store(value, tensor, offsets, atomic):
                self._write(tensor, offsets, frame[value], frame, atomic, statement.peer)
                frame.update(dict.fromkeys(statement.results, frame[value]))
            case nodes.Read(name, tensor, offsets):
                frame[name] = self._element(tensor, offsets, frame)
            case nodes.Write(scalar, tensor, offsets):
                number = scalar_value(scalar, frame)
                require(abs(number) < _LARGEST_WRITE, "a written scalar is too large")
                require(np.float32(number) == np.float64(number), "a written scalar would be rounded")
                self._write(tensor, offsets, Bounded(np.full((1,) * len(offsets), float(number))), frame)
            case nodes.Rows(name, tensor, axis):
                region = region_named(tensor, frame)
                frame[name] = region.of(self.memory[region.tensor].value).shape[axis]
            case nodes.Let(name, value):
                frame[name] = value_of(value, frame)
            case nodes.BlockNumber(name, which):
                frame[name] = frame[BLOCK_KEYS[which]]
            case nodes.Retile():
                pass
            case nodes.Loop():
                self._loop(statement, frame)
            case nodes.Jump():
                return statement if value_of(statement.condition, frame) else None
            case nodes.If():
                self._branch(statement, frame)
            case nodes.Lanes():
                run_lanes(statement, frame, self.types, self.run)
            case nodes.Call():
                self._call(statement, frame)
            case nodes.Barrier(name, after):
                frame[name] = (self._barrier(after, frame),)
            case nodes.NoTasks(name, count):
                frame[name] = (None,) * (count or 1)
            case nodes.SetTask(tasks, position, task):
                at = position_in(frame[tasks], position, frame)
                require(len(frame[task]) == 1, "a list holds single tasks")
                frame[tasks] = (*frame[tasks][:at], *frame[task], *frame[tasks][at + 1 :])
            case nodes.GetTask(name, tasks, position):
                frame[name] = (frame[tasks][position_in(frame[tasks], position, frame)],)
            case nodes.RuntimeScope(body, manual):
                replace(self, manual=manual).run(body, frame)
            case nodes.View():
                self._view(statement, frame)
            case RankNumber() | Notify() | Wait() | Transfer() | Collective() | NextDispatch():
                self._communicate(statement, frame)
            case _:
                assert_never(statement)
        return None

    def _communicate(self, statement: Communication, frame: Frame) -> None:
        rank = self.rank
        assert rank
        self.work.add(0)
        match statement:
            case RankNumber(name, which):
                frame[name] = rank.number if which == "index" else rank.world.ranks
            case Notify():
                rank.notify(statement, frame)
            case Wait():
                rank.wait(statement, frame)
            case Transfer(kind, source, target, peer, shape, source_offsets, target_offsets, atomic):
                data = self._read(source, source_offsets, shape, frame, peer if kind == "get" else None)
                self._write(target, target_offsets, data, frame, atomic, peer if kind == "put" else None)
            case Collective() if self.task is None:
                self._communicate(NextDispatch(), frame)
                task = self.memory.start_task(is_barrier=True)
                rank.start_task(task, ())
                replace(self, task=task)._communicate(statement, frame)
                self._communicate(NextDispatch(), frame)
            case Collective(kind):
                pushed = statement.sources if kind in PUSHING else ()
                rank.collective(statement, *(self._read_region(region_named(name, frame)) for name in pushed))
            case NextDispatch():
                rank.next_dispatch()
                self.memory.next_dispatch()

    def _apply(self, node: Apply, frame: Frame) -> Bounded:
        tile = self._tile(node.name)
        self.work.add(math.prod(tile.shape))
        operands = [frame[name] for name in node.args]
        if node.scalar is not None:
            like = self._tile(node.args[0]) if node.args else tile
            operands.append(_constant(scalar_value(node.scalar, frame), like.dtype))
        offsets = values_of(node.offsets, frame)
        if self.remembered is not None:
            return self.remembered.apply(node.op, operands, tile, offsets)
        result = OPS[node.op].apply(operands, tile.dtype, tile.shape, offsets)
        if node.op in self.estimates:
            return result.widened(result.largest * self.estimates[node.op])
        return result

    def _tile(self, name: str) -> Tile:
        tile = self.types[name]
        assert isinstance(tile, Tile)
        return tile

    def _load(self, load: Load, frame: Frame) -> Bounded:
        extent = values_of(load.valid, frame) if load.valid else load.shape
        require(all(map(int.__le__, extent, load.shape)), "a valid shape exceeds its tile")
        return self._read(load.tensor, load.offsets, extent, frame, load.peer)

    def _read(
        self, tensor: str, offsets: tuple[Index, ...], extent: Shape, frame: Frame, peer: Index | None = None
    ) -> Bounded:
        self.work.add(math.prod(extent))
        region = region_named(tensor, frame).view("slice", values_of(offsets, frame), extent)
        return self._read_region(region, None if peer is None else value_of(peer, frame))

    def _element(self, tensor: str, offsets: tuple[Index, ...], frame: Frame) -> float:
        """Unlike a load, this may read what the kernel has stored."""
        region = region_named(tensor, frame).view("slice", values_of(offsets, frame), (1,) * len(offsets))
        is_own = self.task is not None and self.memory.is_written_by_first_block(region, self.task)
        element = self.memory.peek(region) if is_own else self._read_region(region)
        require(not np.any(element.slack), "a scalar that is read must be exact")
        return float(element.value.item())

    def _read_region(self, region: Region, peer: int | None = None) -> Bounded:
        if self.rank and region.tensor in self.rank.world.windows:
            return self.rank.read(region, peer)
        return self.memory.peek(region) if self.task is None else self.memory.read(region, self.task)

    def _write(
        self,
        tensor: str,
        offsets: tuple[Index, ...],
        tile: Bounded,
        frame: Frame,
        atomic: bool = False,
        peer: Index | None = None,
    ) -> None:
        if self.task is not None:
            self.work.add(tile.value.size)
            region = region_named(tensor, frame).view("slice", values_of(offsets, frame), tile.value.shape)
            if self.rank and region.tensor in self.rank.world.windows:
                self.rank.write(region, tile, None if peer is None else value_of(peer, frame), atomic)
            else:
                (self.memory.add if atomic else self.memory.write)(region, tile, self.task)

    def _loop(self, loop: Loop, frame: Frame) -> None:
        self.work.add(0)
        carried = [value_named(carry.init, frame) for carry in loop.carries]
        indices = range(value_of(loop.start, frame), value_of(loop.stop, frame), loop.step)
        run = self._side_by_side if loop.kind == "parallel" else self._one_after_another
        frame.update(zip(loop.results, run(loop, indices, carried, frame), strict=True))

    def _one_after_another(self, loop: Loop, indices: range, carried: list[Any], frame: Frame) -> list[Any]:
        for index in indices:
            jump = self._iteration(loop, index, carried, frame)
            yielded = jump.values if jump else [carry.next for carry in loop.carries]
            carried = [value_named(name, frame) for name in yielded]
            if jump and jump.kind == "break":
                break
        return carried

    def _side_by_side(self, loop: Loop, indices: range, carried: list[Any], frame: Frame) -> list[Any]:
        tasks_before, unordered_before = len(self.memory.tasks), self.unordered
        gathered: list[tuple[Task | None, ...]] = [() for _ in loop.carries]
        for index in indices:
            self.unordered |= (1 << len(self.memory.tasks)) - (1 << tasks_before)
            self._iteration(loop, index, carried, frame)
            gathered = [tasks + frame[carry.next] for tasks, carry in zip(gathered, loop.carries, strict=True)]
        self.unordered = unordered_before
        return gathered

    def _iteration(self, loop: Loop, index: int, carried: list[Any], frame: Frame) -> Jump | None:
        self.work.add(len(loop.body))
        frame[loop.index] = index
        frame.update(zip((carry.name for carry in loop.carries), carried, strict=True))
        return self.run(loop.body, frame)

    def _branch(self, branch: If, frame: Frame) -> None:
        self.work.add(1)
        taken = value_of(branch.condition, frame)
        self.run(branch.then if taken else branch.orelse, frame)
        for merge in branch.merges:
            frame[merge.name] = value_named(merge.then if taken else merge.orelse, frame)

    def _view(self, view: View, frame: Frame) -> None:
        region = frame[view.name] = region_of(view, frame)
        before = region.of(self.memory[region.tensor].value)
        # A staged tensor starts without values, and all of it is copied.
        require(view.kind != "staged" or np.isnan(before).all(), "a staged view is of elements not yet written")
        self.run(view.body, frame)
        if view.kind == "staged":
            self.memory.peek(region)
        frame.update({each.name: frame[each.value] for each in view.hand_outs})

    def _barrier(self, after: Sequence[str], frame: Frame) -> Task | None:
        """One whose ids all stand for no task need not be submitted."""
        named = tasks_named(after, frame)
        if after and not named:
            return None
        barrier = self.memory.start_task(is_barrier=True)
        barrier.wait_for(named)
        return barrier

    def _call(self, call: Call, frame: Frame) -> None:
        kernel = self.kernels[call.kernel]
        regions = {name: region_named(name, frame) for name in call.tensors}
        inner: Frame = {
            parameter.name: regions[name] for parameter, name in zip(kernel.tensors, call.tensors, strict=True)
        }
        for parameter, value in zip(kernel.scalars, call.scalars, strict=True):
            inner[parameter.name] = scalar_value(value, frame)
        blocks = 1 if call.block_count is None else value_of(call.block_count, frame)
        require(0 < blocks <= MOST_BLOCKS, "a task has a few blocks")

        tensors = {region.tensor for region in regions.values()} - {regions[name].tensor for name in call.untracked}
        tracked = frozenset(name for name in tensors if not self.manual and not self.memory[name].tensor.untracked)
        task = self.memory.start_task(unordered=self.unordered, tracked=tracked)
        task.wait_for(tasks_named(call.after, frame))
        if self.rank:
            self.rank.start_task(task, kernel.returns)
        for task.block in range(blocks if self._passes_gate(call, frame) else 0):
            if self.rank:
                self.rank.start_block()
            inner |= {BLOCK_KEYS["index"]: task.block, BLOCK_KEYS["count"]: blocks}
            replace(self, task=task).run(kernel.body, inner)
        task.check_order()

        if call.task:
            frame[call.task] = (task,)
        for name, exported in zip(call.exports, kernel.exports, strict=True):
            require(exported in inner, "a task that does not run exports nothing")
            frame[name] = inner[exported]

    def _passes_gate(self, call: Call, frame: Frame) -> bool:
        if call.gate is None or call.predicate is None:
            return True
        element = int(self._read(call.gate, (call.predicate.element,), (1,), frame).value.item())
        return bool(value_of(Condition(call.predicate.relation, element, call.predicate.constant), frame))


@lru_cache(maxsize=1024)
def _constant(number: float, dtype: DType) -> Bounded:
    """A compiler may round a constant to the operand's dtype, or keep it wider."""
    format = FORMATS[dtype]
    require(abs(number) < format.limit, "a constant is too large")
    value = np.array(float(number))
    error = np.abs(format.round(value) - value)
    return Bounded(value, error if error else None)
