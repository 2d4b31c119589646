"""The rules for statements that only the orchestration function has: calls, tasks, scopes of the runtime, and views of
tensors.
"""

import math
from dataclasses import replace

from fuzzgen.ir.case import Kernel, Role
from fuzzgen.ir.nodes import Barrier, BlockNumber, Call, GetTask, NoTasks, RuntimeScope, SetTask, View, Write
from fuzzgen.ir.rules.control import CheckBlock
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.shapes import check_shape, check_window
from fuzzgen.ir.types import TASK, DType, Number, Tasks, require
from fuzzgen.ir.walk import find

_MOST_TASKS_IN_A_LIST = 64


def check_call(call: Call, scope: Scope) -> None:
    require(call.kernel in scope.kernels, f"there is no kernel {call.kernel!r:.40}")
    kernel = scope.kernels[call.kernel]
    _check_arguments(call, kernel, scope)
    _check_blocks(call, kernel, scope)
    _check_gate(call, scope)
    require(set(call.untracked) <= set(call.tensors), "only an argument can be untracked")
    for name in call.after:
        scope.tasks(name)
    if call.task:
        scope.define(call.task, TASK)
    require(len(call.exports) == len(kernel.exports), "a call must name every scalar that its kernel exports")
    for name in call.exports:
        scope.define(name, Number.INDEX)


def _check_arguments(call: Call, kernel: Kernel, scope: Scope) -> None:
    numbers = [scope.number(scalar) for scalar in call.scalars]
    require(numbers == [scalar.type for scalar in kernel.scalars], f"{kernel.name} gets the wrong scalars")
    require(len(call.tensors) == len(kernel.tensors), f"{kernel.name} gets the wrong number of tensors")
    for name, parameter in zip(call.tensors, kernel.tensors, strict=True):
        tensor = scope.tensor(name)
        require(tensor.has_type_of(parameter), f"{kernel.name} gets {name} with another type")
        require(
            kernel.style != "scope" or name == parameter.name,
            "a scope is written on the orchestration function's names",
        )
        if parameter.role is not Role.INPUT:
            require(parameter.role.is_result and tensor.role is not Role.INPUT, f"{name} cannot be written")
            require(call.tensors.count(name) == 1, f"{name} is written and passed twice")


def _check_blocks(call: Call, kernel: Kernel, scope: Scope) -> None:
    asks_for_its_block = any(each.which == "index" for each in find(kernel.body, BlockNumber))
    if call.block_count is None:
        require(not find(kernel.body, BlockNumber), "only a kernel on several blocks asks for their numbers")
        require(not call.launch.sync_start, "sync_start needs a block count")
        return
    scope.check_integers(call.block_count)
    require(asks_for_its_block, f"{kernel.name} runs on several blocks, but never reads its block index")
    # A scalar store writes back a whole cache line, so two blocks could undo each other's.
    require(not find(kernel.body, Write), "a kernel on several blocks must not write single elements")


def _check_gate(call: Call, scope: Scope) -> None:
    require((call.gate is None) == (call.predicate is None), "a predicate and a gate must come together")
    if call.gate and call.predicate:
        gate = scope.tensor(call.gate)
        require(gate.role is Role.INPUT and gate.dtype is DType.INT32, "a gate must be an input of INT32")
        check_window((call.predicate.element,), (1,), gate.shape)


def check_barrier(barrier: Barrier, scope: Scope) -> None:
    for name in barrier.after:
        scope.tasks(name)
    scope.define(barrier.name, TASK)


def check_no_tasks(node: NoTasks, scope: Scope) -> None:
    require(
        node.count is None or 0 < node.count <= _MOST_TASKS_IN_A_LIST,
        f"a list must hold 1 to {_MOST_TASKS_IN_A_LIST} tasks",
    )
    scope.define(node.name, Tasks(node.count))


def check_list_access(access: SetTask | GetTask, scope: Scope) -> None:
    scope.check_integers(access.position)
    check_window((access.position,), (1,), (scope.tasks(access.tasks).count or 0,))
    if isinstance(access, SetTask):
        require(scope.tasks(access.task) == TASK, "a list must hold single tasks")
    else:
        scope.define(access.name, TASK)


def enter_runtime_scope(node: RuntimeScope, scope: Scope) -> Scope:
    require(not scope.manual, "no scope stands inside a manual scope")
    return replace(scope.copy(), manual=node.manual)


def enter_view(view: View, scope: Scope) -> Scope:
    whole = scope.tensor_value(view.tensor)
    check_shape(view.shape)
    scope.check_integers(*view.expressions)
    require(not whole.narrowed, "a slice with valid columns is only passed on")
    if view.kind in ("slice", "staged"):
        check_window(view.offsets, view.shape, whole.shape)
    elif view.kind == "item":
        require(view.shape == whole.shape[1:], "an item has all axes but the first")
        check_window(view.offsets, (1,), whole.shape[:1])
    else:
        require(not view.offsets and scope.tensor(view.tensor).is_static, "a whole static tensor takes another shape")
        require(math.prod(view.shape) == math.prod(whole.shape), "a reshape must keep the number of elements")
    if view.kind == "staged":
        whole = replace(whole, has_data=False)
    elif not scope.limits.writable_views:
        whole = replace(whole, writable=False)
    if view.valid_columns is not None:
        require(view.kind == "slice", "only a slice has valid columns")
        whole = replace(whole, writable=False, narrowed=True)
    inner = scope.copy()
    inner.define(view.name, replace(whole, shape=view.shape))
    return inner


def check_view(view: View, scope: Scope, check_block: CheckBlock) -> None:
    inner = enter_view(view, scope)
    check_block(view.body, inner, None)
    for hand_out in view.hand_outs:
        scope.define(hand_out.name, inner.tasks(hand_out.value))
