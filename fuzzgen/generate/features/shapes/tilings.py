"""Tile shapes for a compiler that cuts values into tiles itself."""

import math

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, OpGenerator
from fuzzgen.generate.builder.grow import grow
from fuzzgen.generate.features.shapes.tails import TAILS
from fuzzgen.ir.nodes import Retile
from fuzzgen.ir.types import Shape
from fuzzgen.kernel_facts.facts import Facts

_MOST_TILES_FOR_A_VALUE = 16
"""Compile time grows with the number of tiles."""
_MOST_ELEMENTS = 4096
_WIDE = (Retile(16, 256), Retile(8, 512))
_LARGEST = Retile(64, 64)


def tiling_for(b: Builder, shape: Shape) -> Retile:
    """Its tiles need not divide the shape."""
    rows, columns = (1, *shape)[-2:]
    sides = (8, 16, 24, 32, 64, 128) if b.has(TAILS, RETILE) else (16, 32, 64, 128)
    usable = [Retile(high, wide) for high in sides for wide in sides if high * wide <= _MOST_ELEMENTS]
    usable += _WIDE if columns > _WIDE[0].columns else ()

    def tiles(tiling: Retile) -> int:
        return math.ceil(rows / tiling.rows) * math.ceil(columns / tiling.columns)

    few = [tiling for tiling in usable if tiles(tiling) <= _MOST_TILES_FOR_A_VALUE]
    not_too_large = [tiling for tiling in few if tiling.rows < rows + 16 and tiling.columns < columns + 16]
    return b.rng.choice(not_too_large or few or [_LARGEST])


def retile(b: Builder, x: str) -> str:
    b.add(tiling_for(b, b.tile(x).shape))
    return grow(b, x, 1)


def _changes_tiling(facts: Facts) -> bool:
    in_force, has_values = None, False
    for placed in facts.body.all:
        statement = placed.statement
        if isinstance(statement, Retile):
            if has_values and statement != in_force:
                return True
            in_force = statement
        has_values = has_values or (not statement.blocks and any(name in facts.values for name in statement.results))
    return False


RETILE = Feature(
    "retile", Group.SHAPES, "Tile shapes that change inside a kernel", _changes_tiling, (OpGenerator(retile),)
)
