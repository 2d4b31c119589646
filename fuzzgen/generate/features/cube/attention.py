"""Attention blocks: scores on the cube, a softmax on the vector unit, and a weighted sum on the cube again."""

from dataclasses import dataclass
from typing import NamedTuple

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, KernelGenerator, KernelRequest
from fuzzgen.generate.builder.grow import grow_a_little
from fuzzgen.generate.builder.refusals import require_interesting
from fuzzgen.generate.builder.values import combine, compute, fresh, unmarked
from fuzzgen.generate.features.cube.accumulators import Multiplier
from fuzzgen.generate.features.cube.crossings import operand_dtype
from fuzzgen.generate.features.cube.matmuls import IMPLICIT_MOVES, loop_kind
from fuzzgen.generate.features.cube.mixed import has_matrices, mixed_tile
from fuzzgen.generate.features.kernels.grids import each_tile
from fuzzgen.generate.features.kernels.kernel_styles import new_kernel
from fuzzgen.generate.features.kernels.vector_kernels import chain
from fuzzgen.generate.features.orchestration.calls import with_half_the_ops
from fuzzgen.generate.features.vector.dtypes import convert
from fuzzgen.generate.features.vector.idioms import with_a_sink
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.types import DType, Space
from fuzzgen.kernel_facts.facts import Facts

_LOOSENESS = 0.05
"""The weights may be rounded to a half type, and then the terms of their sum cancel."""


class _Running(NamedTuple):
    """What an online softmax carries from one block of keys to the next."""

    maximum: str
    total: str
    weighted: str


@dataclass(frozen=True)
class _Head:
    queries: str
    keys: Tensor
    values: Tensor
    block_rows: int
    direct: bool

    def block(self, b: Builder, number: Index, so_far: _Running | None = None) -> _Running:
        scores = self._scores(b, number)
        own_maximum = b.apply("row_max", scores)
        maximum = b.apply("maximum", so_far.maximum, own_maximum) if so_far else own_maximum
        weights = compute(b, "exp", b.apply("row_sub_by", scores, maximum))
        total = b.apply("row_sum", weights)
        left = b.apply("to_matrix", convert(b, weights, self.values.dtype))
        weighted = b.apply(
            "to_vector" if b.scope.style == "function" else "as_vector",
            Multiplier(direct=self.direct)(b, left, self._load(b, self.values, number)),
        )
        if so_far is None:
            return _Running(maximum, total, weighted)
        # The old maximum less the new one. Written so, it is exactly 0 where the maximum stays.
        drop = b.apply("mins", b.apply("sub", so_far.maximum, own_maximum), scalar=0.0)
        correction = b.apply("exp", drop)
        total = b.apply("add", b.apply("mul", so_far.total, correction), total)
        return _Running(maximum, total, b.apply("add", b.apply("row_mul_by", so_far.weighted, correction), weighted))

    def _scores(self, b: Builder, number: Index) -> str:
        product = Multiplier((False, True), self.direct)(b, self.queries, self._load(b, self.keys, number))
        scores = b.apply("muls", b.apply("to_vector", product), scalar=b.rng.choice((1 / 16, 1 / 32, 1 / 64)))
        if b.chance(0.3):
            scores = b.apply("add", scores, fresh(b, b.tile(scores)))
        return grow_a_little(b, scores) if b.chance(0.3) else scores

    def _load(self, b: Builder, tensor: Tensor, number: Index) -> str:
        offsets = (arith("*", number, self.block_rows), 0)
        return b.load(tensor, offsets, (self.block_rows, tensor.shape[1]), space=Space.MATRIX)


def _attend(b: Builder, head: _Head, blocks: int) -> str:
    running = head.block(b, 0)
    if blocks > 1 and b.chance(0.25):
        running = head.block(b, 1, running)
    elif blocks > 1:
        with b.loop(blocks, 1, kind=loop_kind(b), carry=[unmarked(b, each) for each in running]) as loop:
            loop.next(*(unmarked(b, each) for each in head.block(b, loop.index, _Running(*loop.values))))
        running = _Running(*loop.results)
    result = b.apply("row_div_by", running.weighted, with_a_sink(b, running.total))
    # The last maximum must reach the output too.
    return b.apply("row_add_by", result, running.maximum) if blocks > 1 else result


def attention(b: Builder, request: KernelRequest) -> Tensor:
    """The kernel's inputs are added to the result, and may give the queries too."""
    require_interesting(not b.settings.exact, "a softmax is not exact")
    b.state.looseness = max(b.state.looseness, _LOOSENESS)
    output = request.result(b)
    tile, dtype = mixed_tile(b, output.shape, tails=False), operand_dtype(b)
    block_rows, blocks = b.rng.choice((16, 32)), b.rng.choice((1, 2, 3, 3, 5))
    keys, values = (b.tensors.input((block_rows * blocks, tile[1]), dtype) for _ in range(2))
    with new_kernel(b, tile) as kernel, each_tile(b, output, tile) as cell:
        x = convert(b, chain(b, with_half_the_ops(request), output, cell), DType.FP32)
        if b.chance(0.25):
            queries = b.apply("to_matrix", convert(b, x, dtype))
        else:
            queries = b.load(b.tensors.input(output.shape, dtype), cell.offsets, tile, space=Space.MATRIX)
        head = _Head(queries, keys, values, block_rows, b.maybe(IMPLICIT_MOVES, 0.8))
        b.store(
            convert(b, grow_a_little(b, combine(b, x, _attend(b, head, blocks))), output.dtype), output, cell.offsets
        )
    b.add(kernel.call)
    return output


def _has_attention(facts: Facts) -> bool:
    return {"row_max", "exp", "row_sum", "to_matrix"} <= facts.ops and len(facts.made_by("matmul")) > 1


ATTENTION = Feature(
    "attention",
    Group.CUBE,
    "An attention block, with an online softmax over several blocks of keys",
    _has_attention,
    (KernelGenerator(attention, weight=2.0, fits=has_matrices),),
).as_rare()
