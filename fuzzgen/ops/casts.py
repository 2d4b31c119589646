"""Conversions between dtypes, in each rounding mode."""

from collections.abc import Iterator

import numpy as np

from fuzzgen.ir.types import DType, require
from fuzzgen.ops import forms
from fuzzgen.ops.bounds import Function, added, exact_only, monotone, settled
from fuzzgen.ops.numbers import FORMATS, Array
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

    def whole(site: Site, x: Array) -> Array:
        result = to_integer(x)
        if site.format is FORMATS[DType.INT8]:
            # No instruction goes from FP32 to INT8, so a compiler rounds to FP16 first.
            rounded_twice = to_integer(FORMATS[DType.FP16].round(x, to_integer))
            require((rounded_twice == result).all(), "rounding twice would change the result")
        return result

    # An element that lies within its error of a step gets that one step as its bound. The others are exact.
    yield Op(f"narrow_{mode}", forms.NARROW, narrow, f"narrow({{x}}, {{dtype}}, {torch})", monotone, sited=True)
    yield Op(f"to_int_{mode}", forms.TO_INTEGER, whole, f"{torch}({{x}})", settled, sited=True)


def _same_integers(site: Site, x: Array) -> Array:
    require(site.format.holds(x), "the new dtype cannot hold the integers")
    return x


OPS = [
    Op("widen", forms.WIDEN, lambda x: x, "{x}", added),
    Op("from_int", forms.FROM_INTEGER, _same_integers, "{x}", exact_only, sited=True),
    *(op for mode, (function, torch) in MODES.items() for op in _in_mode(mode, function, torch)),
]
