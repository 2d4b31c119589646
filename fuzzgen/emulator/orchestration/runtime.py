"""The functions and methods of PyPTO's runtime that orchestration code calls."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Place, Unsupported
from fuzzgen.emulator.launch import Launch, run_task
from fuzzgen.emulator.machine import Machine
from fuzzgen.emulator.memory import Storage, Window
from fuzzgen.emulator.numeric import DTYPES, DType, Number, fit, from_bits, item, to_bits, wrap
from fuzzgen.emulator.orchestration.values import (
    CreateInfo,
    EntryArguments,
    Outputs,
    TaskArguments,
    TaskId,
    checked_index,
    copy_of,
    element,
    expect,
    integers,
    number,
)
from fuzzgen.emulator.ordering import Access, Direction
from fuzzgen.emulator.pto.builder import Kernel
from fuzzgen.emulator.tensors import Tensor, check_size, dense_strides

_NO_KERNEL = -1
_DIRECTIONS: tuple[Direction, ...] = ("input", "output", "inout", "no_dep")

CONSTANTS: dict[str, object] = {
    "true": 1,
    "false": 0,
    "nullptr": [],
    "INVALID_KERNEL_ID": _NO_KERNEL,
    "DataType::FLOAT16": DTYPES["f16"],
    "DataType::BFLOAT16": DTYPES["bf16"],
    "DataType::FLOAT32": DTYPES["f32"],
    **{f"DataType::INT{bits}": DTYPES[f"i{bits}"] for bits in (8, 16, 32, 64)},
    **{f"DataType::UINT{bits}": DTYPES[f"ui{bits}"] for bits in (8, 16, 32, 64)},
}


@dataclass
class State:
    """One execution of the entry function."""

    machine: Machine
    place: Place
    variables: list[Any] = field(default_factory=list)
    manual_scope: bool = False


def _bits(value: object) -> int:
    """A scalar as it travels in a 64-bit argument slot."""
    return to_bits(value, DTYPES["f32"]) if isinstance(value, float) else wrap(expect(value, int), 64, False)


def create_info(name: str, shape: object, rank: object, dtype: object, manual_dep: object = 0) -> CreateInfo:
    return CreateInfo(name.removesuffix("_ci"), integers(shape, rank), expect(dtype, np.dtype), bool(manual_dep))


def _allocate(info: CreateInfo) -> Tensor:
    shape = [max(extent, 0) for extent in info.shape]
    check_size(shape)
    data = np.zeros(math.prod(shape), info.dtype)
    if info.initial_bits is not None:
        data[:] = from_bits(info.initial_bits, info.dtype)
    storage = Storage(info.name, data.view(np.uint8), written=info.initial_bits is not None)
    return Tensor(storage, 0, info.dtype, shape, dense_strides(shape), info.manual_dep)


def submit(name: str, kernels: Sequence[Kernel], state: State, arguments: object) -> Outputs:
    """Run a task now. Without kernels it only passes its dependencies on."""
    given = expect(arguments, TaskArguments)
    declared = [
        (direction, _allocate(tensor) if isinstance(tensor, CreateInfo) else tensor)
        for direction, tensor in given.tensors
    ]
    created = [new for (_, new), (_, old) in zip(declared, given.tensors, strict=True) if new is not old]
    explicit = [id.task for id in given.dependencies if id.task is not None]
    task = state.machine.ordering.submit(name, state.place, () if state.manual_scope else declared, explicit)
    if kernels:
        tensors = [
            replace(tensor, input_of=tensor.input_of or f"the task {name}") if direction == "input" else tensor
            for direction, tensor in declared
        ]
        run_task(state.machine, Launch(task, kernels, tensors, given.scalars, given.blocks))
    return Outputs(TaskId(task), created)


def submit_mixed(name: str, kernels: Sequence[Kernel], state: State, ids: object, arguments: object) -> Outputs:
    cube, *vectors = (id != _NO_KERNEL for id in integers(ids, 3))
    cubes = [kernel for kernel in kernels if kernel.is_cube]
    others = [kernel for kernel in kernels if not kernel.is_cube]
    if len(cubes) != cube or len(others) != any(vectors):
        raise Unsupported(f"the group {name}, whose file does not hold one function for each kind of core")
    return submit(name, cubes + others * sum(vectors), state, arguments)


def _tensor_element(state: State, access: Access, tensor: object, rank: object, indices: object) -> Window:
    whole, offsets = expect(tensor, Tensor), integers(indices, rank)
    ordering = state.machine.ordering
    if access == "writes":
        # The runtime also waits for the readers that it knows of. Assuming all of them never accuses wrongly.
        ordering.wait_for_all()
    task = ordering.wait_for_producers(whole, state.place)
    part = whole.part(offsets, [1] * len(offsets)) if offsets else whole.element(0)
    return state.machine.access(task, access, part)


def _get_element(dtype: DType, state: State, tensor: object, rank: object, indices: object) -> Number:
    window = _tensor_element(state, "reads", tensor, rank, indices)
    if window.shadow.any():
        raise Fault(FaultKind.UNWRITTEN, f"the element of {expect(tensor, Tensor).storage.name} has no value")
    return from_bits(to_bits(item(window.values), window.values.dtype), dtype)


def _set_element(dtype: DType, state: State, tensor: object, rank: object, at: object, value: object) -> None:
    window = _tensor_element(state, "writes", tensor, rank, at)
    window.put(from_bits(to_bits(number(value), dtype), window.values.dtype), 0)


def _assert(state: State, condition: object) -> None:
    if not number(condition):
        raise Fault(FaultKind.BROKEN_RULE, "the assertion fails")


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "to_u64": lambda state, value: _bits(value),
    "always_assert": _assert,
    "PTO2TaskId::invalid": lambda state: TaskId(),
    "alloc_tensors": lambda state, *infos: Outputs(TaskId(), [_allocate(expect(i, CreateInfo)) for i in infos]),
    "rt_submit_dummy_task": partial(submit, "a barrier", ()),
}
# These take a type in angle brackets, which comes first.
TEMPLATES: dict[str, Callable[..., Any]] = {
    "from_u64": lambda dtype, state, bits: from_bits(expect(bits, int), dtype),
    "std::min": lambda dtype, state, a, b: min(fit(number(a), dtype), fit(number(b), dtype)),
    "std::max": lambda dtype, state, a, b: max(fit(number(a), dtype), fit(number(b), dtype)),
    "get_tensor_data": _get_element,
    "set_tensor_data": _set_element,
}


def _view(tensor: Tensor, shape: object, offsets: object) -> Tensor:
    rank = len(tensor.shapes)
    return tensor.part(integers(offsets, rank), integers(shape, rank))


def _reshape(tensor: Tensor, shape: object, rank: object) -> Tensor:
    extents = integers(shape, rank)
    if math.prod(extents) != math.prod(tensor.shapes):
        raise Fault(FaultKind.BROKEN_RULE, f"{tensor.shapes} is reshaped to {extents}")
    if not tensor.window().values.flags.c_contiguous:
        raise Fault(FaultKind.BROKEN_RULE, "the runtime reshapes only contiguous tensors")
    return tensor.relaid(extents, dense_strides(extents))


def _transpose(tensor: Tensor, first: object, second: object) -> Tensor:
    a, b = checked_index(tensor.shapes, first), checked_index(tensor.shapes, second)
    order = [{a: b, b: a}.get(axis, axis) for axis in range(len(tensor.shapes))]
    return tensor.relaid([tensor.shapes[axis] for axis in order], [tensor.strides[axis] for axis in order])


def _add_tensor(direction: Direction, arguments: TaskArguments, *tensors: object) -> None:
    for tensor in tensors:
        created = direction == "output" and isinstance(tensor, CreateInfo)
        arguments.tensors.append(
            (direction, expect(tensor, CreateInfo) if created else copy_of(expect(tensor, Tensor)))
        )


def _set_dependencies(arguments: TaskArguments, ids: object, count: object) -> None:
    arguments.dependencies = [expect(element(ids, index), TaskId) for index in range(expect(count, int))]


def _set_blocks(arguments: TaskArguments, count: object) -> None:
    arguments.blocks = expect(count, int)


def _set_initial_value(info: CreateInfo, value: object) -> None:
    info.initial_bits = _bits(value)


def _no_effect(arguments: TaskArguments, *ignored: object) -> None:
    """A hint to the scheduler or to a debugging tool."""


# Each method with the class that has it.
METHODS: dict[str, tuple[type, Callable[..., Any]]] = {
    "tensor": (EntryArguments, lambda arguments, index: element(arguments.tensors, index)),
    "scalar": (EntryArguments, lambda arguments, index: element(arguments.scalars, index)),
    "ref": (Tensor, lambda tensor: tensor),
    "numel": (Tensor, lambda tensor: math.prod(tensor.shapes)),
    "view": (Tensor, _view),
    "reshape": (Tensor, _reshape),
    "transpose": (Tensor, _transpose),
    "get_ref": (Outputs, lambda outputs, index: element(outputs.tensors, index)),
    "task_id": (Outputs, lambda outputs: outputs.id),
    "is_valid": (TaskId, lambda id: int(id.task is not None)),
    "data": (list, lambda array: array),
    "set_initial_value": (CreateInfo, _set_initial_value),
    **{f"add_{direction}": (TaskArguments, partial(_add_tensor, direction)) for direction in _DIRECTIONS},
    "add_scalar": (TaskArguments, lambda arguments, value: arguments.scalars.append(_bits(value))),
    "set_dependencies": (TaskArguments, _set_dependencies),
    "set_block_num": (TaskArguments, _set_blocks),
    "set_core_num": (TaskArguments, _set_blocks),
    "set_require_sync_start": (TaskArguments, _no_effect),
    "set_allow_early_resolve": (TaskArguments, _no_effect),
    "dump": (TaskArguments, _no_effect),
}


def _set_rank(tensor: Tensor, rank: object) -> None:
    tensor.shapes, tensor.strides = integers(tensor.shapes, rank), integers(tensor.strides, rank)


# Each field with the class that has it, how it is read, and how it is assigned if it can be.
FIELDS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any, Any], None] | None]] = {
    "shapes": (Tensor, lambda tensor: tensor.shapes, None),
    "strides": (Tensor, lambda tensor: tensor.strides, None),
    "ndims": (Tensor, lambda tensor: len(tensor.shapes), _set_rank),
    # A cache in the runtime. Here it follows from the strides.
    "is_contiguous": (Tensor, lambda t: int(t.window().values.flags.c_contiguous), lambda t, value: None),
    "launch_spec": (TaskArguments, lambda arguments: arguments, None),
}
