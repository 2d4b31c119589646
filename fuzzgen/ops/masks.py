"""Masks that come from a test of each element or from other masks, and the triangles of a matrix."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fuzzgen.ir.limits import Form, Takes
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.types import Tile, require
from fuzzgen.ops import forms
from fuzzgen.ops.bounds import Function, alike, exact_only, settled
from fuzzgen.ops.numbers import Array
from fuzzgen.ops.record import Domain, Op, Site

_TEST = replace(forms.COMPARE, arity=1)
_SURELY_NONZERO = Domain(lambda x: (np.abs(x.value) > x.slack).all())
"""The oracle does not follow the sign of a zero."""


def _logic(arity: int) -> Form:
    return replace(forms.BINARY, family="compare", arity=arity)


def _test(name: str, holds: Function, torch: str) -> Op:
    return Op(name, _TEST, lambda x: holds(x).astype(np.float64), torch, settled, domain=(_SURELY_NONZERO,))


def _triangle_rule(node: Apply, tiles: Sequence[Tile]) -> Tile:
    require(len(node.offsets) == 1 and len(tiles[0].shape) > 1, "a triangle has one diagonal, in a matrix")
    return forms.ROWWISE.rule(node, tiles)


TRIANGLE = Form("rowwise", 1, _triangle_rule, Takes(offsets=True))
"""Its one offset is the diagonal, counted upwards from the main one."""


def _triangle(name: str, function: Function) -> Op:
    def evaluate(site: Site, x: Array) -> Array:
        return function(x, site.offsets[0])

    return Op(name, TRIANGLE, evaluate, f"torch.{name}({{x}}, {{offset_arguments}})", alike, sited=True)


OPS = [
    _test("signbit", lambda x: x < 0, "torch.signbit({x})"),
    # Every value of a case is finite, so the infinities and NaNs are made and tested in one op.
    _test("has_finite_log", lambda x: x > 0, "torch.isfinite(torch.log({x}))"),
    Op("mask_and", _logic(2), np.minimum, "torch.logical_and({x}, {y})", exact_only),
    Op("mask_not", _logic(1), lambda x: 1 - x, "torch.logical_not({x})", exact_only),
    _triangle("tril", np.tril),
    _triangle("triu", np.triu),
]
