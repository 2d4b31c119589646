"""Passes that make the orchestration function plainer: they take out blocks, dependencies, views and the ways to start
a task.
"""

from collections.abc import Iterator
from dataclasses import replace

from fuzzgen.generate.program import Program
from fuzzgen.ir.case import Case, Role, Tensor
from fuzzgen.ir.edits import rewrite_case, sites, with_kernel
from fuzzgen.ir.nodes import Barrier, BlockNumber, Call, Launch, RuntimeScope, SetTask, Statement, Store, View
from fuzzgen.ir.types import TensorValue
from fuzzgen.ir.walk import find, rename, rewrite, use_counts


def order_by_tensors(program: Program) -> Iterator[Case]:
    """No task is named, and the runtime derives the whole order."""

    def plain(statement: Statement) -> Statement | None:
        if isinstance(statement, Call):
            return replace(statement, after=(), untracked=())
        if isinstance(statement, RuntimeScope):
            return replace(statement, manual=False)
        return None if isinstance(statement, SetTask) else statement

    yield rewrite_case(program.case, plain, lambda tensor: replace(tensor, untracked=False))


def plain_calls(program: Program) -> Iterator[Case]:
    case = program.case
    for site in sites(case):
        node = site.statement
        if isinstance(node, Call | Barrier):
            for name in node.after:
                yield site.replaced(replace(node, after=tuple(each for each in node.after if each != name)))
        if isinstance(node, Barrier) and len(node.after) == 1:
            yield site.replaced(names={node.name: node.after[0]})
        if isinstance(node, Call):
            yield site.replaced(replace(node, launch=Launch()))
            yield site.replaced(replace(node, untracked=()))
            yield site.replaced(replace(node, gate=None, predicate=None))
            if node.exports:
                without_exports = site.replaced(replace(node, exports=()), names=dict.fromkeys(node.exports, 1))
                yield with_kernel(without_exports, replace(case.kernel(node.kernel), exports=()))
            if node.block_count is not None:
                yield _on_one_block(site.replaced(replace(node, block_count=None, launch=Launch())), node.kernel)
        if isinstance(node, Store):
            yield site.replaced(replace(node, atomic=False))
    for kernel in case.kernels:
        yield with_kernel(case, replace(kernel, windowize=False))
    yield rewrite_case(case, tensor=lambda tensor: replace(tensor, untracked=False))


def _on_one_block(case: Case, name: str) -> Case:
    kernel = case.kernel(name)
    numbers = {each.name: 0 if each.which == "index" else 1 for each in find(kernel.body, BlockNumber)}
    body = rewrite(kernel.body, lambda each: None if isinstance(each, BlockNumber) else each)
    return with_kernel(case, replace(kernel, body=rename(body, numbers)))


def own_tensors(program: Program) -> Iterator[Case]:
    """A view, or a tensor that a loop or branch gives, becomes a tensor of the case."""
    for site in sites(program.case):
        node = site.statement
        if isinstance(node, View):
            results = {each.name: each.value for each in node.hand_outs}
            yield _with_tensor(site.replaced(*node.body, names=results), program, node.name)
            yield site.replaced(replace(node, kind="slice"))
            if node.valid_columns is not None:
                whole = site.replaced(replace(node, valid_columns=None))
                yield rewrite_case(whole, tensor=lambda tensor: replace(tensor, narrowed=False))
        elif len(node.results) == 1 and isinstance(program.types[node.results[0]], TensorValue):
            yield _with_tensor(site.replaced(), program, node.results[0])


def _with_tensor(case: Case, program: Program, name: str) -> Case:
    """The clean-up gives it its role."""
    value = program.types[name]
    assert isinstance(value, TensorValue)
    return replace(case, tensors=(*case.tensors, Tensor(name, value.shape, value.dtype, Role.SCRATCH)))


def unname_tasks(program: Program) -> Iterator[Case]:
    """Drops the names of those that nothing waits for."""
    uses = use_counts(program.case.main)

    def statement(call: Statement) -> Statement:
        return replace(call, task=None) if isinstance(call, Call) and call.task and not uses[call.task] else call

    yield rewrite_case(program.case, statement)
