"""Elementwise arithmetic, in its tensor, scalar and broadcast forms."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fuzzgen.ops import bounds, forms
from fuzzgen.ops.bounds import Function, added, monotone, product, quotient, rounded_once, ulps
from fuzzgen.ops.numbers import Array
from fuzzgen.ops.record import NONZERO, Domain, Op

_SHIFT = Domain(lambda y: y.value.min() >= 0 and y.value.max() <= 8, (("maxs", 0), ("mins", 8)))
_NATURAL = Domain(lambda x: x.value.min() >= 0, (("maxs", 0),))


def _in_all_forms(op: Op, short: str, scalar_torch: str | None = None) -> Iterator[Op]:
    yield op
    yield replace(op, name=f"{short}s", form=forms.SCALAR, torch=scalar_torch or op.torch.replace("{y}", "{s}"))
    yield replace(op, name=f"row_{short}_by", form=forms.ROW_EXPAND, category="broadcast")
    yield replace(op, name=f"col_{short}_by", form=forms.COLUMN_EXPAND, category="broadcast")


def _bitwise(name: str, function: Function, torch: str, *domain: Domain) -> Iterator[Op]:
    def evaluate(x: Array, y: Array) -> Array:
        return function(x.astype(np.int64), y.astype(np.int64)).astype(np.float64)

    for suffix, form, other in (("", forms.BINARY, "{y}.long()"), ("s", forms.SCALAR, "{s}")):
        text = f"torch.{torch}({{x}}.long(), {other}).to({{x}}.dtype)"
        yield Op(name + suffix, form, evaluate, text, bounds.exact_only, domain=domain)


ADD = Op("add", forms.BINARY, np.add, "torch.add({x}, {y})", added, rounded_once)
SUB = Op("sub", forms.BINARY, np.subtract, "torch.sub({x}, {y})", added, rounded_once)
MUL = Op("mul", forms.BINARY, np.multiply, "torch.mul({x}, {y})", product, rounded_once)
# A division may be a reciprocal and a product.
DIV = Op("div", forms.BINARY, np.divide, "torch.div({x}, {y})", quotient, ulps(2), (None, NONZERO))
MAX = Op("maximum", forms.BINARY, np.maximum, "torch.maximum({x}, {y})", monotone)
MIN = Op("minimum", forms.BINARY, np.minimum, "torch.minimum({x}, {y})", monotone)

OPS = [
    *_in_all_forms(ADD, "add"),
    *_in_all_forms(SUB, "sub"),
    *_in_all_forms(MUL, "mul"),
    *_in_all_forms(DIV, "div"),
    *_in_all_forms(MAX, "max", "torch.clamp({x}, min={s})"),
    *_in_all_forms(MIN, "min", "torch.clamp({x}, max={s})"),
    Op("neg", forms.UNARY, np.negative, "torch.neg({x})", added),
    Op("abs", forms.UNARY, np.abs, "torch.abs({x})", added),
    Op("relu", forms.UNARY, lambda x: np.maximum(x, 0.0), "torch.relu({x})", monotone),
    *(replace(op, name=f"part_{name}", category="function") for name, op in (("add", ADD), ("mul", MUL))),
    *(replace(op, name=f"part_{name}", category="function") for name, op in (("max", MAX), ("min", MIN))),
    *_bitwise("and", np.bitwise_and, "bitwise_and"),
    *_bitwise("or", np.bitwise_or, "bitwise_or"),
    *_bitwise("xor", np.bitwise_xor, "bitwise_xor"),
    *_bitwise("shl", np.left_shift, "bitwise_left_shift", _NATURAL, _SHIFT),
    *_bitwise("shr", np.right_shift, "bitwise_right_shift", _NATURAL, _SHIFT),
]
