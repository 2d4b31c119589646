"""The verifier's rules for kernels and whole cases."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from fuzzgen.ir.capacity import peak_bytes
from fuzzgen.ir.nodes import Call, Case, Kernel, Load, Loop, Read, Role, Store, Tensor
from fuzzgen.ir.rules import Form, Limits
from fuzzgen.ir.scope import MAX_ELEMENTS, Scope, check_name, check_shape
from fuzzgen.ir.types import NUMBERS, Invalid, Number, Tile, Type, require
from fuzzgen.ir.walk import statement_count, tensors_read, tensors_written, walk

MAX_STATEMENTS = 20_000
MAX_CASE_ELEMENTS = 16 * MAX_ELEMENTS


def verify(case: Case, forms: Mapping[str, Form], limits: Limits) -> dict[str, Type]:
    """The type of every tile and scalar. Raises `Invalid`."""
    require(statement_count(case) <= MAX_STATEMENTS, f"a case has at most {MAX_STATEMENTS} statements")
    tensors = _by_name(case.tensors)
    total = sum(math.prod(tensor.shape) for tensor in case.tensors)
    require(total <= MAX_CASE_ELEMENTS, f"a case's tensors have at most {MAX_CASE_ELEMENTS} elements")
    require(case.results, "a case has an output")
    require(all(limit is None or limit >= 0 for limit in (case.atol, case.rtol)), "a tolerance is negative")
    for tensor in case.tensors:
        has_data = tensor.role in (Role.INPUT, Role.INOUT)
        require((tensor.fill is not None) == has_data, f"{tensor.name}: only inputs have first values")
        require(tensor.role is not Role.SCRATCH or not tensor.dynamic, "a scratch tensor is static")

    types: dict[str, Type] = {}
    for kernel in case.kernels:
        _verify_kernel(kernel, forms, limits, types)
    calls = _Calls({kernel.name: kernel for kernel in case.kernels})
    entry = Scope(forms, limits, "function", tensors, types, on_call=calls.check)
    for argument in case.arguments:
        require(isinstance(argument.value, int) or limits.float_scalars, "this target has no float scalars")
        entry.define(argument.name, entry.number(argument.value))
    entry.block(case.main)

    require(len(calls.called) == len(case.kernels), "every kernel has its own name and is called")
    names = [*tensors, *calls.kernels, *types]
    require(len(set(names)) == len(names), "a tensor, kernel or value shares its name")
    for statement in walk(case.main):
        if isinstance(statement, Read):
            calls.read.add(statement.tensor)
        elif isinstance(statement, Loop):
            require(statement.kind != "pipeline", "the entry has no such loop")
    for tensor in case.tensors:
        require(tensor.role is Role.INPUT or tensor.name in calls.written, f"{tensor.name} is never written")
        require(tensor.role.is_result or tensor.name in calls.read, f"{tensor.name} is never read")
    return types


def _verify_kernel(kernel: Kernel, forms: Mapping[str, Form], limits: Limits, types: dict[str, Type]) -> None:
    """Adds the kernel's names to `types`."""
    check_name(kernel.name)
    try:
        require(kernel.style in limits.rows, f"this target has no {kernel.style} kernels")
        scope = Scope(forms, limits, kernel.style, _by_name(kernel.tensors), types)
        for scalar in kernel.scalars:
            require(scalar.type is Number.INDEX or limits.float_scalars, "this target has no float scalars")
            scope.define(scalar.name, scalar.type)
        scope.block(kernel.body)
        written = tensors_written(kernel.body)
        declared = sorted(tensor.name for tensor in kernel.tensors if tensor.role.is_result)
        require(written and sorted(written) == sorted(kernel.returns) == declared, "it returns what it writes")
        check_kernel_limits(kernel, forms, limits, types)
    except Invalid as error:
        raise Invalid(f"{kernel.name}: {error}") from None


def _by_name(tensors: tuple[Tensor, ...]) -> dict[str, Tensor]:
    for tensor in tensors:
        check_name(tensor.name)
        check_shape(tensor.shape)
        require(tensor.dtype in NUMBERS, "a tensor holds numbers")
    named = {tensor.name: tensor for tensor in tensors}
    require(len(named) == len(tensors), "two tensors share a name")
    return named


def check_kernel_limits(kernel: Kernel, forms: Mapping[str, Form], limits: Limits, types: Mapping[str, Type]) -> None:
    """The limits that no single statement breaks."""
    for space in {tile.space for tile in types.values() if isinstance(tile, Tile)} & limits.capacity.keys():
        needed = peak_bytes(kernel.body, types, forms, space)
        require(needed <= limits.capacity[space], f"too many live {space.value} tiles")
    updated = set() if limits.tiled_updates else tensors_read(kernel.body) & tensors_written(kernel.body)
    for tensor in (tensor for tensor in kernel.tensors if tensor.name in updated):
        for statement in walk(kernel.body):
            if isinstance(statement, Load | Store) and statement.tensor == tensor.name:
                tile = types[statement.name if isinstance(statement, Load) else statement.value]
                whole = isinstance(tile, Tile) and tile.extent == tensor.shape and not tensor.dynamic
                require(whole, "this target updates a tensor only as a whole")


@dataclass
class _Calls:
    """Checks the entry's calls, in order."""

    kernels: Mapping[str, Kernel]
    called: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)

    def check(self, call: Call, scope: Scope) -> None:
        require(call.kernel in self.kernels, f"there is no kernel {call.kernel!r:.40}")
        kernel = self.kernels[call.kernel]
        types = [scope.number(scalar) for scalar in call.scalars]
        require(types == [scalar.type for scalar in kernel.scalars], f"{kernel.name} gets the wrong scalars")
        require(len(call.tensors) == len(kernel.tensors), f"{kernel.name} gets the wrong number of tensors")
        if kernel.style == "scope":
            same = call.tensors == tuple(tensor.name for tensor in kernel.tensors)
            require(same and kernel.name not in self.called, "a scope is written once, on the entry's names")
        self.called.add(kernel.name)
        for name, parameter in zip(call.tensors, kernel.tensors, strict=True):
            require(name in scope.tensors, f"there is no tensor {name!r:.40}")
            tensor = scope.tensors[name]
            same = (tensor.shape, tensor.dtype, tensor.dynamic) == (
                parameter.shape,
                parameter.dtype,
                parameter.dynamic,
            )
            require(same, f"{kernel.name} gets {name} with another type")
            if parameter.role is Role.INPUT:
                self.read.add(name)
                continue
            require(parameter.role.is_result and tensor.role is not Role.INPUT, f"{name} cannot be written")
            require(call.tensors.count(name) == 1, f"{name} is written and passed twice")
            # Runtimes order a task after the writers of its tensors, but not after their readers.
            require(name not in self.read, f"{name} is written after a task only read it")
            self.written.add(name)
