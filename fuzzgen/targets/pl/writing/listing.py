"""Writes a case as a pl program: its settings, and a function for each kernel and for the orchestration function."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from fuzzgen.ir.case import Case, Kernel, Role, Tensor
from fuzzgen.ir.dispatches import Dispatch, dispatches_of
from fuzzgen.ir.nodes import Block, RuntimeScope
from fuzzgen.ir.types import Number, Type
from fuzzgen.ir.walk import find, use_counts
from fuzzgen.targets.pl.writing.expressions import SCALAR_TYPES, PlSpeller, extents_of, valid_symbol
from fuzzgen.targets.pl.writing.host import ON_CHIP, HostWriter
from fuzzgen.targets.pl.writing.lanes import SPLIT_MODES
from fuzzgen.targets.pl.writing.options import OPTION_OF_FEATURE
from fuzzgen.targets.pl.writing.orchestration import scope_header
from fuzzgen.targets.pl.writing.pairs import UNITS, Half
from fuzzgen.targets.pl.writing.placement import has_untyped_entry, is_written_in_place
from fuzzgen.targets.pl.writing.returned import ReturnedTensors
from fuzzgen.targets.pl.writing.statements import BodyWriter
from fuzzgen.targets.writing.code import Code, Function, Line, Listing, Suite, assign, call
from fuzzgen.templating import template


class _Kind(NamedTuple):
    """Of a function."""

    type: str
    jit_decorator: str


_ENTRY = _Kind("Orchestration", "@pl.jit")
_IN_CORE = _Kind("InCore", "@pl.jit.incore")
_INLINE = _Kind("Inline", "@pl.jit.inline")


def write(case: Case, types: Mapping[str, Type], respelt: Mapping[str, str]) -> Listing:
    writer = _FunctionWriter(case, PlSpeller(case, types, respelt), ReturnedTensors(case, types))
    functions = []
    for kernel in (each for each in case.kernels if not is_written_in_place(each, case)):
        functions += writer.pair(kernel) if kernel.pair else [writer.kernel(kernel)]
    imports = "import pypto.language as pl"
    if case.ranks == 1:
        functions.append(writer.entry("main", Dispatch(case.main, case.tensors)))
    else:
        functions += [writer.entry(f"{ON_CHIP}{number}", each) for number, each in enumerate(dispatches_of(case))]
        functions.append(writer.host())
        imports += "\nimport pypto.language.distributed as pld"
    program = template("functions.py.j2" if writer.jit else "pl/program.py.j2").render(functions=functions)
    return Listing(imports, write_settings(case), program.strip())


def write_settings(case: Case) -> str:
    tensors = (*case.tensors, *_host_tensors(case)) if case.ranks > 1 else case.tensors
    dynamic = dict.fromkeys(name for tensor in tensors for name in extents_of(tensor) if isinstance(name, str))
    dynamic |= dict.fromkeys(valid_symbol(each) for kernel in case.kernels for each in kernel.tensors if each.narrowed)
    lines = [f'BACKEND = "{case.backend}"', f'PLANNER = "{case.planner}"']
    if case.ranks > 1:
        lines.append(f"RANKS = {case.ranks}")
    if case.options:
        lines.append(f"OPTIONS = {json.dumps([OPTION_OF_FEATURE[name] for name in case.options])}")
    return "\n".join(lines + [f'{name} = pl.dynamic("{name}")' for name in dynamic])


def _host_tensors(case: Case) -> list[Tensor]:
    return [replace(tensor, dynamic=case.dynamic_ranks) for tensor in case.given_tensors]


def _attributes(kernel: Kernel) -> str | None:
    split = None if kernel.split is None else SPLIT_MODES[kernel.split]
    values = {"windowize": kernel.windowize or None, "split": split, "slot_num": kernel.slots}
    given = [f'"{key}": {value}' for key, value in values.items() if value is not None]
    return f"{{{', '.join(given)}}}" if given else None


class _FunctionWriter:
    def __init__(self, case: Case, speller: PlSpeller, returned: ReturnedTensors) -> None:
        self._case, self._speller, self._returned = case, speller, returned
        self.jit = "jit" in case.variants

    def kernel(self, kernel: Kernel) -> Function:
        made = self._returned.of(kernel)
        passed = [tensor for tensor in kernel.tensors if self._returned.is_passed(kernel, tensor.name)]
        tensors = [tensor.as_parameter(Role.INPUT) if tensor.name in made else tensor for tensor in passed]
        body = BodyWriter(kernel, self._case, self._speller, self._returned).write()
        if kernel.style == "inline":
            decorator, body = self._decorator(_INLINE), [Suite(f"with {scope_header(kernel)}", body)]
        else:
            decorator = self._decorator(_IN_CORE, attrs=_attributes(kernel))
        return self._of_kernel(kernel, decorator, tensors, body)

    def pair(self, kernel: Kernel) -> list[Function]:
        """Returns a function for each unit, and the group that starts both."""
        functions, calls = [], list[Line]()
        for half in (Half(kernel, unit, self._speller.types) for unit in UNITS):
            own = half.kernel
            writer = BodyWriter(replace(own, name=kernel.name), self._case, self._speller, self._returned, half.rows)
            functions.append(self._member(own, half.unit.upper(), [*half.opening(), *writer.write()]))
            called = call(
                f"self.{own.name}", *(each.name for each in own.tensors), *(each.name for each in own.scalars)
            )
            calls.append(assign(own.returns, called) if own.returns else Line(called))
        return [*functions, self._member(kernel, "Group", calls)]

    def _member(self, kernel: Kernel, type_: str, body: Code) -> Function:
        decorator = self._decorator(_Kind(type_, ""), attrs=_attributes(replace(kernel, slots=None)))
        return self._of_kernel(kernel, decorator, kernel.tensors, body)

    def _of_kernel(self, kernel: Kernel, decorator: str, tensors: Sequence[Tensor], body: Code) -> Function:
        by_name = {tensor.name: tensor for tensor in kernel.tensors}
        scalars = {scalar.name: scalar.type for scalar in kernel.scalars}
        results = [by_name[name] for name in self._returned.results_of(kernel)]
        return self._function(kernel.name, decorator, tensors, scalars, body, results)

    def entry(self, name: str, dispatch: Dispatch) -> Function:
        case, (_, told, main), uses = self._case, dispatch.split(), use_counts(dispatch.body)
        scratch = [each for each in dispatch.tensors if each.role is Role.SCRATCH]
        created = [self._created(each) for each in scratch if self._returned.needs_creating(each.name, main)]
        scalars = {scalar: number for scalar, number in self._arguments().items() if uses[scalar] or case.ranks == 1}
        scalars |= dict.fromkeys(told, Number.INDEX)
        body = [*created, *self._block(main)]
        places_its_scopes = any(not scope.manual for scope in find(main, RuntimeScope))
        decorator = self._decorator(_ENTRY, auto_scope=False if places_its_scopes else None)
        if has_untyped_entry(case) and not places_its_scopes:
            decorator = "@pl.function"
        declared = filter(self._speller.is_declared_result, dispatch.tensors)
        results = [each for each in declared if each.name not in self._returned.unreturned]
        return self._function(name, decorator, dispatch.parameters, scalars, body, results)

    def host(self) -> Function:
        decorator = "@pl.jit.host" if self.jit else "@pl.function(level=pl.Level.HOST, role=pl.Role.Orchestrator)"
        tensors, body = _host_tensors(self._case), HostWriter(self._case, self._speller, self._block).write()
        results = [tensor for tensor in tensors if tensor.role.is_result]
        return self._function("main", decorator, tensors, self._arguments(), body, results)

    def _block(self, block: Block) -> Code:
        return BodyWriter(block, self._case, self._speller, self._returned).write()

    def _arguments(self) -> dict[str, Number]:
        is_float = self._speller.is_float
        return {each.name: Number.FLOAT if is_float(each.value) else Number.INDEX for each in self._case.arguments}

    def _created(self, tensor: Tensor) -> Line:
        dtype, manual = self._speller.dtype(tensor.dtype), tensor.untracked or None
        created = call(
            "pl.create_tensor", list(tensor.shape), dtype=dtype, manual_dep=manual, init_value=tensor.initial_value
        )
        return assign(tensor.name, created)

    def _decorator(self, kind: _Kind, **keywords: object) -> str:
        if not self.jit:
            return call("@pl.function", type=f"pl.FunctionType.{kind.type}", **keywords)
        return call(kind.jit_decorator, **keywords).removesuffix("()")

    def _function(
        self,
        name: str,
        decorator: str,
        tensors: Sequence[Tensor],
        scalars: Mapping[str, Number],
        body: Code,
        results: Sequence[Tensor],
    ) -> Function:
        with_views = "tensor_views" in self._case.variants and not name.startswith(("main", ON_CHIP)) and not self.jit
        parameters = [self._speller.parameter(tensor, with_views) for tensor in tensors]
        parameters += [f"{scalar}: {SCALAR_TYPES[number]}" for scalar, number in scalars.items()]
        if not results:
            return Function(name, parameters if self.jit else ["self", *parameters], body, decorator)
        body = [*body, Line(f"return {', '.join(tensor.name for tensor in results)}")]
        if self.jit:
            return Function(name, parameters, body, decorator)
        return Function(name, ["self", *parameters], body, decorator, self._speller.return_type(results))
