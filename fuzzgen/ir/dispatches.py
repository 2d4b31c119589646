"""Cuts the orchestration function of a case for several ranks into what the host starts, one after another."""

from dataclasses import dataclass
from itertools import groupby

from fuzzgen.ir.case import Case, Role, Tensor
from fuzzgen.ir.communication import Collective, HostStatement, RankNumber
from fuzzgen.ir.dataflow import tensor_traffic
from fuzzgen.ir.index import Index, substitute
from fuzzgen.ir.nodes import Block, Let
from fuzzgen.ir.walk import use_counts


@dataclass(frozen=True)
class Dispatch:
    body: Block
    tensors: tuple[Tensor, ...]
    """Those that it uses, with the roles that they have in it. Only one that it creates itself is scratch."""

    @property
    def parameters(self) -> list[Tensor]:
        return [tensor for tensor in self.tensors if tensor.role is not Role.SCRATCH]

    def split(self, rank: Index = "rank", count: Index = "count") -> tuple[dict[str, Index], Block]:
        """Returns the scalars that the host works out from the rank and the rank count, and the other statements."""
        known: dict[str, Index] = {}
        for statement in self.body:
            if isinstance(statement, RankNumber):
                known[statement.name] = rank if statement.which == "index" else count
            elif isinstance(statement, Let) and statement.uses and known.keys() >= set(statement.uses):
                known[statement.name] = substitute(statement.value, known)
        rest = tuple(each for each in self.body if known.keys().isdisjoint(each.results))
        uses = use_counts(rest)
        return {name: value for name, value in known.items() if uses[name]}, rest


def host_steps(case: Case) -> list[Dispatch | Collective]:
    steps: list[Dispatch | Collective] = []
    has_data = {tensor.name for tensor in case.tensors if tensor.fill or tensor.is_window}
    for is_on_host, group in groupby(case.main, lambda statement: isinstance(statement, HostStatement)):
        body = tuple(group)
        if is_on_host:
            steps += [statement for statement in body if isinstance(statement, Collective)]
        else:
            written = tensor_traffic(case, body).written
            steps.append(Dispatch(body, _tensors_of(body, case, written, has_data)))
            has_data |= written
    return steps


def _tensors_of(body: Block, case: Case, written: set[str], has_data: set[str]) -> tuple[Tensor, ...]:
    uses, all_uses = use_counts(body), use_counts(case.main)

    def with_its_role(tensor: Tensor) -> Tensor:
        if tensor.role is Role.SCRATCH and not tensor.is_window and uses[tensor.name] == all_uses[tensor.name]:
            return tensor
        if tensor.name not in written:
            return tensor.as_parameter(Role.INPUT)
        return tensor.as_parameter(Role.INOUT if tensor.name in has_data else Role.OUTPUT)

    return tuple(with_its_role(tensor) for tensor in case.tensors if uses[tensor.name])


def made_by_the_host(case: Case) -> list[Tensor]:
    """Returns the scratch tensors that go from one dispatch to another, apart from windows."""
    passed = {tensor.name for step in host_steps(case) if isinstance(step, Dispatch) for tensor in step.parameters}
    return [each for each in case.tensors if each.role is Role.SCRATCH and not each.is_window and each.name in passed]
