"""One kernel of a case as facts: where each statement stands, what made each tile, and what reads it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from fuzzgen.ir.case import Case, Kernel, Tensor
from fuzzgen.ir.communication import Collective, Notify, RankNumber, Transfer, Wait
from fuzzgen.ir.index import Arith, subexpressions
from fuzzgen.ir.limits import Family
from fuzzgen.ir.nodes import (
    Apply,
    Block,
    Call,
    If,
    Jump,
    Lanes,
    Load,
    Loop,
    Read,
    Retile,
    RuntimeScope,
    SetTask,
    Statement,
    Store,
    View,
    Write,
)
from fuzzgen.ir.types import Shape, TensorValue, Tile, Type
from fuzzgen.ir.walk import use_counts
from fuzzgen.ops import FORMS

S = TypeVar("S", bound=Statement)

Maker = Family | Literal["load", "carry", "result", "merge"]
"""An op, a load, a loop's carried value or its result, or the result of a branch."""
Reader = Family | Literal["store", "init", "next", "yield"]
"""An op, a store, a loop that takes it as an initial or a next value, or a branch that gives it as a result."""
Place = Literal["loop", "grid", "if"]
"""A loop that carries values, a loop that carries none, or a branch."""

Span = tuple[float, float]
"""Where something begins and ends in the text, as numbers of statements."""

VIEWS: tuple[Family, ...] = ("slice", "reshape", "transpose")


@dataclass(frozen=True, eq=False)
class Placed(Generic[S]):
    """A statement, and where it stands."""

    statement: S
    block: Block
    position: int
    around: tuple[Statement, ...]
    """The statements that enclose it, the outermost first."""
    number: int
    """It counts the statements of the whole body, in the order of the text."""

    @property
    def span(self) -> Span:
        return self.number, self.number + len(self.statement.inside)

    @property
    def before(self) -> Block:
        return self.block[: self.position]

    @property
    def after(self) -> Block:
        return self.block[self.position + 1 :]

    @property
    def places(self) -> list[Place]:
        return places_of(self.around)


@dataclass(frozen=True, eq=False)
class Use:
    value: "Value"
    read_by: Reader
    position: int
    """Which operand of an op it is, or which arm of a branch yields it."""
    into: str
    """The name of the op's result, or of the carry or merge that gets the value. It is empty for a store."""
    span: Span
    statement: Statement
    around: tuple[Statement, ...]
    """A loop's next value and a branch's result are read inside it."""
    loops_begun: int
    """How many loops begin before it in the text."""


@dataclass(frozen=True, eq=False)
class Value:
    """A tile."""

    name: str
    tile: Tile
    made_by: Maker
    statement: Statement
    around: tuple[Statement, ...]
    loops_begun: int
    span: Span
    inputs: list[Use]
    """The reads that make it. A carry and a loop's result come from the initial and the next value."""
    uses: list[Use] = field(default_factory=list)

    @property
    def operands(self) -> list["Value"]:
        return [read.value for read in self.inputs]

    @property
    def op(self) -> str | None:
        return self.statement.op if isinstance(self.statement, Apply) else None

    @property
    def places(self) -> list[Place]:
        return places_of(self.around)

    def is_read_by(self, *readers: Reader) -> bool:
        return any(use.read_by in readers for use in self.uses)

    def comes_from_outside(self, use: Use) -> bool:
        """Says whether it was made outside the block in which it is read."""
        return len(self.around) < len(use.around)


STATEMENT_KINDS: dict[type, str] = {
    Apply: "op",
    Load: "load",
    Store: "store",
    Read: "scalar_read",
    Write: "scalar_write",
    Retile: "tiling",
    Loop: "loop",
    Jump: "jump",
    If: "if",
    Lanes: "lanes",
    Call: "call",
    SetTask: "set_task",
    RuntimeScope: "scope",
    View: "view",
    RankNumber: "rank_number",
    Notify: "notify",
    Wait: "wait",
    Transfer: "transfer",
    Collective: "collective",
}


def kinds_of(statement: Statement) -> tuple[str, ...]:
    """A loop, a jump, a view and the like also have the word for their own kind, such as `while`."""
    if isinstance(statement, Loop | Jump | View | Transfer | Collective):
        return STATEMENT_KINDS[type(statement)], statement.kind
    if isinstance(statement, RuntimeScope) and statement.manual:
        return "scope", "manual_scope"
    return (STATEMENT_KINDS.get(type(statement), "other"),)


def place_of(statement: Statement) -> Place | None:
    if isinstance(statement, Loop):
        return "loop" if statement.carries else "grid"
    return "if" if isinstance(statement, If) else None


def places_of(around: Sequence[Statement]) -> list[Place]:
    return [place for place in map(place_of, around) if place]


def placed_statements(block: Block) -> Iterator[Placed[Statement]]:
    numbers = count()

    def visit(block: Block, around: tuple[Statement, ...]) -> Iterator[Placed[Statement]]:
        for position, statement in enumerate(block):
            yield Placed(statement, block, position, around, next(numbers))
            for inner in statement.blocks:
                yield from visit(inner, (*around, statement))

    return visit(block, ())


class Statements:
    """The statements of a body, by kind."""

    def __init__(self, body: Block) -> None:
        self.all = list(placed_statements(body))
        self._by_kind: dict[type, list[Any]] = defaultdict(list)
        for placed in self.all:
            self._by_kind[type(placed.statement)].append(placed)

    def placed(self, kind: type[S]) -> list[Placed[S]]:
        return self._by_kind[kind]

    def of(self, kind: type[S]) -> list[S]:
        return [placed.statement for placed in self._by_kind[kind]]


class Facts:
    def __init__(self, case: Case, kernel: Kernel, types: Mapping[str, Type], entry: Statements) -> None:
        self.case, self.kernel, self.types, self.entry = case, kernel, types, entry
        self.body = Statements(kernel.body)
        self.values: dict[str, Value] = {}
        self._answers: dict[Callable[[Facts], object], bool] = {}
        self._loops_begun = 0
        self._last_number = -1
        self._reads_into: dict[str, list[Use]] = defaultdict(list)
        self._follow_values(kernel.body, ())
        self._by_maker: dict[Maker, list[Value]] = defaultdict(list)
        for value in self.values.values():
            self._by_maker[value.made_by].append(value)

    def passes(self, test: Callable[["Facts"], object]) -> bool:
        """Many triggers and features ask the same, so it keeps the answers."""
        if test not in self._answers:
            self._answers[test] = bool(test(self))
        return self._answers[test]

    def placed(self, statement: Statement) -> Placed[Statement]:
        """Finds a statement of the kernel or of the orchestration function."""
        return self._by_identity[id(statement)]

    @cached_property
    def _by_identity(self) -> dict[int, Placed[Statement]]:
        return {id(each.statement): each for each in (*self.entry.all, *self.body.all)}

    @cached_property
    def parameters(self) -> dict[str, Tensor]:
        return {tensor.name: tensor for tensor in self.kernel.tensors}

    @cached_property
    def words(self) -> frozenset[str]:
        """These are the words for what it has that are quick to find: its options, and the kinds of all its parts."""
        case, values = self.case, self.values.values()
        words = {*self.ops, case.backend, case.planner, *case.variants, *case.options, self.kernel.style}
        words.update([value.made_by for value in values], [use.read_by for value in values for use in value.uses])
        words.update(*[kinds_of(each.statement) for each in (*self.body.all, *self.entry.all)])
        return frozenset(words)

    def made_by(self, *makers: Maker) -> list[Value]:
        return [value for maker in makers for value in self._by_maker[maker]]

    def flows(self, maker: Maker, *readers: Reader) -> bool:
        """Says whether a value of that maker is read by one of these."""
        return any(value.is_read_by(*readers) for value in self._by_maker[maker])

    def operands_of(self, value: Value) -> list[Value]:
        return [self.values[name] for name in value.statement.operands if name in self.values]

    def shape_of(self, tensor: str) -> Shape:
        """Returns the shape of a tensor of the orchestration function, or of a name that stands for one."""
        value = self.types.get(tensor)
        if isinstance(value, TensorValue):
            return value.shape
        return next(each.shape for each in self.case.tensors if each.name == tensor)

    @cached_property
    def ops(self) -> frozenset[str]:
        return frozenset(node.op for node in self.body.of(Apply))

    @cached_property
    def tiles(self) -> frozenset[Tile]:
        return frozenset(value.tile for value in self.values.values())

    @cached_property
    def calls(self) -> list[Placed[Call]]:
        """Returns where the orchestration function calls this kernel."""
        return [call for call in self.entry.placed(Call) if call.statement.kernel == self.kernel.name]

    @cached_property
    def use_counts(self) -> Counter[str]:
        return use_counts(self.kernel.body)

    @cached_property
    def arithmetic(self) -> list[Arith]:
        expressions = (expression for placed in self.body.all for expression in placed.statement.expressions)
        compound = (expression for expression in expressions if not isinstance(expression, int | str))
        return [part for expression in compound for part in subexpressions(expression) if isinstance(part, Arith)]

    def _follow_values(self, block: Block, around: tuple[Statement, ...]) -> None:
        for statement in block:
            self._last_number += 1
            here = _Point(statement, around, self._last_number)
            if isinstance(statement, Apply):
                family = FORMS[statement.op].family
                for position, name in enumerate(statement.args):
                    self._read(name, family, statement.name, here, position)
                self._made(statement.name, family, here)
            elif isinstance(statement, Load):
                self._made(statement.name, "load", here)
            elif isinstance(statement, Store):
                self._read(statement.value, "store", "", here)
                if statement.read_back:
                    self._made(statement.read_back, "load", here)
            elif isinstance(statement, Loop):
                self._follow_loop(statement, here)
            elif isinstance(statement, If):
                self._follow_branch(statement, here)
            elif isinstance(statement, Lanes):
                self._follow_lanes(statement, here)

    def _follow_loop(self, loop: Loop, start: "_Point") -> None:
        self._loops_begun += 1
        for position, carry in enumerate(loop.carries):
            self._read(carry.init, "init", carry.name, start, position)
            self._made(carry.name, "carry", start.inside(start.at))
        end = self._follow_block(loop.body, start)
        for position, carry in enumerate(loop.carries):
            self._read(carry.next, "next", carry.name, end, position)
            self._reads_into[carry.result] = self._reads_into[carry.name]
            self._made(carry.result, "result", start._replace(at=end.at))

    def _follow_branch(self, branch: If, start: "_Point") -> None:
        for arm, block in enumerate(branch.blocks):
            end = self._follow_block(block, start)
            for merge in branch.merges:
                self._read(merge.operands[arm], "yield", merge.name, end, arm)
        for merge in branch.merges:
            self._made(merge.name, "merge", start._replace(at=end.at))

    def _follow_lanes(self, lanes: Lanes, start: "_Point") -> None:
        for shard in lanes.shards:
            self._read(shard.value, "move", shard.name, start.inside(start.at))
            self._made(shard.name, "move", start.inside(start.at))
        end = self._follow_block(lanes.body, start)
        for rejoin in lanes.rejoins:
            self._read(rejoin.value, "move", rejoin.name, end)
            self._made(rejoin.name, "move", start._replace(at=end.at))

    def _follow_block(self, block: Block, start: "_Point") -> "_Point":
        """Returns the end of the block, which lies between its last statement and the next one."""
        self._follow_values(block, (*start.around, start.statement))
        return start.inside(self._last_number + 0.5)

    def _made(self, name: str, maker: Maker, point: "_Point") -> None:
        if isinstance(tile := self.types[name], Tile):
            statement, around, at = point
            inputs = self._reads_into[name]
            self.values[name] = Value(name, tile, maker, statement, around, self._loops_begun, (at, at), inputs)

    def _read(self, name: str, reader: Reader, into: str, point: "_Point", position: int = 0) -> None:
        if value := self.values.get(name):
            statement, around, at = point
            use = Use(value, reader, position, into, (at, at), statement, around, self._loops_begun)
            value.uses.append(use)
            self._reads_into[into].append(use)


class _Point(NamedTuple):
    statement: Statement
    around: tuple[Statement, ...]
    at: float

    def inside(self, at: float) -> "_Point":
        return _Point(self.statement, (*self.around, self.statement), at)


def without_aliases(value: Value) -> Value:
    while value.made_by == "alias":
        (value,) = value.operands
    return value


def facts_of(case: Case, types: Mapping[str, Type], kernels: Sequence[Kernel]) -> list[Facts]:
    entry = Statements(case.main)
    return [Facts(case, kernel, types, entry) for kernel in kernels]
