"""The ways in which ranks exchange a tile. Each fills an `Exchange`, and returns the tile that a rank receives."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, get_args

from fuzzgen.generate.features.ranks.exchange import Exchange
from fuzzgen.ir.communication import Collective, CollectiveKind, Notify, Reduction, Transfer, TransferKind
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import Apply, BlockNumber, Carry, Load, Loop, Read, Store, Write
from fuzzgen.ir.types import DType, Shape, require


class Received(NamedTuple):
    tile: str
    shape: Shape


Way = Callable[[Exchange], Received]


def load_from_one(x: Exchange) -> Received:
    window = x.published(x.shape)
    return Received(x.load(window, x.shape, x.source()), x.shape)


def load_from_all(x: Exchange) -> Received:
    b, window = x.b, x.published(x.shape)
    x.meet()
    own, peer, total = x.load(window, x.shape), b.name("i"), b.name("c")
    theirs = Load(b.name("v"), window, (0, 0), x.shape, peer=peer)
    combined = Apply(b.name("v"), b.rng.choice(("add", "add", "sub", "maximum")), (total, theirs.name))
    carry = Carry(total, own, combined.name, b.name("r"))
    x.add(Loop(peer, 0, x.rank("count"), 1, (theirs, combined), (carry,)))
    return Received(carry.result, x.shape)


def _landing(x: Exchange, is_zeroed: bool = False) -> tuple[str, int]:
    """Returns a window for data that arrives, and the row at which it does."""
    row = x.b.rng.choice((0, 0, 1, 8))
    return x.window((row + x.shape[0], x.shape[1]), is_zeroed), row


def store_to_a_neighbour(x: Exchange) -> Received:
    (window, row), distance = _landing(x), x.distance()
    x.add(Store(x.give(x, x.shape), window, (row, 0), peer=x.neighbour(distance)))
    x.meet(distance)
    return Received(x.load(window, x.shape, row=row), x.shape)


def add_to_all(x: Exchange) -> Received:
    (window, row), tile = _landing(x, is_zeroed=True), x.give(x, x.shape)
    x.for_each_rank(lambda peer: Store(tile, window, (row, 0), atomic=True, peer=peer))
    x.meet()
    return Received(x.load(window, x.shape, row=row), x.shape)


def _transfer(x: Exchange, kind: TransferKind, source: str, target: str, row: int, peer: Index) -> Transfer:
    b, (rows, columns), unit = x.b, x.shape, x.b.limits.row_bytes // x.dtype.size
    chunk = (b.rng.randint(1, rows), b.rng.randint(1, columns // unit) * unit) if b.chance(0.5) else ()
    pipelined = bool(chunk) and b.chance(0.5)
    return Transfer(kind, source, target, peer, x.shape, (0, 0), (row, 0), chunk=chunk, pipelined=pipelined)


def put(x: Exchange) -> Received:
    to_all = x.dtype in x.b.limits.atomic_dtypes and x.b.chance(0.3)
    source, offsets = x.origin if x.origin and x.b.chance(0.5) else (x.published(x.shape), (0, 0))
    target, row = _landing(x, is_zeroed=to_all)
    transfer = replace(_transfer(x, "put", source, target, row, 0), source_offsets=offsets, atomic=to_all)
    if to_all:
        x.for_each_rank(lambda peer: replace(transfer, peer=peer))
        x.meet()
    else:
        x.add(replace(transfer, peer=x.neighbour(distance := x.distance())))
        x.meet(distance)
    return Received(x.load(target, x.shape, row=row), x.shape)


def put_in_blocks(x: Exchange) -> Received:
    """Each block sends some rows and counts itself in."""
    (rows, columns), distance = x.shape, x.distance()
    require(x.origin and not x.on_host and x.round == 0, "the blocks need a kernel of their own")
    assert x.origin
    x.blocks = x.b.rng.choice([count for count in range(1, 5) if rows % count == 0][-2:])
    target, signal = x.window(x.shape), x.signal((1, 1), may_be_dynamic=False)
    x.add(block := BlockNumber(x.b.name("n")))
    band, peer = (arith("*", block.name, rows // x.blocks), 0), x.neighbour(distance)
    x.add(
        Transfer("put", x.origin[0], target, peer, (rows // x.blocks, columns), band, band),
        Notify(signal, peer, (0, 0)),
    )
    x.halves.append([x.waiting(signal, 0, x.blocks)])
    x.end_waits()
    return Received(x.load(target, x.shape), x.shape)


def get(x: Exchange) -> Received:
    source, (target, row) = x.published(x.shape), _landing(x)
    x.add(_transfer(x, "get", source, target, row, x.source()))
    return Received(x.load(target, x.shape, row=row), x.shape)


def in_place(x: Exchange, window: str) -> Collective:
    """Returns an allreduce or a broadcast of a window of any shape."""
    b, is_wide = x.b, x.dtype is DType.FP32
    if x.dtype not in (DType.FP32, DType.FP16) or ((is_wide or not x.on_host) and b.chance(0.2)):
        return Collective("broadcast", None, window, window, root=b.rng.randrange(x.case.ranks))
    ring = (is_wide or not x.on_host) and b.chance(0.25)
    reduction: Reduction = "sum" if (ring and x.on_host) or b.chance(0.5) else b.rng.choice(get_args(Reduction))
    cores = b.rng.choice((1, 1, 2, 4)) if x.on_host and not ring else 1
    return Collective("allreduce", None, window, window, reduction, ring=ring, cores=cores)


def collective_of_a_tile(x: Exchange) -> Received:
    window = x.published(x.shape)
    x.collective(in_place(x, window))
    return Received(x.load(window, x.shape), x.shape)


def collective_of_rows(x: Exchange) -> Received:
    """Each rank has a row, so the tiles have other shapes than the exchange's own."""
    row, rows = (1, x.shape[1]), (x.case.ranks, x.shape[1])
    kinds: tuple[CollectiveKind, ...] = ("reduce_scatter", "allgather", "all_to_all")
    kind = x.b.rng.choice(kinds)
    from_window = x.on_host or kind == "reduce_scatter" or (kind == "all_to_all" and x.b.chance(0.2))
    source = x.published(row if kind == "allgather" else rows, from_window)
    if kind == "reduce_scatter":
        x.collective(Collective(kind, None, source, source))
        return Received(x.load(source, row, row=x.rank()), row)
    x.collective(Collective(kind, None, source, target := x.window(rows)))
    return Received(x.load(target, rows), rows)


def counted_rows(x: Exchange) -> Received:
    """A rank sends each rank some rows, and keeps the last that it gets from one. A count may be too large."""
    ranks, row = x.case.ranks, (1, x.shape[1])
    capacity = x.b.rng.randint(1, max(x.shape[0] // ranks, 1))
    rows = (ranks * capacity, x.shape[1])
    source, target = x.published(rows, x.on_host or x.b.chance(0.5)), x.window(rows)
    sent, received = (x.signal((ranks, 1), may_be_dynamic=False) for _ in range(2))
    rank = x.rank()
    x.for_each_rank(
        lambda peer: Write(arith("+", arith("%", arith("+", rank, peer), capacity + 1), 1), sent, (peer, 0))
    )
    x.collective(Collective("all_to_all_v", None, source, target, sent_counts=sent, received_counts=received))
    x.add(count := Read(x.b.name("n"), received, (sender := x.any_rank(), 0)))
    last = arith("-", arith("+", arith("*", sender, capacity), count.name), 1)
    return Received(x.load(target, row, row=last), row)
