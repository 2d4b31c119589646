"""Tiles that are made from a number alone: counts, triangles and random numbers."""

from collections.abc import Sequence

import numpy as np

from fuzzgen.ir.limits import Takes
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.types import INTEGERS, DType, Tile, require
from fuzzgen.ops import forms
from fuzzgen.ops.bounds import Function, exact_only
from fuzzgen.ops.numbers import Array
from fuzzgen.ops.record import Op, Site, Trait

_WORD = 1 << 32


def _one_row(node: Apply, _: Sequence[Tile]) -> Tile:
    require(len(node.shape) == 2 and node.shape[0] == 1 < node.shape[1], "a count is one row")
    require(node.dtype in INTEGERS, "a count is of integers")
    return Tile(node.shape, node.dtype or DType.INT32)


def _matrix(node: Apply, _: Sequence[Tile]) -> Tile:
    require(len(node.shape) == 2 and node.shape[1] > 1 and len(node.offsets) == 1, "a matrix and its diagonal")
    return Tile(node.shape, node.dtype or DType.FP32)


COUNT = forms.on_vector("sequence", 0, _one_row, Takes(scalar=True, shape=True, dtype=True))
"""Its scalar is the first element, or the key of a random one."""
TRIANGLE = forms.on_vector("sequence", 0, _matrix, Takes(shape=True, offsets=True, dtype=True))
"""Its one offset says how many columns right of the main diagonal the edge lies."""


def _count(name: str, step: int) -> Op:
    def evaluate(site: Site, start: Array) -> Array:
        return np.asarray(start + step * np.arange(site.shape[1], dtype=np.float64)[None])

    text = f"{{s}} {'+' if step > 0 else '-'} torch.arange({{shape[1]}}, dtype=torch.float64)[None]"
    return Op(name, COUNT, evaluate, text, exact_only, sited=True, trait=Trait.COUNTS)


def _triangle(name: str, keep: Function, torch: str) -> Op:
    def evaluate(site: Site) -> Array:
        return keep(np.ones(site.shape), site.offsets[0])

    text = f"torch.ones({{shape}}, dtype=torch.float64).{torch}({{offset[0]}})"
    return Op(name, TRIANGLE, evaluate, text, exact_only, sited=True)


def _philox(key: int, counter: int) -> list[int]:
    """It is Philox 4x32 with ten rounds, from a key and a counter of which only the lowest words are set."""
    words, keys = [counter, 0, 0, 0], [key, 0]
    for _ in range(10):
        high_0, low_0 = divmod(words[0] * 0xD2511F53, _WORD)
        high_2, low_2 = divmod(words[2] * 0xCD9E8D57, _WORD)
        words = [high_2 ^ words[1] ^ keys[0], low_2, high_0 ^ words[3] ^ keys[1], low_0]
        keys = [(keys[0] + 0x9E3779B9) % _WORD, (keys[1] + 0xBB67AE85) % _WORD]
    return words


def _random_bytes(site: Site, key: Array) -> Array:
    """Returns the highest byte of each word, with its sign."""
    require(key >= 0 and site.shape[1] % 4 == 0, "a natural key, and four words for each counter")
    words = np.array([_philox(int(key), counter) for counter in range(site.shape[1] // 4)], np.uint32)
    return np.asarray(words.view(np.int32).reshape(site.shape) >> 24, np.float64)


OPS = [
    Op("random_bytes", COUNT, _random_bytes, "philox_bytes({s}, {shape[1]})", exact_only, sited=True),
    _count("arange", 1),
    _count("arange_down", -1),
    _triangle("lower_triangle", np.tril, "tril"),
    _triangle("upper_triangle", np.triu, "triu"),
]
