"""Cuts the orchestration function of a case for several ranks into what the host starts, one after another."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from fuzzgen.ir.case import Case, Role, Tensor
from fuzzgen.ir.communication import Collective, HostStatement, RankNumber
from fuzzgen.ir.dataflow import tensor_traffic
from fuzzgen.ir.index import Index, substitute
from fuzzgen.ir.nodes import Block, If, Let, Loop, Statement
from fuzzgen.ir.walk import defined_names, use_counts, walk


class Parts(NamedTuple):
    """The host works out the scalars that depend only on the rank, the number of ranks and the round."""

    on_host: Block
    """The branches that it needs for them."""
    told: dict[str, Index]
    on_chip: Block


@dataclass(frozen=True)
class Dispatch:
    body: Block
    tensors: tuple[Tensor, ...]
    """Those that it uses, with the roles that they have in it. Only one that it creates itself is scratch."""
    round: str | None = None
    """The index of the host's loop around it."""

    @property
    def parameters(self) -> list[Tensor]:
        return [tensor for tensor in self.tensors if tensor.role is not Role.SCRATCH]

    def split(self, rank: Index = "rank", count: Index = "count") -> Parts:
        known: dict[str, Index] = {self.round: self.round} if self.round else {}
        branches = []
        for statement in self.body:
            if isinstance(statement, RankNumber):
                known[statement.name] = rank if statement.which == "index" else count
            elif known and _only_computes_from(statement, known):
                if isinstance(statement, Let):
                    known[statement.name] = substitute(statement.value, known)
                else:
                    branches.append(statement.renamed(known))
                    known |= {name: name for name in statement.results}
        rest = tuple(each for each in self.body if known.keys().isdisjoint(each.results))
        uses = use_counts(rest)
        return Parts(tuple(branches), {name: value for name, value in known.items() if uses[name]}, rest)


def _only_computes_from(statement: Statement, scalars: dict[str, Index]) -> bool:
    block = (statement,)
    if not statement.results or not all(isinstance(each, Let | If) for each in walk(block)):
        return False
    needed = use_counts(block).keys() - set(defined_names(block))
    return bool(needed) and needed <= scalars.keys()


class HostStep(NamedTuple):
    action: Dispatch | Collective
    loop: Loop | None
    """The host's loop that it stands in."""


def is_host_loop(statement: Statement) -> bool:
    return isinstance(statement, Loop) and any(isinstance(each, HostStatement) for each in statement.body)


def host_steps(case: Case) -> list[HostStep]:
    has_data = {tensor.name for tensor in case.tensors if tensor.fill or tensor.is_window}
    all_uses = use_counts(case.main)

    def dispatch(body: Block, loop: Loop | None) -> Dispatch:
        uses, written = use_counts(body), tensor_traffic(case, body).written

        def with_its_role(tensor: Tensor) -> Tensor:
            is_only_here = uses[tensor.name] == all_uses[tensor.name] and not loop
            if tensor.role is Role.SCRATCH and not tensor.is_window and is_only_here:
                return tensor
            if tensor.name not in written:
                return tensor.as_parameter(Role.INPUT)
            return tensor.as_parameter(Role.INOUT if loop or tensor.name in has_data else Role.OUTPUT)

        tensors = tuple(with_its_role(tensor) for tensor in case.tensors if uses[tensor.name])
        has_data.update(written)
        return Dispatch(body, tensors, loop.index if loop else None)

    def steps_of(block: Block, loop: Loop | None) -> Iterator[HostStep]:
        for is_on_host, group in groupby(block, lambda each: isinstance(each, HostStatement) or is_host_loop(each)):
            if not is_on_host:
                yield HostStep(dispatch(tuple(group), loop), loop)
                continue
            for statement in group:
                if isinstance(statement, Loop):
                    yield from steps_of(statement.body, statement)
                elif isinstance(statement, Collective):
                    yield HostStep(statement, loop)

    return list(steps_of(case.main, None))


def dispatches_of(case: Case) -> list[Dispatch]:
    return [action for action, _ in host_steps(case) if isinstance(action, Dispatch)]


def made_by_the_host(case: Case) -> list[Tensor]:
    """Returns the scratch tensors that go from one dispatch to another, apart from windows."""
    passed = {tensor.name for dispatch in dispatches_of(case) for tensor in dispatch.parameters}
    return [each for each in case.tensors if each.role is Role.SCRATCH and not each.is_window and each.name in passed]
