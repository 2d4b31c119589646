"""The syntax variant that writes a call inside `pl.yield_`."""

from fuzzgen.generate.builder.feature import Feature, Group
from fuzzgen.generate.features.control_flow.branches import IF_RESULTS
from fuzzgen.generate.features.control_flow.loops import FOR_LOOP
from fuzzgen.generate.features.kernels.kernel_styles import TENSOR_FUNCTIONS

NESTED_YIELDS = Feature(
    "nested_yields",
    Group.SYNTAX,
    "A call written inside `pl.yield_`",
    lambda facts: "nested_yields" in facts.case.variants,
    is_variant=True,
    likes=(FOR_LOOP, IF_RESULTS, TENSOR_FUNCTIONS),
)
