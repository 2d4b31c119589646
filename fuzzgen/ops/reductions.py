"""Reductions along rows and columns, and the broadcasts that undo them."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fuzzgen.ir.limits import Form
from fuzzgen.ops import forms
from fuzzgen.ops.bounds import alike, monotone, summed
from fuzzgen.ops.numbers import Array
from fuzzgen.ops.record import Op


def _along(prefix: str, axis: int, reduce: Form, expand: Form) -> Iterator[Op]:
    total = partial(np.add.reduce, axis=axis, keepdims=True)
    text = f"({{x}}, {axis}, keepdim=True)"
    rounding = summed(total, lambda x: x.shape[axis])
    yield Op(f"{prefix}_sum", reduce, total, f"torch.sum{text}", alike, rounding, category="reduction")
    for name, function in (("max", np.maximum), ("min", np.minimum)):
        extreme = partial(function.reduce, axis=axis, keepdims=True)
        yield Op(f"{prefix}_{name}", reduce, extreme, f"torch.a{name}{text}", monotone, category="reduction")
    yield Op(f"{prefix}_expand", expand, _repeat, "{y}.expand_as({x})", alike, category="broadcast")


def _repeat(like: Array, vector: Array) -> Array:
    return np.broadcast_to(vector, like.shape)


_running = partial(np.cumsum, axis=-1)

OPS = [
    *_along("row", -1, forms.ROW_REDUCE, forms.ROW_EXPAND),
    *_along("col", -2, forms.COLUMN_REDUCE, forms.COLUMN_EXPAND),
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
