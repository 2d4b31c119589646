"""Ops on the bits of integers, and views of the same bytes in another dtype."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fuzzgen.ir.limits import Form
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.shapes import resized
from fuzzgen.ir.types import DType, Tile, require
from fuzzgen.ops import forms
from fuzzgen.ops.bounds import Function, exact_only, monotone
from fuzzgen.ops.numbers import FORMATS, Array
from fuzzgen.ops.record import Domain, Op

_SHIFT = Domain(lambda y: y.value.min() >= 0 and y.value.max() <= 8, (("maxs", 0), ("mins", 8)))
_NATURAL = Domain(lambda x: x.value.min() >= 0, (("maxs", 0),))


def _with_tile_and_scalar(name: str, function: Function, torch: str, *domain: Domain) -> Iterator[Op]:
    def evaluate(x: Array, y: Array) -> Array:
        return function(x.astype(np.int64), y.astype(np.int64)).astype(np.float64)

    def text(other: str) -> str:
        return f"torch.{torch}({{x}}.long(), {other}).to({{x}}.dtype)"

    yield Op(name, forms.BINARY, evaluate, text("{y}.long()"), exact_only, domain=domain)
    yield Op(f"{name}s", forms.SCALAR, evaluate, text("{s}"), exact_only, domain=domain)


def _same_bytes(source: DType, result: DType) -> Form:
    def rule(_: Apply, tiles: Sequence[Tile]) -> Tile:
        (tile,) = tiles
        forms.require_whole(tile, rank=2)
        columns, rest = divmod(tile.shape[1] * source.size, result.size)
        require(tile.dtype is source and columns > 1 and tile.shape[1] > 1 and not rest, "no such view")
        return replace(tile, shape=resized(tile.shape, 1, columns), dtype=result)

    return forms.on_vector("reinterpret", 1, rule, view=True)


def _reinterpreted(name: str, source: DType, result: DType) -> Op:
    old, new = source.value.lower(), result.value.lower()

    def evaluate(x: Array) -> Array:
        return np.ascontiguousarray(x, old).view(new).astype(np.float64)

    text = f"{{x}}.to(torch.{old}).contiguous().view(torch.{new}).double()"
    return Op(name, _same_bytes(source, result), evaluate, text, exact_only, category="bits")


def _high_half(x: Array) -> Array:
    """The upper 16 bits of an FP32 are a BF16."""
    return FORMATS[DType.BF16].round(x, np.trunc)


_CLEARED = "({x}.float().contiguous().view(torch.int32) & -65536).view(torch.float32).double()"

OPS = [
    *_with_tile_and_scalar("and", np.bitwise_and, "bitwise_and"),
    *_with_tile_and_scalar("or", np.bitwise_or, "bitwise_or"),
    *_with_tile_and_scalar("xor", np.bitwise_xor, "bitwise_xor"),
    *_with_tile_and_scalar("shl", np.left_shift, "bitwise_left_shift", _NATURAL, _SHIFT),
    *_with_tile_and_scalar("shr", np.right_shift, "bitwise_right_shift", _NATURAL, _SHIFT),
    Op("not", forms.UNARY, lambda x: -1 - x, "torch.bitwise_not({x}.long()).to({x}.dtype)", exact_only),
    _reinterpreted("split_words", DType.INT32, DType.INT16),
    _reinterpreted("split_halfwords", DType.INT16, DType.INT8),
    _reinterpreted("join_bytes", DType.INT8, DType.INT16),
    Op("clear_low_bits", forms.UNARY, _high_half, _CLEARED, monotone, category="bits"),
]
