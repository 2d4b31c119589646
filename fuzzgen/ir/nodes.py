"""The statements of a program: structured SSA, in which every name is defined once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple, TypeAlias

from fuzzgen.ir.index import Index, Scalar, arith
from fuzzgen.ir.parts import (
    Destination,
    Expression,
    Expressions,
    Local,
    Node,
    Operand,
    Operands,
    Part,
    Result,
    Source,
    Test,
)
from fuzzgen.ir.types import DType, Shape, Space


class Contents(NamedTuple):
    """Statements that can stand in the place of a compound statement, and the names that its results become."""

    statements: Block
    results: Mapping[str, Index]


class Compound(Node, ABC):
    """A statement that has blocks."""

    __slots__ = ()

    @abstractmethod
    def unwrapped(self) -> Iterator[Contents]:
        """The ways to put its contents in its place. The reducer tries them, and they need not keep the values."""


@dataclass(frozen=True, slots=True)
class Load(Node):
    name: Result
    tensor: Source
    offsets: Expressions
    shape: Shape
    valid: Annotated[tuple[Index, ...] | None, Part.EXPRESSION] = None
    space: Space = Space.VECTOR


@dataclass(frozen=True, slots=True)
class Store(Node):
    """Writes the valid part of `value`."""

    has_effect: ClassVar[bool] = True
    value: Operand
    tensor: Destination
    offsets: Expressions


@dataclass(frozen=True, slots=True)
class Apply(Node):
    """An op of `fuzzgen.ops`. Its form says which of the optional fields it takes."""

    name: Result
    op: Annotated[str, Part.DETAIL]
    args: Operands = ()
    scalar: Annotated[Scalar | None, Part.EXPRESSION] = None
    shape: Shape = ()
    offsets: Expressions = ()
    dtype: DType | None = None


@dataclass(frozen=True, slots=True)
class Read(Node):
    """One element of a tensor, as a scalar."""

    name: Result
    tensor: Source
    offsets: Expressions


@dataclass(frozen=True, slots=True)
class Write(Node):
    """Writes a scalar into one element of a tensor."""

    has_effect: ClassVar[bool] = True
    scalar: Expression
    tensor: Destination
    offsets: Expressions


@dataclass(frozen=True, slots=True)
class Rows(Node):
    """The first extent of a dynamic tensor."""

    name: Result
    tensor: Source


@dataclass(frozen=True, slots=True)
class Retile(Node):
    """How a compiler that tiles by itself should split what follows. It changes no value."""

    rows: int
    columns: int


@dataclass(frozen=True, slots=True)
class Carry(Node):
    """`name` starts as `init` and becomes `next` after each iteration. `result` is its value after the loop."""

    name: Local
    init: Operand
    next: Operand
    result: Result


LoopKind = Literal["range", "while", "unroll", "pipeline", "parallel"]


@dataclass(frozen=True, slots=True)
class Loop(Compound):
    index: Local
    start: Expression
    stop: Expression
    step: int
    body: Annotated[Block, Part.BLOCK]
    carries: Annotated[tuple[Carry, ...], Part.LINK] = ()
    kind: LoopKind = "range"

    @property
    def iterations(self) -> int | None:
        """None if the bounds are known only at run time."""
        if isinstance(self.start, int) and isinstance(self.stop, int):
            return len(range(self.start, self.stop, self.step))
        return None

    @property
    def jumps(self) -> list[Jump]:
        return [statement for statement in self.body if isinstance(statement, Jump)]

    def unwrapped(self) -> Iterator[Contents]:
        """Its first iteration, its last one, and none."""
        inits: dict[str, Index] = {carry.name: carry.init for carry in self.carries}
        results = {carry.result: inits.get(carry.next, carry.next) for carry in self.carries}
        last = arith("+", self.start, ((self.iterations or 1) - 1) * self.step)
        for index in dict.fromkeys((self.start, last)):
            names = inits | {self.index: index}
            yield Contents(tuple(each.renamed(names) for each in self.body if not isinstance(each, Jump)), results)
        yield Contents((), {carry.result: carry.init for carry in self.carries})


JumpKind = Literal["break", "continue"]


@dataclass(frozen=True, slots=True)
class Jump(Node):
    """If the condition holds, ends the iteration or the loop, with `values` as the carried values."""

    kind: JumpKind
    condition: Test
    values: Operands = ()


@dataclass(frozen=True, slots=True)
class Merge(Node):
    """A result of a branch, and the value that each arm gives it."""

    name: Result
    then: Operand
    orelse: Operand


@dataclass(frozen=True, slots=True)
class If(Compound):
    condition: Test
    then: Annotated[Block, Part.BLOCK]
    orelse: Annotated[Block, Part.BLOCK] = ()
    merges: Annotated[tuple[Merge, ...], Part.LINK] = ()

    def unwrapped(self) -> Iterator[Contents]:
        yield Contents(self.then, {merge.name: merge.then for merge in self.merges})
        yield Contents(self.orelse, {merge.name: merge.orelse for merge in self.merges})


@dataclass(frozen=True, slots=True)
class Call(Node):
    has_effect: ClassVar[bool] = True
    kernel: Operand
    tensors: Operands
    scalars: Annotated[tuple[Scalar, ...], Part.EXPRESSION] = ()


Statement: TypeAlias = Load | Store | Apply | Read | Write | Rows | Retile | Loop | Jump | If | Call
Block: TypeAlias = tuple[Statement, ...]
