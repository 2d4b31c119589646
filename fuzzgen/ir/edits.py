"""Finds a statement in a case, and makes a copy of the case in which it is changed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count

from fuzzgen.ir.case import Case, Kernel, Tensor
from fuzzgen.ir.index import Index
from fuzzgen.ir.nodes import Block, Call, Statement
from fuzzgen.ir.walk import defined_names, rename, rewrite

Splice = Callable[[Block], Block]
"""Gives the whole body, with these statements in the place of one."""


@dataclass(frozen=True)
class Site:
    """One statement of a kernel, or of the orchestration function if `kernel` is None."""

    case: Case
    kernel: Kernel | None
    statement: Statement
    before: Block
    """The statements that precede it in its own and in enclosing blocks."""
    around: Block
    """The statements that enclose it."""
    splice: Splice

    def replaced(self, *new: Statement, names: Mapping[str, Index] | None = None, tensor: Tensor | None = None) -> Case:
        """Returns the case with `new` in its place, `names` replaced everywhere, and `tensor` as one more parameter."""
        body = rename(self.splice(new), names or {})
        if self.kernel is None:
            return replace(self.case, main=body)
        case = with_kernel(self.case, replace(self.kernel, body=body))
        return with_parameter(case, self.kernel.name, tensor) if tensor else case


def sites(case: Case) -> Iterator[Site]:
    """Yields the last first, since a change near the outputs can free the most."""

    def visit(kernel: Kernel | None, block: Block, before: Block, around: Block, put_block: Splice) -> Iterator[Site]:
        for position, statement in reversed(list(enumerate(block))):
            put_here = _in_place_of(block, position, put_block)
            site = Site(case, kernel, statement, before + block[:position], around, put_here)
            yield site
            for number, inner in enumerate(statement.blocks):
                put_inner = _as_block_of(statement, number, put_here)
                yield from visit(kernel, inner, site.before, (*around, statement), put_inner)

    for kernel in (None, *reversed(case.kernels)):
        yield from visit(kernel, kernel.body if kernel else case.main, (), (), lambda body: body)


def _in_place_of(block: Block, position: int, put_block: Splice) -> Splice:
    return lambda new: put_block(block[:position] + new + block[position + 1 :])


def _as_block_of(statement: Statement, number: int, put_statement: Splice) -> Splice:
    def put(new: Block) -> Block:
        blocks = list(statement.blocks)
        blocks[number] = new
        return put_statement((statement.with_blocks(blocks),))

    return put


def rewrite_case(
    case: Case,
    statement: Callable[[Statement], Statement | None] = lambda each: each,
    tensor: Callable[[Tensor], Tensor] = lambda each: each,
) -> Case:
    """Applies one change to every statement, and another to every tensor of the case and of its kernels."""
    kernels = (
        replace(kernel, body=rewrite(kernel.body, statement), tensors=tuple(map(tensor, kernel.tensors)))
        for kernel in case.kernels
    )
    tensors = tuple(map(tensor, case.tensors))
    return replace(case, kernels=tuple(kernels), tensors=tensors, main=rewrite(case.main, statement))


def with_kernel(case: Case, kernel: Kernel) -> Case:
    return replace(case, kernels=tuple(kernel if each.name == kernel.name else each for each in case.kernels))


def with_parameter(case: Case, name: str, tensor: Tensor) -> Case:
    """Returns the case with a new tensor of the case, passed to that kernel."""

    def passing(statement: Statement) -> Statement:
        if isinstance(statement, Call) and statement.kernel == name:
            return replace(statement, tensors=(*statement.tensors, tensor.name))
        return statement

    kernel = case.kernel(name)
    returns = (*kernel.returns, tensor.name) if tensor.role.is_result else kernel.returns
    case = with_kernel(case, replace(kernel, tensors=(*kernel.tensors, replace(tensor, fill=None)), returns=returns))
    return replace(case, tensors=(*case.tensors, tensor), main=rewrite(case.main, passing))


def unused_name(case: Case, prefix: str) -> str:
    taken = {tensor.name for tensor in case.tensors} | {each.name for kernel in case.kernels for each in kernel.tensors}
    taken.update(name for body in case.bodies for name in defined_names(body))
    return next(name for number in count() if (name := f"{prefix}{number}") not in taken)


def site_of(case: Case, statement: Statement) -> Site:
    return next(site for site in sites(case) if site.statement is statement)
