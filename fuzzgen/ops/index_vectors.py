"""Ops that take or add whole rows or columns of a matrix at a vector of indices, and one-hot rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fuzzgen.ir.limits import Form, Takes
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.shapes import resized
from fuzzgen.ir.types import DType, Space, Tile, require
from fuzzgen.ops.bounds import exact_only, steered, summed
from fuzzgen.ops.indexed import positions
from fuzzgen.ops.numbers import Array, Bounded, Format
from fuzzgen.ops.record import Op, Site


def _length_of(index: Tile) -> int:
    require(index == Tile(index.shape[:1], DType.INT32), "the indices are a whole vector of INT32")
    return index.shape[0]


def _selected(matrix: Tile, index: Tile, axis: int) -> Tile:
    require(matrix.is_whole_matrix() and matrix.space is Space.VECTOR, "a whole matrix is indexed")
    return replace(matrix, shape=resized(matrix.shape, axis, _length_of(index)))


def _update(axis: int) -> Form:
    def rule(_: Apply, tiles: Sequence[Tile]) -> Tile:
        matrix, source, index = tiles
        require(_selected(matrix, index, axis).fits(source), "the source has one line for each index")
        return matrix

    return Form("scatter", 3, rule, consumes=True)


def _along(name: str, axis: int) -> Iterator[Op]:
    def select(x: Array, index: Array) -> Array:
        return x.take(positions(index, x.shape[axis]), axis)

    def add(x: Array, y: Array, index: Array) -> Array:
        result = x.copy()
        np.add.at(result.swapaxes(0, axis), positions(index, x.shape[axis]), y.swapaxes(0, axis))
        return result

    def rounding(result: Bounded, operands: Sequence[Bounded], format: Format) -> Array | None:
        *terms, index = operands
        most_terms = 1 + int(np.unique(index.value, return_counts=True)[1].max())
        return summed(lambda x, y: add(x, y, index.value), lambda x, y: most_terms)(result, terms, format)

    form = Form("gather", 2, lambda _, tiles: _selected(tiles[0], tiles[1], axis))
    yield Op(f"take_{name}", form, select, f"torch.index_select({{x}}, {axis}, {{y}}.long())", steered)
    torch = f"torch.index_add({{x}}, {axis}, {{z}}.long(), {{y}})"
    yield Op(f"add_to_{name}", _update(axis), add, torch, steered, rounding)


def _one_hot_rule(node: Apply, tiles: Sequence[Tile]) -> Tile:
    require(len(node.shape) == 2 and node.shape[0] == _length_of(tiles[0]), "there is one row for each index")
    return Tile(node.shape, DType.FP32)


def _one_hot(site: Site, index: Array) -> Array:
    classes = site.shape[1]
    return np.asarray(positions(index, classes)[:, None] == np.arange(classes), np.float64)


OPS = [
    *_along("rows", 0),
    *_along("columns", 1),
    Op(
        "one_hot",
        Form("gather", 1, _one_hot_rule, Takes(shape=True)),
        _one_hot,
        "torch.nn.functional.one_hot({x}.long(), {columns}).double()",
        exact_only,
        sited=True,
    ),
]
