"""Conditions of pl's known bugs in the hand-over between the cube and the vector unit."""

from itertools import combinations

from fuzzgen.analysis.facts import Facts, Value
from fuzzgen.ir.index import variables
from fuzzgen.ir.nodes import Loop, Statement, Store
from fuzzgen.ir.types import Space
from fuzzgen.ir.walk import tensors_written
from fuzzgen.targets.pl.cube_rules import slots_of, tiles_in_fractals
from fuzzgen.targets.pl.cube_triggers import has_a_remainder

_RECEIVING = (Space.MATRIX, Space.VECTOR)


def _crossings(facts: Facts, space: Space) -> list[Value]:
    """The tiles that come through the queue into this memory, in the order of the text."""
    arrivals = (value for value in facts.values.values() if value.tile.space is space)
    return [
        each
        for each in arrivals
        if (each.made_by == "move" and each.op != "narrow_to_matrix") or each.op == "narrow_to_vector"
    ]


def keeps_a_popped_tile(facts: Facts) -> bool:
    """A tile that came through a queue is read after so many others that one of them has taken its slot."""
    position = {id(placed.statement): number for number, placed in enumerate(facts.body.all)}
    for space in _RECEIVING:
        crossings = _crossings(facts, space)
        for kept in (each for each in crossings if each.made_by == "move"):
            for use in kept.uses:
                start, end = position[id(kept.statement)], position[id(use.statement)]
                between = [each for each in crossings if start < position[id(each.statement)] < end]
                repeating = _loops_that_start_after(kept, use.around, *(each.around for each in between))
                if len(between) >= slots_of(facts.kernel) or any(
                    id(outer) in repeating for each in crossings for outer in each.around
                ):
                    return True
    return False


def _loops_that_start_after(value: Value, *arounds: tuple[Statement, ...]) -> set[int]:
    """By their ids."""
    loops = {id(each) for around in arounds for each in around if isinstance(each, Loop)}
    return loops - set(map(id, value.around))


def stores_a_popped_tile_in_a_pipeline(facts: Facts) -> bool:
    stored = (each for each in _crossings(facts, Space.VECTOR) if each.made_by == "move" and each.is_read_by("store"))
    return any(isinstance(loop, Loop) and _is_a_pipeline(loop) for each in stored for loop in each.around)


def crosses_with_a_runtime_tail_in_a_pipeline(facts: Facts) -> bool:
    tails = (each for each in _crossings(facts, Space.VECTOR) if any(map(variables, each.tile.extent)))
    return any(isinstance(loop, Loop) and _is_a_pipeline(loop) for each in tails for loop in each.around)


def _pipelines_across_units(facts: Facts) -> list[tuple[Loop, list[Value]]]:
    """The pipelined loops with crossings in both directions, each with those crossings."""
    found = []
    for loop in (each for each in facts.body.of(Loop) if _is_a_pipeline(each)):
        inside = [[each for each in _crossings(facts, space) if loop in each.around] for space in _RECEIVING]
        if all(inside):
            found.append((loop, [*inside[0], *inside[1]]))
    return found


def pipelines_a_nested_crossing(facts: Facts) -> bool:
    return any(len({each.around[-1] is loop for each in inside}) > 1 for loop, inside in _pipelines_across_units(facts))


def runs_further_ahead_than_its_queue(facts: Facts) -> bool:
    """One round trip is skewed, and the queue is shorter than the skew or has been used before."""
    everywhere = sum(len(_crossings(facts, space)) for space in _RECEIVING)
    for loop, inside in _pipelines_across_units(facts):
        is_short = slots_of(facts.kernel) < max(2, loop.stages - 1)
        is_shared = everywhere > 2 or (facts.case.backend == "a2a3" and len(inside[0].around) > 1)
        if len(inside) == 2 and (is_short or is_shared):
            return True
    return False


def crosses_in_a_pipeline_before_an_inner_loop_does(facts: Facts) -> bool:
    for space in _RECEIVING:
        loops = [[loop for loop in each.around if isinstance(loop, Loop)] for each in _crossings(facts, space)]
        for earlier, later in combinations(loops, 2):
            if earlier and _is_a_pipeline(earlier[-1]) and earlier[-1] in later[:-1]:
                return True
    return False


def _is_a_pipeline(loop: Loop) -> bool:
    return loop.kind == "pipeline" and loop.stages > 1


def reads_back_in_a_pipeline(facts: Facts) -> bool:
    around = (each for store in facts.body.placed(Store) if store.statement.read_back for each in store.around)
    return any(isinstance(each, Loop) and each.kind == "pipeline" for each in around)


def multiplies_a_carry_that_a_branch_hands_on(facts: Facts) -> bool:
    return any(each.is_read_by("move") and each.is_read_by("yield") for each in facts.made_by("carry"))


def stores_before_a_loop_that_stores_there(facts: Facts) -> bool:
    return any(
        not tensors_written(loop.before).isdisjoint(tensors_written(loop.statement.body))
        for loop in facts.body.placed(Loop)
    )


def outlives_a_later_popped_tile(facts: Facts) -> bool:
    position = {id(placed.statement): number for number, placed in enumerate(facts.body.all)}

    def span(value: Value) -> tuple[int, int]:
        """From its pop to its last use. A cast uses the popped tile itself."""
        start = position[id(value.statement)]
        uses = value.uses if value.made_by == "move" else []
        return start, max((position[id(use.statement)] for use in uses), default=start)

    for space in _RECEIVING:
        spans = [span(each) for each in _crossings(facts, space)]
        if any(start < later_start and later_end < end for start, end in spans for later_start, later_end in spans):
            return True
    return False


def renames_in_a_kernel_that_crosses_without_a_move(facts: Facts) -> bool:
    """On tensors, that has been seen only after a cast."""
    crossings = {"narrow_to_vector", "as_vector"} if facts.kernel.style == "function" else {"narrow_to_vector"}
    return "alias" in facts.ops and not facts.ops.isdisjoint(crossings)


def hands_on_a_value_that_crossed_without_a_move(facts: Facts) -> bool:
    """Or one that vector ops made from it, which has the layout of its first operand."""
    broadcasts_onto_a_carry = any(carry.is_read_by("row_expand") for carry in facts.made_by("carry"))
    if facts.kernel.style != "function" and not broadcasts_onto_a_carry:
        return False
    in_fractals = tiles_in_fractals(facts.kernel, facts.types)
    return any(facts.values[name].is_read_by("init", "yield") for name in in_fractals)


def nests_a_pipeline_with_a_remainder(facts: Facts) -> bool:
    for placed in facts.body.placed(Loop):
        loop, outer = placed.statement, [each for each in placed.around if isinstance(each, Loop)]
        if loop.kind == "pipeline" and has_a_remainder(loop) and any(each.kind == "pipeline" for each in outer):
            return True
    return False


BETWEEN_THE_UNITS = (
    outlives_a_later_popped_tile,
    renames_in_a_kernel_that_crosses_without_a_move,
    hands_on_a_value_that_crossed_without_a_move,
    nests_a_pipeline_with_a_remainder,
    keeps_a_popped_tile,
    stores_a_popped_tile_in_a_pipeline,
    crosses_with_a_runtime_tail_in_a_pipeline,
    pipelines_a_nested_crossing,
    runs_further_ahead_than_its_queue,
    crosses_in_a_pipeline_before_an_inner_loop_does,
    reads_back_in_a_pipeline,
    multiplies_a_carry_that_a_branch_hands_on,
    stores_before_a_loop_that_stores_there,
)
