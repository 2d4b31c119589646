"""Elementwise and row-wise functions beyond arithmetic."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fuzzgen.ops import forms
from fuzzgen.ops.bounds import Function, Rounding, Spread, added, monotone, nothing, settled, ulps
from fuzzgen.ops.numbers import Array, Bounded, Format
from fuzzgen.ops.record import NONZERO, POSITIVE, Category, Domain, Op, within


def unary(
    name: str,
    evaluate: Function,
    rounding: Rounding = nothing,
    domain: Domain | None = None,
    spread: Spread = monotone,
    torch: str | None = None,
    category: Category = "function",
) -> Op:
    return Op(name, forms.UNARY, evaluate, torch or f"torch.{name}({{x}})", spread, rounding, (domain,), category)


def _softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def _softmax_spread(_: Function, result: Array, operands: Sequence[Bounded]) -> Array:
    return np.asarray(result * np.expm1(2 * np.max(operands[0].slack, axis=-1, keepdims=True)))


def _softmax_rounding(result: Bounded, operands: Sequence[Bounded], format: Format) -> Array:
    """It counts two exponentials, a division, half an ulp for each term of the sum, and the shift's rounding."""
    x = operands[0].largest
    count = 10 + x.shape[-1] / 2 + 2 * x.max(-1, keepdims=True)
    return np.asarray(result.largest * count * format.epsilon + format.floor)


# Near its zero a logarithm is only absolutely accurate. Range reduction costs a sine an ulp of its argument.
_LOGARITHM = ulps(4, of=lambda x: np.full_like(x, 0.25))
_TRIGONOMETRIC = ulps(4, of=lambda x: 1 + x / 4)
_MODERATE = within(8.0)

_LOG = unary("log", np.log, _LOGARITHM, POSITIVE, category="basic")
_RSQRT = unary("rsqrt", lambda x: 1 / np.sqrt(x), ulps(3), POSITIVE, category="basic")
_RECIP = unary("recip", np.reciprocal, ulps(2), NONZERO, torch="torch.reciprocal({x})", category="basic")

OPS = [
    unary("exp", np.exp, ulps(4), _MODERATE, category="basic"),
    _LOG,
    unary("sqrt", np.sqrt, ulps(2), POSITIVE, category="basic"),
    _RSQRT,
    _RECIP,
    *(replace(op, name=f"precise_{op.name}", category="precise") for op in (_LOG, _RSQRT, _RECIP)),
    unary("exp2", np.exp2, ulps(8), _MODERATE),
    unary("expm1", np.expm1, ulps(4, of=np.ones_like), _MODERATE),
    unary("log2", np.log2, _LOGARITHM, POSITIVE),
    unary("log10", np.log10, _LOGARITHM, POSITIVE),
    unary("log1p", np.log1p, _LOGARITHM, POSITIVE),
    unary("sin", np.sin, _TRIGONOMETRIC, within(32.0), added),
    unary("cos", np.cos, _TRIGONOMETRIC, within(32.0), added),
    unary("sigmoid", lambda x: 1 / (1 + np.exp(-x)), ulps(8), _MODERATE),
    unary("floor", np.floor, spread=settled),
    unary("ceil", np.ceil, spread=settled),
    unary("trunc", np.trunc, spread=settled),
    unary("round", np.rint, spread=settled),
    unary("sign", np.sign, spread=settled),
    unary("clip", lambda x: np.clip(x, -1.0, 2.0), torch="torch.clamp({x}, -1, 2)"),
    unary("lrelu", lambda x: np.maximum(x, x / 4), ulps(1), torch="torch.maximum({x}, {x} / 4)"),
    unary("cube", lambda x: x * x * x, ulps(8), POSITIVE, torch="torch.pow({x}, 3)"),
    unary("clone", np.copy, spread=added),
    Op("hypot", forms.BINARY, np.hypot, "torch.hypot({x}, {y})", added, ulps(4), (NONZERO,), "function"),
    Op(
        "softmax",
        forms.ROWWISE,
        _softmax,
        "torch.softmax({x}, -1)",
        _softmax_spread,
        _softmax_rounding,
        (_MODERATE,),
        "function",
    ),
]
