"""The functions and methods of PyPTO's runtime that orchestration code calls."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Unsupported
from fuzzgen.emulator.machine import CLUSTERS, VECTOR_LANES
from fuzzgen.emulator.memory import Window
from fuzzgen.emulator.numeric import DTYPES, DType, Number, fit, from_bits, item, to_bits, wrap
from fuzzgen.emulator.orchestration import tasks
from fuzzgen.emulator.orchestration.tasks import State
from fuzzgen.emulator.orchestration.values import (
    CreateInfo,
    EntryArguments,
    OfUnknownType,
    Outputs,
    Predicate,
    TaskArguments,
    TaskId,
    checked_index,
    copy_of,
    element,
    expect,
    integers,
    number,
)
from fuzzgen.emulator.ordering import Direction
from fuzzgen.emulator.races import Access
from fuzzgen.emulator.tensors import Tensor, dense_strides

_DIRECTIONS: tuple[Direction, ...] = ("input", "output", "inout", "no_dep")

# Here and in FUNCTIONS, a name that starts with `::` may stand in any class or namespace.
CONSTANTS: dict[str, object] = {
    "true": 1,
    "false": 0,
    "nullptr": [],
    "INVALID_KERNEL_ID": tasks.NO_KERNEL,
    **{f"::{name.upper()}": getattr(operator, name) for name in ("eq", "ne", "gt", "lt", "ge", "le")},
    "::FLOAT16": DTYPES["f16"],
    "::BFLOAT16": DTYPES["bf16"],
    "::FLOAT32": DTYPES["f32"],
    "::FP8E4M3FN": DTYPES["f8E4M3FN"],
    "::FP8E8M0": DTYPES["!pto.f8E8M0"],
    "::FP4E2M1": DTYPES["!pto.f4E2M1x2"],
    **{f"::INT{bits}": DTYPES[f"i{bits}"] for bits in (8, 16, 32, 64)},
    **{f"::UINT{bits}": DTYPES[f"ui{bits}"] for bits in (8, 16, 32, 64)},
}


def listed_name(name: str) -> str:
    """Returns a constant or function, as the tables have it."""
    return name[name.rindex("::") :] if "::" in name and not name.startswith("std::") else name


def _bits(value: object) -> int:
    """Returns a scalar as it travels in a 64-bit argument slot."""
    return to_bits(value, DTYPES["f32"]) if isinstance(value, float) else wrap(expect(value, int), 64, False)


def create_info(name: str, shape: object, rank: object, dtype: object, manual_dep: object = 0) -> CreateInfo:
    return CreateInfo(name.removesuffix("_ci"), integers(shape, rank), expect(dtype, np.dtype), bool(manual_dep))


def _tensor_element(state: State, access: Access, tensor: object, rank: object, indices: object) -> Window:
    whole = expect(tensor, Tensor)
    state.machine.ordering.wait_for(whole, consumers_too=access == "writes")
    return _element_at(state, access, whole, integers(indices, rank))


def element_behind_pointer(state: State, access: Access, tensor: object, position: object) -> Window:
    """An access through a pointer waits for no task."""
    whole, at = expect(tensor, Tensor), expect(position, int)
    row, rest = divmod(at, math.prod(whole.shapes[1:]))
    return _element_at(state, access, whole, [row, *map(int, np.unravel_index(rest, whole.shapes[1:]))])


def _element_at(state: State, access: Access, tensor: Tensor, indices: list[int]) -> Window:
    step = state.machine.ordering.orchestration(state.describe("the orchestration"))
    return tasks.element_of(state, step, access, tensor, indices)


def read_as(dtype: DType, element: Window) -> Number:
    return from_bits(to_bits(item(element.values), element.values.dtype), dtype)


def write_as(dtype: DType, element: Window, value: object) -> None:
    element.put(from_bits(to_bits(number(value), dtype), element.values.dtype))


def _get_element(dtype: DType, state: State, tensor: object, rank: object, indices: object) -> Number:
    return read_as(dtype, _tensor_element(state, "reads", tensor, rank, indices))


def _set_element(dtype: DType, state: State, tensor: object, rank: object, at: object, value: object) -> None:
    write_as(dtype, _tensor_element(state, "writes", tensor, rank, at), value)


def _assert(state: State, condition: object) -> None:
    if not number(condition):
        raise Fault(FaultKind.BROKEN_RULE, "the assertion fails")


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "to_u64": lambda state, value: _bits(value),
    "always_assert": _assert,
    "::invalid": lambda state: TaskId(),
    "alloc_tensors": tasks.allocate,
    "rt_submit_dummy_task": partial(tasks.submit, None, {}),
    "rt_available_cluster_count": lambda state: CLUSTERS[state.machine.arch],
    "rt_available_aiv_count": lambda state: CLUSTERS[state.machine.arch] * len(VECTOR_LANES),
}
# These take a type in angle brackets, which comes first.
TEMPLATES: dict[str, Callable[..., Any]] = {
    "from_u64": lambda dtype, state, bits: from_bits(expect(bits, int), dtype),
    "std::min": lambda dtype, state, a, b: min(fit(number(a), dtype), fit(number(b), dtype)),
    "std::max": lambda dtype, state, a, b: max(fit(number(a), dtype), fit(number(b), dtype)),
    "get_tensor_data": _get_element,
    "set_tensor_data": _set_element,
}


def _entry_tensor(arguments: EntryArguments, index: object) -> Tensor:
    tensor: Tensor = element(arguments.tensors, index)
    tasks.check_rank(len(tensor.shapes))
    return tensor


def _view(tensor: Tensor, shape: object, offsets: object) -> Tensor:
    rank = len(tensor.shapes)
    return tensor.part(integers(offsets, rank), integers(shape, rank))


def _reshape(tensor: Tensor, shape: object, rank: object) -> Tensor:
    extents = integers(shape, rank)
    tasks.check_rank(len(extents))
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
    # pto_types.h, check_add_tensor_capacity
    if arguments.scalars:
        raise Fault(FaultKind.BROKEN_RULE, "the runtime takes no tensor after a scalar")
    for tensor in tensors:
        if direction == "output" and isinstance(tensor, CreateInfo):
            arguments.tensors.append((direction, tensor))
        else:
            arguments.tensors.append((direction, copy_of(expect(tensor, Tensor))))


def _set_dependencies(arguments: TaskArguments, ids: object, count: object) -> None:
    given = [expect(element(ids, index), TaskId).task for index in range(expect(count, int))]
    # pto_types.h, set_dependencies
    if given and arguments.dependencies:
        raise Fault(FaultKind.BROKEN_RULE, "the runtime lets a task set its dependencies only once")
    # pto_orchestrator.cpp, submit_task_common
    if None in given:
        raise Fault(FaultKind.BROKEN_RULE, "the runtime takes no invalid task id as a dependency")
    arguments.dependencies = [task for task in given if task is not None]


def _set_predicate(arguments: TaskArguments, predicate: object) -> None:
    given = expect(predicate, Predicate)
    arguments.predicate = replace(given, indices=list(given.indices))


def _setter(name: str, kind: type) -> Callable[[object, object], None]:
    return lambda owner, value: setattr(owner, name, expect(value, kind))


def _flag_setter(name: str) -> Callable[[object, object], None]:
    return lambda owner, value: setattr(owner, name, bool(number(value)))


def _set_initial_value(info: CreateInfo, value: object) -> None:
    info.initial_bits = _bits(value)


def _mark_for_dump(arguments: TaskArguments, *marked: object) -> None:
    """It only selects what a debugging tool saves, but the runtime checks it (pto_types.h, `dump`)."""
    own = [tensor.storage if isinstance(tensor, Tensor) else tensor for _, tensor in arguments.tensors]
    for tensor in marked:
        if isinstance(tensor, Tensor) and tensor.storage not in own:
            raise Fault(FaultKind.BROKEN_RULE, f"{tensor.storage.name} is to be dumped, but is no argument of the task")


# Each method with the class that has it.
METHODS: dict[str, tuple[type, Callable[..., Any]]] = {
    "tensor": (EntryArguments, _entry_tensor),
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
    "set_block_num": (TaskArguments, _setter("blocks", int)),
    "set_core_num": (TaskArguments, _setter("blocks", int)),
    "set_require_sync_start": (TaskArguments, _flag_setter("sync_start")),
    # Consumers may be sent to their cores early. They still wait there until this task ends, so no order changes.
    "set_allow_early_resolve": (TaskArguments, lambda arguments, value: number(value)),
    "set_predicate": (TaskArguments, _set_predicate),
    "dump": (TaskArguments, _mark_for_dump),
}


def _set_rank(tensor: Tensor, rank: object) -> None:
    tensor.shapes, tensor.strides = integers(tensor.shapes, rank), integers(tensor.strides, rank)


class Field(NamedTuple):
    get: Callable[[Any], Any]
    assign: Callable[[Any, Any], None] | None = None


def _stored(name: str, kind: type) -> Field:
    return Field(operator.attrgetter(name), _setter(name, kind))


# Each field, for each class that has it. The members of a struct inside another are taken as the outer one's.
FIELDS: dict[str, dict[type, Field]] = {
    "shapes": {Tensor: Field(lambda tensor: tensor.shapes)},
    "strides": {Tensor: Field(lambda tensor: tensor.strides)},
    "ndims": {Tensor: Field(lambda tensor: len(tensor.shapes), _set_rank), Predicate: _stored("rank", int)},
    # A cache in the runtime. Here it follows from the strides.
    "is_contiguous": {Tensor: Field(lambda t: int(t.window().values.flags.c_contiguous), lambda t, value: None)},
    "launch_spec": {TaskArguments: Field(lambda arguments: arguments)},
    "operand": {Predicate: Field(lambda predicate: predicate)},
    "tensor": {Predicate: _stored("tensor", Tensor)},
    "indices": {Predicate: Field(lambda predicate: predicate.indices)},
    "op": {Predicate: _stored("compare", type(operator.eq))},
    "target": {Predicate: _stored("target", int)},
}


def class_with(member: str) -> type | None:
    """Looks among the classes whose objects are declared without a value."""
    classes = [METHODS[member][0]] if member in METHODS else FIELDS.get(member, ())
    return next((each for each in classes if each in (TaskArguments, Predicate)), None)


def field_of(owner: object, name: str) -> Field:
    if isinstance(owner, OfUnknownType):
        raise Unsupported(f"the type {owner.type[:80]}")
    if type(owner) not in FIELDS[name]:
        raise Fault(FaultKind.TYPE, f"{type(owner).__name__} has no member {name}")
    return FIELDS[name][type(owner)]
