"""Fixes what an edit leaves behind: dead values, unused parameters, and tensors whose role has changed."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from zlib import crc32

from fuzzgen.generate.program import Program, validate
from fuzzgen.ir.case import Case, Fill, Kernel, Role, Tensor
from fuzzgen.ir.communication import Wait
from fuzzgen.ir.dataflow import Traffic, tensor_traffic
from fuzzgen.ir.edits import rewrite_case
from fuzzgen.ir.liveness import without_dead_code
from fuzzgen.ir.nodes import Block, Call, Statement
from fuzzgen.ir.types import Invalid
from fuzzgen.ir.walk import defined_names, find, rename, rewrite, tensors_written
from fuzzgen.oracle.evaluate import PartlyWritten

Prune = Callable[[Block, set[str]], Block]

_TENSOR_PREFIXES = {Role.INPUT: "x", Role.SCRATCH: "t", Role.OUTPUT: "out", Role.INOUT: "out"}


def first_values(name: str) -> Fill:
    """Small positive integers are in every op's domain and exact in every dtype."""
    return Fill("integers", crc32(name.encode()) % 1000, (1, 9))


def cleaned(case: Case, prune: Prune = without_dead_code) -> Case:
    kernels = {kernel.name: _cleaned_kernel(kernel, prune) for kernel in case.kernels}

    def with_remaining_arguments(call: Statement) -> Statement | None:
        if not isinstance(call, Call):
            return call
        old, new = case.kernel(call.kernel), kernels[call.kernel]
        if not new.returns and not find(new.body, Wait):
            return None
        kept = {each.name for each in new.tensors} | {each.name for each in new.scalars}
        tensors = (name for name, each in zip(call.tensors, old.tensors, strict=True) if each.name in kept)
        scalars = (value for value, each in zip(call.scalars, old.scalars, strict=True) if each.name in kept)
        smaller = replace(call, tensors=tuple(tensors), scalars=tuple(scalars))
        return replace(smaller, untracked=tuple(name for name in call.untracked if name in smaller.tensors))

    used: set[str] = set()
    main = prune(rewrite(case.main, with_remaining_arguments), used)
    smaller = replace(
        case,
        kernels=tuple(kernel for kernel in kernels.values() if kernel.name in used),
        main=main,
        arguments=tuple(argument for argument in case.arguments if argument.name in used),
    )
    traffic = tensor_traffic(smaller)
    return replace(smaller, tensors=tuple(_with_role(each, traffic) for each in case.tensors if each.name in used))


def _cleaned_kernel(kernel: Kernel, prune: Prune) -> Kernel:
    used = set(kernel.exports)
    body = prune(kernel.body, used)
    written = tensors_written(body)
    tensors = (each if each.name in written else replace(each, role=Role.INPUT) for each in kernel.tensors)
    return replace(
        kernel,
        body=body,
        tensors=tuple(each for each in tensors if each.name in used),
        returns=tuple(name for name in kernel.returns if name in written),
        scalars=tuple(each for each in kernel.scalars if each.name in used),
    )


def _with_role(tensor: Tensor, traffic: Traffic) -> Tensor:
    if tensor.is_window:
        return tensor
    if tensor.name not in traffic.written:
        return replace(tensor.as_parameter(Role.INPUT), fill=tensor.fill or first_values(tensor.name))
    if tensor.role is Role.SCRATCH and tensor.name not in traffic.read:
        if tensor.initial_value is not None:
            return replace(tensor.as_parameter(Role.INOUT), fill=first_values(tensor.name))
        return tensor.as_parameter(Role.OUTPUT)
    return tensor


def if_valid(case: Case) -> Program | None:
    """Returns the cleaned case with its expected values and tolerances worked out anew."""
    with suppress(Invalid):
        try:
            return validate(case)
        except PartlyWritten:
            # An edit that drops a store leaves an output written in part, which is fine once it starts with data.
            return validate(_with_filled_outputs(case))
    return None


def _with_filled_outputs(case: Case) -> Case:
    def updated(tensor: Tensor) -> Tensor:
        return replace(tensor, role=Role.INOUT) if tensor.role is Role.OUTPUT else tensor

    def filled(tensor: Tensor) -> Tensor:
        return replace(updated(tensor), fill=first_values(tensor.name)) if tensor.role is Role.OUTPUT else tensor

    return replace(rewrite_case(case, tensor=updated), tensors=tuple(map(filled, case.tensors)))


def renumbered(case: Case) -> Case:
    """Returns the case with each kind of name counted from 0, without gaps."""
    names = _new_names(case)
    kernels = (
        replace(
            kernel,
            name=names[kernel.name],
            tensors=tuple(replace(each, name=names[each.name]) for each in kernel.tensors),
            scalars=tuple(replace(each, name=names[each.name]) for each in kernel.scalars),
            returns=tuple(names[name] for name in kernel.returns),
            exports=tuple(names[name] for name in kernel.exports),
            body=rename(kernel.body, names),
        )
        for kernel in case.kernels
    )
    return replace(
        case,
        tensors=tuple(replace(each, name=names[each.name]) for each in case.tensors),
        arguments=tuple(replace(each, name=names[each.name]) for each in case.arguments),
        kernels=tuple(kernels),
        main=rename(case.main, names),
        rewrites=tuple(
            replace(each, at=names.get(each.at, each.at), function=names.get(each.function, each.function))
            for each in case.rewrites
        ),
    )


def _new_names(case: Case) -> dict[str, str]:
    old = [each.name for each in case.tensors] + [each.name for each in case.arguments]
    for kernel in case.kernels:
        old += (kernel.name, *(each.name for each in kernel.tensors), *(each.name for each in kernel.scalars))
    old += (name for body in case.bodies for name in defined_names(body))
    prefixes = {tensor.name: _TENSOR_PREFIXES[tensor.role] for tensor in case.tensors}
    taken: Counter[str] = Counter()
    names = {}
    for name in dict.fromkeys(old):
        prefix = prefixes.get(name) or name.rstrip("0123456789")
        names[name] = f"{prefix}{taken[prefix]}"
        taken[prefix] += 1
    return names
