"""Works out the lines that set tile shapes, which cann needs before each op."""

import math
from collections.abc import Sequence

from fuzzgen.ir.nodes import Retile
from fuzzgen.ir.types import Shape, Tile
from fuzzgen.targets.cann.limits import LIMITS
from fuzzgen.writing.code import Code, Line, call

_DEFAULT = Retile(32, 32)
_TILE_ELEMENTS = 4096
"""Keeps an op's operands and scratch well inside the 192 KiB buffer."""
_LARGEST_CUBE_SIDE = 64
_BLOCK_BYTES = 32


class Tilings:
    """Follows one kernel in the order of its text."""

    def __init__(self) -> None:
        self.wanted = _DEFAULT
        self._in_force: Shape | None = None

    def forget(self) -> None:
        """At each end of a block. A body is traced once for each path, and keeps the tiling of the path before."""
        self._in_force = None

    def for_vectors(self, tiles: Sequence[Tile], whole_rows: bool = False) -> Code:
        """Nothing, if the tile shape for these values is in force already."""
        columns = max(tile.shape[-1] for tile in tiles) if whole_rows else self.wanted.columns
        columns = _round_up(columns, _BLOCK_BYTES // min(tile.dtype.size for tile in tiles))
        rows = max(1, min(self.wanted.rows, _TILE_ELEMENTS // columns))
        rank = len(tiles[0].shape)
        shape = (rows * columns,) if rank == 1 else (*(1,) * (rank - 2), rows, columns)
        if shape == self._in_force:
            return []
        self._in_force = shape
        return [Line(call("pypto.set_vec_tile_shapes", *shape))]

    def for_product(self) -> Code:
        sides = (self.wanted.rows, self.wanted.columns)
        m, k = (min(_round_up(side, LIMITS.fractal), _LARGEST_CUBE_SIDE) for side in sides)
        return [Line(call("pypto.set_cube_tile_shapes", [m, m], [k, k], [k, k]))]


def _round_up(number: int, multiple: int) -> int:
    return math.ceil(number / multiple) * multiple
