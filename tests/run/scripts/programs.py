"""Files as users write them."""

import textwrap

import pytest

from tests.run.projects import COMPILER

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


def two_outputs(body, rest):
    """`double` is always twice `x`, and `y` is the tile `z` of the body."""
    text = program(f"double = pl.store(pl.add(t, t), [0, 0], double)\n{body}", rest)
    text = text.replace(f"{T}]) -> {T}", f"{T}], double: pl.Out[{T}]) -> tuple[{T}, {T}]")
    return text.replace("y = self.kernel(x, y)", "y, double = self.kernel(x, y, double)").replace(
        "return y", "return y, double"
    )


def rows(blocks="(N + 7) // 8", left="pl.min(8, N - b * 8)"):
    """Doubles a tensor whose number of rows is dynamic, in blocks of 8."""
    return f"""\
import pypto.language as pl

N = pl.dynamic("N")

@pl.program
class Rows:
    @pl.function
    def main(self, x: pl.Tensor[[N, 32], pl.FP32], y: pl.Out[pl.Tensor[[N, 32], pl.FP32]]):
        for b in pl.range({blocks}):
            with pl.at(level=pl.Level.CORE_GROUP):
                t = pl.slice(x, [8, 32], [b * 8, 0], valid_shape=[{left}, 32])
                y = pl.assemble(y, pl.add(t, t), [b * 8, 0])
        return y

def twice(x):
    return 2 * x
"""


def line_of(text, part):
    return next(number for number, line in enumerate(text.splitlines(), 1) if part in line)
