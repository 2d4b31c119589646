"""Loops, branches and views under construction. Each is a `with` block of the builder."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from fuzzgen.generate.builder.state import OpenBlock, Sample
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.index import Condition, Index, arith, value_of
from fuzzgen.ir.nodes import Block, Carry, If, Jump, JumpKind, Loop, LoopKind, Merge, View
from fuzzgen.ir.rules.control import enter_loop
from fuzzgen.ir.rules.entry import enter_view
from fuzzgen.ir.types import require
from fuzzgen.oracle.frames import region_of, value_named

if TYPE_CHECKING:
    from fuzzgen.generate.builder.builder import Builder

T = TypeVar("T")

_MOST_SAMPLES = 32


class Range(NamedTuple):
    start: Index
    stop: Index
    step: int

    def at(self, sample: Sample) -> range:
        return range(value_of(self.start, sample.frame), value_of(self.stop, sample.frame), self.step)

    def count_from_zero(self, index: str) -> Index:
        """Returns the number of the iteration. It subtracts before it divides only where it must."""
        if self.step < 0:
            return arith("//", arith("-", self.start, index), -self.step)
        if isinstance(self.start, int) and self.step > 1:
            return arith("-", arith("//", index, self.step), self.start // self.step)
        return arith("//", arith("-", index, self.start), self.step)


@dataclass
class OpenLoop:
    _builder: Builder
    index: str
    _carries: tuple[Carry, ...]

    @property
    def values(self) -> list[str]:
        """Returns the carried values, as the body sees them."""
        return [carry.name for carry in self._carries]

    @property
    def value(self) -> str:
        return self._carries[0].name

    @property
    def results(self) -> list[str]:
        return [carry.result for carry in self._carries]

    @property
    def result(self) -> str:
        return self._carries[0].result

    def next(self, *values: str) -> None:
        """Sets what the next iteration starts with."""
        self._carries = tuple(replace(carry, next=value) for carry, value in zip(self._carries, values, strict=True))

    def jump(self, kind: JumpKind, condition: Condition, values: Sequence[str] | None = None) -> None:
        """Without `values`, the carried values stay as they are."""
        self._builder.add(Jump(kind, condition, tuple(self.values if values is None else values)))


@contextmanager
def loop(
    b: Builder, bounds: Range, kind: LoopKind, inits: Sequence[str], in_place: bool, may_jump: bool
) -> Iterator[OpenLoop]:
    carries = tuple(Carry(name := b.name("c"), init, name, b.name("r")) for init in inits)
    header = Loop(b.name("i"), *bounds, (), carries, kind)
    scope = enter_loop(header, b.scope, overwritten=carries if in_place else ())
    counts = [len(bounds.at(sample)) for sample in b.block.samples]
    most, outer = max(*counts, 1), b.context
    context = replace(
        outer,
        indices=(*outer.indices, header.index),
        iteration=arith("+", arith("*", outer.iteration, most), bounds.count_from_zero(header.index)),
        iterations=outer.iterations * most,
        depth=outer.depth + bool(carries),
        skippable=outer.skippable or may_jump or min(counts) < most,
    )
    body = OpenBlock(scope, _loop_samples(b.block.samples, header, bounds), context, header)
    body.pool = [*b.block.pool, *header.locals]
    opened = OpenLoop(b, header.index, carries)
    with b.inside(body):
        yield opened
        statements = tuple(b.block.statements)
    b.add(replace(header, body=statements, carries=opened._carries))


def _loop_samples(outer: list[Sample], header: Loop, bounds: Range) -> list[Sample]:
    """Later iterations of a loop that carries values depend on its body, so it shows only its first."""
    iterations: list[tuple[Sample, int]] = []
    for sample in outer:
        indices = bounds.at(sample)
        iterations += [(sample, index) for index in ([indices.start] if header.carries else indices)]
    require(iterations, "nothing can be built in a loop that never runs")
    return [
        sample.with_values(
            {header.index: index} | {carry.name: value_named(carry.init, sample.frame) for carry in header.carries}
        )
        for sample, index in spread(iterations)
    ]


def spread(items: list[T]) -> list[T]:
    """Returns as many of them as a block has samples, evenly spaced, with the first and the last."""
    if len(items) <= _MOST_SAMPLES:
        return items
    return [items[number * (len(items) - 1) // (_MOST_SAMPLES - 1)] for number in range(_MOST_SAMPLES)]


@dataclass
class OpenBranch:
    """It starts in its first arm."""

    _builder: Builder
    _second_arm: OpenBlock
    _first_arm: Block | None = None
    _first_values: tuple[str, ...] = ()
    _merges: tuple[Merge, ...] = ()

    @property
    def results(self) -> list[str]:
        return [merge.name for merge in self._merges]

    @property
    def result(self) -> str:
        return self._merges[0].name

    def then(self, *values: str) -> None:
        """Ends the first arm, which gives these values, and starts the second."""
        self._first_arm, self._first_values = tuple(self._builder.block.statements), values
        self._builder.state.block = self._second_arm

    def otherwise(self, *values: str) -> None:
        """Sets the values that the second arm gives."""
        pairs = zip(self._first_values, values, strict=True)
        self._merges = tuple(Merge(self._builder.name("m"), *pair) for pair in pairs)


@contextmanager
def branch(b: Builder, condition: Condition, guard: bool) -> Iterator[OpenBranch]:
    def arm(taken: bool) -> OpenBlock:
        samples = [each for each in b.block.samples if not guard or bool(value_of(condition, each.frame)) == taken]
        context = replace(b.context, depth=b.context.depth + 1, skippable=True)
        return OpenBlock(b.scope.copy(), [each.with_values({}) for each in samples], context, pool=list(b.block.pool))

    first_arm, opened = arm(True), OpenBranch(b, arm(False))
    require(first_arm.samples, "no iteration passes the guard")
    with b.inside(first_arm):
        yield opened
        if opened._first_arm is None:
            opened.then()
        second_arm = tuple(b.block.statements)
    b.add(If(condition, opened._first_arm or (), second_arm, opened._merges))


@contextmanager
def view(b: Builder, header: View) -> Iterator[Tensor]:
    scope = enter_view(header, b.scope)
    samples = [each.with_values({header.name: region_of(header, each.frame)}) for each in b.block.samples]
    with b.inside(OpenBlock(scope, samples, b.context, pool=list(b.block.pool))):
        yield scope.tensor(header.name)
        body = tuple(b.block.statements)
    b.add(replace(header, body=body))
