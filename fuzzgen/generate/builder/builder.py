"""The builder. It verifies and evaluates each statement as it is added, and `attempt` is its one way to undo.

A statement is evaluated in a few sample iterations of the loops around it. When a block ends, the finished statement
is evaluated again in the block around it. Only a call writes memory, so only then does a kernel run in full.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from random import Random
from typing import Protocol, TypeVar

from fuzzgen.generate.builder import blocks, kernels
from fuzzgen.generate.builder.cancellation import Terms
from fuzzgen.generate.builder.dullness import names_read, require_tight_bound
from fuzzgen.generate.builder.feature import Feature
from fuzzgen.generate.builder.policy import Policy, Settings
from fuzzgen.generate.builder.refusals import REFUSALS, Tally, require_interesting
from fuzzgen.generate.builder.state import Context, OpenBlock, Sample, State
from fuzzgen.generate.builder.tensors import Tensors
from fuzzgen.ir.case import Argument, Kernel, Style, Tensor
from fuzzgen.ir.index import Condition, Index, Scalar, value_of
from fuzzgen.ir.limits import Limits
from fuzzgen.ir.nodes import Apply, Let, Load, LoopKind, Read, Statement, Store, View, ViewKind
from fuzzgen.ir.rules.statements import check_statement
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.types import DType, Number, Shape, Space, Tile, Type, require
from fuzzgen.kernel_facts.facts import Facts
from fuzzgen.ops import FORMS
from fuzzgen.ops.numbers import FORMATS, Bounded
from fuzzgen.oracle.evaluator import Evaluator
from fuzzgen.oracle.memory import Memory
from fuzzgen.oracle.work import RememberedResults

T = TypeVar("T")

_RECENT = 8


class Guard(Protocol):
    """It keeps known bugs out of a case. Each method may raise `Avoided`."""

    def check_statement(self, statement: Statement) -> None: ...
    def repaired_kernel(self, kernel: Kernel) -> Kernel: ...

    def refuse_triggers(self, kernels: Sequence[Facts]) -> None: ...


class Builder:
    def __init__(self, rng: Random, limits: Limits, policy: Policy, settings: Settings) -> None:
        self.rng, self.limits, self.policy, self.settings = rng, limits, policy, settings
        self.tally = Tally()
        self.guard: Guard | None = None
        self.tensors = Tensors(rng, settings, self.name)
        self.types: dict[str, Type] = {}
        self.kernels: dict[str, Kernel] = {}
        self.arguments: dict[str, Argument] = {}
        self._remembered = RememberedResults()
        self.terms = Terms()
        scope = Scope(FORMS, limits, self.tensors.by_name, self.kernels, self.types)
        self.state = State(OpenBlock(scope, [Sample({}, Memory(self.tensors.contents))]))

    # What the case may use

    def has(self, *features: Feature) -> bool:
        """Says whether any of them is on."""
        return not self.policy.weights.keys().isdisjoint(features)

    def maybe(self, feature: Feature, probability: float = 0.5) -> bool:
        return feature in self.policy.weights and self.chance(probability)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def has_op(self, op: str, dtype: DType | None = None) -> bool:
        """Says whether the target has it in this style of kernel, and it is not turned off."""
        row = self.scope.ops.get(op)
        return row is not None and op not in self.settings.banned_ops and (dtype is None or dtype in row.dtypes)

    # The open block

    @property
    def block(self) -> OpenBlock:
        return self.state.block

    @property
    def scope(self) -> Scope:
        return self.state.block.scope

    @property
    def context(self) -> Context:
        return self.state.block.context

    def tile(self, name: str) -> Tile:
        return self.scope.tile(name)

    def tensor(self, name: str) -> Tensor:
        return self.scope.tensor(name)

    def samples_of(self, name: str) -> list[Bounded]:
        return [sample.frame[name] for sample in self.block.samples]

    def last_results_with(self, name: str, value: Bounded) -> list[Bounded]:
        """Returns what the last statement would give in the first sample, if that tile had this value."""
        statement, first = self.block.statements[-1], self.block.samples[0]
        frame = self._run(statement, first.with_values({name: value})).frame
        return [frame[each] for each in statement.results]

    def values_of(self, index: Index) -> list[int]:
        return [value_of(index, sample.frame) for sample in self.block.samples]

    def scalars(self, number: Number) -> list[str]:
        return [name for name in self.block.pool if self.types[name] is number]

    def unread_like(self, tile: Tile) -> list[str]:
        return [name for name in self.block.unread if self._is_like(name, tile)]

    def recent_like(self, tile: Tile) -> list[str]:
        """Returns the last few values of this type.

        Drawing from all would keep too many of a long kernel's tiles live.
        """
        return list(islice((name for name in reversed(self.block.pool) if self._is_like(name, tile)), _RECENT))

    def _is_like(self, name: str, tile: Tile) -> bool:
        return name in self.scope.visible and isinstance(other := self.types[name], Tile) and other.fits(tile)

    def name(self, prefix: str) -> str:
        number = self.state.names[prefix]
        self.state.names[prefix] = number + 1
        return f"{prefix}{number}"

    def argument(self, value: int | float) -> str:
        """Returns a new scalar parameter of the orchestration function, which gets this value."""
        name = self.name("s")
        self.arguments[name] = Argument(name, value)
        for block in (*self.state.enclosing, self.block):
            block.scope.define(name, self.scope.number(value))
            for sample in block.samples:
                sample.frame[name] = value
        return name

    # Statements

    def add(self, statement: Statement) -> None:
        """Raises one of `REFUSALS`."""
        block = self.block
        check_statement(statement, block.scope, block.loop)
        if self.guard:
            self.guard.check_statement(statement)
        self.terms.add(statement)
        if block.scope.in_entry:
            block.samples = [
                self._run(statement, Sample(dict(each.frame), each.memory.fork())) for each in block.samples
            ]
        elif statement.results:
            for sample in block.samples:
                self._run(statement, sample)
        read = names_read(statement, [sample.frame for sample in block.samples])
        block.unread = [name for name in block.unread if name not in read]
        for name in statement.results:
            block.pool.append(name)
            if isinstance(tile := self.types[name], Tile):
                require(tile.dtype not in self.settings.banned_dtypes, "it needs a dtype that is turned off")
                self._check_bound(name, tile)
                block.unread.append(name)
        block.statements.append(statement)

    def apply(
        self,
        op: str,
        *args: str,
        scalar: Scalar | None = None,
        shape: Shape = (),
        offsets: tuple[Index, ...] = (),
        dtype: DType | None = None,
    ) -> str:
        require(op not in self.settings.banned_ops, "it needs an op that is turned off")
        name = self.name("v")
        self.add(Apply(name, op, args, scalar, shape, offsets, dtype))
        self.state.ops += 1
        return name

    def load(
        self,
        tensor: Tensor,
        offsets: tuple[Index, ...],
        shape: Shape,
        valid: tuple[Index, ...] | None = None,
        space: Space = Space.VECTOR,
    ) -> str:
        name = self.name("v")
        self.add(Load(name, tensor.name, offsets, shape, None if valid == shape else valid, space))
        return name

    def store(self, value: str, tensor: Tensor, offsets: tuple[Index, ...], atomic: bool = False) -> None:
        self.add(Store(value, tensor.name, offsets, atomic))

    def let(self, value: Index) -> str:
        name = self.name("n")
        self.add(Let(name, value))
        return name

    def read(self, tensor: Tensor, *offsets: Index) -> str:
        name = self.name("n")
        self.add(Read(name, tensor.name, offsets))
        return name

    # Blocks

    def kernel(
        self, style: Style = "function", pattern: str = "", blocks: Index | None = None
    ) -> AbstractContextManager[kernels.OpenKernel]:
        """When the block ends, `call` of what it gives is a statement that the orchestration function can add."""
        self._remembered = RememberedResults()
        return kernels.kernel(self, style, pattern, blocks)

    def loop(
        self,
        stop: Index,
        start: Index = 0,
        step: int = 1,
        kind: LoopKind = "range",
        carry: Sequence[str] = (),
        in_place: bool = False,
        may_jump: bool = False,
    ) -> AbstractContextManager[blocks.OpenLoop]:
        """`carry` has the initial values. With `in_place`, ops of the body overwrite them."""
        return blocks.loop(self, blocks.Range(start, stop, step), kind, carry, in_place, may_jump)

    def branch(self, condition: Condition, guard: bool = False) -> AbstractContextManager[blocks.OpenBranch]:
        """Both arms must be valid in every iteration, unless the branch is a `guard` for what its arms do."""
        return blocks.branch(self, condition, guard)

    def view(
        self,
        tensor: Tensor,
        shape: Shape,
        offsets: tuple[Index, ...] = (),
        kind: ViewKind = "slice",
        valid_columns: Index | None = None,
    ) -> AbstractContextManager[Tensor]:
        return blocks.view(self, View(self.name("w"), tensor.name, shape, offsets, (), kind, (), valid_columns))

    @contextmanager
    def inside(self, block: OpenBlock) -> Iterator[None]:
        """Statements go to `block` for a while. After a refusal, it is the undo that closes it."""
        self.state.enclosing.append(self.state.block)
        self.state.block = block
        yield
        self.state.block = self.state.enclosing.pop()

    # Undo

    def attempt(self, generator: str, build: Callable[[], T]) -> T | None:
        """Returns what it builds. If it is refused instead, nothing of it is left, and the tally says why."""
        before = self.state.copy()
        self.state.runs[generator] += 1
        try:
            result = build()
        except REFUSALS as refusal:
            self.state = before
            self.tally.count(generator, refusal)
            return None
        self.tally.count(generator, None)
        return result

    def _run(self, statement: Statement, sample: Sample) -> Sample:
        Evaluator(self.types, self.kernels, sample.memory, self._remembered).step(statement, sample.frame)
        return sample

    def _check_bound(self, name: str, tile: Tile) -> None:
        samples, format = self.samples_of(name), FORMATS[tile.dtype]
        self.state.looseness = max(self.state.looseness, format.looseness)
        if self.settings.exact:
            require_interesting(all(sample.error is None for sample in samples), "the result is not exact")
        require_tight_bound(samples[0], format, self.state.looseness)
