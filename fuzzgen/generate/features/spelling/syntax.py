"""Syntax variants: other ways to write the same IR. `generate/rewrites` and the targets write them."""

from fuzzgen.generate.builder.feature import Feature, Group


def _variant(name: str, description: str, group: Group = Group.SYNTAX) -> Feature:
    return Feature(name, group, description, lambda facts: name in facts.case.variants, is_variant=True)


NESTED_CALLS = _variant("nested_calls", "Nested calls instead of temporaries")
EXPLICIT_YIELD = Feature(
    "explicit_yield",
    Group.SYNTAX,
    "`pl.yield_` instead of rebinding a name",
    lambda facts: facts.case.yields_explicitly,
    is_variant=True,
)
SUBSCRIPTS = _variant("subscripts", "`x[0:8, 16:32]` instead of a call")
OPEN_STARTS = _variant("open_starts", "Loads and stores by subscript, with no start where it is 0: `x[:8]`")
OPEN_STOPS = _variant("open_stops", "Loads and stores by subscript, with no stop: `out[8:] = v`")
KEYWORDS = _variant("keywords", "Keyword instead of positional arguments")
REUSED_NAMES = _variant("reused_names", "The same names in sibling scopes and kernels")
ANNOTATIONS = _variant("annotations", "Type annotations on values")
OPERATORS = _variant("operators", "`a + b` instead of a call")
RETURNED_TENSORS = _variant(
    "returned_tensors", "A tensor-level kernel returns a tensor that it makes, and uses whole tensors by name"
)
BARE_STORES = _variant("bare_stores", "Stores whose results are not assigned, and `out[0:8] = x`")
TILE_SCOPES = _variant("tile_scopes", "Tile-level ops in a `pl.at` scope, in an entry without a function type")
BLOCK_SCOPES = _variant("block_scopes", "Tile-level ops in a `pl.spmd` scope")
UNTYPED_ENTRY = _variant("untyped_entry", "An entry without a function type, whatever else it has besides a scope")
UNRETURNED_OUTPUTS = _variant("unreturned_outputs", "A function writes an output and does not return it")
TASK_LABELS = _variant("task_labels", "`name_hint=` and `dumps=` on tasks")
TENSOR_VIEWS = _variant("tensor_views", "Parameters with a `pl.TensorView`")
JIT = _variant("jit", "The `@pl.jit` form", Group.ORCHESTRATION).as_rare()
