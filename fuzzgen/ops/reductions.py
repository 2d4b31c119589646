"""Reductions along rows and columns, and the broadcasts that undo them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzgen.ir.limits import Form
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.types import DType, Tile, require
from fuzzgen.ops import forms
from fuzzgen.ops.bounds import Function, alike, monotone, product, summed
from fuzzgen.ops.numbers import Array, Bounded, Format
from fuzzgen.ops.record import Domain, Op, Trait, within


class _Axis(NamedTuple):
    prefix: str
    number: int
    reduce: Form
    expand: Form

    def reducing(self, function: np.ufunc) -> Function:
        return partial(function.reduce, axis=self.number, keepdims=True)

    def torch(self, function: str) -> str:
        return f"torch.{function}({{x}}, {self.number}, keepdim=True)"


_ROWS = _Axis("row", -1, forms.ROW_REDUCE, forms.ROW_EXPAND)
_COLUMNS = _Axis("col", -2, forms.COLUMN_REDUCE, forms.COLUMN_EXPAND)
_NEAR_ONE = Domain(
    lambda x: x.low.min() > 0.7 and x.high.max() < 1.3, (("mins", 2.0), ("maxs", -2.0), ("muls", 0.125), ("adds", 1.0))
)


def _sum(axis: _Axis) -> Op:
    total = axis.reducing(np.add)
    rounding = summed(total, lambda x: x.shape[axis.number])
    return Op(f"{axis.prefix}_sum", axis.reduce, total, axis.torch("sum"), alike, rounding, category="reduction")


def _extreme(axis: _Axis, name: str, function: np.ufunc) -> Op:
    extreme = axis.reducing(function)
    return Op(f"{axis.prefix}_{name}", axis.reduce, extreme, axis.torch(f"a{name}"), monotone, category="reduction")


def _product(axis: _Axis) -> Op:
    multiply = axis.reducing(np.multiply)

    def rounding(result: Bounded, operands: Sequence[Bounded], format: Format) -> Array:
        """They may be in any order, so no choice of factors may leave the normal range."""
        factors = operands[0].value
        largest, smallest = multiply(np.maximum(factors, 1)).max(), multiply(np.minimum(factors, 1)).min()
        require(largest < format.limit and smallest > 2.0**format.min_exponent, "a partial product is out of range")
        return np.asarray(result.largest * np.expm1(factors.shape[axis.number] * format.epsilon))

    name = f"{axis.prefix}_prod"
    return Op(name, axis.reduce, multiply, axis.torch("prod"), product, rounding, (_NEAR_ONE,), "reduction")


def _position_of(axis: _Axis, name: str, sign: int) -> Op:
    """`sign` is 1 for the largest element and -1 for the smallest."""

    def rule(_: Apply, tiles: Sequence[Tile]) -> Tile:
        return replace(forms.reduced(tiles[0], axis.number), dtype=DType.INT32)

    def evaluate(x: Array) -> Array:
        return np.asarray((sign * x).argmax(axis.number, keepdims=True), np.float64)

    def one_winner(x: Bounded) -> bool:
        signed = Bounded(sign * x.value, x.error)
        rivals = signed.high >= signed.low.max(axis.number, keepdims=True)
        return bool((rivals.sum(axis.number) == 1).all())

    form = forms.on_vector(axis.reduce.family, 1, rule)
    text = f"{axis.torch(name)}.double()"
    return Op(f"{axis.prefix}_{name}", form, evaluate, text, _no_spread, domain=(Domain(one_winner),), category="arg")


def _no_spread(_: Function, result: Array, operands: Sequence[Bounded]) -> float:
    """The domain leaves the errors no say."""
    return 0.0


def _exp_of_difference(axis: _Axis) -> Op:
    def spread(_: Function, result: Array, operands: Sequence[Bounded]) -> Array:
        return np.asarray(result * np.expm1(operands[0].slack + operands[1].slack))

    def rounding(result: Bounded, operands: Sequence[Bounded], format: Format) -> Array:
        """That of `exp`, and the rounding of the difference."""
        difference = np.abs(operands[0].value - operands[1].value)
        return np.asarray(result.largest * (4 + difference) * format.epsilon + format.floor)

    name, domain = f"{axis.prefix}_expdif_by", (within(8.0), within(8.0))
    return Op(
        name, axis.expand, lambda x, y: np.exp(x - y), "torch.exp({x} - {y})", spread, rounding, domain, "broadcast"
    )


def _repeat(like: Array, vector: Array) -> Array:
    return np.broadcast_to(vector, like.shape)


def _along(axis: _Axis) -> Iterator[Op]:
    yield _sum(axis)
    yield _extreme(axis, "max", np.maximum)
    yield _extreme(axis, "min", np.minimum)
    yield _product(axis)
    yield _position_of(axis, "argmax", 1)
    yield _position_of(axis, "argmin", -1)
    yield _exp_of_difference(axis)
    yield Op(
        f"{axis.prefix}_expand",
        axis.expand,
        _repeat,
        "{y}.expand_as({x})",
        alike,
        category="broadcast",
        trait=Trait.REPEATS,
    )


_running = partial(np.cumsum, axis=-1)

OPS = [
    *_along(_ROWS),
    *_along(_COLUMNS),
    replace(_sum(_COLUMNS), name="col_sum_by_halves"),
    Op(
        "cumsum",
        forms.ROWWISE,
        _running,
        "torch.cumsum({x}, -1)",
        alike,
        summed(_running, lambda x: x.shape[-1]),
        category="function",
    ),
]
