"""Kernels with several outputs."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, OpGenerator
from fuzzgen.generate.builder.values import store_in_new_output


def extra_output(b: Builder, x: str) -> str:
    store_in_new_output(b, x)
    return x


SEVERAL_OUTPUTS = Feature(
    "several_outputs",
    Group.ORCHESTRATION,
    "A kernel with several outputs, returned in any order",
    lambda facts: len(facts.kernel.returns) > 1,
    (OpGenerator(extra_output),),
)
