"""Functions that a library builds from several instructions, so that their bounds are those of several steps."""

from collections.abc import Iterator, Sequence

import numpy as np

from fuzzgen.ir.limits import Form
from fuzzgen.ir.types import require
from fuzzgen.ops import forms
from fuzzgen.ops.bounds import Function, exact_only
from fuzzgen.ops.functions import unary
from fuzzgen.ops.numbers import Array, Bounded, Format
from fuzzgen.ops.record import NONZERO, POSITIVE, Domain, Op, within

_RMS_EPSILON = 1e-6


def _through_a_logarithm(result: Bounded, operands: Sequence[Bounded], format: Format) -> Array:
    """A power may be exp(y * log(x)), which turns the absolute error of that product into a relative one."""
    base, *exponent = operands
    product = (np.abs(np.log(np.abs(base.value))) + 1) * (exponent[0].largest if exponent else 1.0)
    return np.asarray(result.largest * (4 + 6 * product) * format.epsilon + format.floor)


def _at_the_corners(function: Function, result: Array, operands: Sequence[Bounded]) -> Array:
    """It is for functions that are monotone in each of two operands while the other is fixed."""
    x, y = operands
    corners = [function(first, second) for first in (x.low, x.high) for second in (y.low, y.high)]
    return np.asarray(np.abs(np.array(corners) - result).max(0))


def _sign_is_certain(_: Function, result: Array, operands: Sequence[Bounded]) -> Array | float:
    return operands[0].slack


def _root_mean_square(x: Array) -> Array:
    return np.asarray(np.sqrt((x * x).mean(-1, keepdims=True) + _RMS_EPSILON))


def _rms_norm_spread(_: Function, result: Array, operands: Sequence[Bounded]) -> Array:
    (x,) = operands
    divisor, moved = _root_mean_square(x.value), np.max(x.slack, axis=-1, keepdims=True)
    require((divisor > 2 * moved).all(), "a row is lost in its error")
    return np.asarray((x.slack + np.abs(result) * moved) / (divisor - moved))


def _rms_norm_rounding(result: Bounded, operands: Sequence[Bounded], format: Format) -> Array:
    """The root halves the error of the sum, which is half an ulp for each term."""
    return np.asarray(result.largest * (8 + result.value.shape[-1] / 4) * format.epsilon + format.floor)


def _variances() -> Iterator[Op]:
    yield _variance("row", -1, forms.ROW_REDUCE, correction=1)
    yield _variance("col", -2, forms.COLUMN_REDUCE, correction=0)


def _variance(prefix: str, axis: int, form: Form, correction: int) -> Op:
    def evaluate(x: Array) -> Array:
        require(x.shape[axis] > 1, "one element has no variance")
        return np.asarray(x.var(axis, ddof=correction, keepdims=True))

    def moved(x: Array, error: Array) -> Array:
        """Returns how far the variance goes if each distance from the mean is off by `error`."""
        distance = np.abs(x - x.mean(axis, keepdims=True))
        return np.asarray((error * (2 * distance + error)).sum(axis, keepdims=True) / (x.shape[axis] - correction))

    def spread(_: Function, result: Array, operands: Sequence[Bounded]) -> Array:
        (x,) = operands
        return moved(x.value, x.slack + np.mean(x.slack, axis=axis, keepdims=True))

    def rounding(result: Bounded, operands: Sequence[Bounded], format: Format) -> Array:
        """There is one sum for the mean, and one for the squares."""
        (x,) = operands
        share = (x.value.shape[axis] / 2 + 4) * format.epsilon
        error_of_mean = share * x.largest.mean(axis, keepdims=True)
        return np.asarray(moved(x.value, error_of_mean) + share * result.largest + format.floor)

    torch = f"torch.var({{x}}, {axis}, correction={correction}, keepdim=True)"
    return Op(f"{prefix}_var", form, evaluate, torch, spread, rounding, category="reduction")


def _gcd(x: Array, y: Array) -> Array:
    return np.asarray(np.gcd(x.astype(np.int64), y.astype(np.int64)), np.float64)


OPS = [
    unary("cbrt", np.cbrt, _through_a_logarithm, NONZERO, torch="torch.sign({x}) * torch.abs({x}) ** (1 / 3)"),
    Op(
        "pow",
        forms.BINARY,
        np.power,
        "torch.pow({x}, {y})",
        _at_the_corners,
        _through_a_logarithm,
        (POSITIVE, within(4.0)),
        "function",
    ),
    Op(
        "copysign",
        forms.BINARY,
        np.copysign,
        "torch.copysign({x}, {y})",
        _sign_is_certain,
        domain=(None, Domain(NONZERO.holds, (("adds", 0.375),))),
        category="function",
    ),
    Op(
        "rms_norm",
        forms.ROWWISE,
        lambda x: x / _root_mean_square(x),
        f"{{x}} / torch.sqrt({{x}}.square().mean(-1, keepdim=True) + {_RMS_EPSILON})",
        _rms_norm_spread,
        _rms_norm_rounding,
        (within(1000.0),),
        "function",
    ),
    *_variances(),
    Op("gcd", forms.BINARY, _gcd, "torch.gcd({x}.long(), {y}.long()).double()", exact_only, category="function"),
    Op(
        "ceil_div",
        forms.BINARY,
        lambda x, y: np.ceil(x / y),
        "torch.ceil({x} / {y})",
        exact_only,
        domain=(None, Domain(POSITIVE.holds, (("maxs", 1), ("adds", 1)))),
        category="function",
    ),
]
