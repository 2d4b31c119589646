"""Small modules in the `pl` dialect, and subjects made from them."""

import importlib.util
import sys
import textwrap

import numpy as np

from fuzzgen.targets.driver import Subject

HEADER = """\
import pypto.language as pl

BACKEND = "{backend}"
PLANNER = "{planner}"
"""

PROGRAM = """
@pl.program
class Program:
    @pl.function(type=pl.FunctionType.InCore)
    def kernel(self, a: {T}, b: {T}, out: pl.Out[{T}]) -> {T}:
        x = pl.load(a, [0, 0], [16, 16])
        y = pl.load(b, [0, 0], [16, 16])
{body}
        out = pl.store(z, [0, 0], out)
        return out

    @pl.function(type=pl.FunctionType.Orchestration)
    def main(self, a: {T}, b: {T}, out: pl.Out[{T}]) -> {T}:
        out = self.kernel(a, b, out)
        return out
"""

JIT = """
@pl.jit.incore
def kernel(a: pl.Tensor, b: pl.Tensor, out: pl.Out[pl.Tensor]):
    x = pl.load(a, [0, 0], [16, 16])
    y = pl.load(b, [0, 0], [16, 16])
{body}
    out = pl.store(z, [0, 0], out)
    return out


@pl.jit
def main(a: pl.Tensor, b: pl.Tensor, out: pl.Out[pl.Tensor]):
    out = kernel(a, b, out)
    return out
"""

SUBTRACT = "z = pl.sub(x, y)"
SWAP = """\
for i, (p, q) in pl.range(3, init_values=(x, y)):
    r, s = pl.yield_(q, p)
z = pl.sub(s, r)"""
"""Three swaps leave x and y swapped, so this subtracts too."""


def module(body=SUBTRACT, *, jit=False, backend="a2a3", planner="PYPTO", dtype="FP32"):
    """A module whose one kernel computes the tile `z` from the tiles `x` and `y`."""
    form, indent = (JIT, 4) if jit else (PROGRAM, 8)
    program = form.format(body=textwrap.indent(body, " " * indent), T=f"pl.Tensor[[16, 16], pl.{dtype}]")
    return HEADER.format(backend=backend, planner=planner) + program


def arguments(dtype=np.float32):
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 16, 16)).astype(dtype)
    return {"a": a, "b": b, "out": np.full((16, 16), np.nan, dtype)}


def subject(folder, text, *, arguments=arguments, golden=lambda a, b, **_: a - b, **options):
    path = folder / "case.py"
    path.write_text(text)

    def load():
        spec = importlib.util.spec_from_file_location("case", path)
        sys.modules["case"] = loaded = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(loaded)
        return loaded

    def agrees(tensors):
        return np.array_equal(tensors["out"], golden(**arguments()))

    return Subject(load, arguments, agrees, **options)
