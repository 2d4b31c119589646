"""Ops that move elements of a tile to or from places that indices give."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fuzzgen.ir.limits import Form, Takes
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.shapes import check_window
from fuzzgen.ir.types import DType, Tile, require
from fuzzgen.ops import forms
from fuzzgen.ops.bounds import Function, alike, exact_only, rounded_once, settled, steered
from fuzzgen.ops.numbers import Array, Bounded
from fuzzgen.ops.record import Op, Site
from fuzzgen.ops.views import window

BLOCK_COLUMNS = 8
"""A block of 32 bytes has this many elements of 32 bits."""
FIRST_MATCHES = 8
LIST_LENGTH = 8


def positions(index: Array, count: int) -> NDArray[np.int64]:
    require(index.min() >= 0 and index.max() < count, "an index is out of range")
    return index.astype(np.int64)


def require_distinct(index: Array) -> None:
    """It must hold within each row."""
    require(np.diff(np.sort(index)).all(), "scatter indices repeat")


def is_index_matrix(tile: Tile) -> bool:
    return tile.dtype in (DType.INT32, DType.INT16) and tile.is_whole_matrix()


# Along each row, and over the whole tile


def _gathered(_: Apply, tiles: Sequence[Tile]) -> Tile:
    source, index = tiles
    forms.require_whole(source, rank=2)
    require(is_index_matrix(index) and index.shape[0] == source.shape[0], "the index does not span the operand")
    return replace(source, shape=index.shape)


def _scattered(_: Apply, tiles: Sequence[Tile]) -> Tile:
    target, source, index = tiles
    forms.require_whole(target, source, rank=2)
    spans = index.shape == source.shape and index.shape[0] == target.shape[0]
    require(is_index_matrix(index) and spans, "the index does not span the operand")
    return target


GATHER = forms.on_vector("gather", 2, _gathered)
SCATTER = forms.on_vector("scatter", 3, _scattered, consumes=True)


def _gather(x: Array, index: Array) -> Array:
    return np.take_along_axis(x, positions(index, x.shape[-1]), -1)


def gather_flat(x: Array, index: Array) -> Array:
    return x.ravel()[positions(index, x.size)]


def _scatter(x: Array, y: Array, index: Array) -> Array:
    require_distinct(index)
    result = x.copy()
    np.put_along_axis(result, positions(index, x.shape[-1]), y, -1)
    return result


def _scatter_flat(x: Array, y: Array, index: Array) -> Array:
    return _scatter(x.reshape(1, -1), y.reshape(1, -1), index.reshape(1, -1)).reshape(x.shape)


# Whole rows, and blocks of 32 bytes


def _rows_replaced(_: Apply, tiles: Sequence[Tile]) -> Tile:
    target, source, index = tiles
    forms.require_whole(target, source, rank=2)
    one_for_each_row = is_index_matrix(index) and index.shape[0] * index.shape[1] == source.shape[0]
    require(one_for_each_row and source.shape[1] == target.shape[1] > 1, "the rows and their indices do not fit")
    return target


def _update_rows(x: Array, rows: Array, index: Array) -> Array:
    require_distinct(index.ravel())
    result = x.copy()
    result[positions(index.ravel(), len(x))] = rows
    return result


def _blocks(_: Apply, tiles: Sequence[Tile]) -> Tile:
    source, index = tiles
    forms.require_whole(source, rank=2)
    require(source.dtype.size == index.dtype.size == 4 and is_index_matrix(index), "blocks of 32-bit elements")
    require(source.shape[1] > 1 and index.shape[1] > 1, "a single column has no blocks")
    return replace(source, shape=(index.shape[0], index.shape[1] * BLOCK_COLUMNS))


def _gather_blocks(x: Array, index: Array) -> Array:
    blocks = x.reshape(-1, BLOCK_COLUMNS)
    return blocks[positions(index, len(blocks))].reshape(len(index), -1)


# The elements of each row that are above a scalar


def _of_matches(counts: bool) -> Form:
    def rule(_: Apply, tiles: Sequence[Tile]) -> Tile:
        forms.require_whole(*tiles, rank=2)
        rows, columns = tiles[0].shape
        require(columns >= FIRST_MATCHES, "too few columns to search")
        return Tile((1, rows) if counts else (rows, FIRST_MATCHES), DType.INT32)

    return forms.on_vector("search", 1, rule, Takes(scalar=True))


def _first_above(x: Array, threshold: Array) -> Array:
    """Returns their positions in the flattened tile."""
    require(((x > threshold).sum(1) >= FIRST_MATCHES).all(), "a row has too few matches")
    columns = np.argsort(x <= threshold, axis=1, kind="stable")[:, :FIRST_MATCHES]
    return np.asarray(columns + x.shape[1] * np.arange(len(x))[:, None], np.float64)


def _same_matches(_: Function, result: Array, operands: Sequence[Bounded]) -> float:
    x, threshold = operands
    return settled(np.greater, (x.value > threshold.value).astype(np.float64), operands)


def _searches() -> Iterator[Op]:
    def count(x: Array, threshold: Array) -> Array:
        return np.asarray((x > threshold).sum(1)[None], np.float64)

    yield Op("count_above", _of_matches(counts=True), count, "({x} > {s}).sum(1)[None].double()", _same_matches)
    text = (
        "{tmp} = ({x} <= {s}).int().argsort(dim=1, stable=True)[:, :8]\n"
        "({tmp} + torch.arange(0, {x_size}, {x_shape[1]})[:, None]).double()"
    )
    yield Op("first_above", _of_matches(counts=False), _first_above, text, _same_matches)


# One element


def _with_an_element(node: Apply, tiles: Sequence[Tile]) -> Tile:
    forms.require_whole(*tiles, rank=2)
    check_window(node.offsets, (1, 1), tiles[0].shape)
    return forms.same_type(node, tiles)


def _add_element(site: Site, x: Array, y: Array) -> Array:
    return x + y[window(site.offsets, (1, 1), y.shape)]


def _copy_element(site: Site, x: Array, y: Array) -> Array:
    result, element = x.copy(), window(site.offsets, (1, 1), y.shape)
    result[element] = y[element]
    return result


def _with_a_list(node: Apply, tiles: Sequence[Tile]) -> Tile:
    tile, numbers = tiles
    require(tile.dtype is DType.INT32 and numbers == Tile((1, LIST_LENGTH), DType.INT32), "a tile and a short row")
    require(len(node.offsets) == 1, "one position in the list")
    return tile


def _add_listed(site: Site, x: Array, numbers: Array) -> Array:
    return x + numbers[window((0, *site.offsets), (1, 1), numbers.shape)]


_ELEMENT = "[{offset[0]}, {offset[1]}]"
_FLAT_SCATTER = "{x}.flatten().scatter(0, {z}.long().flatten(), {y}.flatten()).reshape({shape})"

OPS = [
    Op("gather", GATHER, _gather, "torch.gather({x}, -1, {y}.long())", steered),
    Op("gather_flat", GATHER, gather_flat, "torch.take({x}, {y}.long())", steered),
    Op("scatter", SCATTER, _scatter, "torch.scatter({x}, -1, {z}.long(), {y})", steered),
    Op("scatter_flat", SCATTER, _scatter_flat, _FLAT_SCATTER, steered),
    Op(
        "update_rows",
        forms.on_vector("update", 3, _rows_replaced, consumes=True),
        _update_rows,
        "{x}.index_copy(0, {z}.long().flatten(), {y})",
        steered,
    ),
    Op(
        "gather_blocks",
        forms.on_vector("gather", 2, _blocks),
        _gather_blocks,
        "{x}.reshape(-1, 8)[{y}.long()].reshape({shape})",
        steered,
    ),
    *_searches(),
    Op(
        "add_element",
        forms.on_vector("element", 2, _with_an_element, Takes(offsets=True)),
        _add_element,
        "{x} + {y}" + _ELEMENT,
        alike,
        rounded_once,
        sited=True,
    ),
    Op(
        "add_listed",
        forms.on_vector("element", 2, _with_a_list, Takes(offsets=True)),
        _add_listed,
        "{x} + {y}[0, {offset[0]}]",
        exact_only,
        sited=True,
    ),
    Op(
        "copy_element",
        forms.on_vector("element", 2, _with_an_element, Takes(offsets=True), consumes=True),
        _copy_element,
        f"{{out}} = {{x}}.clone()\n{{out}}{_ELEMENT} = {{y}}{_ELEMENT}",
        alike,
        sited=True,
    ),
]
