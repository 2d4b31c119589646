"""Runs statements in float64, keeping a bound on the error that any correct implementation may have."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fuzzgen.ir.index import Index, Scalar, value_of
from fuzzgen.ir.nodes import (
    Apply,
    Block,
    Call,
    If,
    Jump,
    Kernel,
    Load,
    Loop,
    Read,
    Rows,
    Statement,
    Store,
    Tensor,
    Write,
)
from fuzzgen.ir.types import DType, Shape, Tile, Type, require
from fuzzgen.ir.walk import walk
from fuzzgen.ops import OPS
from fuzzgen.ops.numbers import FORMATS, Array, Bounded
from fuzzgen.ops.views import window
from fuzzgen.oracle.inputs import draw

Frame: TypeAlias = dict[str, Any]
"""Tiles as `Bounded`, scalars as numbers."""

MAX_WORK = 400_000_000
"""Elements computed for one case, with each statement counted as `_STATEMENT_WORK` more: a few seconds."""
_STATEMENT_WORK = 2000
_LARGEST_WRITE = FORMATS[DType.INT32].limit


@dataclass
class Memory:
    """A tensor's contents. What was never written is NaN."""

    value: Array
    error: Array | None = None
    touched: NDArray[np.bool_] | None = None
    """What the running kernel has written."""

    @classmethod
    def of(cls, tensor: Tensor) -> "Memory":
        return cls(draw(tensor) if tensor.fill else np.full(tensor.shape, np.nan))

    def copy(self) -> "Memory":
        return Memory(self.value.copy(), None if self.error is None else self.error.copy())

    def read(self, offsets: Shape, extent: Shape) -> Bounded:
        where = window(offsets, extent, self.value.shape)
        # Neither compiler orders a kernel's own stores against its loads, or against each other.
        require(self.touched is None or not self.touched[where].any(), "a kernel reads what it wrote")
        value = self.value[where].copy()
        require(not math.isnan(value.sum()), "a load reads what was never written")
        return Bounded(value, None if self.error is None else self.error[where].copy())

    def write(self, offsets: Shape, tile: Bounded) -> None:
        where = window(offsets, tile.value.shape, self.value.shape)
        if self.touched is None:
            self.touched = np.zeros(self.value.shape, np.bool_)
        require(not self.touched[where].any(), "a kernel writes an element twice")
        self.touched[where] = True
        self.value[where] = tile.value
        if self.error is None and tile.error is not None:
            self.error = np.zeros(self.value.shape)
        if self.error is not None:
            self.error[where] = tile.slack


@dataclass
class Work:
    done: int = 0

    def add(self, elements: int) -> None:
        self.done += elements + _STATEMENT_WORK
        require(self.done <= MAX_WORK, "the case takes too long to evaluate")


@dataclass
class Machine:
    """Raises `Invalid` for what only running shows: a domain, a window, a race."""

    types: Mapping[str, Type]
    memory: Mapping[str, Memory]
    kernels: Mapping[str, Kernel]
    work: Work = field(default_factory=Work)
    dry: bool = False
    """Leaves memory as it is, for trying statements that will be run again."""
    racing: bool = False
    """In a parallel loop of the entry, whose calls are no more ordered than the statements of one kernel."""

    def run(self, block: Block, frame: Frame) -> Jump | None:
        """Returns the jump that was taken, if any."""
        for statement in block:
            if isinstance(statement, Jump):
                if value_of(statement.condition, frame):
                    return statement
            else:
                self.step(statement, frame)
        return None

    def step(self, statement: Statement, frame: Frame) -> None:
        match statement:
            case Apply():
                frame[statement.name] = self._apply(statement, frame)
            case Load(name, tensor, offsets, shape, valid):
                self.work.add(math.prod(shape))
                extent = _values(valid, frame) if valid else shape
                require(all(map(int.__le__, extent, shape)), "a valid shape exceeds its tile")
                frame[name] = self.memory[tensor].read(_values(offsets, frame), extent)
            case Store(value, tensor, offsets) if not self.dry:
                self.work.add(frame[value].value.size)
                self.memory[tensor].write(_values(offsets, frame), frame[value])
            case Read(name, tensor, offsets):
                self.work.add(1)
                frame[name] = self.memory[tensor].read(_values(offsets, frame), (1,) * len(offsets)).value.item()
            case Write(scalar, tensor, offsets) if not self.dry:
                self.work.add(1)
                number = _scalar(scalar, frame)
                require(abs(number) < _LARGEST_WRITE, "a written scalar is too large")
                element = np.full((1,) * len(offsets), float(number))
                self.memory[tensor].write(_values(offsets, frame), Bounded(element))
            case Rows(name, tensor):
                frame[name] = len(self.memory[tensor].value)
            case Loop():
                self._loop(statement, frame)
            case If():
                self.work.add(1)
                taken = value_of(statement.condition, frame)
                self.run(statement.then if taken else statement.orelse, frame)
                for merge in statement.merges:
                    frame[merge.name] = frame[merge.then if taken else merge.orelse]
            case Call():
                self._call(statement, frame)

    def _apply(self, node: Apply, frame: Frame) -> Bounded:
        tile = self.types[node.name]
        assert isinstance(tile, Tile)
        self.work.add(math.prod(tile.shape))
        operands = [frame[name] for name in node.args]
        if node.scalar is not None:
            like = self.types[node.args[0]] if node.args else tile
            assert isinstance(like, Tile)
            operands.append(_constant(_scalar(node.scalar, frame), like.dtype))
        return OPS[node.op].apply(operands, tile.dtype, tile.shape, _values(node.offsets, frame))

    def _loop(self, loop: Loop, frame: Frame) -> None:
        indices = range(value_of(loop.start, frame), value_of(loop.stop, frame), loop.step)
        self.work.add(0)
        if loop.kind == "parallel" and not self.racing and any(isinstance(each, Call) for each in walk(loop.body)):
            self._forget_writes(self.memory.values())
            replace(self, racing=True)._loop(loop, frame)
            return
        carried = [frame[carry.init] for carry in loop.carries]
        for index in indices:
            self.work.add(len(loop.body))
            frame[loop.index] = index
            frame.update(zip((carry.name for carry in loop.carries), carried, strict=True))
            jump = self.run(loop.body, frame)
            carried = [frame[name] for name in (jump.values if jump else (carry.next for carry in loop.carries))]
            if jump and jump.kind == "break":
                break
        frame.update(zip((carry.result for carry in loop.carries), carried, strict=True))

    def _call(self, call: Call, frame: Frame) -> None:
        kernel = self.kernels[call.kernel]
        memory = {each.name: self.memory[name] for each, name in zip(kernel.tensors, call.tensors, strict=True)}
        if not self.racing:
            self._forget_writes(memory.values())
        scalars = {each.name: _scalar(value, frame) for each, value in zip(kernel.scalars, call.scalars, strict=True)}
        replace(self, memory=memory).run(kernel.body, scalars)

    def _forget_writes(self, tensors: Iterable[Memory]) -> None:
        for each in tensors:
            self.work.add(each.value.size // 8)
            each.touched = None


def _values(indices: tuple[Index, ...], frame: Frame) -> Shape:
    return tuple([value_of(index, frame) for index in indices])


def _scalar(scalar: Scalar, frame: Frame) -> float:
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
