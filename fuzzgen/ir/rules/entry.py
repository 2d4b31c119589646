"""The rules for statements that only the entry has."""

from fuzzgen.ir.case import Role
from fuzzgen.ir.nodes import Call
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.types import require


def check_call(call: Call, scope: Scope) -> None:
    require(call.kernel in scope.kernels, f"there is no kernel {call.kernel!r:.40}")
    kernel = scope.kernels[call.kernel]
    numbers = [scope.number(scalar) for scalar in call.scalars]
    require(numbers == [scalar.type for scalar in kernel.scalars], f"{kernel.name} gets the wrong scalars")
    require(len(call.tensors) == len(kernel.tensors), f"{kernel.name} gets the wrong number of tensors")
    for name, parameter in zip(call.tensors, kernel.tensors, strict=True):
        tensor = scope.tensor(name)
        require(tensor.has_type_of(parameter), f"{kernel.name} gets {name} with another type")
        require(kernel.style != "scope" or name == parameter.name, "a scope is written on the entry's names")
        if parameter.role is not Role.INPUT:
            require(parameter.role.is_result and tensor.role is not Role.INPUT, f"{name} cannot be written")
            require(call.tensors.count(name) == 1, f"{name} is written and passed twice")
