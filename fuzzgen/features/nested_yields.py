"""The syntax variant that writes a call inside `pl.yield_`."""

from fuzzgen.builder.feature import Feature, Group
from fuzzgen.features.branches import IF_RESULTS
from fuzzgen.features.kernel_styles import TENSOR_FUNCTIONS
from fuzzgen.features.loops import FOR_LOOP

NESTED_YIELDS = Feature(
    "nested_yields",
    Group.SYNTAX,
    "A call written inside `pl.yield_`",
    lambda facts: "nested_yields" in facts.case.variants,
    is_variant=True,
    likes=(FOR_LOOP, IF_RESULTS, TENSOR_FUNCTIONS),
)
