"""Triggers of pl's known bugs that need Python code. The files in bugs/ refer to them by name."""

from collections.abc import Callable

from fuzzgen.analysis.calls import loops_around_calls
from fuzzgen.analysis.facts import Facts
from fuzzgen.features.indices import operators_on_negatives
from fuzzgen.targets.pl.control_triggers import IN_CONTROL_FLOW
from fuzzgen.targets.pl.cube_triggers import ON_THE_CUBE
from fuzzgen.targets.pl.entry_triggers import IN_THE_ENTRY
from fuzzgen.targets.pl.lane_triggers import ON_THE_LANES
from fuzzgen.targets.pl.op_triggers import OF_OPS
from fuzzgen.targets.pl.queue_triggers import BETWEEN_THE_UNITS


def divides_a_negative_index(facts: Facts) -> bool:
    return not operators_on_negatives(facts).isdisjoint(("//", "%"))


def is_called_in_a_while_loop(facts: Facts) -> bool:
    return "while" in loops_around_calls(facts)


def returns_tensors_of_different_types(facts: Facts) -> bool:
    return len({(each.shape, each.dtype) for each in facts.kernel.tensors if each.role.is_result}) > 1


def pads_a_value_that_was_padded(facts: Facts) -> bool:
    tails = (each for each in facts.values.values() if each.tile.marked and each.tile.valid)
    return any(each.is_read_by("fillpad", "padded") for each in tails)


_ALL = (
    pads_a_value_that_was_padded,
    *IN_THE_ENTRY,
    *OF_OPS,
    divides_a_negative_index,
    returns_tensors_of_different_types,
    is_called_in_a_while_loop,
    *IN_CONTROL_FLOW,
)
TRIGGERS: dict[str, Callable[[Facts], object]] = {
    test.__name__: test for test in (*_ALL, *ON_THE_CUBE, *ON_THE_LANES, *BETWEEN_THE_UNITS)
}
