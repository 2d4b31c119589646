"""The statements of a program: structured SSA, in which every name is defined once."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple, TypeAlias

from fuzzgen.ir.communication import Collective, NextDispatch, Notify, RankNumber, Transfer, Wait
from fuzzgen.ir.index import Index, Relation, Scalar, arith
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


class Compound(Node):
    """A statement that has blocks."""

    __slots__ = ()

    @abstractmethod
    def unwrapped(self) -> Iterator[Contents]:
        """Returns the ways to put its contents in its place.

        The reducer tries them, and they need not keep the values.
        """


@dataclass(frozen=True, slots=True)
class Load(Node):
    name: Result
    tensor: Source
    offsets: Expressions
    shape: Shape
    valid: Annotated[tuple[Index, ...] | None, Part.EXPRESSION] = None
    space: Space = Space.VECTOR
    peer: Annotated[Index | None, Part.EXPRESSION] = None
    """Of a window: the rank whose copy it reads."""


@dataclass(frozen=True, slots=True)
class Store(Node):
    """Writes the valid part of `value`."""

    has_effect: ClassVar[bool] = True
    value: Operand
    tensor: Destination
    offsets: Expressions
    atomic: bool = False
    """It adds to what is there, in any order with the other blocks of its task."""
    read_back: Annotated[str | None, Part.RESULT] = None
    """Of an accumulator: the name under which the vector unit then loads what was written."""
    peer: Annotated[Index | None, Part.EXPRESSION] = None
    """Of a window: the rank whose copy it writes."""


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
    scalar: Annotated[Scalar, Part.EXPRESSION]
    tensor: Destination
    offsets: Expressions


@dataclass(frozen=True, slots=True)
class Rows(Node):
    """An extent of a tensor that the compiler is not told: the first, unless `axis` says otherwise."""

    name: Result
    tensor: Source
    axis: int = 0


@dataclass(frozen=True, slots=True)
class Let(Node):
    """Names an index, so that a loop or a branch can yield it."""

    name: Result
    value: Expression


@dataclass(frozen=True, slots=True)
class BlockNumber(Node):
    """In a kernel that runs on several blocks: which one this is, or how many there are."""

    name: Result
    which: Literal["index", "count"] = "index"


@dataclass(frozen=True, slots=True)
class Retile(Node):
    """How a compiler that tiles by itself should split what follows. It changes no value."""

    rows: int
    columns: int


@dataclass(frozen=True, slots=True)
class Carry(Node):
    """`name` starts as `init` and becomes `next` after each iteration. `result` is its value after the loop.

    A parallel loop carries only tasks. Each iteration sees `init`, and `result` stands for the tasks of them all.
    """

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
    stages: int = 2
    """Of a pipeline: how many iterations overlap."""

    @property
    def iterations(self) -> int | None:
        """Returns None if the bounds are known only at run time."""
        if isinstance(self.start, int) and isinstance(self.stop, int):
            return len(range(self.start, self.stop, self.step))
        return None

    @property
    def jumps(self) -> list[Jump]:
        return [statement for statement in self.body if isinstance(statement, Jump)]

    def unwrapped(self) -> Iterator[Contents]:
        """Yields its first iteration, its last one, and none."""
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


Axis = Literal[0, 1]
LANES = 2
"""Each cube has so many vector units."""


@dataclass(frozen=True, slots=True)
class Shard(Node):
    """Gives each lane its part of an accumulator."""

    name: Local
    value: Operand


@dataclass(frozen=True, slots=True)
class Rejoin(Node):
    """Joins a value of each lane into an operand for the cube."""

    name: Result
    value: Operand


@dataclass(frozen=True, slots=True)
class Lanes(Compound):
    """A region of vector work that runs once on each lane. Without an `axis`, a lane's part of a tile is all of it."""

    index: Local
    body: Annotated[Block, Part.BLOCK]
    axis: Axis | None = None
    shards: Annotated[tuple[Shard, ...], Part.LINK] = ()
    rejoins: Annotated[tuple[Rejoin, ...], Part.LINK] = ()

    @property
    def is_automatic(self) -> bool:
        """The body speaks of whole tiles and not of its lane, and the compiler halves it."""
        return self.axis is not None and not self.shards and not self.rejoins

    def unwrapped(self) -> Iterator[Contents]:
        """Yields the first lane, with plain moves at its edges."""
        before = [Apply(each.name, "to_vector", (each.value,)) for each in self.shards]
        after = [Apply(each.name, "to_matrix", (each.value,)) for each in self.rejoins]
        yield Contents((*before, *(each.renamed({self.index: 0}) for each in self.body), *after), {})


@dataclass(frozen=True, slots=True)
class Launch:
    """Ways to start a task that change no value."""

    early_resolve: bool = False
    sync_start: bool = False
    """All its blocks start together."""
    in_cluster: bool = False


@dataclass(frozen=True, slots=True)
class Predicate:
    """A task runs only if this holds of one element of its gate, a tensor of one axis."""

    element: int
    relation: Relation
    constant: int


@dataclass(frozen=True, slots=True)
class Call(Node):
    """Runs a kernel as one task."""

    has_effect: ClassVar[bool] = True
    kernel: Operand
    tensors: Operands
    scalars: Annotated[tuple[Scalar, ...], Part.EXPRESSION] = ()
    block_count: Annotated[Index | None, Part.EXPRESSION] = None
    """The kernel runs this many times, side by side."""
    task: Annotated[str | None, Part.RESULT] = None
    after: Operands = ()
    """The tasks, and lists of tasks, that it must wait for."""
    untracked: Operands = ()
    """Tensors from which the runtime derives no order for this task."""
    gate: Annotated[str | None, Part.SOURCE] = None
    predicate: Predicate | None = None
    launch: Launch = Launch()
    exports: Annotated[tuple[str, ...], Part.RESULT] = ()
    """A name for each scalar that the kernel exports."""

    @property
    def is_submitted(self) -> bool:
        """Says whether it speaks of its task, rather than only calling the kernel."""
        return bool(self.task or self.after or self.gate or self.launch.early_resolve)


@dataclass(frozen=True, slots=True)
class Barrier(Node):
    """A task that only waits for others."""

    name: Result
    after: Operands = ()


@dataclass(frozen=True, slots=True)
class NoTasks(Node):
    """An id that stands for no task, or a list of `count` such ids."""

    name: Result
    count: int | None = None


@dataclass(frozen=True, slots=True)
class SetTask(Node):
    """Changes a list of tasks."""

    has_effect: ClassVar[bool] = True
    tasks: Operand
    position: Expression
    task: Operand


@dataclass(frozen=True, slots=True)
class GetTask(Node):
    name: Result
    tasks: Operand
    position: Expression


@dataclass(frozen=True, slots=True)
class RuntimeScope(Compound):
    """A scope of the runtime. In a `manual` one, only `after` orders tasks."""

    body: Annotated[Block, Part.BLOCK]
    manual: bool = False

    def unwrapped(self) -> Iterator[Contents]:
        yield Contents(self.body, {})


ViewKind = Literal["slice", "item", "reshape", "staged"]
"""An `item` has one offset, on an axis that it drops. A `staged` view is a new tensor that the body fills, and that is
then assembled into the window."""


@dataclass(frozen=True, slots=True)
class HandOut(Node):
    """Makes a value of a view's body visible after it."""

    name: Result
    value: Operand


@dataclass(frozen=True, slots=True)
class View(Compound):
    """In its body, `name` is part of a tensor, or the same elements in another shape."""

    name: Local
    tensor: Operand
    shape: Shape
    offsets: Expressions
    body: Annotated[Block, Part.BLOCK]
    kind: ViewKind = "slice"
    hand_outs: Annotated[tuple[HandOut, ...], Part.LINK] = ()
    valid_columns: Annotated[Index | None, Part.EXPRESSION] = None
    """Of a slice that is only read: nothing reads past so many."""

    def unwrapped(self) -> Iterator[Contents]:
        results = {each.name: each.value for each in self.hand_outs}
        yield Contents(tuple(statement.renamed({self.name: self.tensor}) for statement in self.body), results)


KernelStatement: TypeAlias = (
    Load | Store | Apply | Write | Retile | Jump | BlockNumber | Lanes | Notify | Wait | Transfer
)
EntryStatement: TypeAlias = Call | Barrier | NoTasks | SetTask | GetTask | RuntimeScope | View
Statement: TypeAlias = (
    KernelStatement | EntryStatement | Read | Rows | Let | Loop | If | RankNumber | Collective | NextDispatch
)
Block: TypeAlias = tuple[Statement, ...]
