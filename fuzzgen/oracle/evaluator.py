"""Runs statements in float64, keeping a bound on the error that any correct implementation may have."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from typing_extensions import assert_never

from fuzzgen.ir.case import Kernel
from fuzzgen.ir.index import Index, Scalar, value_of
from fuzzgen.ir.nodes import Apply, Block, Call, If, Jump, Load, Loop, Read, Retile, Rows, Statement, Store, Write
from fuzzgen.ir.types import DType, Shape, Tile, Type, require
from fuzzgen.ops import OPS
from fuzzgen.ops.numbers import FORMATS, Bounded
from fuzzgen.oracle.memory import Memory, Region
from fuzzgen.oracle.tasks import Task

Frame: TypeAlias = dict[str, Any]
"""Tiles as `Bounded`, scalars as numbers, and a kernel's tensor parameters as the names of the case's tensors."""

MAX_WORK = 400_000_000
"""Elements computed for one case, with each statement counted as `_STATEMENT_WORK` more: a few seconds."""
_STATEMENT_WORK = 2000
_LARGEST_WRITE = FORMATS[DType.INT32].limit
_REMEMBERED_ELEMENTS = 1 << 22


@dataclass
class Work:
    done: int = 0

    def add(self, elements: int) -> None:
        self.done += elements + _STATEMENT_WORK
        require(self.done <= MAX_WORK, "the case takes too long to evaluate")


@dataclass
class RememberedResults:
    """The builder runs a statement again when each block around it ends. This saves computing it again."""

    results: dict[tuple[object, ...], tuple[Bounded, object]] = field(default_factory=dict)
    elements: int = 0

    def apply(self, op: str, operands: Sequence[Bounded], tile: Tile, offsets: Shape) -> Bounded:
        key = (op, tile.dtype, tile.shape, offsets, *map(id, operands))
        if key in self.results:
            return self.results[key][0]
        result = OPS[op].apply(operands, tile.dtype, tile.shape, offsets)
        if self.elements < _REMEMBERED_ELEMENTS:
            # The operands are kept too, or new objects could get their ids.
            self.results[key] = (result, operands)
            self.elements += result.value.size
        return result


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

    def run(self, block: Block, frame: Frame) -> Jump | None:
        """Returns the jump that was taken, if any."""
        for statement in block:
            if jump := self.step(statement, frame):
                return jump
        return None

    def step(self, statement: Statement, frame: Frame) -> Jump | None:
        match statement:
            case Apply():
                frame[statement.name] = self._apply(statement, frame)
            case Load():
                frame[statement.name] = self._load(statement, frame)
            case Store(value, tensor, offsets):
                self._write(tensor, offsets, frame[value], frame)
            case Read(name, tensor, offsets):
                frame[name] = self._read(tensor, offsets, (1,) * len(offsets), frame).value.item()
            case Write(scalar, tensor, offsets):
                number = scalar_value(scalar, frame)
                require(abs(number) < _LARGEST_WRITE, "a written scalar is too large")
                self._write(tensor, offsets, Bounded(np.full((1,) * len(offsets), float(number))), frame)
            case Rows(name, tensor):
                frame[name] = len(self.memory[frame.get(tensor, tensor)].value)
            case Retile():
                pass
            case Loop():
                self._loop(statement, frame)
            case Jump():
                return statement if value_of(statement.condition, frame) else None
            case If():
                self._branch(statement, frame)
            case Call():
                self._call(statement, frame)
            case _:
                assert_never(statement)
        return None

    def _apply(self, node: Apply, frame: Frame) -> Bounded:
        tile = self._tile(node.name)
        self.work.add(math.prod(tile.shape))
        operands = [frame[name] for name in node.args]
        if node.scalar is not None:
            like = self._tile(node.args[0]) if node.args else tile
            operands.append(_constant(scalar_value(node.scalar, frame), like.dtype))
        offsets = _values(node.offsets, frame)
        if self.remembered is None:
            return OPS[node.op].apply(operands, tile.dtype, tile.shape, offsets)
        return self.remembered.apply(node.op, operands, tile, offsets)

    def _tile(self, name: str) -> Tile:
        tile = self.types[name]
        assert isinstance(tile, Tile)
        return tile

    def _load(self, load: Load, frame: Frame) -> Bounded:
        extent = _values(load.valid, frame) if load.valid else load.shape
        require(all(map(int.__le__, extent, load.shape)), "a valid shape exceeds its tile")
        return self._read(load.tensor, load.offsets, extent, frame)

    def _read(self, tensor: str, offsets: tuple[Index, ...], extent: Shape, frame: Frame) -> Bounded:
        self.work.add(math.prod(extent))
        name, region = frame.get(tensor, tensor), Region(_values(offsets, frame), extent)
        if self.task is None:
            return self.memory.peek(name, region)
        return self.memory.read(name, region, self.task)

    def _write(self, tensor: str, offsets: tuple[Index, ...], tile: Bounded, frame: Frame) -> None:
        if self.task is not None:
            self.work.add(tile.value.size)
            self.memory.write(frame[tensor], _values(offsets, frame), tile, self.task)

    def _loop(self, loop: Loop, frame: Frame) -> None:
        self.work.add(0)
        tasks_before, unordered_before = len(self.memory.tasks), self.unordered
        carried = [frame[carry.init] for carry in loop.carries]
        for index in range(value_of(loop.start, frame), value_of(loop.stop, frame), loop.step):
            self.work.add(len(loop.body))
            if loop.kind == "parallel":
                self.unordered |= (1 << len(self.memory.tasks)) - (1 << tasks_before)
            frame[loop.index] = index
            frame.update(zip((carry.name for carry in loop.carries), carried, strict=True))
            jump = self.run(loop.body, frame)
            handed_on = jump.values if jump else [carry.next for carry in loop.carries]
            carried = [frame[name] for name in handed_on]
            if jump and jump.kind == "break":
                break
        self.unordered = unordered_before
        frame.update(zip(loop.results, carried, strict=True))

    def _branch(self, branch: If, frame: Frame) -> None:
        self.work.add(1)
        taken = value_of(branch.condition, frame)
        self.run(branch.then if taken else branch.orelse, frame)
        for merge in branch.merges:
            frame[merge.name] = frame[merge.then if taken else merge.orelse]

    def _call(self, call: Call, frame: Frame) -> None:
        kernel = self.kernels[call.kernel]
        inner: Frame = {parameter.name: name for parameter, name in zip(kernel.tensors, call.tensors, strict=True)}
        for parameter, value in zip(kernel.scalars, call.scalars, strict=True):
            inner[parameter.name] = scalar_value(value, frame)
        task = self.memory.start_task(self.unordered)
        replace(self, task=task).run(kernel.body, inner)
        task.check_order()


def _values(indices: tuple[Index, ...], frame: Frame) -> Shape:
    return tuple([value_of(index, frame) for index in indices])


def scalar_value(scalar: Scalar, frame: Frame) -> float:
    if isinstance(scalar, float):
        return scalar
    return frame[scalar] if isinstance(scalar, str) else value_of(scalar, frame)


@lru_cache(maxsize=1024)
def _constant(number: float, dtype: DType) -> Bounded:
    """A compiler may round a constant to the operand's dtype, or keep it wider."""
    format = FORMATS[dtype]
    require(abs(number) < format.limit, "a constant is too large")
    value = np.array(float(number))
    error = np.abs(format.round(value) - value)
    return Bounded(value, error if error else None)
