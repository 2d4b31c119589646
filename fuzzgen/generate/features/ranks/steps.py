"""Makes the kernels of an exchange, and their calls."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.kernels import parameters_of
from fuzzgen.ir.case import Case, Kernel, ScalarParameter, Style
from fuzzgen.ir.communication import RankNumber, Wait
from fuzzgen.ir.index import Arith, substitute, variables
from fuzzgen.ir.nodes import Block, Call, Let, Load, Statement
from fuzzgen.ir.types import Number
from fuzzgen.ir.walk import find, rewrite, use_counts

_TENSOR_STYLES: tuple[Style, ...] = ("scope", "tensors", "inline")


class Steps:
    """It gathers statements for one place in the orchestration function."""

    def __init__(self, b: Builder, case: Case) -> None:
        self._builder, self._case = b, case
        self._statements: list[Statement] = []

    def add(self, *statements: Statement) -> None:
        self._statements += statements

    def call(self, statements: Sequence[Statement], scalars: Mapping[str, str] | None = None) -> Call:
        """Returns the call of a new kernel. What its scalars need is added at once."""
        b, body, passed = self._builder, tuple(statements), dict(scalars or {})
        if any(wait.is_deferred for wait in find(body, Wait)) or b.chance(0.3):
            body = self._told_by_the_host(body, passed)
        tensors, returns = parameters_of(b, {each.name: each for each in self._case.tensors}, body)
        needs_tiles = any(load.peer is not None for load in find(body, Load))
        style = "function" if needs_tiles or b.chance(0.6) else b.rng.choice(_TENSOR_STYLES)
        parameters = tuple(ScalarParameter(name, Number.INDEX) for name in passed)
        kernel = Kernel(b.name("kernel"), tensors, body, returns, parameters, style if returns else "scope")
        self._case = replace(self._case, kernels=(*self._case.kernels, kernel))
        return Call(kernel.name, tuple(each.name for each in tensors), tuple(passed.values()))

    def _told_by_the_host(self, body: Block, passed: dict[str, str]) -> Block:
        """The rank, the number of ranks and each neighbour become parameters, which `passed` gains."""
        name, asked = self._builder.name, find(body, RankNumber)
        outer = {each.name: name("n") for each in asked}
        self.add(*(RankNumber(outer[each.name], each.which) for each in asked))

        def told(statement: Statement) -> Statement | None:
            for position, index in enumerate(statement.expressions):
                if isinstance(index, Arith) and index.op == "%" and outer.keys() >= set(variables(index)):
                    self.add(neighbour := Let(name("n"), substitute(index, outer)))
                    passed[parameter := name("n")] = neighbour.name
                    statement = statement.with_expression(position, parameter)
            return None if isinstance(statement, RankNumber) else statement

        body = rewrite(body, told)
        uses = use_counts(body)
        passed |= {own: given for own, given in outer.items() if uses[own]}
        return body

    def inserted(self, position: int) -> Case:
        main = self._case.main
        return replace(self._case, main=(*main[:position], *self._statements, *main[position:]))
