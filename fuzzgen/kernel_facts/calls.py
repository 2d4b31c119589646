"""Checks on how the orchestration function calls a kernel, used to recognise features."""

from collections.abc import Iterator

from fuzzgen.ir.case import Role, Tensor
from fuzzgen.ir.nodes import Call, Loop, LoopKind
from fuzzgen.kernel_facts.facts import Facts, Placed


def loops_around_calls(facts: Facts) -> set[LoopKind]:
    return {outer.kind for call in facts.calls for outer in call.around if isinstance(outer, Loop)}


def _arguments(call: Placed[Call], facts: Facts) -> Iterator[tuple[str, Tensor]]:
    """Returns each tensor that the call passes, with its parameter."""
    return zip(call.statement.tensors, facts.case.kernel(call.statement.kernel).tensors, strict=True)


def _scratch_tensors(call: Placed[Call], facts: Facts, *, written: bool) -> set[str]:
    scratch = {tensor.name for tensor in facts.case.tensors if tensor.role is Role.SCRATCH}
    return scratch & {name for name, parameter in _arguments(call, facts) if parameter.role.is_result == written}


def shares_a_scratch_tensor(facts: Facts) -> bool:
    """Says whether another kernel writes a scratch tensor that this one writes. The arms of a branch do not count."""
    own: set[str] = set()
    others: set[str] = set()
    for call in facts.entry.placed(Call):
        if "if" not in call.places:
            written = own if call.statement.kernel == facts.kernel.name else others
            written |= _scratch_tensors(call, facts, written=True)
    return bool(own & others)


def reorders_its_returns(facts: Facts) -> bool:
    kernel = facts.kernel
    return list(kernel.returns) != [tensor.name for tensor in kernel.tensors if tensor.role.is_result]
