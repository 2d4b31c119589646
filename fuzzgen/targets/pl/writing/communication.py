"""Writes the statements between ranks in pl."""

from typing_extensions import assert_never

from fuzzgen.ir.communication import (
    PUSHING,
    Collective,
    Communication,
    NextDispatch,
    Notify,
    RankNumber,
    Transfer,
    Wait,
)
from fuzzgen.targets.pl.writing.expressions import PlSpeller
from fuzzgen.targets.writing.code import Code, Line, assign, call

ATOMIC_ADD = "pld.AtomicType.Add"


def communication(statement: Communication, speller: PlSpeller) -> Code:
    match statement:
        case RankNumber(name, which, window):
            return [assign(name, call("pld.rank" if which == "index" else "pld.nranks", f"pld.get_comm_ctx({window})"))]
        case Notify(signal, peer, offsets, value, adds):
            operands = signal, speller.index(peer), speller.indices(offsets), speller.index(value)
            return [Line(call("pld.system.notify", *operands, op=f"pld.NotifyOp.{'AtomicAdd' if adds else 'Set'}"))]
        case Wait(signal, offsets, expected, is_exact, is_deferred):
            cell = signal, speller.indices(offsets), speller.index(expected)
            function = "pld.system.defer_wait" if is_deferred else "pld.system.wait"
            return [Line(call(function, *cell, cmp=f"pld.WaitCmp.{'Eq' if is_exact else 'Ge'}"))]
        case Transfer():
            return [Line(_transfer(statement, speller))]
        case Collective():
            return [collective(statement)]
        case NextDispatch():
            raise AssertionError("the orchestration function is written one dispatch at a time")
        case _:
            assert_never(statement)


def _transfer(node: Transfer, speller: PlSpeller) -> str:
    is_whole = node.shape == speller.tile(node.source).shape == speller.tile(node.target).shape
    region = [] if is_whole else list(map(speller.indices, (node.target_offsets, node.source_offsets, node.shape)))
    rows, columns = node.chunk or (None, None)
    return call(
        f"pld.tensor.{node.kind}",
        *(node.target, speller.index(node.peer), node.source, *region),
        atomic=ATOMIC_ADD if node.atomic else None,
        chunk_rows=rows,
        chunk_cols=columns,
        pipeline=node.pipelined or None,
    )


def collective(node: Collective, is_bare: bool = False) -> Line:
    source = node.source if node.kind in PUSHING else None
    operands = filter(None, (source, node.target, node.signal, node.sent_counts, node.received_counts))
    called = call(
        f"pld.tensor.{node.kind}",
        *operands,
        op=f"pld.ReduceOp.{node.reduction.title()}" if node.kind in ("allreduce", "reduce_scatter") else None,
        root=node.root if node.kind == "broadcast" else None,
        mode='"ring"' if node.ring else None,
        core_num=node.cores if node.cores > 1 else None,
    )
    return Line(called) if is_bare else assign(str(node.target or node.signal), called)
