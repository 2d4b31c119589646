"""One kernel of a case as facts: where each statement stands, what made each tile, and what reads it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

from fuzzgen.ir.case import Case, Kernel
from fuzzgen.ir.index import Arith, subexpressions
from fuzzgen.ir.limits import Family
from fuzzgen.ir.nodes import Apply, Block, Call, If, Lanes, Load, Loop, Statement, Store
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

VIEWS: tuple[Family, ...] = ("slice", "reshape", "transpose")


@dataclass(frozen=True, eq=False)
class Placed(Generic[S]):
    """A statement, and where it stands."""

    statement: S
    block: Block
    position: int
    around: tuple[Statement, ...]
    """The statements that enclose it, the outermost first."""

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
    read_by: Reader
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
    uses: list[Use] = field(default_factory=list)

    @property
    def op(self) -> str | None:
        return self.statement.op if isinstance(self.statement, Apply) else None

    @property
    def places(self) -> list[Place]:
        return places_of(self.around)

    def is_read_by(self, *readers: Reader) -> bool:
        return any(use.read_by in readers for use in self.uses)

    def comes_from_outside(self, use: Use) -> bool:
        """Whether it was made outside the block in which it is read."""
        return len(self.around) < len(use.around)


def place_of(statement: Statement) -> Place | None:
    if isinstance(statement, Loop):
        return "loop" if statement.carries else "grid"
    return "if" if isinstance(statement, If) else None


def places_of(around: Sequence[Statement]) -> list[Place]:
    return [place for place in map(place_of, around) if place]


def placed_statements(block: Block, around: tuple[Statement, ...] = ()) -> Iterator[Placed[Statement]]:
    for position, statement in enumerate(block):
        yield Placed(statement, block, position, around)
        for inner in statement.blocks:
            yield from placed_statements(inner, (*around, statement))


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
        self._follow_values(kernel.body, ())
        self._by_maker: dict[Maker, list[Value]] = defaultdict(list)
        for value in self.values.values():
            self._by_maker[value.made_by].append(value)

    def passes(self, test: Callable[["Facts"], object]) -> bool:
        """Many triggers and features ask the same, so it keeps the answers."""
        if test not in self._answers:
            self._answers[test] = bool(test(self))
        return self._answers[test]

    def __getstate__(self) -> dict[str, object]:
        """The tests are functions, which cannot go to another process."""
        return vars(self) | {"_answers": {}}

    def made_by(self, *makers: Maker) -> list[Value]:
        return [value for maker in makers for value in self._by_maker[maker]]

    def flows(self, maker: Maker, *readers: Reader) -> bool:
        """Whether a value of that maker is read by one of these."""
        return any(value.is_read_by(*readers) for value in self._by_maker[maker])

    def operands_of(self, value: Value) -> list[Value]:
        return [self.values[name] for name in value.statement.operands if name in self.values]

    def shape_of(self, tensor: str) -> Shape:
        """Of a tensor of the entry, or of a name that stands for one."""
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
        """Where the entry calls this kernel."""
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
            if isinstance(statement, Apply):
                family = FORMS[statement.op].family
                for name in statement.args:
                    self._read(name, family, statement, around)
                self._made(statement.name, family, statement, around)
            elif isinstance(statement, Load):
                self._made(statement.name, "load", statement, around)
            elif isinstance(statement, Store):
                self._read(statement.value, "store", statement, around)
                if statement.read_back:
                    self._made(statement.read_back, "load", statement, around)
            elif statement.blocks:
                self._follow_compound(statement, around)

    def _follow_compound(self, statement: Statement, around: tuple[Statement, ...]) -> None:
        inside = (*around, statement)
        carries = statement.carries if isinstance(statement, Loop) else ()
        self._loops_begun += isinstance(statement, Loop)
        for carry in carries:
            self._read(carry.init, "init", statement, around)
            self._made(carry.name, "carry", statement, inside)
        for shard in statement.shards if isinstance(statement, Lanes) else ():
            self._read(shard.value, "move", statement, inside)
            self._made(shard.name, "move", statement, inside)
        for block in statement.blocks:
            self._follow_values(block, inside)
        for rejoin in statement.rejoins if isinstance(statement, Lanes) else ():
            self._read(rejoin.value, "move", statement, inside)
            self._made(rejoin.name, "move", statement, around)
        for carry in carries:
            self._read(carry.next, "next", statement, inside)
            self._made(carry.result, "result", statement, around)
        for merge in statement.merges if isinstance(statement, If) else ():
            self._read(merge.then, "yield", statement, inside)
            self._read(merge.orelse, "yield", statement, inside)
            self._made(merge.name, "merge", statement, around)

    def _made(self, name: str, maker: Maker, statement: Statement, around: tuple[Statement, ...]) -> None:
        if isinstance(tile := self.types[name], Tile):
            self.values[name] = Value(name, tile, maker, statement, around, self._loops_begun)

    def _read(self, name: str, reader: Reader, statement: Statement, around: tuple[Statement, ...]) -> None:
        if name in self.values:
            self.values[name].uses.append(Use(reader, statement, around, self._loops_begun))


def without_aliases(value: Value, facts: Facts) -> Value:
    while value.made_by == "alias":
        (value,) = facts.operands_of(value)
    return value


def facts_of(case: Case, types: Mapping[str, Type], kernels: Sequence[Kernel]) -> list[Facts]:
    entry = Statements(case.main)
    return [Facts(case, kernel, types, entry) for kernel in kernels]
