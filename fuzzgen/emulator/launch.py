"""Runs the kernels of one task: passes the arguments as the device's wrapper does, and takes turns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fuzzgen.emulator.errors import Fault, FaultKind, Unsupported
from fuzzgen.emulator.machine import Cluster, Core, Machine
from fuzzgen.emulator.numeric import DTYPES, from_bits, truncated_quotient
from fuzzgen.emulator.ordering import Task
from fuzzgen.emulator.pto.builder import Kernel, Value
from fuzzgen.emulator.pto.scalars import fitter
from fuzzgen.emulator.tensors import Tensor

_POINTER = "!pto.ptr<"
_SPMD = "%__pypto_spmd_"


@dataclass(frozen=True)
class Launch:
    task: Task
    kernels: Sequence[Kernel]
    """One for each core. A vector kernel stands twice if both vector cores run it."""
    tensors: Sequence[Tensor]
    scalars: Sequence[int]
    """Each is the 64 bits of its argument slot."""
    blocks: int


def _solve(kernel: Kernel, slot: int, unknown: int, extent: int) -> int | None:
    """The value of `unknown` that makes `slot` equal `extent`, if it is that plus, minus, times or over n."""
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


def _arguments(kernel: Kernel, launch: Launch, block: int, lane: int) -> list[Any]:
    values = list(kernel.initial)
    identity = {"block_idx": block, "block_num": launch.blocks, "subblock_idx": lane}
    pointers: list[Value] = []
    scalars: list[Value] = []
    for name, value in kernel.parameters:
        if name.startswith(_SPMD) and name[len(_SPMD) :] in identity and value.type == "i32":
            values[value.slot] = identity[name[len(_SPMD) :]]
        else:
            (pointers if value.type.startswith(_POINTER) else scalars).append(value)
    if len(pointers) != len(launch.tensors) or len(scalars) < len(launch.scalars):
        raise Fault(
            FaultKind.TYPE,
            f"{kernel.name} takes {len(pointers)} tensors and {len(scalars)} scalars, "
            f"but gets {len(launch.tensors)} and {len(launch.scalars)}",
        )
    for (slot, type), tensor in zip(pointers, launch.tensors, strict=True):
        values[slot] = replace(tensor, dtype=DTYPES[type[len(_POINTER) : -1]])
    for (slot, type), bits in zip(scalars, launch.scalars, strict=False):
        values[slot] = fitter(type)(from_bits(bits, DTYPES[type]))
    for slot, type in scalars[len(launch.scalars) :]:
        if type != "index":
            raise Fault(FaultKind.TYPE, f"{kernel.name} gets no argument for a parameter of type {type}")
        values[slot] = _dynamic_extent(kernel, slot, values)
        if values[slot] is None and slot in kernel.used:
            raise Unsupported(f"an index parameter of {kernel.name} that no argument or shape gives")
    return values


def _run_block(machine: Machine, launch: Launch, block: int) -> None:
    cluster = Cluster(vector_cores=sum(not kernel.is_cube for kernel in launch.kernels))
    running, lane = [], 0
    for kernel in launch.kernels:
        core = Core(machine, launch.task, cluster, lane, kernel.arch, kernel.places)
        core.values = _arguments(kernel, launch, block, lane)
        running.append((core, kernel.steps))
        lane += not kernel.is_cube
    cores = [core for core, _ in running]
    while running:
        before = machine.instructions
        running = [(core, steps) for core, steps in running if not core.resume(steps)]
        if running and machine.instructions == before:
            raise Fault(FaultKind.ENDLESS_LOOP, "it waits for a tile that no core sends", running[0][0].place)
    machine.peak_memory = max(machine.peak_memory, *[sum(core.high_water.values()) for core in cores])


def run_task(machine: Machine, launch: Launch) -> None:
    for block in range(launch.blocks):
        machine.count_trip()
        _run_block(machine, launch, block)
