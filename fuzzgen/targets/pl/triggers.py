"""Conditions of known bugs of pl that no pattern can say. The files in bugs/ name them."""

from collections.abc import Callable

from fuzzgen.analysis.calls import loops_around_calls
from fuzzgen.analysis.facts import Facts
from fuzzgen.features.indices import operators_on_negatives
from fuzzgen.ir.nodes import If, Store
from fuzzgen.ir.walk import find
from fuzzgen.targets.pl.cube_triggers import ON_THE_CUBE
from fuzzgen.targets.pl.entry_triggers import IN_THE_ENTRY
from fuzzgen.targets.pl.op_triggers import OF_OPS


def divides_a_negative_index(facts: Facts) -> bool:
    return not operators_on_negatives(facts).isdisjoint(("//", "%"))


def stores_in_a_branch_with_results(facts: Facts) -> bool:
    return any(branch.merges and find((branch,), Store) for branch in facts.body.of(If))


def is_called_in_a_while_loop(facts: Facts) -> bool:
    return "while" in loops_around_calls(facts)


def yields_a_carry_that_is_not_just_handed_on(facts: Facts) -> bool:
    """A branch gives a carry as its result, and something other than the end of the iteration reads that."""
    for merged in facts.made_by("merge"):
        only_handed_on = all(use.read_by == "next" for use in merged.uses) and len(merged.tile.shape) == 2
        if not only_handed_on and any(each.made_by == "carry" for each in facts.operands_of(merged)):
            return True
    return False


def pads_a_value_that_was_padded(facts: Facts) -> bool:
    return any(each.tile.marked and each.is_read_by("fillpad", "padded") for each in facts.made_by("trim"))


_ALL = (
    pads_a_value_that_was_padded,
    *IN_THE_ENTRY,
    *OF_OPS,
    divides_a_negative_index,
    stores_in_a_branch_with_results,
    is_called_in_a_while_loop,
    yields_a_carry_that_is_not_just_handed_on,
)
TRIGGERS: dict[str, Callable[[Facts], object]] = {test.__name__: test for test in (*_ALL, *ON_THE_CUBE)}
