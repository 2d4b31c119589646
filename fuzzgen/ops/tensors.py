"""Ways to read a window of a tensor other than a plain load, and ops that write a whole tensor."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fuzzgen.ir.limits import Form, Takes
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.shapes import check_window
from fuzzgen.ir.types import DType, Space, Tile, require
from fuzzgen.ops import forms, views
from fuzzgen.ops.bounds import alike, exact_only, steered
from fuzzgen.ops.indexed import positions, require_distinct
from fuzzgen.ops.lookups import require_tensor
from fuzzgen.ops.numbers import Array
from fuzzgen.ops.record import Op, Site
from fuzzgen.ops.views import window

_WINDOW = Takes(shape=True, offsets=True)


def _page(node: Apply, tiles: Sequence[Tile]) -> Tile:
    """Its shape lacks the leading axes, of which it takes one position each."""
    (tensor,) = tiles
    require_tensor(tensor, 3, 4)
    require(len(node.shape) == 2, "a page is a matrix")
    check_window(node.offsets, (1,) * (len(tensor.shape) - 2) + node.shape, tensor.shape)
    return Tile(node.shape, tensor.dtype)


def _read_page(site: Site, tensor: Array) -> Array:
    return tensor[window(site.offsets, (1,) * (tensor.ndim - 2) + site.shape, tensor.shape)].reshape(site.shape)


def _overhanging(node: Apply, tiles: Sequence[Tile]) -> Tile:
    (tensor,) = tiles
    require_tensor(tensor, 2)
    check_window(node.offsets, (1, 1), tensor.shape)
    starts = [offset for offset in node.offsets if isinstance(offset, int)]
    require(len(starts) == len(node.shape) == 2, "a clamped window has two constant offsets")
    valid = tuple(min(side, whole - start) for side, whole, start in zip(node.shape, tensor.shape, starts, strict=True))
    return forms.with_shape(Tile(node.shape, tensor.dtype), node.shape, valid)


def _of_a_matrix_view(node: Apply, tiles: Sequence[Tile]) -> Tile:
    """The tensor is seen as a matrix with rows as long as the window's."""
    (tensor,) = tiles
    require_tensor(tensor, 1, 2, 3, 4)
    require(len(node.shape) == 2 and node.shape[1] > 1, "a window of a matrix")
    rows, rest = divmod(math.prod(tensor.shape), node.shape[1])
    require(not rest, "a view keeps the number of elements")
    check_window(node.offsets, node.shape, (rows, node.shape[1]))
    return Tile(node.shape, tensor.dtype)


def _read_view(site: Site, tensor: Array) -> Array:
    matrix = tensor.reshape(-1, site.shape[1])
    return matrix[window(site.offsets, site.shape, matrix.shape)]


def _window_of_matrix(node: Apply, tiles: Sequence[Tile]) -> Tile:
    (tensor,) = tiles
    require_tensor(tensor, 2)
    check_window(node.offsets, node.shape, tensor.shape)
    return Tile(node.shape, tensor.dtype)


def _padded_tensor(node: Apply, tiles: Sequence[Tile]) -> Tile:
    (tensor,) = tiles
    require_tensor(tensor, 2)
    return forms.FILLPAD_LARGER.rule(node, [replace(tensor, space=Space.VECTOR)])


def _rows_fetched(node: Apply, tiles: Sequence[Tile]) -> Tile:
    """Its offsets are the tile's row to replace, and where the new one starts in the tensor."""
    tile, tensor = tiles
    require(tile.space is Space.VECTOR and len(node.offsets) == 3, "a tile, its row, and a corner of the tensor")
    forms.require_whole(tile, tensor, rank=2)
    require_tensor(tensor, 2)
    row = (1, tile.shape[1])
    require(tile.shape[1] > 1, "a single column has no rows to fetch")
    check_window((node.offsets[0], 0), row, tile.shape)
    check_window(node.offsets[1:], row, tensor.shape)
    return tile


def _fetch_row(site: Site, tile: Array, tensor: Array) -> Array:
    result, row = tile.copy(), (1, tile.shape[1])
    result[window((site.offsets[0], 0), row, tile.shape)] = tensor[window(site.offsets[1:], row, tensor.shape)]
    return result


def _written(tile: Tile) -> Tile:
    return replace(tile, space=Space.GLOBAL, marked=True)


def _broadcast_tensor(node: Apply, tiles: Sequence[Tile]) -> Tile:
    (tensor,) = tiles
    require_tensor(tensor, 3)
    require(len(node.shape) == 3, "a broadcast keeps the rank")
    widened = [side for side, new_side in zip(tensor.shape, node.shape, strict=True) if side != new_side]
    require(widened in ([], [1]), "a broadcast widens one axis of length 1")
    return _written(Tile(node.shape, tensor.dtype))


def _permuted_tensor(_: Apply, tiles: Sequence[Tile]) -> Tile:
    source, index = tiles
    forms.require_whole(source, rank=2)
    require(index.fits(replace(source, dtype=DType.INT32)) and source.shape[1] > 1, "the index does not span the tile")
    return _written(source)


def _one_mark_in_each_row(node: Apply, tiles: Sequence[Tile]) -> Tile:
    (columns,) = tiles
    require_tensor(columns, 1)
    require(columns.dtype is DType.INT32 and len(node.shape) == 2, "a matrix, and a column for each of its rows")
    require(node.shape[0] == columns.shape[0], "a matrix, and a column for each of its rows")
    return _written(Tile(node.shape, DType.FP32))


def _marked_in_rows(site: Site, columns: Array) -> Array:
    result = np.full(site.shape, -1.0)
    result[np.arange(len(result)), positions(columns, site.shape[1])] = 2.0
    return result


def _scatter_to_tensor(source: Array, index: Array) -> Array:
    require_distinct(index.ravel())
    result = np.empty(source.size)
    result[positions(index, source.size)] = source
    return result.reshape(source.shape)


OPS = [
    replace(views.SLICE, name="read_uncached", form=Form("read", 1, _window_of_matrix, _WINDOW)),
    replace(views.FILLPAD, name="read_padded", form=Form("read", 1, _padded_tensor, Takes(shape=True))),
    Op(
        "mark_in_tensor",
        Form("write", 1, _one_mark_in_each_row, Takes(shape=True)),
        _marked_in_rows,
        "torch.full({shape}, -1.0, dtype=torch.float64).scatter(1, {x}.long()[:, None], 2.0)",
        exact_only,
        sited=True,
    ),
    Op(
        "read_page",
        Form("read", 1, _page, _WINDOW),
        _read_page,
        "{x}[{page_window}].reshape({shape})",
        alike,
        sited=True,
    ),
    replace(views.SLICE_OF_TAIL, name="read_clamped", form=Form("read", 1, _overhanging, _WINDOW)),
    Op(
        "read_view",
        Form("read", 1, _of_a_matrix_view, _WINDOW),
        _read_view,
        "{x}.reshape(-1, {shape[1]})[{window}]",
        alike,
        sited=True,
    ),
    Op(
        "fetch_row",
        Form("read", 2, _rows_fetched, Takes(offsets=True), consumes=True),
        _fetch_row,
        "{out} = {x}.clone()\n{out}[{offset[0]}] = {y}[{offset[1]}].narrow(0, {offset[2]}, {shape[1]})",
        alike,
        sited=True,
    ),
    Op(
        "broadcast_to_tensor",
        Form("write", 1, _broadcast_tensor, Takes(shape=True)),
        lambda site, tensor: np.broadcast_to(tensor, site.shape),
        "{x}.expand({shape})",
        alike,
        sited=True,
    ),
    Op(
        "scatter_to_tensor",
        forms.on_vector("write", 2, _permuted_tensor),
        _scatter_to_tensor,
        "{x}.flatten()[{y}.flatten().argsort()].reshape({shape})",
        steered,
    ),
]
