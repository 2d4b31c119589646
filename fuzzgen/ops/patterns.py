"""Ops that take or place every second or fourth column, as a mask pattern says."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.shapes import resized
from fuzzgen.ir.types import Tile, require
from fuzzgen.ops import forms
from fuzzgen.ops.bounds import alike
from fuzzgen.ops.numbers import Array
from fuzzgen.ops.record import Op


class Pattern(NamedTuple):
    first: int
    step: int

    def op(self, verb: str) -> str:
        """`take` gives those columns. `put` writes them into a tile, and `spread` into zeros."""
        return f"{verb}_{self.first}_of_{self.step}"


PATTERNS = [Pattern(first, step) for step in (1, 2, 4) for first in range(step)]


def _ops_of(pattern: Pattern) -> Iterator[Op]:
    first, step = pattern

    def narrower(_: Apply, tiles: Sequence[Tile]) -> Tile:
        forms.require_whole(*tiles, rank=2)
        columns, rest = divmod(tiles[0].shape[1], step)
        require(columns > 1 and not rest, "the pattern does not divide the columns")
        return replace(tiles[0], shape=resized(tiles[0].shape, 1, columns))

    def wider(_: Apply, tiles: Sequence[Tile]) -> Tile:
        forms.require_whole(*tiles, rank=2)
        require(tiles[0].shape[1] > 1, "a pattern takes rows, and a single column is not one")
        return replace(tiles[0], shape=resized(tiles[0].shape, 1, tiles[0].shape[1] * step))

    def unchanged(node: Apply, tiles: Sequence[Tile]) -> Tile:
        require(narrower(node, tiles).fits(tiles[1]), "the columns do not fit the pattern")
        return tiles[0]

    def put(whole: Array, columns: Array) -> Array:
        result = whole.copy()
        result[:, first::step] = columns
        return result

    def spread(columns: Array) -> Array:
        return put(np.zeros((len(columns), columns.shape[1] * step)), columns)

    chosen = f"[:, {first}::{step}]"
    taking = forms.on_vector("pattern", 1, narrower)
    yield Op(pattern.op("take"), taking, lambda x: x[:, first::step], f"{{x}}{chosen}", alike)
    if step > 1:
        putting = forms.on_vector("pattern", 2, unchanged, consumes=True)
        yield Op(pattern.op("put"), putting, put, f"{{out}} = {{x}}.clone()\n{{out}}{chosen} = {{y}}", alike)
        into_zeros = f"{{out}} = {{x}}.new_zeros({{shape}})\n{{out}}{chosen} = {{x}}"
        yield Op(pattern.op("spread"), forms.on_vector("pattern", 1, wider), spread, into_zeros, alike)


OPS = [op for pattern in PATTERNS for op in _ops_of(pattern)]
