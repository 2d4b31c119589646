"""Sorting, top-k, and the position of a row's or a column's extreme."""

import math

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Group, OpGenerator, feature_of_ops
from fuzzgen.generate.builder.values import combine, fresh, one_of
from fuzzgen.generate.features.control_flow.loops import FOR_LOOP
from fuzzgen.generate.features.kernels.kernel_styles import TENSOR_LEVEL
from fuzzgen.generate.features.vector.merging import mix_all_in, mix_in, reshaped
from fuzzgen.ir.index import arith
from fuzzgen.ir.types import DType, Shape, Tile
from fuzzgen.ops import OPS, sorting
from fuzzgen.ops.sorting import LIST_UNIT, RUN, WAYS

_MERGES = ("merge_2_lists", "merge_3_lists", "merge_4_lists")
_POSITIONS = [op.name for op in OPS.values() if op.category == "arg"]


def _without_ties(b: Builder, x: str, shape: Shape) -> str:
    """It is made from `x` where that has as many elements.

    A computed value often has equal ones, which an input breaks.
    """
    tile, noise = b.tile(x), fresh(b, Tile(shape, DType.FP32))
    if tile.dtype is DType.FP32 and math.prod(tile.shape) == math.prod(shape):
        return combine(b, reshaped(b, x, shape), noise)
    return noise


def _sorted_list(b: Builder, x: str, merges: int) -> str:
    pairs = b.apply("sort_runs", _without_ties(b, x, (1, RUN * WAYS**merges)))
    if merges == 2 and b.maybe(FOR_LOOP, 0.8):
        with b.loop(merges, carry=[pairs]) as loop:
            length = arith("+", arith("*", loop.index, (WAYS - 1) * LIST_UNIT), LIST_UNIT)
            loop.next(b.apply("merge_runs", loop.value, offsets=(length,)))
        return loop.result
    for step in range(merges):
        pairs = b.apply("merge_runs", pairs, offsets=(LIST_UNIT * WAYS**step,))
    return pairs


def _mix_pairs_in(b: Builder, x: str, pairs: str) -> str:
    halves = b.rng.sample(("sorted_values", "sorted_positions"), b.rng.randint(1, 2))
    return mix_all_in(b, x, [b.apply(op, pairs) for op in halves])


def sort_runs(b: Builder, x: str) -> str:
    rows, columns = b.tile(x).shape
    shape = (rows, columns) if columns % RUN == 0 else (max(rows * columns // RUN, 1), RUN)
    return _mix_pairs_in(b, x, b.apply("sort_runs", _without_ties(b, x, shape)))


def top_k(b: Builder, x: str) -> str:
    if b.chance(0.5):
        pairs = _sorted_list(b, x, b.rng.randint(1, 2))
    else:
        op = one_of(b, _MERGES)
        pairs = b.apply(op, *(_sorted_list(b, x, b.rng.randint(0, 1)) for _ in range(OPS[op].form.arity)))
    head = (1, 2 * b.tile(x).shape[1])
    if head[1] < b.tile(pairs).shape[1] and b.chance(0.8):
        pairs = b.apply("top_pairs", pairs, shape=head)
    return _mix_pairs_in(b, x, pairs)


def position_of_extreme(b: Builder, x: str) -> str:
    tile = b.tile(x)
    subject = x if b.chance(0.4) else combine(b, x, fresh(b, tile))
    return mix_in(b, x, b.apply(one_of(b, _POSITIONS, tile.dtype), subject))


SORT = feature_of_ops(
    "sort",
    Group.ROUTING,
    "Sorted runs, merges of sorted lists, and top-k",
    [op.name for op in sorting.OPS],
    (OpGenerator(sort_runs, weight=0.5, fits=Tile.is_whole_matrix), OpGenerator(top_k, fits=Tile.is_whole_matrix)),
    likes=(TENSOR_LEVEL,),
)
ARGMAX = feature_of_ops(
    "argmax",
    Group.ROUTING,
    "The position of the largest or smallest element of each row or column",
    _POSITIONS,
    (OpGenerator(position_of_extreme, fits=lambda tile: len(tile.shape) == 2),),
)
