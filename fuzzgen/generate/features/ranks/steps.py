"""Makes the kernels of an exchange, and their calls."""

from collections.abc import Sequence
from dataclasses import replace

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.kernels import parameters_of
from fuzzgen.generate.features.control_flow.loops import WHILE_LOOP
from fuzzgen.ir.case import Case, Kernel, ScalarParameter, Style
from fuzzgen.ir.communication import NextDispatch, RankNumber, Wait
from fuzzgen.ir.index import Arith, Condition, Index, substitute, variables
from fuzzgen.ir.nodes import Block, Call, If, Let, Load, Loop, LoopKind, Merge, Statement
from fuzzgen.ir.types import Number
from fuzzgen.ir.walk import find, rename, rewrite, use_counts

_TENSOR_STYLES: tuple[Style, ...] = ("scope", "tensors", "inline")


class Steps:
    """It gathers statements for one place in the orchestration function."""

    def __init__(self, b: Builder, case: Case) -> None:
        self._builder, self._case = b, case
        self._statements: list[Statement] = []

    def add(self, *statements: Statement) -> None:
        self._statements += statements

    def repeat_on_the_host(self, index: str, rounds: int) -> None:
        kind: LoopKind = "while" if self._builder.maybe(WHILE_LOOP) else "range"
        self._statements = [Loop(index, 0, rounds, 1, (NextDispatch(), *self._statements), kind=kind)]

    def call(self, statements: Sequence[Statement], index: str | None = None) -> Call:
        """Returns the call of a new kernel, in a loop with that index. What its scalars need is added at once."""
        b, body, passed = self._builder, tuple(statements), {}
        if index and use_counts(body)[index]:
            passed[own := b.name("i")] = index
            body = rename(body, {index: own})
        if any(wait.is_deferred for wait in find(body, Wait)) or b.chance(0.5):
            body = self._told_by_the_host(body, passed)
        tensors, returns = parameters_of(b, {each.name: each for each in self._case.tensors}, body)
        needs_tiles = any(load.peer is not None for load in find(body, Load))
        style = "function" if needs_tiles or b.chance(0.6) else b.rng.choice(_TENSOR_STYLES)
        parameters = tuple(ScalarParameter(name, Number.INDEX) for name in passed)
        kernel = Kernel(b.name("kernel"), tensors, body, returns, parameters, style if returns else "scope")
        self._case = replace(self._case, kernels=(*self._case.kernels, kernel))
        return Call(kernel.name, tuple(each.name for each in tensors), tuple(passed.values()))

    def _told_by_the_host(self, body: Block, passed: dict[str, str]) -> Block:
        """The rank, the number of ranks and what follows from those become parameters, which `passed` gains."""
        name, asked = self._builder.name, find(body, RankNumber)
        outer = {each.name: name("n") for each in asked}
        self.add(*(RankNumber(outer[each.name], each.which) for each in asked))
        rank = next((outer[each.name] for each in asked if each.which == "index"), None)

        def told(statement: Statement) -> Statement | None:
            for position, index in enumerate(statement.expressions):
                if isinstance(index, Arith) and outer.keys() >= set(variables(index)):
                    passed[parameter := name("n")] = self._worked_out(substitute(index, outer), rank)
                    statement = statement.with_expression(position, parameter)
            return None if isinstance(statement, RankNumber) else statement

        body = rewrite(body, told)
        uses = use_counts(body)
        passed |= {own: given for own, given in outer.items() if uses[own]}
        return body

    def _worked_out(self, index: Index, rank: str | None) -> str:
        """Returns the name of the value. A branch may treat one rank apart."""
        b = self._builder
        general = Let(b.name("n"), index)
        if not rank or b.chance(0.5):
            self.add(general)
            return general.name
        one = b.rng.randrange(self._case.ranks)
        apart = Let(b.name("n"), substitute(index, {rank: one}))
        test, then, orelse = b.rng.choice(
            (
                (Condition("==", rank, one), apart, general),
                (Condition("!=", rank, one), general, apart),
                (Condition("and", Condition(">=", rank, one), Condition("<=", rank, one)), apart, general),
                (Condition("or", Condition("<", rank, one), Condition(">", rank, one)), general, apart),
            )
        )
        self.add(If(test, (then,), (orelse,), (merge := Merge(b.name("r"), then.name, orelse.name),)))
        return merge.name

    def inserted(self, position: int) -> Case:
        main = self._case.main
        return replace(self._case, main=(*main[:position], *self._statements, *main[position:]))
