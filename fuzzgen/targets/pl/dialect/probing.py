"""Compiles the probes of forms.toml."""

import textwrap

from fuzzgen.targets.dialect.translating import translate
from fuzzgen.targets.pl.dialect import api
from fuzzgen.targets.pl.rules.limits import BACKENDS
from fuzzgen.targets.pl.running.compiler import Source, build
from fuzzgen.targets.pl.writing.options import MEMORY_PLANNERS

_PROGRAM = """
@pl.program
class Probe:
    @pl.function(type=pl.FunctionType.InCore)
    def copy(
        self, a: pl.Tensor[[32, 32], pl.FP32], out: pl.Out[pl.Tensor[[32, 32], pl.FP32]]
    ) -> pl.Tensor[[32, 32], pl.FP32]:
        x = pl.load(a, [0, 0], [32, 32])
        out = pl.store(x, [0, 0], out)
        return out

    @pl.function(type=pl.FunctionType.Orchestration)
    def main(
        self,
        a: pl.Tensor[[32, 32], pl.FP32],
        n: pl.Tensor[[32, 32], pl.INT32],
        out: pl.Out[pl.Tensor[[32, 32], pl.FP32]],
    ) -> pl.Tensor[[32, 32], pl.FP32]:
{}
        return out
"""


def refusal(statements: str) -> str:
    """They stand in an orchestration function that has the tensors `a`, `n` and `out`, and a kernel `copy`."""
    text = translate(_PROGRAM.format(textwrap.indent(statements.strip("\n"), " " * 8)), api.dialect())
    try:
        build(Source(api.call("pl.parse_program", text), BACKENDS[0], MEMORY_PLANNERS[0]))
    except Exception as error:
        return str(getattr(error, "message", error))
    return ""
