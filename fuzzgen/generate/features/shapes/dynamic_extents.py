"""Dynamic shapes on axes other than the first: their size is known only at run time."""

from dataclasses import replace

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import CaseEditor, Feature, Group
from fuzzgen.ir.case import Case, Kernel, Role, Tensor
from fuzzgen.ir.index import arith
from fuzzgen.ir.nodes import Call, Loop, Rows, Statement
from fuzzgen.ir.types import require
from fuzzgen.ir.walk import find, rewrite, walk


def hide_an_extent(b: Builder, case: Case) -> Case:
    """Hides one of the orchestration function's parameters that have it on one axis.

    Some loops over it then ask for it at run time.
    """
    candidates = [each for each in case.parameters if len(each.shape) > 1 and _is_only_passed(case, each.name)]
    require(candidates, "no parameter has such an axis")
    first = b.rng.choice(candidates)
    axis = b.rng.randrange(1, len(first.shape))
    require(first.shape[axis] > 1, "an extent of 1 is broadcast")
    hidden = {first.name} | {each.name for each in candidates if each.shape == first.shape and b.chance(0.7)}

    def changed(tensor: Tensor) -> Tensor:
        return replace(tensor, dynamic_axes=(axis,)) if tensor.name in hidden else tensor

    kernels = (
        _asking(b, replace(kernel, tensors=tuple(map(changed, kernel.tensors))), axis) for kernel in case.kernels
    )
    return replace(case, tensors=tuple(map(changed, case.tensors)), kernels=tuple(kernels))


def _is_only_passed(case: Case, name: str) -> bool:
    """Says whether it goes only to parameters of its own name that get no other tensor, so that its type can change
    alone.
    """
    for call in find(case.main, Call):
        parameters = (each.name for each in case.kernel(call.kernel).tensors)
        if any(name in pair and pair[0] != pair[1] for pair in zip(call.tensors, parameters, strict=True)):
            return False
    return all(isinstance(each, Call) or name not in each.operands for each in walk(case.main))


def _asking(b: Builder, kernel: Kernel, axis: int) -> Kernel:
    """Loops whose number of iterations divides the extent get it from the extent."""
    tensor = next((each for each in kernel.tensors if each.dynamic_axes and each.role is Role.INPUT), None)
    if tensor is None:
        return kernel
    extent, length = Rows(b.name("n"), tensor.name, axis), tensor.shape[axis]

    def statement(loop: Statement) -> Statement:
        if not isinstance(loop, Loop) or loop.kind == "unroll" or not isinstance(loop.stop, int):
            return loop
        divides = loop.stop > 0 and length % loop.stop == 0
        return replace(loop, stop=arith("//", extent.name, length // loop.stop)) if divides else loop

    body = rewrite(kernel.body, statement)
    return kernel if body == kernel.body else replace(kernel, body=(extent, *body))


DYNAMIC_COLUMNS = Feature(
    "dynamic_columns",
    Group.SHAPES,
    "An extent other than the first that the compiler is not told",
    lambda facts: any(tensor.dynamic_axes for tensor in facts.kernel.tensors),
    (CaseEditor(hide_an_extent),),
)
