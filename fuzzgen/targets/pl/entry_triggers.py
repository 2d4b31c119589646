"""Conditions of pl's known bugs in the entry: its branches, tasks, views and windows."""

from collections import defaultdict

from fuzzgen.analysis.calls import loops_around_calls
from fuzzgen.analysis.facts import Facts, Placed, Value
from fuzzgen.features.entry_views import views_around_calls
from fuzzgen.ir.index import substitute, value_of
from fuzzgen.ir.nodes import Call, If, Load, Loop, RuntimeScope, SetTask, Store, View
from fuzzgen.ir.types import Tasks
from fuzzgen.targets.pl.placement import is_written_in_place
from fuzzgen.targets.pl.returned import ReturnedTensors, whole_loads


def entry_has_a_compound_condition(facts: Facts) -> bool:
    return any(branch.condition.is_compound for branch in facts.entry.of(If))


def sets_a_task_in_a_branch(facts: Facts) -> bool:
    return any("if" in each.places for each in facts.entry.placed(SetTask))


def hands_on_a_task_outside_a_manual_scope(facts: Facts) -> bool:
    for placed in (each for each in facts.entry.all if isinstance(each.statement, Loop | If)):
        is_manual = any(isinstance(each, RuntimeScope) and each.manual for each in placed.around)
        if not is_manual and any(isinstance(facts.types[name], Tasks) for name in placed.statement.results):
            return True
    return False


def gets_a_task_from_either_arm(facts: Facts) -> bool:
    merges = (merge for branch in facts.entry.of(If) if branch.orelse for merge in branch.merges)
    return any(isinstance(facts.types[merge.name], Tasks) for merge in merges)


def is_submitted_in_a_loop(facts: Facts) -> bool:
    in_loops = (call for call in facts.calls if any(isinstance(each, Loop) for each in call.around))
    return any(call.statement.is_submitted for call in in_loops)


def is_called_in_a_branch_with_results(facts: Facts) -> bool:
    return any(isinstance(each, If) and each.merges for call in facts.calls for each in call.around)


def stores_a_tail(facts: Facts) -> bool:
    return any(facts.values[store.value].tile.valid for store in facts.body.of(Store))


def _is_cut_across_rows(view: View, facts: Facts) -> bool:
    """Whether its rows do not lie next to each other."""
    return view.kind != "reshape" and view.shape[1:] != facts.shape_of(view.tensor)[1:]


def writes_a_slice_that_is_cut_across_rows(facts: Facts) -> bool:
    written = [view for view in views_around_calls(facts) if view.name in facts.kernel.returns]
    return any(_is_cut_across_rows(view, facts) for view in written)


def reads_a_slice_of_a_slice_that_is_cut_across_rows(facts: Facts) -> bool:
    views = {view.name: view for view in facts.entry.of(View)}
    parents = (views.get(view.tensor) for view in views_around_calls(facts))
    return any(parent and _is_cut_across_rows(parent, facts) for parent in parents)


def _whole_tensors_used_by_name(facts: Facts) -> list[Value]:
    used = whole_loads(facts.kernel) if "returned_tensors" in facts.case.variants else {}
    return [facts.values[name] for name in used]


def stores_a_whole_tensor_by_name(facts: Facts) -> bool:
    return any(value.is_read_by("store") for value in _whole_tensors_used_by_name(facts))


def gives_a_whole_tensor_a_second_name(facts: Facts) -> bool:
    return any(value.is_read_by("alias") for value in _whole_tensors_used_by_name(facts))


def _returned(facts: Facts) -> set[str]:
    if "returned_tensors" not in facts.case.variants:
        return set()
    return set(ReturnedTensors(facts.case, facts.types).of(facts.kernel))


def returns_a_tensor_that_it_makes(facts: Facts) -> bool:
    return bool(_returned(facts))


def _moves_clear(store: Store, call: Placed[Call], facts: Facts) -> bool:
    """Whether one step of the loops around the call takes the store past what it wrote before."""
    passed = zip(facts.kernel.scalars, call.statement.scalars, strict=True)
    arguments = {each.name: argument for each, argument in passed if not isinstance(argument, int | float)}
    stepped = defaultdict(int, {each.index: each.step for each in call.around if isinstance(each, Loop)})
    offsets = (substitute(offset, arguments) for offset in store.offsets)
    distances = [abs(value_of(offset, stepped) - value_of(offset, defaultdict(int))) for offset in offsets]
    sides = facts.values[store.value].tile.shape
    return any(distance >= side for distance, side in zip(reversed(distances), reversed(sides), strict=False))


def writes_the_same_elements_in_each_iteration(facts: Facts) -> bool:
    moving = (_moves_clear(store, call, facts) for call in facts.calls for store in facts.body.of(Store))
    written_views = [view for view in views_around_calls(facts) if view.name in facts.kernel.returns]
    return bool(loops_around_calls(facts)) and not any(moving) and not written_views


def is_called_in_nested_loops(facts: Facts) -> bool:
    return any(sum(isinstance(each, Loop) for each in call.around) > 1 for call in facts.calls)


def gathers_tasks_in_a_loop_that_carries_them(facts: Facts) -> bool:
    gathering = (each for each in facts.entry.placed(Loop) if each.statement.kind == "parallel")
    return any(loop.statement.carries and "loop" in loop.places for loop in gathering)


def submits_a_slice_that_is_cut_across_rows(facts: Facts) -> bool:
    calls = (call.statement for call in facts.calls)
    is_wrapped = any(call.is_submitted or call.launch.in_cluster or call.block_count is not None for call in calls)
    return bool(is_wrapped or facts.kernel.pair) and any(
        _is_cut_across_rows(view, facts) for view in views_around_calls(facts)
    )


def makes_a_tensor_in_a_loop_or_a_branch(facts: Facts) -> bool:
    return any(call.places for call in facts.calls) and bool(_returned(facts).difference(_staged(facts)))


def _staged(facts: Facts) -> list[str]:
    return [view.name for view in views_around_calls(facts) if view.kind == "staged"]


def shares_an_output_from_inside_a_loop(facts: Facts) -> bool:
    others = (kernel for kernel in facts.case.kernels if kernel is not facts.kernel)
    return bool(loops_around_calls(facts)) and any(set(each.returns) & set(facts.kernel.returns) for each in others)


def computes_a_scalar_in_a_cluster(facts: Facts) -> bool:
    calls = [call.statement for call in facts.calls]
    # A scope names even a constant.
    is_scope = is_written_in_place(facts.kernel, facts.case)
    scalars = (each for call in calls if call.launch.in_cluster for each in call.scalars)
    return any(is_scope or not isinstance(each, int | float) for each in scalars)


def untracks_a_tensor_that_only_a_branch_reads(facts: Facts) -> bool:
    untracked = {name for call in facts.calls for name in call.statement.untracked}
    loads = facts.body.placed(Load)
    in_branches = {each.statement.tensor for each in loads if "if" in each.places}
    elsewhere = {each.statement.tensor for each in loads if "if" not in each.places}
    return not untracked.isdisjoint(in_branches - elsewhere)


IN_THE_ENTRY = (
    untracks_a_tensor_that_only_a_branch_reads,
    entry_has_a_compound_condition,
    sets_a_task_in_a_branch,
    hands_on_a_task_outside_a_manual_scope,
    gets_a_task_from_either_arm,
    is_submitted_in_a_loop,
    is_called_in_a_branch_with_results,
    stores_a_tail,
    writes_a_slice_that_is_cut_across_rows,
    reads_a_slice_of_a_slice_that_is_cut_across_rows,
    stores_a_whole_tensor_by_name,
    gives_a_whole_tensor_a_second_name,
    returns_a_tensor_that_it_makes,
    writes_the_same_elements_in_each_iteration,
    is_called_in_nested_loops,
    gathers_tasks_in_a_loop_that_carries_them,
    submits_a_slice_that_is_cut_across_rows,
    makes_a_tensor_in_a_loop_or_a_branch,
    shares_an_output_from_inside_a_loop,
    computes_a_scalar_in_a_cluster,
)
