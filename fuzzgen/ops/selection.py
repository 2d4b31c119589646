"""Comparisons, and the ops that choose by them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fuzzgen.ir.limits import Takes
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.types import DType, Tile, require
from fuzzgen.ops import forms
from fuzzgen.ops.bounds import Function, settled, steered
from fuzzgen.ops.numbers import Array, Bounded
from fuzzgen.ops.record import Op

RELATIONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def _comparisons(name: str, function: Function) -> Iterator[Op]:
    """They compare into a mask, and into ones and zeros of the operands' dtype."""

    def evaluate(x: Array, y: Array) -> Array:
        return function(x, y).astype(np.float64)

    with_tile = Op(name, forms.COMPARE, evaluate, f"torch.{name}({{x}}, {{y}})", _same_order)
    with_scalar = Op(f"{name}s", forms.COMPARE_SCALAR, evaluate, f"torch.{name}({{x}}, {{s}})", _same_order)
    for op, form in ((with_tile, forms.INDICATOR), (with_scalar, forms.INDICATOR_SCALAR)):
        yield op
        yield replace(op, name=f"is_{op.name}", form=form, torch=op.torch + ".to({x}.dtype)")


def _same_order(_: Function, result: Array, operands: Sequence[Bounded]) -> Array | float:
    """No error may turn less, equal or greater into another of the three."""
    x, y = operands
    return settled(lambda left, right: np.sign(left - right), np.sign(x.value - y.value), operands)


def _select(x: Array, y: Array, mask: Array) -> Array:
    return np.where(mask, x, y)


def _tile_and_mask(_: Apply, tiles: Sequence[Tile]) -> Tile:
    tile, mask = tiles
    require(mask.fits(replace(tile, dtype=DType.MASK)), "the mask does not span the operand")
    return tile


def _error_of_the_chosen(_: Function, result: Array, operands: Sequence[Bounded]) -> Array:
    x, mask, scalar = operands
    return np.where(mask.value, x.slack, scalar.slack)


OPS = [
    *(op for name, function in RELATIONS.items() for op in _comparisons(name, function)),
    Op("select", forms.SELECT, _select, "torch.where({z}, {x}, {y})", steered),
    Op(
        "selects",
        forms.on_vector("select", 2, _tile_and_mask, Takes(scalar=True)),
        lambda x, mask, scalar: _select(x, scalar, mask),
        "torch.where({y}, {x}, {s})",
        _error_of_the_chosen,
    ),
]
