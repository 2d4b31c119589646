"""Top-k and argsort along rows, each as a single op."""

from collections.abc import Iterator, Sequence

import numpy as np

from fuzzgen.ir.limits import Form, Takes
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.types import DType, Tile, require
from fuzzgen.ops import forms
from fuzzgen.ops.bounds import Function, monotone
from fuzzgen.ops.numbers import Array, Bounded
from fuzzgen.ops.record import Op, Site


def _first_of_each_row(dtype: DType | None) -> Form:
    """Its shape says how many."""

    def rule(node: Apply, tiles: Sequence[Tile]) -> Tile:
        (tile,) = tiles
        forms.require_whole(tile)
        fits = node.shape[:-1] == tile.shape[:-1] and 0 < node.shape[-1] <= tile.shape[-1]
        require(fits, "some elements of each row are taken")
        return Tile(node.shape, dtype or tile.dtype)

    return forms.on_vector("sort", 1, rule, Takes(shape=True))


def _order_is_certain(_: Function, result: Array, operands: Sequence[Bounded]) -> float:
    (x,) = operands
    order = np.argsort(x.value)
    low, high = np.take_along_axis(x.low, order, -1), np.take_along_axis(x.high, order, -1)
    require((high[..., :-1] < low[..., 1:]).all(), "an error could change the order")
    return 0.0


def _from_one_end(name: str, largest: bool) -> Iterator[Op]:
    sign = -1 if largest else 1

    def values(site: Site, x: Array) -> Array:
        return sign * np.sort(sign * x)[..., : site.shape[-1]]

    def positions(site: Site, x: Array) -> Array:
        count = site.shape[-1]
        require(np.diff(np.sort(sign * x)[..., : count + 1]).all(), "the order of equal values is open")
        return np.argsort(sign * x)[..., :count].astype(np.float64)

    topk = f"torch.topk({{x}}, {{columns}}, largest={largest})"
    yield Op(f"{name}_values", _first_of_each_row(None), values, f"{topk}.values", monotone, sited=True)
    of_positions = _first_of_each_row(DType.INT32)
    yield Op(f"{name}_positions", of_positions, positions, f"{topk}.indices.double()", _order_is_certain, sited=True)
    argsort = f"torch.argsort({{x}}, descending={largest}).double()"
    yield Op(f"argsort_{name}", _ARGSORT, positions, argsort, _order_is_certain, sited=True)


def _all_positions(_: Apply, tiles: Sequence[Tile]) -> Tile:
    forms.require_whole(*tiles)
    return Tile(tiles[0].shape, DType.INT32)


_ARGSORT = forms.on_vector("sort", 1, _all_positions)

OPS = [*_from_one_end("largest", True), *_from_one_end("smallest", False)]
