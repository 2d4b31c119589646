"""What pl allows between ranks, by its docs/en/user/distributed and the checks of its ops."""

import math
from collections.abc import Mapping

from fuzzgen.ir.case import Case, Kernel
from fuzzgen.ir.communication import Collective, Notify, Transfer, Wait
from fuzzgen.ir.nodes import BlockNumber, Call, Lanes, Load, Loop, Statement, Store
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.types import DType, Space, Tile, Type, require
from fuzzgen.ir.walk import defined_names, find, walk

_MOST_CORES = 36
"""The vector cores of the smaller chip."""


def communication_can_be_written(statement: Statement, scope: Scope) -> None:
    if isinstance(statement, Load) and statement.peer is not None:
        require(scope.style == "function" and statement.space is Space.VECTOR, "a remote load gives a vector tile")
    elif isinstance(statement, Store) and statement.peer is not None:
        tile = scope.tile(statement.value)
        require(tile.space is Space.VECTOR and len(tile.shape) == 2, "a remote store takes a vector tile of two axes")
    elif isinstance(statement, Wait):
        require(not (statement.is_deferred and statement.is_exact), "a deferred wait cannot be exact")
    elif isinstance(statement, Call) and (statement.launch.early_resolve or statement.launch.in_cluster):
        waits = find(scope.kernels[statement.kernel].body, Wait)
        require(not any(each.is_deferred for each in waits), "a task that defers a wait must be a plain one")
    elif isinstance(statement, Collective):
        _collective_exists(statement, scope)


def _collective_exists(node: Collective, scope: Scope) -> None:
    on_host, is_mesh = scope.in_entry, node.kind == "allreduce" and not node.ring
    require(node.kind == "allreduce" or not node.ring, "only an allreduce has a ring")
    require((on_host and is_mesh) or (node.signal and node.cores == 1), "only the host's mesh allreduce has this form")
    if node.signal and node.kind == "all_to_all_v":
        signal = scope.tensor(node.signal)
        require(signal.is_static and len(signal.shape) == 2, "all_to_all_v takes the number of ranks from its signal")
    require(node.cores <= _MOST_CORES, "there are not so many cores")
    require(node.reduction == "sum" or is_mesh or (node.ring and not on_host), "this collective only sums")
    if node.source and node.target:
        target = scope.tensor(node.target)
        from_window = all(scope.tensor(name).is_window for name in node.sources)
        require(from_window or not on_host, "a collective on the host takes only windows")
        require(node.kind != "allgather" or from_window == on_host, "an allgather in a kernel takes a plain tensor")
        require(not on_host or is_mesh or target.dtype is DType.FP32, "this collective on the host takes only FP32")
        require(node.kind != "allreduce" or target.dtype in (DType.FP32, DType.FP16), "allreduce takes FP32 or FP16")
        is_even = math.prod(target.shape) % scope.ranks == 0
        require(is_even or not (on_host and node.ring), "the host's ring needs parts of one size")


def signals_run_once(kernel: Kernel, types: Mapping[str, Type]) -> None:
    """Beside the cube's work a notify runs on several cores, and a pipeline or a parallel loop may move it."""
    if not any(tensor.is_window for tensor in kernel.tensors) or not any(map(_signals, walk(kernel.body))):
        return
    tiles = (types[name] for name in defined_names(kernel.body))
    has_cube = any(isinstance(tile, Tile) and tile.space not in (Space.VECTOR, Space.GLOBAL) for tile in tiles)
    is_split = find(kernel.body, Lanes) or kernel.split is not None
    require(not has_cube and not is_split, "a kernel that signals must run on one vector core")
    meets = any(isinstance(each, Wait | Collective) for each in walk(kernel.body))
    require(not meets or not find(kernel.body, BlockNumber), "a kernel on several blocks cannot wait")
    require(kernel.returns or kernel.style == "scope", "a kernel that only waits must be a scope")
    for loop in find(kernel.body, Loop):
        defers = any(wait.is_deferred for wait in find(loop.body, Wait))
        require(not defers or loop.iterations, "the compiler must be able to count the deferred waits")
        require(loop.kind not in ("pipeline", "parallel") or not any(map(_signals, loop.inside)), "a signal could move")


def _signals(statement: Statement) -> bool:
    return isinstance(statement, Notify | Wait | Transfer | Collective)


def host_can_pass_each_tensor(case: Case) -> None:
    if case.ranks > 1:
        require("returned_tensors" not in case.variants, "no kernel can make a window or a host tensor")
        require(all(each.dtype is not DType.SCALE for each in case.tensors), "MX scales cannot be cut by rank")


def host_can_repeat_its_collectives(case: Case) -> None:
    for loop in find(case.main, Loop) if case.ranks > 1 else ():
        for node in find(loop.body, Collective):
            require(node.signal and node.kind != "all_to_all_v", "the host can call this collective only once")


def windows_move_by_put(kernel: Kernel, _: Mapping[str, Type]) -> None:
    """At tensor level, a slice of a window is a window."""
    windows = {tensor.name for tensor in kernel.tensors if tensor.is_window}
    if windows and kernel.style != "function":
        slices = {load.name for load in find(kernel.body, Load) if load.tensor in windows}
        sent = (store.value for store in find(kernel.body, Store) if store.peer is not None)
        require(slices.isdisjoint(sent), "a remote store does not take a window")
