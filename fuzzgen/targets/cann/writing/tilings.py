"""Works out the tile shapes that cann needs before each op, and the lines that set them."""

import math
from collections.abc import Sequence

from fuzzgen.ir.nodes import Retile
from fuzzgen.ir.types import Shape, Tile
from fuzzgen.ops import OPS
from fuzzgen.ops.record import Trait
from fuzzgen.targets.cann.writing.spelling import ROWS
from fuzzgen.targets.writing.code import Code, Line, call

DEFAULT = Retile(32, 32)
TILE_ELEMENTS = 4096
"""Keeps an op's operands and scratch well inside the 192 KiB buffer."""
_LARGEST_CUBE_SIDE = 64
_FRACTAL = 16
_BLOCK_BYTES = 32
_WIDTH_MULTIPLE_OF_32 = ("has_finite_log", "argsort_largest", "argsort_smallest")
_TOP_K = ("largest_values", "largest_positions", "smallest_values", "smallest_positions")


def tiling_of_value(wanted: Retile, tile: Tile) -> Shape:
    return _of_width(wanted, wanted.columns, [tile])


def tiling_of_op(wanted: Retile, op: str, operands: Sequence[Tile], result: Tile) -> Shape:
    """Returns the nearest to the wanted one that the op's API page allows."""
    tiles, columns = [*operands, result], wanted.columns
    if op == "one_hot":
        return _rows_for(wanted, result.shape[-1]), result.shape[-1]
    if op == "add_to_rows":
        rows = max(tile.shape[0] for tile in tiles)
        return rows, _aligned(min(columns, TILE_ELEMENTS // rows), tiles)
    if op == "update_rows":
        return math.gcd(operands[2].shape[1], _rows_for(wanted, result.shape[-1])), result.shape[-1]
    if OPS[op].trait is Trait.ALONG_AN_AXIS:
        *leading, last = map(max, operands[0].shape, result.shape)
        return *leading, _aligned(last, tiles)
    if OPS[op].trait is Trait.COUNTS:
        # After the passes, the interpreter starts every tile of a range at its first number.
        return (_aligned(result.shape[-1], tiles),)
    if ROWS[op].whole_rows:
        columns = max(tile.shape[-1] for tile in tiles)
    elif op in _TOP_K:
        columns = max(columns, result.shape[-1])
    elif op in _WIDTH_MULTIPLE_OF_32:
        columns = _round_up(columns, 32)
    return _of_width(wanted, columns, tiles)


def _of_width(wanted: Retile, columns: int, tiles: Sequence[Tile]) -> Shape:
    columns = _aligned(columns, tiles)
    rows, rank = _rows_for(wanted, columns), len(tiles[0].shape)
    return (rows * columns,) if rank == 1 else (*(1,) * (rank - 2), rows, columns)


def _rows_for(wanted: Retile, columns: int) -> int:
    return max(1, min(wanted.rows, TILE_ELEMENTS // columns))


def _aligned(columns: int, tiles: Sequence[Tile]) -> int:
    return _round_up(columns, _BLOCK_BYTES // min(tile.dtype.size for tile in tiles))


def _round_up(number: int, multiple: int) -> int:
    return math.ceil(number / multiple) * multiple


class Tilings:
    """Follows one kernel in the order of its text."""

    def __init__(self) -> None:
        self.wanted = DEFAULT
        self._in_force: Shape | None = None

    def forget(self) -> None:
        """At each end of a block. A body is traced once for each path, and keeps the tiling of the path before."""
        self._in_force = None

    def for_op(self, op: str, operands: Sequence[Tile], result: Tile) -> Code:
        return self._set(tiling_of_op(self.wanted, op, operands, result))

    def for_value(self, tile: Tile) -> Code:
        return self._set(tiling_of_value(self.wanted, tile))

    def for_matmul(self, operand: Tile) -> Code:
        """`operand` is the one with the narrowest dtype, and so no bias and no accumulator."""
        unit = max(_FRACTAL, _BLOCK_BYTES // operand.dtype.size)
        m, k = (min(_round_up(side, unit), _LARGEST_CUBE_SIDE) for side in (self.wanted.rows, self.wanted.columns))
        return [Line(call("pypto.set_cube_tile_shapes", [m, m], [k, k], [k, k]))]

    def _set(self, shape: Shape) -> Code:
        """Returns nothing, if that tile shape is in force already."""
        if shape == self._in_force:
            return []
        self._in_force = shape
        return [Line(call("pypto.set_vec_tile_shapes", *shape))]
