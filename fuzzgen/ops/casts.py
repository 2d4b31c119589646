"""Conversions between dtypes, in each rounding mode."""

from collections.abc import Iterator

import numpy as np

from fuzzgen.ops import forms
from fuzzgen.ops.bounds import Function, added, monotone, settled
from fuzzgen.ops.numbers import Array
from fuzzgen.ops.record import Op, Site


def _away(x: Array) -> Array:
    return np.asarray(np.sign(x) * np.floor(np.abs(x) + 0.5))


MODES: dict[str, tuple[Function, str]] = {
    "rint": (np.rint, "torch.round"),
    "round": (_away, "round_half_away"),
    "floor": (np.floor, "torch.floor"),
    "ceil": (np.ceil, "torch.ceil"),
    "trunc": (np.trunc, "torch.trunc"),
}


def _in_mode(mode: str, to_integer: Function, torch: str) -> Iterator[Op]:
    def narrow(site: Site, x: Array) -> Array:
        return site.format.round(x, to_integer)

    # An element that lies within its error of a step gets that one step as its bound. The others are exact.
    yield Op(f"narrow_{mode}", forms.NARROW, narrow, f"narrow({{x}}, {{dtype}}, {torch})", monotone, sited=True)
    yield Op(f"to_int_{mode}", forms.TO_INTEGER, to_integer, f"{torch}({{x}})", settled)


OPS = [
    Op("widen", forms.WIDEN, lambda x: x, "{x}", added),
    *(op for mode, (function, torch) in MODES.items() for op in _in_mode(mode, function, torch)),
]
