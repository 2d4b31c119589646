"""Which ways to start a task pl has for each style of kernel, by its docs/en/user/tasks."""

from fuzzgen.ir.case import Case
from fuzzgen.ir.nodes import Call, If, Launch, Loop, Statement
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.types import require
from fuzzgen.ir.walk import find, walk
from fuzzgen.targets.pl.writing.control import rebinds


def call_can_be_written(call: Statement, scope: Scope) -> None:
    if not isinstance(call, Call):
        return
    kernel = scope.kernels[call.kernel]
    if kernel.style == "inline":
        is_plain = not call.is_submitted and not call.untracked and call.block_count is None and call.launch == Launch()
        require(is_plain, "an inline function is no task")
    if kernel.style == "scope" and call.block_count is None:
        require(call.gate is None, "`pl.at` takes no predicate")
    if kernel.style == "scope" and call.block_count is not None:
        require(not call.untracked and not kernel.windowize and not kernel.exports, "`pl.spmd` has no such keyword")
    require(not call.launch.in_cluster or not (call.is_submitted or kernel.exports), "a cluster's task has no name")


def jit_submits_only_scopes(case: Case) -> None:
    """`pl.submit` and `pl.no_dep` need a class, and the decorators of `@pl.jit` take no attributes."""
    if "jit" in case.variants:
        for call in find(case.main, Call):
            kernel = case.kernel(call.kernel)
            require(not any(each.narrowed for each in kernel.tensors), "`@pl.jit` takes no `pl.TensorView`")
            needs_a_class = call.is_submitted or call.untracked or call.block_count is not None
            has_attributes = kernel.windowize or kernel.split is not None or kernel.slots is not None
            needs_a_class = needs_a_class or (has_attributes and kernel.style != "inline")
            require(kernel.style == "scope" or not needs_a_class, "under `@pl.jit` only a scope is such a task")


def jit_knows_the_type_of_each_argument(case: Case) -> None:
    """`@pl.jit` types a kernel by its arguments, and follows a tensor through assignments but not through yields."""
    if "jit" in case.variants:
        yielding = [each for each in walk(case.main) if isinstance(each, Loop | If) and not rebinds(each, case)]
        yielded = {name for each in yielding for name in (*each.locals, *each.results)}
        for call in find(case.main, Call):
            is_typed = case.kernel(call.kernel).style == "scope" or yielded.isdisjoint(call.tensors)
            require(is_typed, "`@pl.jit` cannot tell the type of a yielded tensor")
