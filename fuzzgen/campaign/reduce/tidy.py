"""Mends what an edit leaves behind: dead values, unused parameters, and tensors whose role has changed."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from zlib import crc32

from fuzzgen.campaign.reduce.edits import rewrite
from fuzzgen.ir.index import variables
from fuzzgen.ir.nodes import Block, Call, Case, Fill, If, Jump, Kernel, Loop, Read, Retile, Role, Statement, Tensor
from fuzzgen.ir.types import Invalid
from fuzzgen.ir.walk import defined, expressions, operands, rename, tensors_read, tensors_written, use_counts, walk
from fuzzgen.program import Program, validate


def first_values(name: str) -> Fill:
    """Small positive integers are in every op's domain and exact in every dtype."""
    return Fill("integers", crc32(name.encode()) % 1000, (1, 9))


def tidy(case: Case) -> Case:
    kernels = {kernel.name: _pruned(kernel) for kernel in case.kernels}

    def repassed(statement: Statement) -> Statement | None:
        if not isinstance(statement, Call):
            return statement
        old, new = case.kernel(statement.kernel), kernels[statement.kernel]
        kept = {each.name for each in new.tensors} | {each.name for each in new.scalars}
        tensors = (name for name, each in zip(statement.tensors, old.tensors, strict=True) if each.name in kept)
        scalars = (value for value, each in zip(statement.scalars, old.scalars, strict=True) if each.name in kept)
        return Call(new.name, tuple(tensors), tuple(scalars)) if new.returns else None

    main = _alive(rewrite(case.main, repassed), set())
    read, written = {each.tensor for each in walk(main) if isinstance(each, Read)}, set[str]()
    calls = [each for each in walk(main) if isinstance(each, Call)]
    for call in calls:
        for name, parameter in zip(call.tensors, kernels[call.kernel].tensors, strict=True):
            (read if parameter.role is Role.INPUT else written).add(name)
    used = (tensor for tensor in case.tensors if tensor.name in read | written)
    uses = use_counts(main)
    return replace(
        case,
        tensors=tuple(_with_role(tensor, tensor.name in read, tensor.name in written) for tensor in used),
        kernels=tuple(kernel for name, kernel in kernels.items() if any(call.kernel == name for call in calls)),
        main=main,
        arguments=tuple(argument for argument in case.arguments if uses[argument.name]),
    )


def settled(case: Case) -> Program | None:
    """The tidy case with its golden and tolerances anew, unless it is invalid."""

    def kept(tensor: Tensor, fill: Fill | None) -> Tensor:
        return replace(tensor, role=Role.INOUT, fill=fill) if tensor.role is Role.OUTPUT else tensor

    try:
        return validate(case)
    except Invalid as error:
        if "written whole" not in str(error):
            return None
    # An edit that drops a store leaves an output written in part, which is fine once it starts with data.
    tensors = tuple(kept(tensor, first_values(tensor.name)) for tensor in case.tensors)
    kernels = tuple(replace(each, tensors=tuple(kept(t, None) for t in each.tensors)) for each in case.kernels)
    with suppress(Invalid):
        return validate(replace(case, tensors=tensors, kernels=kernels))
    return None


def renumbered(case: Case) -> Case:
    """With each kind of name counted from 0, without gaps."""
    order = [each.name for each in case.tensors] + [each.name for each in case.arguments]
    for kernel in case.kernels:
        order += (kernel.name, *(each.name for each in kernel.tensors), *(each.name for each in kernel.scalars))
    for statement in (each for body in (*(k.body for k in case.kernels), case.main) for each in walk(body)):
        order += (statement.index, *(carry.name for carry in statement.carries)) if isinstance(statement, Loop) else ()
        order += defined(statement)
    prefixes = {tensor.name: {Role.INPUT: "x", Role.SCRATCH: "t"}.get(tensor.role, "out") for tensor in case.tensors}
    counts: Counter[str] = Counter()
    names = {}
    for name in dict.fromkeys(order):
        prefix = prefixes.get(name) or name.rstrip("0123456789")
        names[name] = f"{prefix}{counts[prefix]}"
        counts[prefix] += 1
    kernels = (
        replace(
            kernel,
            name=names[kernel.name],
            tensors=tuple(replace(each, name=names[each.name]) for each in kernel.tensors),
            scalars=tuple(replace(each, name=names[each.name]) for each in kernel.scalars),
            returns=tuple(names[name] for name in kernel.returns),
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
    )


def _with_role(tensor: Tensor, read: bool, written: bool) -> Tensor:
    if not written:
        return replace(tensor, role=Role.INPUT, fill=tensor.fill or first_values(tensor.name))
    return replace(tensor, role=Role.OUTPUT) if tensor.role is Role.SCRATCH and not read else tensor


def _pruned(kernel: Kernel) -> Kernel:
    live: set[str] = set()
    body = _alive(kernel.body, live)
    read, written = tensors_read(body), tensors_written(body)
    tensors = (each if each.name in written else replace(each, role=Role.INPUT) for each in kernel.tensors)
    return replace(
        kernel,
        body=body,
        tensors=tuple(each for each in tensors if each.name in read | written),
        returns=tuple(name for name in kernel.returns if name in written),
        scalars=tuple(each for each in kernel.scalars if each.name in live),
    )


def _alive(block: Block, live: set[str], carried: tuple[bool, ...] = ()) -> Block:
    """Without what no store needs. Adds what the rest reads to `live`. `carried` marks the loop's live carries."""
    kept: list[Statement] = []
    for statement in reversed(block):
        if isinstance(statement, Loop):
            statement = _alive_loop(statement, live)
            if not statement.carries and _idle(statement.body):
                continue
        elif isinstance(statement, If):
            merges = tuple(merge for merge in statement.merges if merge.name in live)
            live.update(operands(replace(statement, merges=merges)))
            statement = If(statement.condition, _alive(statement.then, live), _alive(statement.orelse, live), merges)
            if not merges and _idle(statement.then + statement.orelse):
                continue
        elif isinstance(statement, Jump):
            values = (value for value, keep in zip(statement.values, carried, strict=False) if keep)
            statement = replace(statement, values=tuple(values))
        elif defined(statement) and live.isdisjoint(defined(statement)):
            continue
        live.update(operands(statement), *map(variables, expressions(statement)))
        kept.append(statement)
    return tuple(reversed(kept))


def _alive_loop(loop: Loop, live: set[str]) -> Loop:
    carried = tuple(carry.result in live for carry in loop.carries)
    while True:
        inner = {carry.next for carry, keep in zip(loop.carries, carried, strict=True) if keep}
        body = _alive(loop.body, inner, carried)
        needed = tuple(keep or carry.name in inner for carry, keep in zip(loop.carries, carried, strict=True))
        if needed == carried:
            live |= inner
            carries = (carry for carry, keep in zip(loop.carries, carried, strict=True) if keep)
            return replace(loop, body=body, carries=tuple(carries))
        carried = needed


def _idle(block: Block) -> bool:
    return all(isinstance(statement, Retile | Jump) for statement in block)
