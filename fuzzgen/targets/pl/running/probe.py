"""A small correct program, used to warm up a worker and to test a platform."""

import numpy as np

from fuzzgen.targets.dialect.translating import translate
from fuzzgen.targets.pl.dialect import api
from fuzzgen.targets.pl.running.compiler import Source
from fuzzgen.targets.pl.writing.options import MEMORY_PLANNERS
from fuzzgen.targets.tensors import Arguments

_TENSOR = "pl.Tensor[[8, 8], pl.FP32]"
_TEXT = f"""
@pl.program
class Probe:
    @pl.function(type=pl.FunctionType.InCore)
    def twice(self, a: {_TENSOR}, out: pl.Out[{_TENSOR}]) -> {_TENSOR}:
        x = pl.load(a, [0, 0], [8, 8])
        out = pl.store(pl.add(x, x), [0, 0], out)
        return out

    @pl.function(type=pl.FunctionType.Orchestration)
    def main(self, a: {_TENSOR}, out: pl.Out[{_TENSOR}]) -> {_TENSOR}:
        out = self.twice(a, out)
        return out
"""


def probe(backend: str) -> tuple[Source, Arguments]:
    arguments: Arguments = {"a": np.ones((8, 8), np.float32), "out": np.zeros((8, 8), np.float32)}
    program = api.call("pl.parse_program", translate(_TEXT, api.dialect()))
    return Source(program, backend, MEMORY_PLANNERS[0]), arguments
