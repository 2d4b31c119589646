"""MX matmuls: operands of 8-bit floats, with one scale for each 32 elements along the depth."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fuzzgen.ir.limits import Form
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.shapes import transposed
from fuzzgen.ir.types import DType, Space, Tile, require
from fuzzgen.ops import cube_forms, matrices
from fuzzgen.ops.bounds import exact_only
from fuzzgen.ops.numbers import Array
from fuzzgen.ops.record import Op

GROUP = 32
_BOX = (16, 2)
"""In memory, the scales of so many lines and groups lie together."""


def _scaled(space: Space) -> Form:
    def rule(_: Apply, tiles: Sequence[Tile]) -> Tile:
        data, scales = tiles
        require(all(tile.space is Space.MATRIX and tile.is_whole_matrix() for tile in tiles), "it takes whole matrices")
        require((data.dtype, scales.dtype) == (DType.FP8, DType.SCALE), "it takes 8-bit floats and their scales")
        (lines, depth), (scaled_lines, groups) = (
            each.shape if space is Space.LEFT else transposed(each.shape) for each in tiles
        )
        require((lines, depth) == (scaled_lines, groups * GROUP) and groups % _BOX[1] == 0, "the scales do not span it")
        return replace(data, space=space, marked=True)

    return Form("move", 2, rule)


def _by_line(scales: Array, lines: int) -> Array:
    """Returns the scale of each element, with a row for each row of a left operand or column of a right one."""
    boxes = scales.reshape(lines // _BOX[0], -1, *_BOX)
    return np.repeat(boxes.swapaxes(1, 2).reshape(lines, -1), GROUP, axis=1)


def _in_torch(lines: str) -> str:
    boxes = f"{{y}}.reshape({lines} // {_BOX[0]}, -1, {_BOX[0]}, {_BOX[1]})"
    return f"{boxes}.transpose(1, 2).reshape({lines}, -1).repeat_interleave({GROUP}, 1)"


def _of_scaled(left: Tile, right: Tile) -> Tile:
    require((left.space, right.space, left.dtype) == (Space.LEFT, Space.RIGHT, DType.FP8), "it takes scaled operands")
    return cube_forms.of_matrices(staged=True)(left, right)


OPS = [
    Op(
        "scale_left",
        _scaled(Space.LEFT),
        lambda x, scales: x * _by_line(scales, x.shape[0]),
        "{x} * " + _in_torch("{shape[0]}"),
        exact_only,
    ),
    Op(
        "scale_right",
        _scaled(Space.RIGHT),
        lambda x, scales: x * _by_line(scales, x.shape[1]).T,
        "{x} * " + _in_torch("{shape[1]}") + ".T",
        exact_only,
    ),
    matrices.plain_op("matmul_mx", _of_scaled),
    matrices.accumulating_op("matmul_mx_acc", _of_scaled),
    matrices.biased_op("matmul_mx_bias", _of_scaled),
]
