"""The rules for windows, and for the statements between ranks. The oracle finds races and deadlocks."""

from itertools import pairwise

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
from fuzzgen.ir.dispatches import Dispatch, dispatches_of, host_steps, is_host_loop, made_by_the_host
from fuzzgen.ir.index import Index
from fuzzgen.ir.nodes import Call, If, Loop, Statement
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
        fits = signal.shape == shape or (not node.ring and signal.shape == node.signal_shape(ranks, on_host=False))
        require(fits and signal.dtype is DType.INT32, f"this signal must be {list(shape)} of INT32")
    require(0 <= node.root < ranks and node.cores > 0, "there is no such root or number of cores")
    require((node.kind == "barrier") == (node.source is None) == (node.target is None), "only a barrier has no data")
    if node.source and node.target:
        source, target = scope.tensor(node.source), scope.window(node.target)
        require((source is not target) == (node.kind in PUSHING), f"{node.kind} has the wrong source")
        shape = (1, *target.shape[1:]) if node.kind == "allgather" else target.shape
        require((source.shape, source.dtype) == (shape, target.dtype), f"{node.kind} has a source of another type")
        rows = ranks * (target.shape[0] // ranks if node.kind == "all_to_all_v" else 1)
        has_rows = len(target.shape) == 2 and target.shape[0] == rows
        require(has_rows or node.kind in ("allreduce", "broadcast"), f"{node.kind} needs a row for each rank")
    has_counts = node.kind == "all_to_all_v"
    require(has_counts == bool(node.sent_counts) == bool(node.received_counts), "only all_to_all_v has counts")
    if node.sent_counts and node.received_counts:
        for counts in (scope.tensor(node.sent_counts), scope.window(node.received_counts)):
            require((counts.shape, counts.dtype) == ((ranks, 1), DType.INT32), "it needs an INT32 count for each rank")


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
            of_data.update(statement.sources, filter(None, (statement.target, statement.received_counts)))
        elif isinstance(statement, Notify | Wait):
            of_cells.add(statement.signal)
        elif not isinstance(statement, RankNumber):
            of_data.update(statement.sources, statement.destinations)
    is_apart = of_collectives.isdisjoint(of_cells | of_data) and of_cells.isdisjoint(of_data)
    require(is_apart, "a window is either data, or a signal for collectives, or one for notifies")


def _check_dispatches(case: Case) -> None:
    outer: list[Statement] = []
    for statement in case.main:
        if isinstance(statement, Loop) and is_host_loop(statement):
            is_plain = statement.kind in ("range", "while") and not statement.carries and not statement.jumps
            require(is_plain and statement.iterations, "a loop of the host only counts")
            outer += statement.body
        else:
            outer.append(statement)
    inner = (each for statement in outer for each in statement.inside)
    require(not any(isinstance(each, HostStatement | RankNumber) for each in inner), "only a loop can be the host's")
    defined = set[str]()
    for dispatch in dispatches_of(case):
        require(defined.isdisjoint(use_counts(dispatch.body)), "only tensors go from one dispatch to another")
        defined.update(defined_names(dispatch.body))
    _check_order_of_dispatches(case)
    for tensor in made_by_the_host(case):
        require(tensor == tensor.as_parameter(Role.SCRATCH), f"the host cannot fill {tensor.name} or untrack it")
    passed = {name for call in find(case.main, Call) for name in call.tensors}
    for collective in find(case.main, Collective):
        windows = (*collective.sources, collective.target or collective.signal)
        require(passed.issuperset(windows), "the host learns who has a window from the dispatches that get it")


def _check_order_of_dispatches(case: Case) -> None:
    """The oracle takes a rank's dispatches to run in order. Those that have windows do, and others need a tensor."""

    def has_window(step: Dispatch | Collective) -> bool:
        return isinstance(step, Collective) or any(each.is_window for each in step.tensors)

    steps = host_steps(case)
    require(all(has_window(step) for step, loop in steps if loop), "nothing orders the rounds of the host")
    for (first, _), (second, _) in pairwise(steps):
        written = {each.name for each in first.tensors if each.role.is_result} if isinstance(first, Dispatch) else set()
        reads_it = isinstance(second, Dispatch) and any(each.name in written for each in second.tensors)
        require(reads_it or (has_window(first) and has_window(second)), "nothing orders two dispatches")
