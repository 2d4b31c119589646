"""The rewrites that generated cases get. `generate/rewrites` has the code of each, under the same name."""

from fuzzgen.generate.builder.feature import Feature, Group
from fuzzgen.generate.features.control_flow.branches import IF_INDEX
from fuzzgen.generate.features.control_flow.indices import RUNTIME_SCALARS
from fuzzgen.generate.features.control_flow.loops import BREAK, CARRY_SWAP, CONTINUE, FOR_LOOP
from fuzzgen.generate.features.kernels.kernel_styles import INLINE, TENSOR_FUNCTIONS
from fuzzgen.generate.features.orchestration.task_graphs import TASK_LISTS
from fuzzgen.generate.features.shapes.views import SLICE
from fuzzgen.generate.features.spelling.syntax import JIT
from fuzzgen.generate.features.vector.idioms import ROPE
from fuzzgen.kernel_facts.facts import Facts


def rewrite_feature(name: str, description: str, *likes: Feature) -> Feature:
    """A kernel has it unless each such rewrite is in the function of another kernel."""

    def recognise(facts: Facts) -> bool:
        places = {each.function for each in facts.case.rewrites if each.kind == name}
        return facts.kernel.name in places or bool(places.difference(each.name for each in facts.case.kernels))

    return Feature(name, Group.REWRITES, description, recognise, likes=likes)


SHARED_NAMES = rewrite_feature("shared_names", "A value takes the name of one that is no longer needed", FOR_LOOP)
ODD_NAMES = rewrite_feature("odd_names", "Everyday names, in any alphabetical order")
KEYWORD_NAMES = rewrite_feature("keyword_names", "Names that are keywords of C++")
COMPILER_NAMES = rewrite_feature("compiler_names", "Names like those that the compiler makes up")
HELPERS = rewrite_feature("helpers", "Statements move into an inline function, which may call another")
ASSIGNING_HELPERS = rewrite_feature("assigning_helpers", "An inline function that assigns to its parameter", FOR_LOOP)
SHADOWING_HELPERS = rewrite_feature(
    "shadowing_helpers", "An inline function assigns to a parameter whose argument the caller still needs", FOR_LOOP
)
CONSTANT_ARGUMENTS = rewrite_feature("constant_arguments", "A constant offset is passed as a scalar argument")
WHOLE_NUMBERS = rewrite_feature("whole_numbers", "`2` instead of `2.0`")
CLOSURE_CONSTANTS = rewrite_feature("closure_constants", "A number is a constant of the module")
CHANGED_CONSTANTS = rewrite_feature("changed_constants", "A constant of the module changes between two compiles", JIT)
NESTED_ARGUMENTS = rewrite_feature("nested_arguments", "A slice or an index expression is written as an argument")
TUPLE_ASSIGNMENTS = rewrite_feature("tuple_assignments", "`a, b = b, a` and other copies in one line", CARRY_SWAP)
TUPLES_OF_OPS = rewrite_feature("tuples_of_ops", "The results of several ops are assigned in one line")
SIGNED_CONDITIONS = rewrite_feature("signed_conditions", "Differences and negative constants in conditions", IF_INDEX)
SIGNED_OFFSETS = rewrite_feature("signed_offsets", "Offsets that are computed through negative values", RUNTIME_SCALARS)
CONVERTED_OFFSETS = rewrite_feature(
    "converted_offsets", "Offsets that are computed through other dtypes", RUNTIME_SCALARS
)
FLOAT_CONDITIONS = rewrite_feature("float_conditions", "A branch compares two floats", IF_INDEX)
NESTED_JUMPS = rewrite_feature(
    "nested_jumps", "`break` or `continue` in an inner `if`, or beside an `else`", BREAK, CONTINUE
)
DECLARED_ALLOCATIONS = rewrite_feature("declared_allocations", "A tile in a slot of its own `pl.MemRef`", FOR_LOOP)
BARRIERS = rewrite_feature("barriers", "`bar_all`, `fence` or `cacheinvalid` between a kernel's statements")
DUMP_TAGS = rewrite_feature("dump_tags", "`pl.dump_tag` in the orchestration function", INLINE)
VIEWED_INPUTS = rewrite_feature("viewed_inputs", "A task gets an input through `pl.tensor.view` or two transposes")
NESTED_SUBSCRIPTS = rewrite_feature("nested_subscripts", "`deps=[tasks[i]]` and `pl.add(x, y)[0:8, 0:32]`", SLICE, ROPE)
LISTED_TASKS = rewrite_feature("listed_tasks", "`deps=[tasks[i] for i in range(4)]`", TASK_LISTS)
BARE_ANNOTATIONS = rewrite_feature("bare_annotations", "`x: pl.Tensor`, with no shape and no dtype", JIT)
DEAD_BRANCHES = rewrite_feature("dead_branches", "A store in `if False:`")
NAMED_SCALARS = rewrite_feature("named_scalars", "A part of a condition or an offset gets a name", FOR_LOOP, IF_INDEX)
NEGATIVE_SCALARS = rewrite_feature("negative_scalars", "An index that may be negative gets a name", IF_INDEX)
REBOUND_SCALARS = rewrite_feature(
    "rebound_scalars", "A scalar or a parameter is assigned again in a branch", RUNTIME_SCALARS
)
RETURNED_CALLS = rewrite_feature("returned_calls", "`return f(x)`")
DOCSTRINGS = rewrite_feature("docstrings", "A docstring, or a string between statements")
COMPUTED_CONSTANTS = rewrite_feature("computed_constants", "`(32 // 2)` instead of `16`")
LOCAL_CONSTANTS = rewrite_feature("local_constants", "A constant offset is a variable of the function")
NEGATED_CONDITIONS = rewrite_feature(
    "negated_conditions", "`not a >= b`, or the opposite test with swapped arms", IF_INDEX
)
NAMED_CONDITIONS = rewrite_feature("named_conditions", "A branch tests a variable that holds a comparison", IF_INDEX)
RUNTIME_SUBSCRIPTS = rewrite_feature(
    "runtime_subscripts", "`x[i:i + 8, 0:32]` instead of a call", TENSOR_FUNCTIONS, FOR_LOOP
)
