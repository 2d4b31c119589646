"""Top-k and argsort as single ops, on a compiler that makes the sorting network itself."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Group, OpGenerator, feature_of_ops
from fuzzgen.generate.builder.grow import grow_a_little
from fuzzgen.generate.builder.values import combine, compute, fresh, one_of, store_in_new_output
from fuzzgen.generate.features.vector.dtypes import convert
from fuzzgen.ir.shapes import resized
from fuzzgen.ir.types import DType, Tile

_ENDS = ("largest", "smallest")
_TOP_K = [f"{end}_{part}" for end in _ENDS for part in ("values", "positions")]
_ARGSORTS = [f"argsort_{end}" for end in _ENDS]


def top_of_longer_rows(b: Builder, x: str) -> str:
    tile = b.tile(x)
    longer = resized(tile.shape, -1, tile.shape[-1] + b.rng.choice((0, 8, 32, 75)))
    source = grow_a_little(b, fresh(b, Tile(longer, tile.dtype)))
    top = b.apply(one_of(b, _TOP_K), source, shape=tile.shape)
    return combine(b, x, convert(b, top, tile.dtype))


def top_few(b: Builder, x: str) -> str:
    """As a router does: it takes a few values, and perhaps stores where they were."""
    shape, end = b.tile(x).shape, b.rng.choice(_ENDS)
    few = resized(shape, -1, b.rng.randint(2, min(shape[-1], 8)))
    if b.context.may_output and b.chance(0.5):
        store_in_new_output(b, b.apply(f"{end}_positions", x, shape=few))
    return compute(b, "row_sub_by", x, b.apply("row_sum", b.apply(f"{end}_values", x, shape=few)))


def argsort(b: Builder, x: str) -> str:
    tile = b.tile(x)
    order = b.apply(one_of(b, _ARGSORTS), x if b.chance(0.5) else fresh(b, tile))
    if len(tile.shape) == 2 and b.chance(0.5):
        return b.apply("gather", x, order)
    return combine(b, x, convert(b, order, tile.dtype))


def _has_rows_of_fp32(tile: Tile) -> bool:
    return tile.is_whole() and len(tile.shape) > 1 and tile.shape[-1] > 1 and tile.dtype is DType.FP32


RANKING = feature_of_ops(
    "ranking",
    Group.ROUTING,
    "`topk` and `argsort` along rows",
    [*_TOP_K, *_ARGSORTS],
    tuple(OpGenerator(each, weight=0.5, fits=_has_rows_of_fp32) for each in (top_of_longer_rows, top_few, argsort)),
)
