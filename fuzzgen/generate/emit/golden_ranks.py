"""Writes the statements between ranks as PyTorch code. Each rank is a generator, which yields whenever it waits."""

from typing_extensions import assert_never

from fuzzgen.ir.case import Kernel
from fuzzgen.ir.communication import Collective, Communication, NextDispatch, Notify, RankNumber, Transfer, Wait
from fuzzgen.ir.index import Index
from fuzzgen.ir.walk import walk
from fuzzgen.targets.writing.code import Code, Line, Suite, assign
from fuzzgen.targets.writing.speller import Speller

MEET = Line('yield "meet"')
_REDUCTIONS = {"sum": "sum", "max": "amax", "min": "amin", "prod": "prod"}


def waits(kernel: Kernel) -> bool:
    return any(isinstance(statement, Wait | Collective) for statement in walk(kernel.body))


def on_peer(tensor: str, peer: Index | None, speller: Speller) -> str:
    return tensor if peer is None else f"all_{tensor}[{speller.index(peer)}]"


def communication(statement: Communication, speller: Speller) -> Code:
    match statement:
        case RankNumber(name, which):
            return [assign(name, "rank" if which == "index" else "ranks")]
        case Notify(signal, peer, offsets, value, adds):
            cell = on_peer(signal, peer, speller) + speller.indices(offsets)
            return [Line(f"{cell} {'+=' if adds else '='} {speller.index(value)}")]
        case Wait(signal, offsets, expected, is_exact):
            is_early = f"{signal}{speller.indices(offsets)} {'!=' if is_exact else '<'} {speller.index(expected)}"
            return [Suite(f"while {is_early}", [Line('yield "wait"')])]
        case Transfer(kind, source, target, peer, shape, source_offsets, target_offsets, atomic):
            if kind == "put":
                target = on_peer(target, peer, speller)
            else:
                source = on_peer(source, peer, speller)
            written, read = speller.window(target_offsets, shape), speller.window(source_offsets, shape)
            return [Line(f"{target}[{written}] {'+=' if atomic else '='} {source}[{read}]")]
        case Collective():
            return _collective(statement)
        case NextDispatch():
            return []
        case _:
            assert_never(statement)


def _collective(node: Collective) -> Code:
    target, reduced = node.target, f"all_{node.target}.{_REDUCTIONS[node.reduction]}(0)"
    match node.kind:
        case "barrier":
            return [MEET]
        case "allgather" | "all_to_all":
            return [assign(f"all_{target}[:, rank]", str(node.source)), MEET]
        case "all_to_all_v":
            counts = f"{node.sent_counts}.clamp(max=len({target}) // ranks)"
            return [
                assign(f"all_{target}.view(ranks, ranks, -1)[:, rank]", f"{node.source}.view(ranks, -1)"),
                assign(f"all_{node.received_counts}[:, rank]", counts),
                MEET,
            ]
        case "broadcast":
            return [MEET, assign("root", f"all_{target}[{node.root}].clone()"), MEET, assign(f"{target}[:]", "root")]
        case "allreduce":
            return [MEET, assign("reduced", reduced), MEET, assign(f"{target}[:]", "reduced")]
        case "reduce_scatter":
            return [MEET, assign("reduced", reduced), MEET, assign(f"{target}[rank]", "reduced[rank]")]
