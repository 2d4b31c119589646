"""Writes a case as a program for the cann wheel: a function for each kernel, and the entry."""

from collections.abc import Iterable, Mapping

from fuzzgen.ir.case import Case, Kernel, Role, Tensor
from fuzzgen.ir.index import Index
from fuzzgen.ir.types import Type
from fuzzgen.targets.cann.writing.statements import BodyWriter, CannSpeller
from fuzzgen.targets.writing.code import Function, Listing, assign, call
from fuzzgen.templating import template

_ENTRY_DECORATOR = '@pypto.frontend.jit(runtime_options={"run_mode": pypto.RunMode.SIM})'


def write(case: Case, types: Mapping[str, Type], respelt: Mapping[str, str]) -> Listing:
    speller = CannSpeller(types, respelt)
    functions = [*(_kernel(case, kernel, speller) for kernel in case.kernels), _entry(case, speller)]
    return Listing("import pypto", "", template("functions.py.j2").render(functions=functions).strip())


def _kernel(case: Case, kernel: Kernel, speller: CannSpeller) -> Function:
    scalars = [scalar.name for scalar in kernel.scalars]
    body = BodyWriter(case, kernel.body, kernel.tensors, speller, parsed=kernel.style == "inline").write()
    if kernel.style == "inline":
        return Function(kernel.name, _typed(kernel.tensors, scalars, speller), body, "@pypto.frontend.function")
    return Function(kernel.name, [tensor.name for tensor in kernel.tensors] + scalars, body)


def _entry(case: Case, speller: CannSpeller) -> Function:
    scratch = [
        assign(tensor.name, call("pypto.tensor", list(tensor.shape), speller.dtype(tensor.dtype)))
        for tensor in case.tensors
        if tensor.role is Role.SCRATCH
    ]
    parameters = _typed(case.parameters, [argument.name for argument in case.arguments], speller)
    body = BodyWriter(case, case.main, case.tensors, speller, parsed=True).write()
    return Function("main", parameters, [*scratch, *body], _ENTRY_DECORATOR)


def _typed(tensors: Iterable[Tensor], scalars: Iterable[str], speller: CannSpeller) -> list[str]:
    parameters = []
    for tensor in tensors:
        shape: list[Index] = [
            "pypto.DYNAMIC" if tensor.is_dynamic(axis) else side for axis, side in enumerate(tensor.shape)
        ]
        parameters.append(f"{tensor.name}: {call('pypto.Tensor', speller.indices(shape), speller.dtype(tensor.dtype))}")
    return parameters + [f"{scalar}: int" for scalar in scalars]
