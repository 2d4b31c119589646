"""The verifier: the rules for kernels and whole cases."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

from fuzzgen.ir.capacity import peak_bytes
from fuzzgen.ir.case import Case, Kernel, Role, Tensor
from fuzzgen.ir.communication import Wait
from fuzzgen.ir.dataflow import tensor_traffic
from fuzzgen.ir.limits import Form, Limits
from fuzzgen.ir.nodes import Call
from fuzzgen.ir.rules.ranks import check_deferred_waits, check_ranks
from fuzzgen.ir.rules.statements import check_block
from fuzzgen.ir.scope import Scope, check_name
from fuzzgen.ir.shapes import MAX_ELEMENTS, check_shape
from fuzzgen.ir.types import MICROSCALED, STORABLE, Invalid, Tile, Type, require
from fuzzgen.ir.walk import defined_names, find, statement_count, tensors_written

MAX_STATEMENTS = 20_000
MAX_CASE_ELEMENTS = 16 * MAX_ELEMENTS


def verify(case: Case, forms: Mapping[str, Form], limits: Limits) -> dict[str, Type]:
    """Returns the type of every value. Raises `Invalid`."""
    require(statement_count(case) <= MAX_STATEMENTS, f"a case has at most {MAX_STATEMENTS} statements")
    require(all(limit is None or limit >= 0 for limit in (case.atol, case.rtol)), "a tolerance is negative")
    _check_tensors(case)
    _check_names(case)
    kernels = {kernel.name: kernel for kernel in case.kernels}
    entry = Scope(forms, limits, _by_name(case.tensors), kernels, {}, ranks=case.ranks)
    for kernel in case.kernels:
        try:
            check_kernel(kernel, entry)
        except Invalid as error:
            raise Invalid(f"{kernel.name}: {error}") from None
    for argument in case.arguments:
        entry.define(argument.name, entry.number(argument.value))
    check_block(case.main, entry)
    check_ranks(case)
    _check_everything_is_used(case)
    for rule in limits.case_rules:
        rule(case)
    return entry.types


def check_kernel_limits(kernel: Kernel, scope: Scope) -> None:
    """Checks the limits that no single statement breaks."""
    tiles = [scope.types[name] for name in defined_names(kernel.body)]
    for space, capacity in scope.limits.kernels[kernel.style].capacity.items():
        if any(isinstance(tile, Tile) and tile.space is space for tile in tiles):
            needed = peak_bytes(kernel.body, scope.types, scope.forms, space)
            require(needed <= capacity, f"too many live {space.value} tiles")
    for rule in scope.limits.kernel_rules:
        rule(kernel, scope.types)


def _check_tensors(case: Case) -> None:
    total = case.ranks * sum(math.prod(tensor.shape) for tensor in case.tensors)
    require(total <= MAX_CASE_ELEMENTS, f"a case's tensors have at most {MAX_CASE_ELEMENTS} elements")
    require(case.results, "the case has no output")
    for tensor in case.tensors:
        has_data = tensor.role in (Role.INPUT, Role.INOUT)
        require((tensor.fill is not None) == has_data, f"{tensor.name}: only inputs have first values")
        require(not tensor.narrowed, "only a slice has valid columns")
        require(not (tensor.fill and tensor.fill.is_stacked), "a case has the tensors of one rank")
        if tensor.role is Role.SCRATCH:
            require(tensor.is_static or tensor.is_window, f"the scratch tensor {tensor.name} must be static")
        else:
            require(not tensor.untracked and tensor.initial_value is None, "only a scratch tensor is created")


def _check_names(case: Case) -> None:
    """A kernel's tensor parameters may have the names of the orchestration function's tensors.

    All other names differ.
    """
    values = [argument.name for argument in case.arguments]
    values += [scalar.name for kernel in case.kernels for scalar in kernel.scalars]
    values += [name for body in case.bodies for name in defined_names(body)]
    names = [*values, *_by_name(case.tensors), *(kernel.name for kernel in case.kernels)]
    for name, count in Counter(names).items():
        check_name(name)
        require(count == 1, f"{name} is defined twice")
    for kernel in case.kernels:
        own = {*defined_names(kernel.body), *(scalar.name for scalar in kernel.scalars)}
        for tensor in kernel.tensors:
            check_name(tensor.name)
            require(tensor.name not in own, f"{tensor.name} is defined twice")


def check_kernel(kernel: Kernel, entry: Scope) -> None:
    scope = entry.for_kernel(kernel.style, _by_name(kernel.tensors))
    for scalar in kernel.scalars:
        scope.define(scalar.name, scalar.type)
    check_block(kernel.body, scope)
    written = sorted(tensors_written(kernel.body))
    declared = sorted(tensor.name for tensor in kernel.tensors if tensor.role.is_result)
    if not ((written or find(kernel.body, Wait)) and written == sorted(kernel.returns) == declared):
        raise Invalid(
            f"{kernel.name} writes {written}, returns {sorted(kernel.returns)} and declares {declared} as results"
        )
    require(not kernel.exports or kernel.style == "scope", "only a scope exports scalars")
    scope.check_integers(*kernel.exports)
    check_deferred_waits(kernel)
    check_kernel_limits(kernel, scope)


def _check_everything_is_used(case: Case) -> None:
    calls = Counter(call.kernel for call in find(case.main, Call))
    for kernel in case.kernels:
        require(calls[kernel.name], f"{kernel.name} is never called")
        require(
            kernel.style != "scope" or calls[kernel.name] == 1, f"{kernel.name} is a scope, so it must be called once"
        )
    read, written = tensor_traffic(case)
    for tensor in (each for each in case.tensors if not each.is_window):
        require(tensor.role is Role.INPUT or tensor.name in written, f"{tensor.name} is never written")
        require(tensor.role.is_result or tensor.name in read, f"{tensor.name} is never read")


def _by_name(tensors: Iterable[Tensor]) -> dict[str, Tensor]:
    named: dict[str, Tensor] = {}
    for tensor in tensors:
        check_shape(tensor.shape)
        require(all(0 < axis < len(tensor.shape) for axis in tensor.dynamic_axes), "there is no such axis")
        is_scaled_input = tensor.dtype in MICROSCALED and tensor.role is Role.INPUT
        require(tensor.dtype in STORABLE or is_scaled_input, f"{tensor.name} has a dtype that no tensor can hold")
        require(tensor.name not in named, f"two tensors are named {tensor.name}")
        named[tensor.name] = tensor
    return named
