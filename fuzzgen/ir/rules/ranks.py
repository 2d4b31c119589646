"""The rules for windows, and for the statements between ranks. The oracle finds races and deadlocks."""

from typing_extensions import assert_never

from fuzzgen.ir.case import Case, Kernel, Role, Tensor
from fuzzgen.ir.communication import (
    MOST_RANKS,
    PUSHING,
    Collective,
    Communication,
    HostStatement,
    NextDispatch,
    Notify,
    RankNumber,
    Transfer,
    Wait,
)
from fuzzgen.ir.dispatches import made_by_the_host
from fuzzgen.ir.index import Index
from fuzzgen.ir.nodes import Call, If, Loop
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.shapes import check_window
from fuzzgen.ir.types import DType, Number, require
from fuzzgen.ir.walk import defined_names, find, use_counts, walk


def check_communication(statement: Communication, scope: Scope) -> None:
    require(scope.ranks > 1, "only a case for several ranks has such a statement")
    scope.check_integers(*statement.expressions)
    match statement:
        case RankNumber(name, which, window):
            require(scope.in_entry == (window is None), "a kernel asks a window for its rank, and nothing else does")
            if window:
                scope.window(window)
            scope.define(name, Number.INDEX)
            if which == "count":
                scope.rank_counts.add(name)
        case Notify() | Wait():
            _check_cell(scope.window(statement.signal), statement.offsets)
        case Transfer():
            _check_transfer(statement, scope)
        case Collective():
            _check_collective(statement, scope)
        case NextDispatch():
            require(scope.in_entry, "only the orchestration function is cut into dispatches")
        case _:
            assert_never(statement)


def _check_cell(signal: Tensor, offsets: tuple[Index, ...]) -> None:
    require(signal.dtype is DType.INT32, "a signal must hold INT32")
    check_window(offsets, (1,) * len(offsets), signal.shape)


def _check_transfer(node: Transfer, scope: Scope) -> None:
    source, target = scope.tensor(node.source), scope.writable(node.target)
    scope.window(node.target if node.kind == "put" else node.source)
    require(source.dtype is target.dtype and source is not target, "a transfer needs two tensors of one dtype")
    check_window(node.source_offsets, node.shape, source.shape)
    check_window(node.target_offsets, node.shape, target.shape)
    require(not node.atomic or (node.kind == "put" and target.dtype in scope.limits.atomic_dtypes), "it cannot add")
    require(node.chunk or not node.pipelined, "a pipelined transfer needs a chunk")
    if node.chunk:
        check_window((0, 0), node.chunk, node.shape)
        require(node.chunk[1] * target.dtype.size % scope.limits.row_bytes == 0, "a chunk's rows are not aligned")


def _check_collective(node: Collective, scope: Scope) -> None:
    ranks = scope.ranks
    if node.signal:
        signal, shape = scope.window(node.signal), node.signal_shape(ranks, scope.in_entry)
        require((signal.shape, signal.dtype) == (shape, DType.INT32), f"this signal must be {list(shape)} of INT32")
    require(0 <= node.root < ranks and node.cores > 0, "there is no such root or number of cores")
    require((node.kind == "barrier") == (node.source is None) == (node.target is None), "only a barrier has no data")
    if node.source and node.target:
        source, target = scope.tensor(node.source), scope.window(node.target)
        require((source is not target) == (node.kind in PUSHING), f"{node.kind} has the wrong source")
        shape = (1, *target.shape[1:]) if node.kind == "allgather" else target.shape
        require((source.shape, source.dtype) == (shape, target.dtype), f"{node.kind} has a source of another type")
        has_rows = len(target.shape) == 2 and target.shape[0] == ranks
        require(has_rows or node.kind in ("allreduce", "broadcast"), f"{node.kind} needs a row for each rank")


def check_deferred_waits(kernel: Kernel) -> None:
    """In a kernel that does nothing else, a deferred wait means the same as any other."""
    if any(wait.is_deferred for wait in find(kernel.body, Wait)):
        only_waits = all(isinstance(each, Wait | Loop | If) for each in walk(kernel.body))
        require(only_waits, "a kernel that defers a wait does nothing else")


def check_ranks(case: Case) -> None:
    """Checks what no single statement breaks."""
    require(1 <= case.ranks <= MOST_RANKS, f"a case has 1 to {MOST_RANKS} ranks")
    require(case.ranks > 1 or not case.dynamic_ranks, "only a case for several ranks has a dynamic count")
    windows = {tensor.name: tensor for tensor in case.tensors if tensor.is_window}
    require(case.ranks > 1 or not windows, "only a case for several ranks has windows")
    if case.ranks == 1:
        return
    for window in windows.values():
        is_plain = window.role is Role.SCRATCH and not window.initial_value and not window.untracked
        require(is_plain, f"the window {window.name} must be a scratch tensor that starts as zeros")
        has_known_shape = window.is_static or (case.dynamic_ranks and window.shape[0] == case.ranks)
        require(has_known_shape and not window.dynamic_axes, "a window's only dynamic extent is the number of ranks")
    _check_windows_keep_their_names(case, set(windows))
    _check_signals(case)
    _check_dispatches(case)


def _check_windows_keep_their_names(case: Case, windows: set[str]) -> None:
    for statement in walk(case.main):
        if isinstance(statement, Call):
            parameters = (each.name for each in case.kernel(statement.kernel).tensors)
            pairs = zip(statement.tensors, parameters, strict=True)
            require(all(name == own for name, own in pairs if name in windows), "a window must keep its name")
        else:
            require(windows.isdisjoint(statement.operands), "a window cannot be viewed or yielded")


def _check_signals(case: Case) -> None:
    """A collective leaves its signal as zeros only if nothing else touches it."""
    of_collectives, of_cells, of_data = set[str | None](), set[str](), set[str | None]()
    for statement in (each for body in case.bodies for each in walk(body)):
        if isinstance(statement, Collective):
            of_collectives.add(statement.signal)
            of_data.update(statement.sources, [statement.target] if statement.target else [])
        elif isinstance(statement, Notify | Wait):
            of_cells.add(statement.signal)
        elif not isinstance(statement, RankNumber):
            of_data.update(statement.sources, statement.destinations)
    is_apart = of_collectives.isdisjoint(of_cells | of_data) and of_cells.isdisjoint(of_data)
    require(is_apart, "a window is either data, or a signal for collectives, or one for notifies")


def _check_dispatches(case: Case) -> None:
    inner = (each for statement in case.main for each in statement.inside)
    require(not any(isinstance(each, HostStatement | RankNumber) for each in inner), "the host has no loops or scopes")
    for position, statement in enumerate(case.main):
        if isinstance(statement, HostStatement):
            is_apart = use_counts(case.main[position:]).keys().isdisjoint(defined_names(case.main[:position]))
            require(is_apart, "only tensors go from one dispatch to another")
    for tensor in made_by_the_host(case):
        require(tensor == tensor.as_parameter(Role.SCRATCH), f"the host cannot fill {tensor.name} or untrack it")
    passed = {name for call in find(case.main, Call) for name in call.tensors}
    for collective in find(case.main, Collective):
        windows = (collective.source, collective.target) if collective.target else (collective.signal,)
        require(passed.issuperset(windows), "the host learns who has a window from the dispatches that get it")
