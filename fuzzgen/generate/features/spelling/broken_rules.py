"""The rules that an almost valid case may break. `generate/rewrites/broken_rules.py` has the edits."""

from dataclasses import replace

from fuzzgen.generate.builder.feature import Feature, Group
from fuzzgen.generate.features.control_flow.branches import IF_DATA, IF_RESULTS
from fuzzgen.generate.features.control_flow.loops import BREAK, CONTINUE, FOR_LOOP, PIPELINE, WHILE_LOOP
from fuzzgen.generate.features.cube.lanes import LANE_REGIONS
from fuzzgen.generate.features.cube.matmuls import MATMUL
from fuzzgen.generate.features.orchestration.calls import CALL_LOOP
from fuzzgen.generate.features.orchestration.task_graphs import EARLY_RESOLVE, TASK_DEPENDENCIES
from fuzzgen.generate.features.ranks.features import DISPATCHES, HOST_COLLECTIVES, KERNEL_COLLECTIVES
from fuzzgen.generate.features.shapes.views import RESHAPE, SLICE
from fuzzgen.generate.features.spelling.rewrites import rewrite_feature
from fuzzgen.generate.features.spelling.syntax import EXPLICIT_YIELD, TILE_SCOPES
from fuzzgen.generate.features.vector.dtypes import CASTS


def _rule(name: str, description: str, *likes: Feature) -> Feature:
    return replace(rewrite_feature(name, description, *likes), group=Group.BROKEN_RULES)


UNDECLARED_WRITE = _rule("undeclared_write", "A tensor is written, but lacks `pl.Out` or `pl.InOut`", CALL_LOOP)
BAD_UNROLL = _rule("bad_unroll", "`pl.unroll` with a runtime bound or `init_values`", FOR_LOOP, EXPLICIT_YIELD)
BAD_STAGE = _rule("bad_stage", "`pl.pipeline` with a `stage` that is no positive integer", PIPELINE)
LATE_CONDITION = _rule("late_condition", "`pl.cond` is not the first statement", WHILE_LOOP, EXPLICIT_YIELD)
ONE_ARM_YIELDS = _rule("one_arm_yields", "One arm of a branch yields, and the other assigns", IF_DATA, EXPLICIT_YIELD)
REBINDING_IN_STRICT_SSA = _rule("rebinding_in_strict_ssa", "A name is bound twice under `strict_ssa=True`")
LOAD_PAST_MAT = _rule("load_past_mat", "A load straight into `Left` or `Right`", MATMUL)
UNEVEN_YIELDS = _rule("uneven_yields", "One arm of a branch yields one value more", IF_RESULTS, EXPLICIT_YIELD)
TILE_LAYOUT_ON_TENSOR = _rule("tile_layout_on_tensor", "A tensor is annotated with `pl.NZ` or `pl.DN`")
OP_OUTSIDE_SCOPE = _rule("op_outside_scope", "A kernel's ops stand in the orchestration function", TILE_SCOPES)
NESTED_KERNEL_SCOPE = _rule("nested_kernel_scope", "A `pl.at` scope inside a kernel")
JUMP_IN_OTHER_LOOP = _rule(
    "jump_in_other_loop", "`break` or `continue` in `pl.unroll` or `pl.pipeline`", BREAK, CONTINUE
)
NAME_BEFORE_CALL = _rule("name_before_call", "A tensor is read by its old name after a call has written it")
HINT_IN_CLUSTER = _rule("hint_in_cluster", "A predicate or an early resolve inside `pl.cluster`", EARLY_RESOLVE)
MISPLACED_SCOPE = _rule("misplaced_scope", "A runtime scope in a kernel or in a manual scope")
TASK_OF_CLOSED_SCOPE = _rule(
    "task_of_closed_scope", "`deps=` names a task of a scope that has closed", TASK_DEPENDENCIES
)
UNNAMED_CROSSING = _rule("unnamed_crossing", "A tile enters or leaves a `pl.split_aiv` region as it is", LANE_REGIONS)
VALID_SHAPE_OF_VIEW = _rule("valid_shape_of_view", "`pl.set_validshape` on a slice or a reshape", SLICE, RESHAPE)
SHARED_WINDOW_BUFFER = _rule(
    "shared_window_buffer", "Two windows of a collective on the host have one buffer", HOST_COLLECTIVES
)
MISSING_SIGNAL = _rule("missing_signal", "An allreduce in a kernel or in a loop has no signal", KERNEL_COLLECTIVES)
COMPUTED_DEVICE = _rule("computed_device", "`device=` is an expression", DISPATCHES)
MISSING_CAST = _rule("missing_cast", "The operands of an op have two dtypes", CASTS)
EMPTY_TILE = _rule("empty_tile", "A side of the vector tile is 0 or negative")
UNEVEN_CUBE_TILE = _rule("uneven_cube_tile", "A cube tile is not aligned, or L0 does not divide L1", MATMUL)
