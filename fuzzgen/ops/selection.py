"""Ops that choose elements: compare and select, gather and scatter."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fuzzgen.ir.types import require
from fuzzgen.ops import forms
from fuzzgen.ops.bounds import Function, alike, settled
from fuzzgen.ops.numbers import Array, Bounded
from fuzzgen.ops.record import Op


def _comparisons(name: str, function: Function) -> Iterator[Op]:
    def evaluate(x: Array, y: Array) -> Array:
        return function(x, y).astype(np.float64)

    yield Op(name, forms.COMPARE, evaluate, f"torch.{name}({{x}}, {{y}})", _same_order)
    yield Op(f"{name}s", forms.COMPARE_SCALAR, evaluate, f"torch.{name}({{x}}, {{s}})", _same_order)


def _same_order(_: Function, result: Array, operands: Sequence[Bounded]) -> Array | float:
    """No error may turn less, equal or greater into another of the three."""
    x, y = operands
    return settled(lambda left, right: np.sign(left - right), np.sign(x.value - y.value), operands)


def _steered(function: Function, result: Array, operands: Sequence[Bounded]) -> Array | float:
    """The last operand, a mask or an index, is exact. It steers the errors as it steers the values."""
    return alike(lambda *errors: function(*errors, operands[-1].value), result, operands[:-1])


def _select(x: Array, y: Array, mask: Array) -> Array:
    return np.where(mask, x, y)


def _positions(index: Array, count: int) -> NDArray[np.int64]:
    require(index.min() >= 0 and index.max() < count, "an index is out of range")
    return index.astype(np.int64)


def _gather(x: Array, index: Array) -> Array:
    return np.take_along_axis(x, _positions(index, x.shape[-1]), -1)


def _scatter(x: Array, y: Array, index: Array) -> Array:
    require(np.diff(np.sort(index)).all(), "scatter indices repeat")
    result = x.copy()
    np.put_along_axis(result, _positions(index, x.shape[-1]), y, -1)
    return result


def _flat(function: Function) -> Function:
    return lambda *operands: function(*(each.reshape(1, -1) for each in operands)).reshape(operands[0].shape)


_RELATIONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_FLAT_SCATTER = "{x}.flatten().scatter(0, {z}.long().flatten(), {y}.flatten()).reshape({shape})"

OPS = [
    *(op for name, function in _RELATIONS.items() for op in _comparisons(name, function)),
    Op(
        "select",
        forms.SELECT,
        _select,
        "torch.where({z}, {x}, {y})",
        _steered,
    ),
    Op("gather", forms.GATHER, _gather, "torch.gather({x}, -1, {y}.long())", _steered),
    Op("gather_flat", forms.GATHER, _flat(_gather), "torch.take({x}, {y}.long())", _steered),
    Op("scatter", forms.SCATTER, _scatter, "torch.scatter({x}, -1, {z}.long(), {y})", _steered),
    Op("scatter_flat", forms.SCATTER, _flat(_scatter), _FLAT_SCATTER, _steered),
]
