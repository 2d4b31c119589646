from fuzzgen.generate.builder.policy import FOCUS_WEIGHT, Policy
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.steering.clashes import part_clashing_features, starved_features
from tests.compilers import trigger

AVOID = tuple(trigger("break", other) for other in ("inline", "tensor_level", "mixed_kernel"))


def left_of(**weights):
    policy = Policy({FEATURES[name.strip("_")]: weight for name, weight in weights.items()})
    part_clashing_features(policy, AVOID)
    return {feature.name for feature in policy.weights}


def test_the_feature_with_more_clashes_stays_unless_the_case_is_aimed_at_the_other():
    assert left_of(break_=1, inline=2, slice=1) == {"break", "slice"}
    assert left_of(break_=1, inline=FOCUS_WEIGHT) == {"inline"}


def test_only_a_feature_with_several_clashes_is_starved():
    assert starved_features(AVOID) == ["break"] and not starved_features(AVOID[:2])
