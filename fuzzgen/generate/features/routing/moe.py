"""The two routing kernels of a mixture of experts, as docs/reference/contracts.md defines them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial, reduce

from fuzzgen.contracts import Counts, ExpertSlots, ExpertsOf, InRange, Permutation
from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import KernelRequest
from fuzzgen.generate.features.routing.rows import each_row, is_kept, kernel_on_rows, load_row, row_pattern
from fuzzgen.generate.features.vector.dtypes import convert
from fuzzgen.ir.case import Fill, Tensor
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import Write
from fuzzgen.ir.types import FLOATS, DType, require

_MOST_ENTRIES = 64
_RANKS = 2


@dataclass(frozen=True)
class _Routing:
    """The tensors of one finalize routing."""

    mode: int
    expanded: Tensor
    places: Tensor
    expert_ids: Tensor
    skips: list[Tensor]
    bias: Tensor | None
    scales: Tensor

    @property
    def drops_entries(self) -> bool:
        return self.mode % 2 == 1

    def place(self, i: Index, k: Index) -> Index:
        rows, top = self.scales.shape
        return arith("+", arith("*", k, rows), i) if self.mode < 2 else arith("+", arith("*", i, top), k)


def _draw_routing(b: Builder, source: Tensor) -> _Routing:
    """`source` is X in modes 0 and 2. In modes 1 and 3, where X has three axes, it is `skip1`."""
    mode, experts, top = b.rng.randrange(4), b.rng.randint(2, 4), b.rng.choice((2, 2, 3, 4))
    new_input, width = partial(b.tensors.input, dtype=source.dtype), source.shape[1]
    if mode % 2:
        rows = source.shape[0]
        entries = rows * top
        require(entries <= _MOST_ENTRIES, "too many rows for K")
        capacity, dropped, seed = -(-entries // experts), entries // 4, b.tensors.seed()
        expanded, skips = new_input((experts, capacity, width)), [source]
        places = b.tensors.indices((entries,), ExpertSlots(experts, capacity, dropped), seed)
        expert_ids = b.tensors.indices((rows, top), ExpertsOf(experts, capacity, dropped, int(mode == 1)), seed)
    else:
        rows, left_over = divmod(source.shape[0], top)
        require(not left_over, "K does not divide the rows")
        expanded, skips = source, [new_input((rows, width))]
        places = b.tensors.indices((rows * top,), Permutation())
        expert_ids = b.tensors.indices((rows, top), InRange(0, experts))
    if b.chance(0.5):
        skips.append(new_input((rows, width)))
    bias = new_input((experts, width)) if b.chance(0.7) else None
    return _Routing(mode, expanded, places, expert_ids, skips, bias, b.tensors.input((rows, top), DType.FP32))


def _row_in_fp32(b: Builder, tensor: Tensor, row: Index) -> str:
    """Half precision accumulates in FP32."""
    if len(tensor.shape) == 2:
        return convert(b, load_row(b, tensor, row), DType.FP32)
    _, capacity, width = tensor.shape
    block = b.load(tensor, (arith("//", row, capacity), arith("%", row, capacity), 0), (1, 1, width))
    return convert(b, b.apply("reshape", block, shape=(1, width)), DType.FP32)


def _add_term(b: Builder, routing: _Routing, total: str, row: str, i: str, k: str) -> str:
    term = _row_in_fp32(b, routing.expanded, row)
    if routing.bias:
        term = b.apply("add", term, _row_in_fp32(b, routing.bias, b.read(routing.expert_ids, i, k)))
    if b.limits.float_scalars:
        scaled = b.apply("muls", term, scalar=b.read(routing.scales, i, k))
    else:
        scaled = b.apply("row_mul_by", term, b.load(routing.scales, (i, k), (1, 1)))
    return b.apply("add", total, scaled)


def finalize_routing(b: Builder, request: KernelRequest) -> Tensor:
    source = request.main
    require(source.dtype in FLOATS, "routing adds floats")
    routing = _draw_routing(b, source)
    rows, top = routing.scales.shape
    output = request.result(b, (rows, source.shape[1]))
    with kernel_on_rows(b, source, FINALIZE_PATTERNS[routing.mode]), each_row(b, rows) as i:
        first = reduce(partial(b.apply, "add"), [_row_in_fp32(b, skip, i) for skip in routing.skips])
        with b.loop(top, carry=[first]) as loop:
            row = b.read(routing.places, routing.place(i, loop.index))
            if routing.drops_entries:
                with b.branch(is_kept(row), guard=True) as branch:
                    branch.then(_add_term(b, routing, loop.value, row, i, loop.index))
                    branch.otherwise(loop.value)
                loop.next(branch.result)
            else:
                loop.next(_add_term(b, routing, loop.value, row, i, loop.index))
        b.store(convert(b, loop.result, source.dtype), output, (i, 0))
    return output


def _starts(sizes: Mapping[tuple[int, int], str]) -> dict[tuple[int, int], Index]:
    """Returns where each block begins if the blocks lie in this order."""
    starts: dict[tuple[int, int], Index] = {}
    total: Index = 0
    for block, size in sizes.items():
        starts[block] = total
        total = arith("+", total, size)
    return starts


def re_routing(b: Builder, request: KernelRequest) -> Tensor:
    """The result is the permuted tokens. The index, the totals and the scales are outputs of the case."""
    tokens, count, experts = request.main, request.shape[0], b.rng.randint(2, 3)
    table = b.tensors.indices((_RANKS, experts), Counts(count))
    output = request.result(b)
    index, totals = b.tensors.output((count,), DType.INT32), b.tensors.output((1, experts), DType.INT32)
    scales, permuted_scales = b.tensors.input((count,), DType.FP32), b.tensors.output((count,), DType.FP32)
    # Without scalar writes, single elements travel as tiles, and an index is taken from a list of all of them.
    positions = None if Write in b.limits.statements else b.tensors.input((count,), DType.INT32, Fill("positions"))

    with kernel_on_rows(b, tokens, MOE_RE_ROUTING.name):
        sizes = {(rank, expert): b.read(table, rank, expert) for rank in range(_RANKS) for expert in range(experts)}
        by_expert = {(rank, expert): sizes[rank, expert] for expert in range(experts) for rank in range(_RANKS)}
        arrives_at, leaves_at = _starts(sizes), _starts(by_expert)
        for block, size in by_expert.items():
            with each_row(b, size) as i:
                source, destination = arith("+", arrives_at[block], i), arith("+", leaves_at[block], i)
                b.store(load_row(b, tokens, source), output, (destination, 0))
                if positions:
                    b.store(b.load(positions, (source,), (1,)), index, (destination,))
                    b.store(b.load(scales, (source,), (1,)), permuted_scales, (destination,))
                else:
                    b.add(Write(source, index.name, (destination,)))
                    b.add(Write(b.read(scales, source), permuted_scales.name, (destination,)))
        if positions:
            b.store(b.apply("add", load_row(b, table, 0), load_row(b, table, 1)), totals, (0, 0))
        else:
            for expert in range(experts):
                b.add(Write(arith("+", sizes[0, expert], sizes[1, expert]), totals.name, (0, expert)))
    return output


MOE_FINALIZE = row_pattern("moe_finalize", "MoE finalize routing, in all four modes", finalize_routing, 1.0).as_rare()
MOE_RE_ROUTING = row_pattern("moe_re_routing", "MoE re-routing with skewed counts", re_routing, 1.0).as_rare()
FINALIZE_PATTERNS = tuple(f"{MOE_FINALIZE.name}:{mode}" for mode in range(4))
