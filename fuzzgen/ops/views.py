"""Ops that move or name elements and compute nothing."""

from dataclasses import replace

import numpy as np

from fuzzgen.ir.types import Shape, require
from fuzzgen.ops import forms
from fuzzgen.ops.bounds import Function, added, alike, monotone
from fuzzgen.ops.numbers import Array
from fuzzgen.ops.record import Op, Site


def window(offsets: Shape, extent: Shape, whole: Shape) -> tuple[slice, ...]:
    """Returns the slices of a window, which must lie inside `whole`."""
    slices = []
    for start, count, limit in zip(offsets, extent, whole, strict=True):
        require(start >= 0 and count > 0 and start + count <= limit, "a window is out of bounds")
        slices.append(slice(start, start + count))
    return tuple(slices)


def _slice(site: Site, x: Array) -> Array:
    return x[window(site.offsets, site.shape, x.shape)]


def _clipped_window(site: Site, x: Array) -> Array:
    (row, column), (rows, columns) = site.offsets, site.shape
    return x[row : row + rows, column : column + columns]


def _trim(site: Site, x: Array) -> Array:
    return x[window((0,) * x.ndim, site.offsets, x.shape)]


def _placed(whole: Array, part: Array, offsets: Shape) -> Array:
    whole[window(offsets, part.shape, whole.shape)] = part
    return whole


def _assemble(site: Site, x: Array, y: Array) -> Array:
    return _placed(x.copy(), y, site.offsets)


def _pad(site: Site, x: Array) -> Array:
    return _placed(np.zeros(site.shape), x, (0,) * x.ndim)


def _against_padded(name: str, extreme: Function) -> Op:
    """Returns the extreme of a tile and of a tail that is padded so as never to win.

    Alone, such padding is not finite.
    """

    def evaluate(x: Array, y: Array) -> Array:
        corner = (0,) * x.ndim
        return _placed(x.copy(), extreme(x[window(corner, y.shape, x.shape)], y), corner)

    part = "[{y_valid_window}]"
    text = f"{{out}} = {{x}}.clone()\n{{out}}{part} = torch.{name}({{x}}{part}, {{y}})"
    return Op(f"{name}_padded", forms.PADDED, evaluate, text, monotone)


SLICE = Op("slice", forms.SLICE, _slice, "{x}[{window}]", alike, sited=True)
SLICE_OF_TAIL = replace(SLICE, name="slice_of_tail", form=forms.SLICE_OF_TAIL, evaluate=_clipped_window)
_INTO_ZEROS = "{out} = {x}.new_zeros({shape})\n{out}[{x_valid_window}] = {x}"
FILLPAD = Op("fillpad", forms.FILLPAD, _pad, _INTO_ZEROS, alike, sited=True)

OPS = [
    _against_padded("maximum", np.maximum),
    _against_padded("minimum", np.minimum),
    Op("alias", forms.ALIAS, lambda x: x, "{x}", added),
    SLICE,
    SLICE_OF_TAIL,
    replace(SLICE, name="extract", form=forms.EXTRACT),
    Op("assemble", forms.ASSEMBLE, _assemble, "{out} = {x}.clone()\n{out}[{window}] = {y}", alike, sited=True),
    Op(
        "reshape",
        forms.RESHAPE,
        lambda site, x: x.reshape(site.shape),
        "{x}.reshape({shape})",
        alike,
        sited=True,
    ),
    Op("transpose", forms.TRANSPOSE, lambda x: x.swapaxes(-1, -2), "{x}.transpose(-2, -1)", alike),
    Op("concat", forms.CONCAT, lambda x, y: np.concatenate((x, y), 1), "torch.cat([{x}, {y}], 1)", alike),
    Op("stack", forms.STACK, lambda x, y: np.concatenate((x, y), 0), "torch.cat([{x}, {y}], 0)", alike),
    FILLPAD,
    replace(FILLPAD, name="fillpad_in_place", form=forms.FILLPAD_IN_PLACE),
    replace(FILLPAD, name="fillpad_larger", form=forms.FILLPAD_LARGER),
    Op("trim", forms.TRIM, _trim, "{x}[{valid_window}]", alike, sited=True),
    Op(
        "full",
        forms.FULL,
        lambda site, scalar: np.full(site.shape, scalar),
        "torch.full({shape}, {s}, dtype=torch.float64)",
        alike,
        sited=True,
    ),
]
