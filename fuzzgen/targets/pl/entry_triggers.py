"""Conditions of pl's known bugs in the entry: its branches, tasks, views and windows."""

from fuzzgen.analysis.facts import Facts
from fuzzgen.features.entry_views import views_around_calls
from fuzzgen.ir.nodes import If, Loop, RuntimeScope, SetTask, Store, View
from fuzzgen.ir.types import Tasks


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


def computes_a_scalar_in_a_cluster(facts: Facts) -> bool:
    calls = [call.statement for call in facts.calls]
    return any(call.launch.in_cluster and not isinstance(each, int | float) for call in calls for each in call.scalars)


IN_THE_ENTRY = (
    entry_has_a_compound_condition,
    sets_a_task_in_a_branch,
    hands_on_a_task_outside_a_manual_scope,
    is_called_in_a_branch_with_results,
    stores_a_tail,
    writes_a_slice_that_is_cut_across_rows,
    computes_a_scalar_in_a_cluster,
)
