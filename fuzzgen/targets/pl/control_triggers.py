"""Conditions of pl's known bugs in the loops and branches of kernels."""

from fuzzgen.analysis.facts import Facts, Value
from fuzzgen.analysis.loops import carrying_loops
from fuzzgen.ir.nodes import If, Loop, Statement, Store
from fuzzgen.ir.shapes import is_column
from fuzzgen.ir.walk import defined_names, find, use_counts
from fuzzgen.targets.pl.control import rebinds

_NEVER_IN_PLACE = ("prelu", "recip", "rsqrt")


def _yielding_branches(facts: Facts) -> list[If]:
    return [each for each in facts.body.of(If) if not rebinds(each, facts.case)]


def stores_in_a_branch(facts: Facts) -> bool:
    return bool(find(tuple(facts.body.of(If)), Store))


def gives_one_value_in_both_arms(facts: Facts) -> bool:
    return any(merge.then == merge.orelse for branch in facts.body.of(If) for merge in branch.merges)


def stores_in_a_branch_that_yields(facts: Facts) -> bool:
    """A jump in a loop that yields becomes such a branch."""
    loops = [loop for loop in facts.body.of(Loop) if loop.jumps and not rebinds(loop, facts.case)]
    return bool(find((*_yielding_branches(facts), *loops), Store))


def yields_after_another_block(facts: Facts) -> bool:
    """With reused names, the branch then binds names that the earlier block has bound."""
    yielding = _yielding_branches(facts)
    blocks = [each for each in facts.body.all if each.statement.blocks]
    return any(
        branch.statement in yielding and len(earlier.around) == len(branch.around)
        for position, branch in enumerate(blocks)
        for earlier in blocks[:position]
    )


def gives_one_value_as_two_results(facts: Facts) -> bool:
    """In one arm, or once in each."""
    for branch in facts.body.of(If):
        given = [name for merge in branch.merges for name in {merge.then, merge.orelse}]
        if len(set(given)) < len(given):
            return True
    return False


def starts_a_loop_from_a_value_with_a_second_name(facts: Facts) -> bool:
    """The result of a branch is one too, once Simplify has folded the branch."""
    return any(value.is_read_by("init") and value.is_read_by("alias", "yield") for value in facts.values.values())


def hands_on_an_initial_value(facts: Facts) -> bool:
    return any(
        value.is_read_by("init") and value.is_read_by("next") and value.made_by != "carry"
        for value in facts.values.values()
    )


def merges_a_column(facts: Facts) -> bool:
    return any(is_column(value.tile.shape) for value in facts.made_by("merge"))


def starts_a_loop_from_a_pipeline(facts: Facts) -> bool:
    results = (value for value in facts.made_by("result") if value.is_read_by("init"))
    return any(isinstance(value.statement, Loop) and value.statement.kind == "pipeline" for value in results)


def reads_the_carry_of_a_short_pipeline_in_another(facts: Facts) -> bool:
    """The outer one has only one round of its stages, or may have."""
    for outer in (each.statement for each in carrying_loops(facts, "pipeline")):
        if outer.iterations is None or outer.iterations // outer.stages == 1:
            inner = [loop for loop in find(outer.body, Loop) if loop.kind == "pipeline"]
            if any(use_counts(loop.body)[carry.name] for loop in inner for carry in outer.carries):
                return True
    return False


def gives_a_pipelined_load_a_second_name(facts: Facts) -> bool:
    loads = (value for value in facts.made_by("load") if value.is_read_by("alias"))
    return any(isinstance(each, Loop) and each.kind == "pipeline" for value in loads for each in value.around)


def _plans_its_own_memory(facts: Facts) -> bool:
    return facts.case.planner != "PTOAS"


def _is_only_handed_on(value: Value) -> bool:
    return all(use.read_by == "next" for use in value.uses) and len(value.tile.shape) == 2


def yields_a_carry_that_is_not_just_handed_on(facts: Facts) -> bool:
    """A branch gives a carry as its result, and something other than the end of the iteration reads that."""
    for merged in facts.made_by("merge"):
        if not _is_only_handed_on(merged) and any(each.made_by == "carry" for each in facts.operands_of(merged)):
            return _plans_its_own_memory(facts)
    return False


def yields_a_carry_beside_a_copy(facts: Facts) -> bool:
    """One arm gives a carry, and the other the result of an op that needs a buffer of its own."""
    arms = (facts.operands_of(merged) for merged in facts.made_by("merge"))
    return _plans_its_own_memory(facts) and any(
        any(each.made_by == "carry" for each in given) and any(each.op in _NEVER_IN_PLACE for each in given)
        for given in arms
    )


def _is_computed_in_place(value: Value) -> bool:
    return value.made_by == "elementwise" and value.op not in _NEVER_IN_PLACE and _is_only_handed_on(value)


def continues_past_a_copy_into_a_carry(facts: Facts) -> bool:
    loops = (loop.statement for loop in carrying_loops(facts, "range"))
    continuing = (loop for loop in loops if any(jump.kind == "continue" for jump in loop.jumps))
    nexts = (carry.next for loop in continuing for carry in loop.carries if carry.next != carry.name)
    copied = any(name in facts.values and not _is_computed_in_place(facts.values[name]) for name in nexts)
    return copied and _plans_its_own_memory(facts)


def hands_on_a_carry_unchanged_inside_a_while_loop(facts: Facts) -> bool:
    inside = (loop for loop in carrying_loops(facts) if any(map(_is_a_while_loop, loop.around)))
    yielded = (carry for carry in facts.made_by("carry") if carry.is_read_by("yield"))
    return _plans_its_own_memory(facts) and (
        any(loop.statement.jumps for loop in inside)
        or any(_is_a_while_loop(each) for carry in yielded for each in carry.around)
    )


def _is_a_while_loop(statement: Statement) -> bool:
    return isinstance(statement, Loop) and statement.kind == "while"


def breaks_an_outermost_or_carrying_loop(facts: Facts) -> bool:
    breaking = (each for each in facts.body.placed(Loop) if any(jump.kind == "break" for jump in each.statement.jumps))
    return any(loop.statement.carries or not any(map(_stays_a_loop, loop.around)) for loop in breaking)


def _stays_a_loop(statement: Statement) -> bool:
    return isinstance(statement, Loop) and statement.kind in ("range", "parallel") and _really_loops(statement)


def _really_loops(loop: Loop) -> bool:
    return loop.kind == "pipeline" or loop.iterations is None or loop.iterations > 1


def starts_an_inner_loop_from_a_carry(facts: Facts) -> bool:
    for inner in carrying_loops(facts):
        outer = [each for each in inner.around if isinstance(each, Loop) and _really_loops(each)]
        carried = {name for loop in outer for name in loop.locals}
        is_kept = inner.statement.kind != "unroll" and _really_loops(inner.statement)
        if is_kept and any(carry.init in carried for carry in inner.statement.carries):
            return True
    return False


def _second_names(carry: str, facts: Facts) -> list[str]:
    return [each.name for each in facts.made_by("alias") if carry in each.statement.operands]


def reads_a_second_name_after_the_next_value(facts: Facts) -> bool:
    for loop in (each.statement for each in carrying_loops(facts)):
        for carry in loop.carries:
            made_at = next((at for at, each in enumerate(loop.body) if carry.next in each.results), -1)
            later = {*use_counts(loop.body[made_at + 1 :]), *(each.next for each in loop.carries if each != carry)}
            if later.intersection(_second_names(carry.name, facts)):
                return True
    return False


def reads_a_yielded_value_after_its_branch(facts: Facts) -> bool:
    """The first arm yields a value from outside, whose buffer the result then gets."""
    for branch in facts.body.placed(If):
        if not rebinds(branch.statement, facts.case):
            outer = {merge.then for merge in branch.statement.merges} - set(defined_names(branch.statement.then))
            if not outer.isdisjoint(use_counts(branch.after)):
                return True
    return False


def hands_on_a_second_name(facts: Facts) -> bool:
    return facts.flows("alias", "next", "yield")


def hands_on_the_result_of_a_loop_that_never_runs(facts: Facts) -> bool:
    results = (each for each in facts.made_by("result") if each.is_read_by("next", "yield"))
    return any(isinstance(each.statement, Loop) and each.statement.iterations == 0 for each in results)


def reads_an_outer_carry_of_several_axes_once(facts: Facts) -> bool:
    """In an inner loop that has one iteration."""
    carries = (carry for carry in facts.made_by("carry") if len(carry.tile.shape) > 2)
    inside = (each for carry in carries for use in carry.uses for each in use.around[len(carry.around) :])
    return any(isinstance(each, Loop) and each.iterations == 1 for each in inside)


IN_CONTROL_FLOW = (
    reads_an_outer_carry_of_several_axes_once,
    hands_on_the_result_of_a_loop_that_never_runs,
    stores_in_a_branch,
    gives_one_value_in_both_arms,
    stores_in_a_branch_that_yields,
    yields_after_another_block,
    hands_on_an_initial_value,
    merges_a_column,
    reads_a_yielded_value_after_its_branch,
    reads_the_carry_of_a_short_pipeline_in_another,
    starts_a_loop_from_a_pipeline,
    gives_a_pipelined_load_a_second_name,
    gives_one_value_as_two_results,
    starts_a_loop_from_a_value_with_a_second_name,
    yields_a_carry_that_is_not_just_handed_on,
    yields_a_carry_beside_a_copy,
    continues_past_a_copy_into_a_carry,
    hands_on_a_carry_unchanged_inside_a_while_loop,
    breaks_an_outermost_or_carrying_loop,
    starts_an_inner_loop_from_a_carry,
    reads_a_second_name_after_the_next_value,
    hands_on_a_second_name,
)
