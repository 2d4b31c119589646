"""The rules for loops, jumps and branches."""

from collections.abc import Callable, Collection

from fuzzgen.ir.index import Condition, variables
from fuzzgen.ir.nodes import Apply, Block, Carry, If, Jump, Loop
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.types import TASK, DType, Invalid, Number, Space, Tasks, Type, require
from fuzzgen.ir.walk import find

CheckBlock = Callable[[Block, Scope, Loop | None], None]
"""Takes the loop whose body the block is, if it is one."""

_MAX_UNROLLED = 16
_MOST_STAGES = 4


def enter_loop(loop: Loop, scope: Scope, overwritten: Collection[Carry]) -> Scope:
    """Returns the scope of the loop's body, in which ops may overwrite these carries."""
    scope.check_integers(loop.start, loop.stop)
    require(loop.kind in scope.limits.loops, f"this target has no {loop.kind} loop")
    require(
        loop.step > 0 or (loop.step < 0 and _may_step_down(loop, scope)), f"this loop cannot have the step {loop.step}"
    )
    require(1 <= loop.stages <= _MOST_STAGES, f"a pipeline must have 1 to {_MOST_STAGES} stages, got {loop.stages}")
    if loop.kind == "unroll":
        require(
            loop.iterations in range(_MAX_UNROLLED + 1),
            f"pl.unroll must have at most {_MAX_UNROLLED} constant iterations",
        )
    if loop.kind == "parallel" and loop.carries:
        only_tasks = all(scope.types.get(carry.init) == TASK for carry in loop.carries)
        require(only_tasks and loop.iterations, "a parallel loop may carry only a constant number of tasks")
    inner = scope.copy()
    inner.owned.clear()
    inner.define(loop.index, Number.INDEX)
    for carry in loop.carries:
        inner.define(carry.name, _passed_on(carry.init, scope), owned=carry in overwritten)
    inner.visible -= {carry.init for carry in overwritten}
    return inner


def _may_step_down(loop: Loop, scope: Scope) -> bool:
    return loop.kind == "unroll" or (loop.kind == "range" and scope.in_entry and scope.limits.floor_division)


def check_loop(loop: Loop, scope: Scope, check_block: CheckBlock) -> None:
    overwritten = _overwritten_carries(loop, scope)
    inner = enter_loop(loop, scope, overwritten)
    for carry in overwritten:
        require(sum(other.init == carry.init for other in loop.carries) == 1, "two carries share memory")
        scope.consume(carry.init)
    check_block(loop.body, inner, loop)
    for carry in loop.carries:
        _check_next(carry, carry.next, inner)
        if carry in overwritten:
            inner.consume(carry.next)
        scope.owned -= {carry.init, carry.next}
        scope.define(carry.result, scope.types[carry.name], owned=carry in overwritten)


def _overwritten_carries(loop: Loop, scope: Scope) -> list[Carry]:
    if not loop.carries:
        return []
    consuming = [node for node in find(loop.body, Apply) if node.op in scope.forms and scope.forms[node.op].consumes]
    return [carry for carry in loop.carries if any(node.args[:1] == (carry.name,) for node in consuming)]


def check_jump(jump: Jump, scope: Scope, loop: Loop | None) -> None:
    if loop is None:
        raise Invalid("a jump stands directly in a loop")
    require(jump.kind in scope.limits.jumps.get(loop.kind, ()), f"this target has no {jump.kind} in a {loop.kind} loop")
    require(len(jump.values) == len(loop.carries), "a jump must give every carried value")
    _check_condition(jump.condition, scope)
    for carry, value in zip(loop.carries, jump.values, strict=True):
        _check_next(carry, value, scope)


def check_branch(branch: If, scope: Scope, check_block: CheckBlock) -> None:
    _check_condition(branch.condition, scope)
    then, orelse = scope.copy(), scope.copy()
    check_block(branch.then, then, None)
    check_block(branch.orelse, orelse, None)
    scope.visible &= then.visible & orelse.visible
    scope.owned &= then.owned & orelse.owned
    for merge in branch.merges:
        merged = _passed_on(merge.then, then)
        require(_passed_on(merge.orelse, orelse) == merged, f"{merge.orelse} has another type")
        made_inside = merge.then in then.owned - scope.visible and merge.orelse in orelse.owned - scope.visible
        scope.owned -= {merge.then, merge.orelse}
        scope.define(merge.name, merged, owned=made_inside and len(branch.merges) == 1)


def _check_condition(condition: Condition, scope: Scope) -> None:
    scope.check_integers(condition)
    require(variables(condition), "a condition must not be constant")


def _check_next(carry: Carry, value: str, scope: Scope) -> None:
    require(_passed_on(value, scope) == scope.types[carry.name], f"{carry.name} changes its type")


def _passed_on(name: str, scope: Scope) -> Type:
    """Returns the type of a value that crosses the start or the end of a block."""
    type_ = scope.types[name] if name in scope.visible else None
    if type_ is Number.INDEX or isinstance(type_, Tasks):
        require(scope.limits.yields_any_value, "this target yields only tiles")
        return type_
    if scope.in_entry:
        require(scope.limits.yields_any_value, "this target yields only tiles")
        require(scope.tensor(name).is_static, f"{name} is yielded, so its shape must be static")
        return scope.tensor_value(name)
    tile = scope.tile(name)
    is_operand = tile.space.holds_operands or tile.space is Space.GLOBAL
    plain = not tile.marked and tile.dtype is not DType.MASK and not is_operand
    require(plain, f"{name} cannot leave its block")
    return tile
