"""Moves between whole tiles and tiles that are only partly valid, and changes of tiling."""

from dataclasses import replace

from fuzzgen.generate.builder import Builder
from fuzzgen.generate.chain import combine, few, grow
from fuzzgen.generate.draft import Move
from fuzzgen.generate.scalars import below
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import Retile
from fuzzgen.ir.types import Shape

_TILES_A_VALUE = 16
"""Compile time grows with the number of tiles."""


def _valid(b: Builder, shape: Shape) -> tuple[Index, ...]:
    rng = b.draft.rng

    def along(side: int) -> Index:
        if side == 1 or rng.random() < 0.3:
            return side
        return arith("+", below(b, side), 1) if b.draft.maybe("index_arithmetic", 0.3) else rng.randint(1, side)

    return tuple(map(along, shape))


def padding(b: Builder, x: str) -> str:
    tile, rng = b.tile(x), b.draft.rng
    if tile.valid:
        return b.apply("trim", few(b, b.apply("fillpad", x), least=1), offsets=tile.valid)
    valid = _valid(b, tile.shape)
    if b.draft.maybe("valid_shape"):
        tail = few(b, b.apply("trim", grow(b, x, 1), offsets=valid))
    else:
        tail = few(b, b.fresh(replace(tile, valid=valid, marked=False)))
    if b.may_output and b.draft.maybe("partial_output"):
        b.emit(tail)
    if "maximum_padded" in b.scope.limits.rows[b.scope.style] and rng.random() < 0.3:
        return b.apply(rng.choice(("maximum_padded", "minimum_padded")), x, tail)
    return combine(b, x, b.apply("fillpad", tail))


def tiling(b: Builder, shape: Shape) -> Retile:
    """For values of this shape. Its tiles need not divide it."""
    rows, columns = (1, *shape)[-2:]
    sides = (8, 16, 24, 32, 64, 128) if b.draft.has("tails", "retile") else (16, 32, 64, 128)
    options = [(r, c) for r in sides for c in sides if r * c <= 4096]
    fewest = [(r, c) for r, c in options if -(-rows // r) * -(-columns // c) <= _TILES_A_VALUE]
    snug = [(r, c) for r, c in fewest if r < rows + 16 and c < columns + 16]
    return Retile(*b.draft.rng.choice(snug or fewest or [(64, 64)]))


def retile(b: Builder, x: str) -> str:
    b.add(tiling(b, b.tile(x).shape))
    return grow(b, x, 1)


MOVES = [Move(padding, ("fillpad", "valid_shape")), Move(retile, ("retile",))]
