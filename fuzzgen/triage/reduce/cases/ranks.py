"""Passes for a case with several ranks: fewer ranks, fewer signals, and plainer exchanges."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from fuzzgen.generate.program import Program
from fuzzgen.ir.case import Case, Tensor
from fuzzgen.ir.communication import Collective, Communication, Notify, RankNumber, Transfer, Wait
from fuzzgen.ir.edits import rewrite_case, sites, unused_name
from fuzzgen.ir.index import Arith, Index, arith
from fuzzgen.ir.nodes import Load, Loop, Statement, Store
from fuzzgen.ir.types import Shape
from fuzzgen.ir.walk import find, walk


def signals_of(case: Case) -> set[str]:
    statements = (each for body in case.bodies for each in walk(body))
    return {each.signal for each in statements if isinstance(each, Notify | Wait | Collective) and each.signal}


def one_rank(program: Program) -> Iterator[Case]:
    """Each access to a peer becomes one to the rank's own tensor."""

    def alone(statement: Statement) -> Statement | None:
        if isinstance(statement, Load | Store):
            statement = replace(statement, peer=None)
        return None if isinstance(statement, Communication) else statement.renamed(numbers)

    case = program.case
    if case.ranks > 1:
        numbers = {each.name: int(each.which == "count") for body in case.bodies for each in find(body, RankNumber)}
        case = rewrite_case(case, alone, lambda tensor: replace(tensor, is_window=False))
        yield replace(case, ranks=1, dynamic_ranks=False)


def fewer_ranks(program: Program) -> Iterator[Case]:
    for ranks in range(2, min(program.case.ranks, 5)):
        yield _with_signals_that_fit(_on_ranks(program.case, ranks))


def _on_ranks(case: Case, ranks: int) -> Case:
    """A window with rows for each rank loses rows, and so does a tile that is loaded with as many."""

    def with_rows(shape: Shape) -> Shape:
        return (shape[0] // case.ranks * ranks, *shape[1:]) if shape[0] in heights else shape

    def nearer(index: Index) -> Index:
        """The neighbour becomes the next rank."""
        if not isinstance(index, Arith):
            return index
        is_distance = index.op in ("+", "-") and isinstance(index.right, int) and index.left in numbers
        return arith(index.op, nearer(index.left), 1 if is_distance else nearer(index.right))

    def statement(node: Statement) -> Statement:
        if isinstance(node, Collective):
            return replace(node, root=min(node.root, ranks - 1))
        if isinstance(node, Loop) and node.stop == case.ranks and any(map(_reaches_a_rank, node.inside)):
            return replace(node, stop=ranks)
        for position, expression in enumerate(node.expressions):
            node = node.with_expression(position, nearer(expression)) if isinstance(expression, Arith) else node
        return replace(node, shape=with_rows(node.shape)) if has_rows and isinstance(node, Load) else node

    def tensor(each: Tensor) -> Tensor:
        return replace(each, shape=with_rows(each.shape)) if each.name in of_rows else each

    numbers: set[Index] = {each.name for body in case.bodies for each in find(body, RankNumber)}
    collectives = [each for body in case.bodies for each in find(body, Collective)]
    by_rows = [each for each in collectives if each.kind not in ("barrier", "allreduce", "broadcast")]
    has_rows, of_rows = bool(by_rows), signals_of(case).union(*(each.uses for each in by_rows))
    heights = {case.ranks, *(each.shape[0] for each in case.tensors for node in by_rows if each.name == node.target)}
    return replace(rewrite_case(case, statement, tensor), ranks=ranks)


def _reaches_a_rank(statement: Statement) -> bool:
    return isinstance(statement, Wait) or getattr(statement, "peer", None) is not None


def _with_signals_that_fit(case: Case) -> Case:
    shapes = {
        each.signal: each.signal_shape(case.ranks, on_host=body is case.main)
        for body in case.bodies
        for each in find(body, Collective)
    }
    return rewrite_case(case, tensor=lambda each: replace(each, shape=shapes.get(each.name, each.shape)))


def drop_signals(program: Program) -> Iterator[Case]:
    """A notify and its wait go together."""

    def without(signal: str, node: Statement) -> Statement | None:
        return None if isinstance(node, Notify | Wait) and node.signal == signal else node

    for signal in sorted(signals_of(program.case)):
        yield rewrite_case(program.case, partial(without, signal))


def plain_exchanges(program: Program) -> Iterator[Case]:
    case = program.case
    if case.ranks == 1:
        return
    yield replace(rewrite_case(case, tensor=_static_if_window), dynamic_ranks=False)
    for window in (each.name for each in case.tensors if each.is_window):
        yield rewrite_case(case, tensor=partial(_as_plain_tensor, window))
    for site in sites(case):
        match node := site.statement:
            case Load() | Store():
                yield site.replaced(replace(node, peer=None))
            case Notify():
                yield site.replaced(replace(node, adds=True))
            case Wait():
                yield site.replaced(replace(node, is_exact=False, is_deferred=False))
            case Transfer():
                yield site.replaced(*_as_load_and_store(node, unused_name(case, "v")))
                yield site.replaced(replace(node, chunk=(), pipelined=False))
                yield site.replaced(replace(node, pipelined=False))
                yield site.replaced(replace(node, atomic=False))
            case Collective():
                yield site.replaced(replace(node, reduction="sum", root=0))
                yield _with_signals_that_fit(site.replaced(replace(node, ring=False, cores=1)))


def _static_if_window(tensor: Tensor) -> Tensor:
    return replace(tensor, dynamic=False) if tensor.is_window else tensor


def _as_plain_tensor(name: str, tensor: Tensor) -> Tensor:
    return replace(tensor, is_window=False) if tensor.name == name else tensor


def _as_load_and_store(node: Transfer, tile: str) -> tuple[Load, Store]:
    is_put = node.kind == "put"
    load = Load(tile, node.source, node.source_offsets, node.shape, peer=None if is_put else node.peer)
    return load, Store(tile, node.target, node.target_offsets, node.atomic, peer=node.peer if is_put else None)
