"""Masks that are computed from other masks or by a test of each element, and triangles of matrices."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Group, OpGenerator, feature_of_ops
from fuzzgen.generate.builder.values import compute, fresh, one_of, partner
from fuzzgen.generate.features.control_flow.indices import below
from fuzzgen.generate.features.vector.selection import mask_for
from fuzzgen.ir.index import Index
from fuzzgen.ir.types import FLOATS

_TESTS = ("signbit", "has_finite_log")
_LOGIC = ("mask_and", "mask_not")
_TRIANGLES = ("tril", "triu")


def _first_mask(b: Builder, x: str) -> str:
    if b.chance(0.3):
        return mask_for(b, x)
    subject = x if b.chance(0.5) else fresh(b, b.tile(x))
    if b.settings.exact:
        # Small integers are often zero, whose sign the oracle does not follow.
        subject = b.apply("adds", subject, scalar=0.125)
    return b.apply(one_of(b, _TESTS), subject)


def select_by_logic(b: Builder, x: str) -> str:
    mask = _first_mask(b, x)
    for op in b.rng.sample(_LOGIC, b.rng.randint(0, 2)):
        mask = b.apply(op, mask, _first_mask(b, x)) if op == "mask_and" else b.apply(op, mask)
    return compute(b, "select", *b.rng.sample((x, partner(b, x)), 2), mask)


def keep_a_triangle(b: Builder, x: str) -> str:
    rows, columns = b.tile(x).shape[-2:]
    diagonal: Index = below(b, 4) if b.chance(0.3) else b.rng.randint(-rows // 4, columns // 4)
    return b.apply(one_of(b, _TRIANGLES), x, offsets=(diagonal,))


MASK_LOGIC = feature_of_ops(
    "mask_logic",
    Group.TYPES,
    "Masks from `signbit` and `isfinite`, and masks joined or negated",
    [*_TESTS, *_LOGIC],
    (OpGenerator(select_by_logic, fits=lambda tile: tile.dtype in FLOATS and tile.shape[-1] > 1),),
)
TRIL_TRIU = feature_of_ops(
    "tril_triu",
    Group.TYPES,
    "The part of a matrix below or above a diagonal, which may move at run time",
    _TRIANGLES,
    (OpGenerator(keep_a_triangle, fits=lambda tile: min(tile.shape[-2:]) > 1 and len(tile.shape) > 1),),
)
