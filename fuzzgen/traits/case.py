"""The traits of each kernel of a case, with those of its calls and of the case's options."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from fuzzgen.ir.index import variables
from fuzzgen.ir.nodes import Block, Call, Case, If, Kernel, Loop, Role
from fuzzgen.ir.types import Type
from fuzzgen.ir.walk import blocks
from fuzzgen.traits.kernel import kernel_traits

Trigger = frozenset[str]
"""Traits that must all show in one kernel. One that starts with `!` must not."""


def traits_by_kernel(case: Case, types: Mapping[str, Type], kernels: Iterable[Kernel]) -> list[frozenset[str]]:
    shared = {*case.respellings}
    shared.update(f"{key}:{value}" for key, value in (("backend", case.backend), ("planner", case.planner)) if value)
    if len(case.kernels) > 1:
        shared.add("several_kernels")
    calls = _call_traits(case)
    return [frozenset(shared | calls[kernel.name] | kernel_traits(kernel, types)) for kernel in kernels]


def triggers(trigger: Trigger, traits: frozenset[str]) -> bool:
    return all(trait[1:] not in traits if trait[0] == "!" else trait in traits for trait in trigger)


def _call_traits(case: Case) -> dict[str, set[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    sites: Counter[str] = Counter()
    writers: dict[str, set[str]] = defaultdict(set)
    scratch = {tensor.name for tensor in case.tensors if tensor.role is Role.SCRATCH}
    arguments = {argument.name for argument in case.arguments}

    def visit(block: Block, inside: frozenset[str]) -> None:
        for statement in block:
            if isinstance(statement, Call):
                traits, kernel = found[statement.kernel], case.kernel(statement.kernel)
                traits |= inside
                sites[kernel.name] += 1
                if any(arguments.intersection(variables(scalar)) for scalar in statement.scalars):
                    traits.add("entry_scalars")
                for name, parameter in zip(statement.tensors, kernel.tensors, strict=True):
                    if name != parameter.name:
                        traits.add("renamed_argument")
                    if name in scratch:
                        traits.add("reads_scratch" if parameter.role is Role.INPUT else "writes_scratch")
                        if parameter.role is not Role.INPUT and "call_branch" not in inside:
                            writers[name].add(kernel.name)
            elif isinstance(statement, Loop | If):
                here = {"call_branch"} if isinstance(statement, If) else {"call_loop", f"call_loop:{statement.kind}"}
                for inner in blocks(statement):
                    visit(inner, inside | here)

    visit(case.main, frozenset())
    for name in (name for name, count in sites.items() if count > 1):
        found[name].add("called_twice")
    for name in (name for names in writers.values() if len(names) > 1 for name in names):
        found[name].add("scratch_sources")
    return found
