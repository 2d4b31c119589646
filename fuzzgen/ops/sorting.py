"""Sorting in descending order. A sorted list is a row of `PAIRS`: each value, and then the position that it had."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fuzzgen.ir.limits import Form, Takes
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.shapes import resized
from fuzzgen.ir.types import DType, Tile, require
from fuzzgen.ops import forms
from fuzzgen.ops.bounds import Function, alike
from fuzzgen.ops.numbers import Array, Bounded
from fuzzgen.ops.record import Op, Site

RUN = 32
"""The first step sorts runs of this many values."""
WAYS = 4
"""One step merges up to this many lists."""
LIST_UNIT = 2 * RUN
"""The lists that share a tile are a multiple of this many elements long."""


def _into_pairs(_: Apply, tiles: Sequence[Tile]) -> Tile:
    (tile,) = tiles
    forms.require_whole(tile, rank=2)
    require(tile.dtype is DType.FP32 and tile.shape[1] % RUN == 0, "a sort takes whole runs of FP32")
    return Tile(resized(tile.shape, 1, 2 * tile.shape[1]), DType.PAIRS)


def _require_lists(*tiles: Tile) -> None:
    require(all(tile.dtype is DType.PAIRS and tile.shape[0] == 1 for tile in tiles), "this op takes one row of pairs")


def _same_list(node: Apply, tiles: Sequence[Tile]) -> Tile:
    _require_lists(*tiles)
    require(len(node.offsets) == 1, "a merge takes the length of its lists")
    return tiles[0]


def _one_longer_list(_: Apply, tiles: Sequence[Tile]) -> Tile:
    _require_lists(*tiles)
    return Tile((1, sum(tile.shape[1] for tile in tiles)), DType.PAIRS)


def _head(node: Apply, tiles: Sequence[Tile]) -> Tile:
    _require_lists(*tiles)
    require(len(node.shape) == 2 and node.shape[0] == 1, "the head of a list is one row")
    require(node.shape[1] % 2 == 0 and node.shape[1] < tiles[0].shape[1], "the head of a list is some of its pairs")
    return replace(tiles[0], shape=node.shape)


def _half_of_pairs(dtype: DType) -> Form:
    def rule(_: Apply, tiles: Sequence[Tile]) -> Tile:
        (pairs,) = tiles
        require(pairs.dtype is DType.PAIRS, "this op takes pairs")
        return Tile(resized(pairs.shape, 1, pairs.shape[1] // 2), dtype)

    return forms.on_vector("sort", 1, rule)


def _sorted_lists(pairs: Array, length: int) -> Array:
    """Returns each `length` elements on their own."""
    lists = pairs.reshape(-1, length // 2, 2)
    in_order = np.take_along_axis(lists, np.argsort(-lists[..., :1], axis=1), axis=1)
    require(np.diff(in_order[..., 0]).all(), "the order of equal values is open")
    return in_order.reshape(pairs.shape)


def _require_sorted(pairs: Array, length: int) -> None:
    require((np.diff(pairs.reshape(-1, length)[:, ::2]) < 0).all(), "a list that is merged is not sorted")


def _sort_runs(x: Array) -> Array:
    positions = np.arange(x.size, dtype=np.float64).reshape(x.shape)
    return _sorted_lists(np.stack((x, positions), -1).reshape(len(x), -1), LIST_UNIT)


def _merge_runs(site: Site, pairs: Array) -> Array:
    (length,) = site.offsets
    require(length > 0 and length % LIST_UNIT == 0 and pairs.size % (WAYS * length) == 0, "no such lists")
    _require_sorted(pairs, length)
    return _sorted_lists(pairs, WAYS * length)


def _merge_lists(*lists: Array) -> Array:
    for pairs in lists:
        _require_sorted(pairs, pairs.size)
    joined = np.concatenate(lists, 1)
    return _sorted_lists(joined, joined.size)


def _in_one_order(function: Function, result: Array, operands: Sequence[Bounded]) -> Array:
    """The errors go where the values go, if none can make two neighbours change places."""
    low, high = function(*(each.low for each in operands)), function(*(each.high for each in operands))
    lows, highs = low[:, ::2], high[:, ::2]
    apart = (lows[:, :-1] > highs[:, 1:]) | (highs[:, :-1] < lows[:, 1:])
    require(apart.all(), "an error could change the order")
    return np.maximum(high - result, result - low)


_SORT_RUNS = (
    "{tmp} = {x}.reshape(-1, 32).sort(descending=True)\n"
    "{tmp}_at = {tmp}.indices + torch.arange(0, {x_size}, 32)[:, None]\n"
    "torch.stack([{tmp}.values, {tmp}_at.to({x}.dtype)], -1).reshape({shape})"
)
_IN_ORDER = "torch.take_along_dim({tmp}, {tmp}[..., :1].argsort(dim=1, descending=True), 1).reshape({shape})"


def _merge_of(*operands: str) -> Op:
    form = forms.on_vector("sort", len(operands), _one_longer_list)
    text = f"{{tmp}} = torch.cat([{', '.join(operands)}], 1).reshape(1, -1, 2)\n{_IN_ORDER}"
    return Op(f"merge_{len(operands)}_lists", form, _merge_lists, text, _in_one_order)


OPS = [
    Op("sort_runs", forms.on_vector("sort", 1, _into_pairs), _sort_runs, _SORT_RUNS, _in_one_order),
    Op(
        "merge_runs",
        forms.on_vector("sort", 1, _same_list, Takes(offsets=True)),
        _merge_runs,
        "{tmp} = {x}.reshape(-1, 2 * ({offset[0]}), 2)\n" + _IN_ORDER,
        _in_one_order,
        sited=True,
    ),
    _merge_of("{x}", "{y}"),
    _merge_of("{x}", "{y}", "{z}"),
    _merge_of("{x}", "{y}", "{z}", "{w}"),
    Op(
        "top_pairs",
        forms.on_vector("sort", 1, _head, Takes(shape=True), view=True),
        lambda site, pairs: pairs[:, : site.shape[1]],
        "{x}[:, :{shape[1]}]",
        alike,
        sited=True,
    ),
    Op("sorted_values", _half_of_pairs(DType.FP32), lambda pairs: pairs[:, ::2], "{x}[:, ::2]", alike),
    Op("sorted_positions", _half_of_pairs(DType.INT32), lambda pairs: pairs[:, 1::2], "{x}[:, 1::2]", alike),
]
