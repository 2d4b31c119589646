"""The ways in which passes find a place in a case and change it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count

from fuzzgen.ir.index import Index
from fuzzgen.ir.nodes import Block, Call, Case, If, Kernel, Loop, Statement, Tensor
from fuzzgen.ir.walk import rename
from fuzzgen.program import Program


@dataclass(frozen=True)
class Site:
    """One statement of a kernel, or of the entry if `kernel` is None."""

    case: Case
    kernel: Kernel | None
    statement: Statement
    before: Block
    """The statements that precede it in its own and in enclosing blocks."""
    around: Block
    """The loops and branches that enclose it."""
    splice: Callable[[Block], Block]

    def replaced(self, *new: Statement, names: Mapping[str, Index] | None = None, tensor: Tensor | None = None) -> Case:
        """The case with `new` in its place, `names` replaced round it, and `tensor` as one more parameter."""
        body = rename(self.splice(new), names) if names else self.splice(new)
        if self.kernel is None:
            return replace(self.case, main=body)
        case = with_kernel(self.case, replace(self.kernel, body=body))
        return with_parameter(case, self.kernel.name, tensor) if tensor else case


def sites(case: Case) -> Iterator[Site]:
    """Last first, since a change near the outputs can free the most."""
    for kernel in (None, *reversed(case.kernels)):
        for statement, before, around, splice in _places(kernel.body if kernel else case.main):
            yield Site(case, kernel, statement, before, around, splice)


def _places(block: Block) -> Iterator[tuple[Statement, Block, Block, Callable[[Block], Block]]]:
    for n, statement in reversed(list(enumerate(block))):

        def here(new: Block, n: int = n) -> Block:
            return block[:n] + new + block[n + 1 :]

        yield statement, block[:n], (), here
        for part in {Loop: ("body",), If: ("then", "orelse")}.get(type(statement), ()):
            for inner, before, around, splice in _places(getattr(statement, part)):
                yield inner, block[:n] + before, (statement, *around), _within(here, statement, part, splice)


def _within(
    outer: Callable[[Block], Block], statement: Statement, part: str, inner: Callable[[Block], Block]
) -> Callable[[Block], Block]:
    return lambda new: outer((replace(statement, **{part: inner(new)}),))  # type: ignore[arg-type]


def rewrite(block: Block, change: Callable[[Statement], Statement | None]) -> Block:
    """With `change` applied to every statement, inner ones first. None drops one."""

    def deep(statement: Statement) -> Statement | None:
        if isinstance(statement, Loop):
            statement = replace(statement, body=rewrite(statement.body, change))
        elif isinstance(statement, If):
            statement = replace(
                statement, then=rewrite(statement.then, change), orelse=rewrite(statement.orelse, change)
            )
        return change(statement)

    return tuple(filter(None, map(deep, block)))


def rewrite_case(
    case: Case,
    statement: Callable[[Statement], Statement | None] = lambda each: each,
    tensor: Callable[[Tensor], Tensor] = lambda each: each,
) -> Case:
    """Throughout the kernels, and in the tensors of the case and of its kernels."""
    kernels = (
        replace(kernel, body=rewrite(kernel.body, statement), tensors=tuple(map(tensor, kernel.tensors)))
        for kernel in case.kernels
    )
    return replace(case, kernels=tuple(kernels), tensors=tuple(map(tensor, case.tensors)))


def with_kernel(case: Case, kernel: Kernel) -> Case:
    return replace(case, kernels=tuple(kernel if each.name == kernel.name else each for each in case.kernels))


def with_parameter(case: Case, name: str, tensor: Tensor) -> Case:
    """A new tensor of the case, passed to that kernel."""

    def passing(statement: Statement) -> Statement:
        if isinstance(statement, Call) and statement.kernel == name:
            return replace(statement, tensors=(*statement.tensors, tensor.name))
        return statement

    kernel = case.kernel(name)
    returns = kernel.returns + (tensor.name,) * tensor.role.is_result
    case = with_kernel(case, replace(kernel, tensors=(*kernel.tensors, replace(tensor, fill=None)), returns=returns))
    return replace(case, tensors=(*case.tensors, tensor), main=rewrite(case.main, passing))


def unused_name(program: Program, prefix: str) -> str:
    case = program.case
    tensors = (*case.tensors, *(tensor for kernel in case.kernels for tensor in kernel.tensors))
    taken = {*program.types, *(tensor.name for tensor in tensors)}
    return next(name for number in count() if (name := f"{prefix}{number}") not in taken)
