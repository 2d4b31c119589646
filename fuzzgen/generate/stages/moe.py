"""The two routing kernels of a mixture of experts, as docs/contracts.md defines them."""

from dataclasses import replace
from functools import reduce

from fuzzgen.contracts import Counts, ExpertSlots, ExpertsOf, InRange, Permutation
from fuzzgen.generate.builder import Builder
from fuzzgen.generate.chain import convert
from fuzzgen.generate.draft import Draft
from fuzzgen.generate.stages.rows import each, load_row, row_source, where_live
from fuzzgen.generate.stages.vector import Request, Stage
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import Carry, Fill, If, Loop, Merge, Store, Tensor, Write
from fuzzgen.ir.types import DType, require


def _wide_row(b: Builder, tensor: Tensor, row: Index) -> str:
    """Half precision accumulates in FP32."""
    if len(tensor.shape) == 2:
        return convert(b, load_row(b, tensor, row), DType.FP32)
    _, capacity, width = tensor.shape
    block = b.load(tensor, (arith("//", row, capacity), arith("%", row, capacity), 0), (1, 1, width))
    return convert(b, b.apply("reshape", block, shape=(1, width)), DType.FP32)


def _scaled(b: Builder, x: str, scales: Tensor, i: Index, k: Index) -> str:
    if b.draft.limits.float_scalars:
        return b.apply("muls", x, scalar=b.read(scales, i, k))
    return b.apply("row_mul_by", x, b.load(scales, (i, k), (1, 1)))


def finalize_routing(draft: Draft, request: Request) -> Tensor:
    """The stage's input is X in modes 0 and 2, and `skip1` in modes 1 and 3, where X has three axes."""
    source, kernel = row_source(draft, request)
    require(source.dtype is not DType.INT32, "routing adds floats")
    rng, dtype, width = draft.rng, source.dtype, source.shape[1]
    mode, experts, top = rng.randrange(4), rng.randint(2, 4), rng.choice((2, 2, 3, 4))
    rows = source.shape[0] if mode % 2 else source.shape[0] // top
    entries = rows * top
    require(entries <= 64 if mode % 2 else entries == source.shape[0], "the rows do not suit K")
    if mode % 2:
        dropped, seed = entries // 4, draft.seed()
        capacity = -(-entries // experts)
        expanded, skips = draft.input((experts, capacity, width), dtype), [source]
        places = draft.indices((entries,), ExpertSlots(experts, capacity, dropped), seed)
        ids = draft.indices((rows, top), ExpertsOf(experts, capacity, dropped, int(mode == 1)), seed)
    else:
        expanded, skips = source, [draft.input((rows, width), dtype)]
        places, ids = (
            draft.indices((entries,), Permutation()),
            draft.indices((rows, top), InRange(0, experts)),
        )
    skips += [draft.input((rows, width), dtype) for _ in range(rng.randint(0, 1))]
    bias = draft.input((experts, width), dtype) if rng.random() < 0.7 else None
    scales, output = draft.input((rows, top), DType.FP32), request.result(draft, (rows, width))

    with each(kernel.root, 0, rows) as (outer, i):
        first = reduce(lambda x, y: outer.apply("add", x, y), [_wide_row(outer, skip, i) for skip in skips])
        carry = Carry(draft.name("c"), first, first, draft.name("r"))
        loop = Loop(k := draft.name("i"), 0, top, 1, (), (carry,))
        body = outer.inside(loop, top)
        place = arith("+", arith("*", k, rows), i) if mode < 2 else arith("+", arith("*", i, top), k)
        row = body.read(places, place)
        b, test = where_live(body, row) if mode % 2 else (body, None)
        term = _wide_row(b, expanded, row)
        if bias:
            term = b.apply("add", term, _wide_row(b, bias, b.read(ids, i, k)))
        total = b.apply("add", carry.name, _scaled(b, term, scales, i, k))
        if test:
            merge = Merge(draft.name("m"), total, carry.name)
            body.add(If(test, tuple(b.statements), merges=(merge,)))
            total = merge.name
        outer.add(replace(loop, body=tuple(body.statements), carries=(replace(carry, next=total),)))
        outer.add(Store(convert(outer, carry.result, dtype), output.name, (i, 0)))
    draft.main.append(kernel.finish(f"moe_finalize:{mode}"))
    return output


def _total(counts: list[str]) -> Index:
    return arith("+", _total(counts[:-1]), counts[-1]) if counts else 0


def re_routing(draft: Draft, request: Request) -> Tensor:
    """The stage's result is the permuted tokens. The index, the totals and the scales are outputs of the case."""
    tokens, kernel = row_source(draft, request)
    root, count = kernel.root, tokens.shape[0]
    ranks, experts = 2, draft.rng.randint(2, 3)
    table = draft.indices((ranks, experts), Counts(count))
    output = request.result(draft)
    index, totals = draft.output((count,), DType.INT32), draft.output((1, experts), DType.INT32)
    scales = draft.input((count,), DType.FP32), draft.output((count,), DType.FP32)
    # Without scalar writes, single elements travel as tiles, and an index is taken from a list of all of them.
    positions = None if draft.limits.scalar_writes else draft.input((count,), DType.INT32, Fill("positions"))
    arriving = {(rank, expert): root.read(table, rank, expert) for rank in range(ranks) for expert in range(experts)}
    leaving = {cell: arriving[cell] for cell in sorted(arriving, key=lambda cell: cell[::-1])}
    for cell, size in leaving.items():
        start, end = (_total(list(order.values())[: list(order).index(cell)]) for order in (arriving, leaving))
        with each(root, 0, size) as (b, i):
            source, destination = arith("+", start, i), arith("+", end, i)
            b.add(Store(load_row(b, tokens, source), output.name, (destination, 0)))
            if positions:
                for origin, to in ((positions, index), scales):
                    b.add(Store(b.load(origin, (source,), (1,)), to.name, (destination,)))
            else:
                b.add(Write(source, index.name, (destination,)))
                b.add(Write(b.read(scales[0], source), scales[1].name, (destination,)))
    if positions:
        root.add(Store(root.apply("add", load_row(root, table, 0), load_row(root, table, 1)), totals.name, (0, 0)))
    for expert in range(0 if positions else experts):
        root.add(Write(_total([arriving[rank, expert] for rank in range(ranks)]), totals.name, (0, expert)))
    draft.main.append(kernel.finish("moe_re_routing"))
    return output


STAGES = [Stage(finalize_routing, ("moe_finalize",)), Stage(re_routing, ("moe_re_routing",), 0.4)]
