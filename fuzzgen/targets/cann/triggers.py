"""Conditions of known bugs of cann that no pattern can say. The files in bugs/ name them."""

from collections.abc import Callable

from fuzzgen.analysis import values
from fuzzgen.analysis.facts import Facts
from fuzzgen.ir.nodes import Loop


def unrolls_from_other_than_zero(facts: Facts) -> bool:
    return any(loop.kind == "unroll" and loop.start != 0 for loop in facts.body.of(Loop))


def trims_a_computed_value(facts: Facts) -> bool:
    return any(values.is_part_of_computed(value, facts) for value in facts.made_by("trim"))


_ALL = (unrolls_from_other_than_zero, trims_a_computed_value, values.stores_part_of_computed)
TRIGGERS: dict[str, Callable[[Facts], object]] = {test.__name__: test for test in _ALL}
