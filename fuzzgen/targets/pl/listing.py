"""Writes a case as a pl program: its settings, and a function for each kernel and for the entry."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fuzzgen.ir.case import Case, Kernel, Role, Tensor
from fuzzgen.ir.types import Number, Type
from fuzzgen.targets.pl.expressions import SCALAR_TYPES, PlSpeller, dynamic_name
from fuzzgen.targets.pl.statements import body_of
from fuzzgen.templating import template
from fuzzgen.writing.code import Code, Function, Line, Listing, assign, call


class _Decorators(NamedTuple):
    in_class: str
    jit: str


_ENTRY = _Decorators("@pl.function(type=pl.FunctionType.Orchestration)", "@pl.jit")
_IN_CORE = _Decorators("@pl.function(type=pl.FunctionType.InCore)", "@pl.jit.incore")
_INLINE = _Decorators("@pl.function(type=pl.FunctionType.Inline)", "@pl.jit.inline")


def write(case: Case, types: Mapping[str, Type]) -> Listing:
    writer = _FunctionWriter(case, PlSpeller(case, types))
    functions = [writer.kernel(kernel) for kernel in case.kernels if kernel.style != "scope"]
    functions.append(writer.entry())
    program = template("functions.py.j2" if writer.jit else "pl/program.py.j2").render(functions=functions)
    return Listing("import pypto.language as pl", _settings(case), program.strip())


def _settings(case: Case) -> str:
    dynamic = dict.fromkeys(dynamic_name(tensor.shape[0]) for tensor in case.tensors if tensor.dynamic)
    lines = [f'BACKEND = "{case.backend}"', f'PLANNER = "{case.planner}"']
    return "\n".join(lines + [f'{name} = pl.dynamic("{name}")' for name in dynamic])


class _FunctionWriter:
    def __init__(self, case: Case, speller: PlSpeller) -> None:
        self._case, self._speller = case, speller
        self.jit = "jit" in case.variants

    def kernel(self, kernel: Kernel) -> Function:
        by_name = {tensor.name: tensor for tensor in kernel.tensors}
        return self._function(
            kernel.name,
            _INLINE if kernel.style == "inline" else _IN_CORE,
            kernel.tensors,
            {scalar.name: scalar.type for scalar in kernel.scalars},
            body_of(kernel, self._case, self._speller),
            [by_name[name] for name in kernel.returns],
        )

    def entry(self) -> Function:
        case, speller = self._case, self._speller
        scratch = [
            assign(tensor.name, call("pl.create_tensor", list(tensor.shape), dtype=speller.dtype(tensor.dtype)))
            for tensor in case.tensors
            if tensor.role is Role.SCRATCH
        ]
        scalars = {each.name: Number.FLOAT if speller.is_float(each.value) else Number.INDEX for each in case.arguments}
        body = [*scratch, *body_of(None, case, speller)]
        return self._function("main", _ENTRY, case.parameters, scalars, body, case.results)

    def _function(
        self,
        name: str,
        decorators: _Decorators,
        tensors: Sequence[Tensor],
        scalars: Mapping[str, Number],
        body: Code,
        results: Sequence[Tensor],
    ) -> Function:
        parameters = [self._speller.parameter(tensor) for tensor in tensors]
        parameters += [f"{scalar}: {SCALAR_TYPES[number]}" for scalar, number in scalars.items()]
        body = [*body, Line(f"return {', '.join(tensor.name for tensor in results)}")]
        if self.jit:
            return Function(name, parameters, body, decorators.jit)
        return Function(name, ["self", *parameters], body, decorators.in_class, self._speller.return_type(results))
