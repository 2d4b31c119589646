"""Elementwise arithmetic, in its tensor, scalar and broadcast forms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.types import DType, Tile, require
from fuzzgen.ops import forms
from fuzzgen.ops.bounds import Function, added, monotone, product, quotient, rounded_once, ulps
from fuzzgen.ops.numbers import Array, Bounded, Format
from fuzzgen.ops.record import NONZERO, POSITIVE, Op, Trait

ADD = Op("add", forms.BINARY, np.add, "torch.add({x}, {y})", added, rounded_once)
SUB = Op("sub", forms.BINARY, np.subtract, "torch.sub({x}, {y})", added, rounded_once)
MUL = Op("mul", forms.BINARY, np.multiply, "torch.mul({x}, {y})", product, rounded_once)
# A division may be a reciprocal and a product.
DIV = Op("div", forms.BINARY, np.divide, "torch.div({x}, {y})", quotient, ulps(2), (None, NONZERO))
MAX = Op("maximum", forms.BINARY, np.maximum, "torch.maximum({x}, {y})", monotone)
MIN = Op("minimum", forms.BINARY, np.minimum, "torch.minimum({x}, {y})", monotone)


def _in_all_forms(op: Op, short: str, scalar_torch: str | None = None) -> Iterator[Op]:
    yield op
    yield replace(op, name=f"{short}s", form=forms.SCALAR, torch=scalar_torch or op.torch.replace("{y}", "{s}"))
    yield replace(op, name=f"row_{short}_by", form=forms.ROW_EXPAND, category="broadcast")
    yield replace(op, name=f"col_{short}_by", form=forms.COLUMN_EXPAND, category="broadcast")


def _implied_broadcasts() -> Iterator[Op]:
    """Yields the plain op on operands of two shapes, for languages that also have an op for each broadcast."""
    for op in (ADD, SUB, MUL, DIV):
        yield replace(op, name=f"row_{op.name}_implied", form=forms.ROW_EXPAND, category="implied")
        yield replace(op, name=f"col_{op.name}_implied", form=forms.COLUMN_EXPAND, category="implied")
    vector_first = replace(SUB, form=forms.ROW_EXPAND, evaluate=lambda x, y: y - x, torch="torch.sub({y}, {x})")
    yield replace(vector_first, name="row_sub_from_implied", category="implied")


def _fp32_and_fp16(_: Apply, tiles: Sequence[Tile]) -> Tile:
    wide, narrow = tiles
    require(wide.dtype is DType.FP32 and narrow.fits(replace(wide, dtype=DType.FP16)), "an FP32 and an FP16 tile")
    return wide


def _leaky_spread(_: Function, result: Array, operands: Sequence[Bounded]) -> Array:
    x, slope = operands
    return np.asarray(x.slack * np.maximum(slope.largest, 1) + np.abs(x.value) * slope.slack)


def _remainders(name: str, function: Function, torch: str) -> Iterator[Op]:
    """A device may work one out as `x - whole(x / y) * y`."""

    def spread(_: Function, result: Array, operands: Sequence[Bounded]) -> Array:
        x, y = operands
        return np.asarray(x.slack + (np.abs(x.value / y.value) + 1) * y.slack)

    def rounding(result: Bounded, operands: Sequence[Bounded], format: Format) -> Array | None:
        x, y = operands
        if not format.epsilon:
            return None
        own = 4 * format.epsilon * (x.largest + y.largest)
        to_a_multiple = np.minimum(np.abs(result.value), np.abs(y.value) - np.abs(result.value))
        require((to_a_multiple > 2 * (own + result.slack)).all(), "an error could flip the quotient")
        return np.asarray(own)

    op = Op(name, forms.BINARY, function, f"torch.{torch}({{x}}, {{y}})", spread, rounding, (None, POSITIVE))
    yield replace(op, category="function")
    yield replace(op, name=f"{name}s", form=forms.SCALAR, torch=f"torch.{torch}({{x}}, {{s}})", category="function")


_PRELU = Op(
    "prelu",
    forms.BINARY,
    lambda x, slope: np.where(x > 0, x, x * slope),
    "torch.where({x} > 0, {x}, {x} * {y})",
    _leaky_spread,
    ulps(1),
    category="function",
)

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
    *(
        replace(op, name=f"part_{name}", category="function", trait=Trait.PARTIAL)
        for name, op in (("add", ADD), ("mul", MUL), ("max", MAX), ("min", MIN))
    ),
    *_implied_broadcasts(),
    replace(DIV, name="div_by_fp16", form=forms.on_vector("elementwise", 2, _fp32_and_fp16), category="implied"),
    replace(DIV, name="precise_div", category="precise"),
    replace(ADD, name="row_add_with_scratch", form=forms.ROW_EXPAND, category="broadcast"),
    _PRELU,
    replace(_PRELU, name="col_prelu_by", form=forms.COLUMN_EXPAND, category="broadcast"),
    *_remainders("fmod", np.fmod, "fmod"),
    *_remainders("rem", np.remainder, "remainder"),
]
