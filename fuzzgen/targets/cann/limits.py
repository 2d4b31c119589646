"""What the cann wheel allows. It cuts values into tiles itself, so no size of on-chip memory limits a program."""

from collections.abc import Mapping

from fuzzgen.ir.case import Case, Kernel
from fuzzgen.ir.dataflow import call_traffic
from fuzzgen.ir.limits import KernelLimits, Limits
from fuzzgen.ir.nodes import Apply, Call, If, Load, Loop, Read, Retile, Rows, Statement, Store
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.types import Tile, Type, require
from fuzzgen.ir.walk import find, tensors_read, tensors_written
from fuzzgen.targets.cann.spelling import ROWS


def _tiling_is_usable(statement: Statement, _: Scope) -> None:
    if isinstance(statement, Retile):
        require(0 < statement.rows <= 128 and statement.columns in range(8, 129, 8), "an unusable tiling")


def _updates_only_whole_tensors(kernel: Kernel, types: Mapping[str, Type]) -> None:
    """One graph may not both view and assemble a tensor."""
    updated = tensors_read(kernel.body) & tensors_written(kernel.body)
    for tensor in (tensor for tensor in kernel.tensors if tensor.name in updated):
        values = [load.name for load in find(kernel.body, Load) if load.tensor == tensor.name]
        values += [store.value for store in find(kernel.body, Store) if store.tensor == tensor.name]
        for tile in (types[name] for name in values):
            whole = isinstance(tile, Tile) and tile.extent == tensor.shape and not tensor.dynamic
            require(whole, "this target updates a tensor only as a whole")


def _has_no_task_options(case: Case) -> None:
    for call in find(case.main, Call):
        require(call == Call(call.kernel, call.tensors, call.scalars), "this target only calls kernels")
    require(not any(kernel.windowize for kernel in case.kernels), "this target has no windows")
    require(
        all(not each.untracked and each.initial_value is None for each in case.tensors),
        "this target only creates tensors",
    )


def _no_write_after_read(case: Case) -> None:
    """Its documents do not say that a task waits for earlier readers, not even through a third task."""
    only_read: set[str] = set()
    for call in find(case.main, Call):
        read, written = call_traffic(call, case)
        require(only_read.isdisjoint(written), "a tensor is written after a task only read it")
        only_read |= read


_KERNEL = KernelLimits(ROWS, capacity={})

LIMITS = Limits(
    kernels={"function": _KERNEL, "inline": _KERNEL},
    # It can write single elements too, but the interpreter writes a zero for each.
    statements=frozenset({Load, Store, Apply, Read, Rows, Retile, Loop, If, Call}),
    loops=frozenset({"range", "unroll"}),
    jumps={},
    row_bytes=1,
    fractal=16,
    float_scalars=False,
    floor_division=False,
    statement_rules=(_tiling_is_usable,),
    kernel_rules=(_updates_only_whole_tensors,),
    case_rules=(_has_no_task_options, _no_write_after_read),
)
