"""Passes a task's arguments to a kernel, as the wrapper that the compiler writes for a device does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from fuzzgen.emulator.errors import Fault, FaultKind, Unsupported
from fuzzgen.emulator.numeric import DTYPES, from_bits, truncated_quotient
from fuzzgen.emulator.pto.builder import Kernel, Value
from fuzzgen.emulator.pto.scalars import fitter
from fuzzgen.emulator.signals import CoreId
from fuzzgen.emulator.tensors import Tensor

_POINTER = "!pto.ptr<"
_CONTEXT = "!pto.ptr<i64>"
_SPMD = "%__pypto_spmd_"
BLOCK_INDEX = f"{_SPMD}block_idx"


def _solve(kernel: Kernel, slot: int, unknown: int, extent: int) -> int | None:
    """Returns the value of `unknown` that makes `slot` equal `extent`, if it is that plus, minus, times or over n."""
    if slot == unknown:
        return extent
    operation, left, right = kernel.formulas.get(slot, ("", 0, 0))
    if not operation or unknown not in (left, right):
        return None
    constant = kernel.initial[right if left == unknown else left]
    if not isinstance(constant, int):
        return None
    match operation:
        case "addi":
            return extent - constant
        case "subi":
            return extent + constant if left == unknown else constant - extent
        case "muli" if constant:
            return truncated_quotient(extent, constant)
        case "divsi" if left == unknown:
            return extent * constant
    return None


def _dynamic_extent(kernel: Kernel, unknown: int, values: list[Any]) -> int | None:
    """A parameter that no argument fills is a dimension of the first tensor whose shape mentions it."""
    for pointer, axis, slot in kernel.extents:
        tensor = values[pointer]
        if tensor is not None and axis < len(tensor.shapes):
            value = _solve(kernel, slot, unknown, tensor.shapes[axis])
            if value is not None:
                return value
    return None


def initial_values(
    kernel: Kernel,
    tensors: Sequence[Tensor],
    numbers: Sequence[int],
    core: CoreId,
    blocks: int,
    contexts: Mapping[int, Tensor],
) -> list[Any]:
    """Returns what each slot holds when the kernel starts. Each of `numbers` is the 64 bits of a scalar argument."""
    values = list(kernel.initial)
    if original := kernel.as_compiled:
        # The assembler drops the names of the parameters, and the views that tell their values.
        given = initial_values(original, tensors, numbers, core, blocks, contexts)
        for (_, own), (_, its) in zip(kernel.parameters, original.parameters, strict=True):
            values[own.slot] = given[its.slot]
        return values
    identity = {"block_idx": core.block, "block_num": blocks, "subblock_idx": max(core.lane, 0)}
    pointers: list[Value] = []
    scalars: list[Value] = []
    for name, value in kernel.parameters:
        if name.startswith(_SPMD) and name[len(_SPMD) :] in identity and value.type == "i32":
            values[value.slot] = identity[name[len(_SPMD) :]]
        elif name.startswith("%__") and value.type == "i32":
            raise Unsupported(f"the parameter {name[:80]}, which the kernel's wrapper would fill")
        elif contexts and value.type == _CONTEXT and len(pointers) == len(tensors):
            scalars.append(value)
        else:
            (pointers if value.type.startswith(_POINTER) else scalars).append(value)
    if len(pointers) != len(tensors) or len(scalars) < len(numbers):
        raise Fault(
            FaultKind.TYPE,
            f"{kernel.name} takes {len(pointers)} tensors and {len(scalars)} scalars, "
            f"but gets {len(tensors)} and {len(numbers)}",
        )
    for (slot, type), tensor in zip(pointers, tensors, strict=True):
        values[slot] = replace(tensor, dtype=DTYPES[type[len(_POINTER) : -1]])
    for (slot, type), bits in zip(scalars, numbers, strict=False):
        if type == _CONTEXT and bits not in contexts:
            raise Fault(FaultKind.TYPE, f"{kernel.name} gets the number {bits} for a communication context")
        values[slot] = contexts[bits] if type == _CONTEXT else fitter(type)(from_bits(bits, DTYPES[type]))
    for slot, type in scalars[len(numbers) :]:
        if type != "index":
            raise Fault(FaultKind.TYPE, f"{kernel.name} gets no argument for a parameter of type {type}")
        values[slot] = _dynamic_extent(kernel, slot, values)
        if values[slot] is None and slot in kernel.used:
            raise Unsupported(f"an index parameter of {kernel.name} that no argument or shape gives")
    return values
