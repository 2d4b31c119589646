"""The rules that an almost valid case may break. `generate/rewrites/broken_rules.py` has the edits."""

from dataclasses import replace

from fuzzgen.generate.builder.feature import Feature, Group
from fuzzgen.generate.features.control_flow.branches import IF_DATA
from fuzzgen.generate.features.control_flow.loops import FOR_LOOP, PIPELINE, WHILE_LOOP
from fuzzgen.generate.features.cube.matmuls import MATMUL
from fuzzgen.generate.features.orchestration.calls import CALL_LOOP
from fuzzgen.generate.features.spelling.rewrites import rewrite_feature
from fuzzgen.generate.features.spelling.syntax import EXPLICIT_YIELD


def _rule(name: str, description: str, *likes: Feature) -> Feature:
    return replace(rewrite_feature(name, description, *likes), group=Group.BROKEN_RULES)


UNDECLARED_WRITE = _rule("undeclared_write", "A tensor is written, but lacks `pl.Out` or `pl.InOut`", CALL_LOOP)
BAD_UNROLL = _rule("bad_unroll", "`pl.unroll` with a runtime bound or `init_values`", FOR_LOOP, EXPLICIT_YIELD)
BAD_STAGE = _rule("bad_stage", "`pl.pipeline` with a `stage` that is no positive integer", PIPELINE)
LATE_CONDITION = _rule("late_condition", "`pl.cond` is not the first statement", WHILE_LOOP, EXPLICIT_YIELD)
ONE_ARM_YIELDS = _rule("one_arm_yields", "One arm of a branch yields, and the other assigns", IF_DATA, EXPLICIT_YIELD)
REBINDING_IN_STRICT_SSA = _rule("rebinding_in_strict_ssa", "A name is bound twice under `strict_ssa=True`")
LOAD_PAST_MAT = _rule("load_past_mat", "A load straight into `Left` or `Right`", MATMUL)
