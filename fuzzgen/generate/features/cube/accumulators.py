"""The ways to write one tile of a matmul, as a sum over parts of its depth. It has no feature of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.features.control_flow.indices import condition_on
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.index import Condition, Index, arith
from fuzzgen.ir.nodes import LoopKind
from fuzzgen.ir.shapes import origin
from fuzzgen.ir.types import Space, Tile
from fuzzgen.ops.cube_forms import Transposes
from fuzzgen.ops.matrices import PLAIN, ending_of

T = TypeVar("T")

_LOOSENESS = 5e-3

Parts = Callable[[Index], str]
"""Gives an operand's tile for one step."""
Layout = Literal["row", "loop", "branch", "first_step_apart", "init_cond", "from_zero"]
"""Statements in a row; a loop after the first step, with or without a branch; or one of three loops over all steps."""


def allow_cancellation(b: Builder) -> None:
    """A matmul's terms cancel, so its bound is wider against its value than that of one rounding."""
    b.state.looseness = max(b.state.looseness, _LOOSENESS)


@dataclass(frozen=True)
class Multiplier:
    """How a kernel writes its matmuls."""

    transposes: Transposes = PLAIN
    direct: bool = False
    """A kernel on tiles leaves it to the compiler to move the operands into the cube's own buffers."""

    def __call__(self, b: Builder, x: str, y: str, total: str | None = None, restart: Index | None = None) -> str:
        """With `restart`, the accumulator is ignored where that index is 0."""
        allow_cancellation(b)
        is_batched = max(len(b.tile(name).shape) for name in (x, y)) > 2
        stem = "matmul" if total is None else "matmul_acc" if restart is None else "matmul_init"
        stem, ending = f"batch_{stem}" if is_batched else stem, ending_of(self.transposes)
        if b.has_op("transpose_view") and (self.direct or is_batched or restart is not None):
            x, y = (
                b.apply("transpose_view", name) if turn else name
                for name, turn in zip((x, y), self.transposes, strict=True)
            )
            ending = "_direct" if b.has_op(f"{stem}_direct") else ""
        operands = (x, y) if total is None else (total, x, y)
        return b.apply(stem + ending, *operands, offsets=() if restart is None else (restart,))


@dataclass(frozen=True)
class Panel:
    """The rows of a left operand, or the columns of a right one, that one tile of the result needs."""

    tensor: Tensor
    depth_axis: Literal[-1, -2]
    offset: Index
    side: int
    valid: Index
    valid_depth: int | None = None
    """Of each step, if that is less than all of it."""

    @property
    def depth(self) -> int:
        return self.tensor.shape[self.depth_axis]

    def loaded_in_parts(self, b: Builder, steps: int) -> Parts:
        depth = self.depth // steps
        return lambda step: self._load(b, arith("*", step, depth), depth)

    def kept_on_chip(self, b: Builder, steps: int, op: str) -> Parts:
        """It is loaded once, and `op` takes a window of it for each step."""
        whole, depth = self._load(b, 0, self.depth), self.depth // steps
        shape = in_order(self.depth_axis, self.side, depth)
        return lambda step: b.apply(
            op, whole, shape=shape, offsets=in_order(self.depth_axis, 0, arith("*", step, depth))
        )

    def _load(self, b: Builder, start: Index, depth: int) -> str:
        batch = self.tensor.shape[:-2]
        shape = (*batch, *in_order(self.depth_axis, self.side, depth))
        valid = (*batch, *in_order(self.depth_axis, self.valid, self.valid_depth or depth))
        offsets = (*origin(batch), *in_order(self.depth_axis, self.offset, start))
        return b.load(self.tensor, offsets, shape, valid, Space.MATRIX)


def in_order(depth_axis: int, across: T, along_depth: T) -> tuple[T, T]:
    """Returns the two as a panel with that depth axis has them."""
    return (across, along_depth) if depth_axis == -1 else (along_depth, across)


def depth_axes(transposes: Transposes) -> tuple[Literal[-1, -2], Literal[-1, -2]]:
    """Returns those of the left operand and of the right one, as they are stored."""
    return -2 if transposes[0] else -1, -1 if transposes[1] else -2


@dataclass(frozen=True)
class Accumulation:
    result: Tile
    multiply: Multiplier
    left: Parts
    right: Parts
    steps: int
    layout: Layout
    bias: Callable[[], str] | None
    """Gives a row that the first step adds."""

    def total(self, b: Builder, kind: LoopKind = "range") -> str:
        first = self.start(b)
        if self.layout == "row":
            for step in range(1, self.steps):
                first = self.step(b, step, first)
            return first
        with b.loop(self.steps, self.first_iteration, kind=kind, carry=[first], in_place=True) as loop:
            loop.next(self.step(b, loop.index, loop.value))
        return loop.result

    @property
    def first_iteration(self) -> int:
        return 1 if self.layout in ("row", "loop", "branch") else 0

    def start(self, b: Builder) -> str:
        """Returns the accumulator before the first iteration."""
        if self.first_iteration == 0:
            op = "zero_accumulator" if self.layout == "from_zero" else "empty_accumulator"
            return b.apply(op, shape=self.result.shape, dtype=self.result.dtype)
        if self.bias:
            allow_cancellation(b)
            return b.apply("matmul_bias", self.left(0), self.right(0), self.bias())
        return self._add(b, 0)

    def step(self, b: Builder, step: Index, total: str) -> str:
        match self.layout:
            case "row" | "loop" | "from_zero":
                return self._add(b, step, total)
            case "branch":
                return self._add_in_a_branch(b, str(step), total)
            case "first_step_apart":
                return self._start_or_add(b, step, total)
            case "init_cond":
                return self.multiply(b, self.left(step), self.right(step), total, restart=step)

    def _add(self, b: Builder, step: Index, total: str | None = None) -> str:
        return self.multiply(b, self.left(step), self.right(step), total)

    def _add_in_a_branch(self, b: Builder, step: str, total: str) -> str:
        with b.branch(condition_on(b, step)) as branch:
            branch.then(self._add(b, step, total))
            match b.rng.choice(("keep", "restart", "add")):
                case "keep":
                    branch.otherwise(total)
                case "restart":
                    branch.otherwise(self._add(b, 0))
                case _:
                    branch.otherwise(self._add(b, 0, total))
        return branch.result

    def _start_or_add(self, b: Builder, step: Index, total: str) -> str:
        x, y = self.left(step), self.right(step)
        starts_first = b.chance(0.7)
        with b.branch(Condition("==" if starts_first else ">", step, 0)) as branch:
            branch.then(self.multiply(b, x, y, None if starts_first else total))
            branch.otherwise(self.multiply(b, x, y, total if starts_first else None))
        return branch.result
