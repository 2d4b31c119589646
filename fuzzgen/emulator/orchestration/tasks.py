"""The runtime's scopes and tasks: what a submit checks, allocates and runs.

The paths cited are in the runtime's src/a2a3/runtime/tensormap_and_ringbuffer/runtime/.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Place, Unsupported, located
from fuzzgen.emulator.launch import Launch, blocks_that_fit, run_task
from fuzzgen.emulator.machine import VECTOR_LANES, Machine, SubmittedTask
from fuzzgen.emulator.memory import Storage, Window
from fuzzgen.emulator.numeric import from_bits, item, to_bits, wrap
from fuzzgen.emulator.orchestration.values import (
    MAX_RANK,
    CreateInfo,
    OfUnknownType,
    Outputs,
    Predicate,
    TaskArguments,
    TaskId,
    expect,
    integers,
)
from fuzzgen.emulator.ordering import Declared, Task
from fuzzgen.emulator.pto.builder import Kernel
from fuzzgen.emulator.races import Access, Moment
from fuzzgen.emulator.signals import CUBE
from fuzzgen.emulator.tensors import Tensor, check_size, dense_strides

NO_KERNEL = -1
# From the runtime's src/common/task_interface/arg_direction.h.
MAX_TENSORS = 32
MAX_SCALARS = 16
# pto_runtime2_types.h has 64, and the runtime opens the first one itself.
MAX_SCOPE_DEPTH = 63
# The count is an int16_t (pto_submit_types.h).
MAX_BLOCKS = 32767


@dataclass
class _Scope:
    manual: bool
    created: list[Storage] = field(default_factory=list)


@dataclass
class State:
    """One execution of the entry function."""

    machine: Machine
    place: Place
    variables: list[Any]
    loops: list[tuple[str, int]] = field(default_factory=list)
    """The name and the slot of the index of each loop that is running."""
    scopes: list[_Scope] = field(default_factory=lambda: [_Scope(manual=False)])
    freed: dict[Storage, Place] = field(default_factory=dict)
    """The created tensors whose scope has ended, and where that scope began."""

    def describe(self, name: str) -> str:
        indices = [f"{index} = {self.variables[slot]}" for index, slot in self.loops]
        return f"{name} ({', '.join([str(self.place), *indices])})"


def _require(condition: bool, broken: str) -> None:
    if not condition:
        raise Fault(FaultKind.BROKEN_RULE, broken)


@contextmanager
def scope(state: State, manual: bool) -> Iterator[None]:
    """Follows pto_orchestrator.cpp, begin_scope and end_scope."""
    _require(manual or not state.scopes[-1].manual, "the runtime takes no auto scope inside a manual scope")
    _require(len(state.scopes) <= MAX_SCOPE_DEPTH, f"the runtime takes at most {MAX_SCOPE_DEPTH} nested scopes")
    start = state.place
    state.scopes.append(_Scope(manual))
    yield
    state.freed.update(dict.fromkeys(state.scopes.pop().created, start))


def _check_alive(state: State, tensor: Tensor) -> None:
    """A scope holds the tensors created in it. After that only the tasks already submitted do (end_scope)."""
    if tensor.storage in state.freed:
        detail = (
            f"{tensor.storage.name} is used after the end of the scope at {state.freed[tensor.storage]}, "
            "where it was created. The runtime may have given its memory to another tensor"
        )
        state.machine.report(Fault(FaultKind.SCOPE, detail, state.place))


def check_rank(rank: int) -> None:
    _require(rank <= MAX_RANK, f"a tensor has {rank} dimensions, and the runtime takes at most {MAX_RANK}")


def _create(state: State, info: CreateInfo) -> Tensor:
    shape = [max(extent, 0) for extent in info.shape]
    check_rank(len(shape))
    check_size(shape)
    data = np.zeros(math.prod(shape), info.dtype)
    if info.initial_bits is not None:
        data[:] = from_bits(info.initial_bits, info.dtype)
    storage = Storage(info.name, data.view(np.uint8), written=info.initial_bits is not None)
    state.scopes[-1].created.append(storage)
    return Tensor(storage, 0, info.dtype, shape, dense_strides(shape), info.manual_dep)


def allocate(state: State, *infos: object) -> Outputs:
    """Does `alloc_tensors`, which is a task that ends at once."""
    _require(0 < len(infos) <= MAX_TENSORS, f"alloc_tensors takes 1 to {MAX_TENSORS} tensors, not {len(infos)}")
    tensors = [_create(state, expect(info, CreateInfo)) for info in infos]
    task = state.machine.ordering.orchestration(state.describe("alloc_tensors"))
    state.machine.ordering.created(task, tensors)
    return Outputs(TaskId(task), tensors)


def submit(name: str | None, kernels: dict[int, Kernel], state: State, arguments: object) -> Outputs:
    """Runs a task now, with a kernel for each lane. A dummy task has none, and only passes its dependencies on."""
    if isinstance(arguments, OfUnknownType):
        # No member of it was used, so only this shows its class.
        arguments = TaskArguments()
    given, machine = expect(arguments, TaskArguments), state.machine
    _check_limits(given, list(kernels), machine.arch)
    declared, existing, created = [], [], []
    for direction, tensor in given.tensors:
        if isinstance(tensor, CreateInfo):
            tensor = _create(state, tensor)
            created.append(tensor)
        else:
            _check_alive(state, tensor)
            existing.append((direction, tensor))
        declared.append((direction, tensor))
    tracked = () if state.scopes[-1].manual else existing
    task = machine.ordering.submit(state.describe(name or "a dummy task"), tracked, given.dependencies)
    machine.ordering.created(task, created)
    machine.tasks.append(SubmittedTask(name, predecessors=task.after ^ task.bit))
    tensors, place = _kernel_arguments(f"the task {name}", declared), state.place
    launch = Launch(task, kernels, tensors, list(given.scalars), given.blocks, given.sync_start)
    holds = _predicate(state, task, given.predicate if name is not None else None)

    def work() -> None:
        if name is not None and holds():
            run_task(machine, launch, place)

    machine.start(task, work)
    return Outputs(TaskId(task), created)


def submit_mixed(name: str, kernels: Sequence[Kernel], state: State, ids: object, arguments: object) -> Outputs:
    lanes = [lane for lane, id in zip((CUBE, *VECTOR_LANES), integers(ids, 3), strict=True) if id != NO_KERNEL]
    _require(bool(lanes), "a task needs a kernel for at least one core")
    by_kind = {kernel.is_cube: kernel for kernel in kernels}
    if len(by_kind) != len(kernels) or by_kind.keys() != {lane == CUBE for lane in lanes}:
        raise Unsupported(f"the group {name}, whose file does not hold one function for each kind of core")
    return submit(name, {lane: by_kind[lane == CUBE] for lane in lanes}, state, arguments)


def _check_limits(given: TaskArguments, lanes: Sequence[int], arch: str) -> None:
    """Follows pto_types.h and pto_orchestrator.cpp, submit_task."""
    tensors, scalars, blocks = len(given.tensors), len(given.scalars), given.blocks
    _require(tensors <= MAX_TENSORS, f"the task has {tensors} tensors, and the runtime takes at most {MAX_TENSORS}")
    _require(scalars <= MAX_SCALARS, f"the task has {scalars} scalars, and the runtime takes at most {MAX_SCALARS}")
    _require(1 <= blocks <= MAX_BLOCKS, f"the task has {blocks} blocks, and the runtime takes 1 to {MAX_BLOCKS}")
    if given.sync_start and lanes:
        room = blocks_that_fit(arch, lanes)
        _require(blocks <= room, f"with sync_start all {blocks} blocks must start together, and only {room} fit")


def _kernel_arguments(task: str, declared: Declared) -> list[Tensor]:
    return [
        replace(tensor, input_of=tensor.input_of or task) if direction == "input" else tensor
        for direction, tensor in declared
    ]


def _predicate(state: State, task: Task, predicate: Predicate | None) -> Callable[[], bool]:
    """The scheduler reads the element when the task is ready. It adds no dependency for it (`DispatchPredicate`)."""
    if predicate is None or predicate.tensor is None or predicate.compare is None:
        return lambda: True
    part = _element(state, predicate.tensor, integers(predicate.indices, predicate.rank))
    moment, compare, target = Moment(task, state.place), predicate.compare, predicate.target

    def holds() -> bool:
        with located(moment.place):
            values = _access(state.machine, moment, "reads", part).values
        return bool(compare(wrap(to_bits(item(values), values.dtype), values.itemsize * 8), target))

    return holds


def element_of(state: State, task: Task, access: Access, tensor: Tensor, indices: Sequence[int]) -> Window:
    """Returns one element that the orchestration uses, outside any kernel."""
    return _access(state.machine, Moment(task, state.place), access, _element(state, tensor, indices))


def _element(state: State, tensor: Tensor, indices: Sequence[int]) -> Tensor:
    _check_alive(state, tensor)
    return tensor.part(indices, [1] * len(indices)) if indices else tensor.element(0)


def _access(machine: Machine, moment: Moment, access: Access, element: Tensor) -> Window:
    window = machine.access(moment, {}, access, element)
    if access == "reads" and window.shadow.any():
        raise Fault(FaultKind.UNWRITTEN, f"the element of {element.storage.name} has no value")
    return window
