"""Error bounds of ops: how operand errors reach the result (`spread`), and what the op adds (`rounding`)."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from fuzzgen.ir.types import Invalid, require
from fuzzgen.ops.numbers import Array, Bounded, Format

Function: TypeAlias = Callable[..., Array]
Spread: TypeAlias = Callable[[Function, Array, Sequence[Bounded]], Array | float]
"""From the op's function, its result and its operands, of which at least one is inexact."""
Rounding: TypeAlias = Callable[[Bounded, Sequence[Bounded], Format], Array | None]
"""From the result with its spread, the operands, and the result's format. None means that it adds nothing."""

_FEW_BITS = (0, 2, 4, 6)


def _errors(operands: Sequence[Bounded]) -> list[Array]:
    return [np.zeros_like(each.value) if each.error is None else each.error for each in operands]


def added(_: Function, result: Array, operands: Sequence[Bounded]) -> Array | float:
    """It is for functions whose slope in each operand is at most 1."""
    first, *rest = (each.error for each in operands if each.error is not None)
    return sum(rest, first)


def alike(function: Function, result: Array, operands: Sequence[Bounded]) -> Array:
    """It is for functions that only move or add up elements: the errors go where the values go."""
    return function(*_errors(operands))


def steered(function: Function, result: Array, operands: Sequence[Bounded]) -> Array:
    """The last operand, a mask or an index, is exact. It steers the errors as it steers the values."""
    *data, steering = operands
    return function(*_errors(data), steering.value)


def monotone(function: Function, result: Array, operands: Sequence[Bounded]) -> Array:
    """It is for functions that rise in all operands, or fall in all: the ends of the intervals give the ends."""
    low, high = function(*(x.low for x in operands)), function(*(x.high for x in operands))
    return np.maximum(np.abs(low - result), np.abs(high - result))


def product(function: Function, result: Array, operands: Sequence[Bounded]) -> Array:
    """It is for functions that rise with each operand's magnitude and multiply or add them."""
    return function(*(x.largest for x in operands)) - function(*(np.abs(x.value) for x in operands))


def quotient(_: Function, result: Array, operands: Sequence[Bounded]) -> Array:
    x, y = operands
    return (x.slack + np.abs(result) * y.slack) / (np.abs(y.value) - y.slack)


def settled(function: Function, result: Array, operands: Sequence[Bounded]) -> float:
    """It is for step functions, which are used only where the bounds cannot flip the result."""
    x, *rest = operands
    for first, others in ((x.low, [y.high for y in rest]), (x.high, [y.low for y in rest])):
        require((function(first, *others) == result).all(), "an error could flip the result")
    return 0.0


def exact_only(_: Function, result: Array, operands: Sequence[Bounded]) -> float:
    raise Invalid("the op needs exact operands")


def nothing(result: Bounded, operands: Sequence[Bounded], format: Format) -> None:
    """The result is one of the operands' values, or is as representable as they are."""


def ulps(count: float, of: Function | None = None) -> Rounding:
    """`of` gives the size that the ulps are taken of, for ops whose error does not shrink with their result."""

    def rounding(result: Bounded, operands: Sequence[Bounded], format: Format) -> Array:
        size = result.largest if of is None else result.largest + of(*(x.largest for x in operands))
        return size * (count * format.epsilon) + format.floor

    return rounding


def rounded_once(result: Bounded, operands: Sequence[Bounded], format: Format) -> Array | None:
    """It is an IEEE operation in any rounding mode: exact where the result is representable."""
    if not format.epsilon or (result.error is None and format.holds(result.value)):
        return None
    return result.largest * format.epsilon + format.floor


def summed(total: Function, terms: Callable[..., int]) -> Rounding:
    """It is a sum in any order. `total` adds up the magnitudes of the terms, and `terms` counts them."""

    def rounding(result: Bounded, operands: Sequence[Bounded], format: Format) -> Array | None:
        size = total(*(x.largest for x in operands))
        if not format.epsilon:
            require(size.max() < format.limit, "a partial sum is too large")
            return None
        if result.error is None and _sums_are_exact(size, operands, format):
            return None
        # Each addition rounds to nearest, so it is off by at most half an ulp of a partial sum.
        share = max(terms(*(x.value for x in operands)), 2) * format.epsilon / 2
        require(share < 0.5, "too many terms for this format")
        return size * (share / (1 - share)) + format.floor

    return rounding


def _sums_are_exact(size: Array, operands: Sequence[Bounded], format: Format) -> bool:
    """Says whether all terms are multiples of one power of two, and small enough that no partial sum is rounded."""
    bits_after_the_point = 0
    for operand in operands:
        bits = _bits_after_the_point(operand.value)
        if bits is None:
            return False
        bits_after_the_point += bits
    return bool(size.max() * 2**bits_after_the_point <= 2 ** (format.fraction_bits + 1))


def _bits_after_the_point(values: Array) -> int | None:
    """Returns None if they need more than a few. The first element nearly always tells that."""
    if np.fmod(values.flat[0], 2.0 ** -_FEW_BITS[-1]):
        return None
    return next((bits for bits in _FEW_BITS if not np.fmod(values, 2.0**-bits).any()), None)
