"""Files as users write them."""

import textwrap

import pytest

from tests.runner.projects import COMPILER

needs_pl = pytest.mark.skipif(COMPILER != "pl", reason="needs the pl compiler")

T = "pl.Tensor[[8, 32], pl.FP32]"
DOUBLE = "z = pl.add(t, t)"
# The compiler lets `best` overwrite `before`, which is a known bug.
RUNNING_MAXIMUM = """\
best = pl.tile.full([8, 32], dtype=pl.FP32, value=-9.0)
z = pl.tile.full([8, 32], dtype=pl.FP32, value=0.0)
for i in pl.range(3):
    t = pl.add(pl.abs(t), 1.0)
    before = best
    best = pl.maximum(best, t)
    step = pl.sub(best, before)
    z = pl.add(z, step)"""

_TILE = "pl.Tile[[8, 32], pl.FP32, pl.Mem.Vec]"
PRINTED = f"""\
import pypto.language as pl

@pl.program
class Program:
    @pl.function(type=pl.FunctionType.InCore)
    def kernel(self, x: {T}, y: pl.Out[{T}]) -> {T}:
        t: {_TILE} = pl.tile.load(x, [0, 0], [8, 32])
        a: {_TILE} = pl.tile.abs(t)
        z: {_TILE} = pl.tile.neg(t)
        for i in pl.range(4):
            old: {_TILE} = pl.tile.neg(z)
            z: {_TILE} = pl.tile.add(z, a)
        y: {T} = pl.tile.store(z, [0, 0], y)
        return y
    @pl.function(type=pl.FunctionType.Orchestration)
    def main(self, x: {T}, y: pl.Out[{T}]) -> {T}:
        y: {T} = self.kernel(x, y)
        return y


BACKEND = 'a2a3'
PLANNER = 'PYPTO'
OPTIONS = ()
WRITABLE = ('y',)
"""


def program(body=DOUBLE, rest=""):
    """Its kernel computes the tile `z` from the tile `t`."""
    return f"""\
import pypto.language as pl
import torch
from pypto import ir


@pl.program
class Layer:
    @pl.function(type=pl.FunctionType.InCore)
    def kernel(self, x: {T}, y: pl.Out[{T}]) -> {T}:
        t = pl.load(x, [0, 0], [8, 32])
{textwrap.indent(body, " " * 8)}
        y = pl.store(z, [0, 0], y)
        return y

    @pl.function(type=pl.FunctionType.Orchestration)
    def forward(self, x: {T}, y: pl.Out[{T}]) -> {T}:
        y = self.kernel(x, y)
        return y


{rest}
"""


def script(body=DOUBLE, ending="torch.testing.assert_close(y, 2 * x)"):
    main = f"x = torch.randn(8, 32)\ny = ir.compile(Layer)(x)\n{ending}"
    return program(body, f'if __name__ == "__main__":\n{textwrap.indent(main, "    ")}')


def line_of(text, part):
    return next(number for number, line in enumerate(text.splitlines(), 1) if part in line)
