"""Maps a changed file of pl's repository to the passes, ops and features that run it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from fuzzgen.ir.limits import Row
from fuzzgen.targets.areas import Area, ChangedFile, Edit

_NEVER_RUN = re.compile(r"prefetch|/serialization/|^runtime\b|^toolchain/|^python/pypto/(runtime|tools|debug)/|_ptoas_")
_OF_THE_FULL_CHECKS = re.compile(r"/verifier/|printer|structural_|ir_property|pass_properties|text_parser")
_OP_FILE = re.compile(r"^src/ir/op/\w+/|/op/\w+_ops\.py$|/pto_ops_(elementwise|datamove|memory|crosscore)\.")

_MEMORY = ("InitMemRef", "MemoryReuse", "AllocateMemoryAddr")
_PASSES_OF_A_HELPER = {
    r"/memory_reuse_pass": ("MemoryReuse", "MaterializeSemanticAliases"),
    r"/dsa/|allocation_constraint|memory_allocator_policy|reserve_buffer": ("AllocateMemoryAddr",),
    r"lifetime_analysis|memref_(utils|collectors)|memory_footprint|tile_buf_signature": _MEMORY,
    r"window_(externalization|alias)": ("OptimizeOrchTensors",),
    r"op_conversion|tile_conversion_utils": ("ConvertTensorToTileOps",),
    r"l0_tile_chooser|l0c_footprint": ("AutoTileMatmulL0",),
    r"loop_invariant_mat_residency": ("InferTileMemorySpace",),
    r"split_axis_utils": ("SplitVectorKernel", "LowerAutoVectorSplit"),
    r"scope_outline_utils": ("OutlineIncoreScopes", "OutlineClusterScopes", "OutlineHierarchyScopes"),
    r"/arith/": ("Simplify",),
}
_MIXED = ("mixed_kernel", "mixed_blocks", "mixed_pipeline", "explicit_pipes", "vector_split", "lane_regions")
_TASKS = ("task_dependencies", "dummy_tasks", "manual_scope", "task_lists", "task_carries")
_LOOPS = (
    *("for_loop", "nested_loops", "while_loop", "carry_swap", "carry_pass", "init_reuse"),
    *("if_results", "if_data", "guarded_stores"),
)
_TENSOR_LEVEL = ("tensor_level", "tensor_functions")
_COLLECTIVES = ("kernel_collectives", "host_collectives")
_HOST = ("dispatches", "dynamic_ranks", "host_rounds", "single_dispatches", "dispatch_results", "host_assembles")
_RANKS = (*_COLLECTIVES, *_HOST, "remote_loads", "remote_stores", "transfers", "signals", "plain_windows")
_FEATURES_OF_A_FILE = {
    r"distributed/(allreduce|collective)": _COLLECTIVES,
    r"distributed/(put|get)\.": ("transfers",),
    r"distributed/remote_load": ("remote_loads",),
    r"distributed/remote_store": ("remote_stores",),
    r"distributed(?!/(allreduce|collective|put\.|get\.|remote_))": _RANKS,
    # ExpandMixedKernel changes every program, since it gives each kernel its core.
    r"expand_mixed_kernel|loop_state_repair|core_side_ops|cross_?core(?!_pipeline)|tpop_tfree|gm_pipe_layout": _MIXED,
    r"sync_ops/task": _TASKS,
    r"sync_ops/launch": ("spmd",),
    r"array_op": ("task_lists", "tile_elements"),
    r"^python/pypto/jit/": ("jit",),
}
_FUNCTIONS_OF_A_FILE = {
    "batch_matmul": r"batch_matmul.*",
    "broadcast": r".*expand.*",
    "elementwise": r"add|sub|mul|div|m..imum|part_.*|(and|or|xor|sh[lr]|rem|fmod|cmp|sel)[s_]?|[lp]relu|fillpad.*",
    "gather": r"m?gather.*",
    "matmul": r"(matmul|gemv)(_acc|_bias)?",
    "matmul_mx": r"matmul_mx.*",
    "paged_gather": r"paged_gather|gather_row",
    "reduction": r"(row|col)_(sum|max|min|prod|arg.*)",
    "scatter": r"m?scatter.*",
    "scatter_update": r"scatter_update",
    "sort": r"sort32|mrgsort",
    "transform": r"slice|reshape|transpose.*|concat|assemble|extract|set_validshape|reinterpret_view|scatter_update",
    "unary": r"abs|neg|exp|log|r?sqrt|recip|sin|cos|relu|cast|not_",
}
"""These are the DSL's functions in a file of ops, for an edit that does not show which of them it is about."""
_IN_EVERY_CASE = {"load", "store", "create", "createtile", "createtensor", "alloc", "move"}

_HINTS = {
    r"ctrl_flow|break|continue": ("break", "continue", "jumps_past_yields", "while_loop"),
    r"yield": ("explicit_yield", "nested_yields", "jumps_past_yields"),
    r"flatten_call": ("nested_calls", "nested_yields", *_TENSOR_LEVEL),
    r"iter_?arg|return_vars|carr(y|ied)|control_flow|loop_state|_ssa": _LOOPS,
    r"nd_to_2d": ("rank3", "rank4", "leading_axes", "matmul_batch"),
    r"valid_?shape": ("valid_shape", "tails", "fillpad", "cube_tails"),
    r"memory_space|MemorySpace::(Acc|Mat)": ("matmul_branch", "matmul_loop", "accumulator_casts", "implicit_moves"),
    r"matmul_l0|l0_tile|l0c": ("large_matmul", "matmul_chain", "l0c_double_buffer"),
    r"pipeline|io_order": ("pipeline", "pipeline_stages", "mixed_pipeline"),
    r"split": ("vector_split", "lane_regions", "split_tails"),
    r"unroll": ("unroll",),
    r"inline_func": ("inline",),
    r"window_": ("windowize", "entry_slices"),
    r"cluster": ("clusters",),
    r"spmd": ("spmd", "computed_blocks"),
    r"dummy": ("dummy_tasks",),
    r"deps\b|dependenc|task_?id|phase_fence": (*_TASKS, "derived_dependencies"),
    r"orchestration": ("call_loop", "call_branch", "tensor_carries", "entry_slices", "several_outputs"),
    r"tensor_to_tile|op_conversion|tensor_ops": _TENSOR_LEVEL,
    r"tile_cast": ("cast_chains",),
    r"tile_slice|no_op_reshape": ("slice", "reshape", "view_of_view", "cube_views"),
    r"all_?reduce|collective|all_?gather|all_to_all|reduce_scatter": _COLLECTIVES,
    r"notify|comm_fence": ("signals", "remote_stores", "transfers"),
    r"DistributedTensor|CommCtx|comm_domain|dist_tensor|world_size|pld\.": _RANKS,
    r"mx_scale": ("matmul_mx",),
    r"/arith/|simplify|scalar_expr": ("index_arithmetic", "negative_index", "compound_conditions", "one_trip"),
}
"""Each key is searched for in the path and in the edits."""

_ONLY_INCLUDES = re.compile(r"(#include .*\n)+")
_QUOTED_OP = re.compile(r'"(?:tile|tensor)\.(\w+)"')
_DEFINED_OP = re.compile(r'^(?:def |REGISTER_OP\("\w+\.)([a-z]\w*)')
_OPS_OF_A_HELPER = re.compile(r"\b(?:Deduce(?:Tile|Tensor)?(\w+)Type|Make(?:Tile)?(\w+)CodegenPTO|Register(\w+)Ops)\b")
_CALLED = re.compile(r"\bpl\.(?:\w+\.)?(\w+)\(")


def area_of(file: ChangedFile, passes: Sequence[str], rows: Mapping[str, Row]) -> Area:
    if _NEVER_RUN.search(file.path):
        return Area()
    ops, text = _Ops(rows), "\n".join((file.path, *(f"{each.heading}\n{each.text}" for each in file.edits)))
    if file.is_a_test:
        words = re.findall(r"\w+", text.lower())
        return Area(ops=tuple(dict.fromkeys(ops.named(words))), hints=tuple(dict.fromkeys(words)))
    named = [op for edit in file.edits for op in (*ops.of_heading(edit), *ops.named(_QUOTED_OP.findall(edit.text)))]
    return replace(
        _where(file, passes, ops),
        hints=tuple(dict.fromkeys((*_looked_up(_HINTS, text), *named))),
        needs_full_checks=bool(_OF_THE_FULL_CHECKS.search(file.path)),
    )


def _where(file: ChangedFile, passes: Sequence[str], ops: "_Ops") -> Area:
    path = PurePosixPath(file.path)
    if features := _looked_up(_FEATURES_OF_A_FILE, file.path):
        return Area(features=features)
    if _OP_FILE.search(file.path):
        return _of_ops(file, ops)
    # A pass is named like its file or its folder, so a pass that the change adds is found too.
    names = {_compact(path.stem.removesuffix("_pass")), _compact(path.parent.name)}
    own = _looked_up(_PASSES_OF_A_HELPER, file.path) or tuple(each for each in passes if _compact(each) in names)
    is_a_pass = path.stem.endswith("_pass") and path.parent.name == "transforms"
    return Area(passes=own, is_shared=not own and not is_a_pass)


def _of_ops(file: ChangedFile, ops: "_Ops") -> Area:
    in_the_file = ops.matching(_FUNCTIONS_OF_A_FILE.get(PurePosixPath(file.path).stem, ""))
    found: list[str] = []
    is_shared = False
    for edit in [each for each in file.edits if not _ONLY_INCLUDES.fullmatch(each.text)] or [Edit("", "")]:
        # An op that is defined here and that no case has, such as a new one, leaves the file unreached.
        lines = edit.text.strip("\n").splitlines()
        heading = [] if lines and _DEFINED_OP.match(lines[0]) else [edit.heading]
        defined = [name for line in (*heading, *lines) for name in _DEFINED_OP.findall(line)]
        own = ops.named(defined) if defined else ops.of_heading(edit) or in_the_file
        is_shared |= not (defined or own) or not _IN_EVERY_CASE.isdisjoint(map(_compact, defined))
        found += own
    only_with = _TENSOR_LEVEL if "tensor_ops" in file.path and not is_shared else ()
    return Area(ops=tuple(dict.fromkeys(found)), only_with=only_with, is_shared=is_shared)


class _Ops:
    """Finds fuzzgen's ops by the functions of the DSL that their rows call."""

    def __init__(self, rows: Mapping[str, Row]) -> None:
        self._calls = [(key.partition(".")[2], name) for key, row in rows.items() for name in _CALLED.findall(row.text)]

    def matching(self, pattern: str) -> list[str]:
        return [op for op, function in self._calls if re.fullmatch(pattern, function)]

    def named(self, names: Iterable[str]) -> list[str]:
        """In the IR, an op with a scalar operand ends in `s`."""
        wanted = {_compact(each) for name in names for each in (name, name.removesuffix("s"))} - _IN_EVERY_CASE
        return [op for op, function in self._calls if _compact(function) in wanted]

    def of_heading(self, edit: Edit) -> list[str]:
        starts = tuple(_compact("".join(groups)) for groups in _OPS_OF_A_HELPER.findall(edit.heading))
        of_a_helper = [op for op, function in self._calls if _compact(function).startswith(starts)]
        return of_a_helper or self.named(_DEFINED_OP.findall(edit.heading))


def _looked_up(table: Mapping[str, tuple[str, ...]], text: str) -> tuple[str, ...]:
    return tuple(each for pattern, values in table.items() if re.search(pattern, text, re.I) for each in values)


def _compact(name: str) -> str:
    return name.replace("_", "").lower()
