"""Checks on a loop with carried values, used to recognise features."""

from collections.abc import Callable

from fuzzgen.ir.nodes import Carry, If, Loop, LoopKind
from fuzzgen.ir.walk import defined_names, use_counts
from fuzzgen.kernel_facts.facts import Facts, Placed

LoopTest = Callable[[Placed[Loop]], bool]


def carrying_loops(facts: Facts, *kinds: LoopKind) -> list[Placed[Loop]]:
    """Returns the loops of these kinds, or of any."""
    carrying = [loop for loop in facts.body.placed(Loop) if loop.statement.carries]
    return [loop for loop in carrying if not kinds or loop.statement.kind in kinds]


def has_loop_that(test: LoopTest, *kinds: LoopKind) -> Callable[[Facts], bool]:
    return lambda facts: any(map(test, carrying_loops(facts, *kinds)))


def is_nested(loop: Placed[Loop]) -> bool:
    return "loop" in loop.places


def _takes_another_carry(carry: Carry, loop: Loop) -> bool:
    return carry.next != carry.name and carry.next in loop.locals


def swaps(loop: Placed[Loop]) -> bool:
    carries = loop.statement.carries
    return len(carries) == 2 and any(_takes_another_carry(carry, loop.statement) for carry in carries)


def rotates(loop: Placed[Loop]) -> bool:
    carries = loop.statement.carries
    return len(carries) > 2 and any(_takes_another_carry(carry, loop.statement) for carry in carries)


def passes_a_value_through(loop: Placed[Loop]) -> bool:
    """Says whether a carry keeps its value, or takes one from outside the loop."""
    inside = {*loop.statement.locals, *defined_names(loop.statement.body)}
    return any(carry.next == carry.name or carry.next not in inside for carry in loop.statement.carries)


def reads_init_inside(loop: Placed[Loop]) -> bool:
    uses = use_counts(loop.statement.body)
    return any(uses[carry.init] for carry in loop.statement.carries)


def reads_init_after(loop: Placed[Loop]) -> bool:
    later = {*use_counts(loop.after), *_yielded_by_block(loop)}
    return any(carry.init in later for carry in loop.statement.carries)


def _yielded_by_block(loop: Placed[Loop]) -> list[str]:
    outer = loop.around[-1] if loop.around else None
    if isinstance(outer, Loop):
        return [carry.next for carry in outer.carries]
    if isinstance(outer, If):
        return [merge.then if loop.block is outer.then else merge.orelse for merge in outer.merges]
    return []


def reuses_init(loop: Placed[Loop]) -> bool:
    return reads_init_inside(loop) or reads_init_after(loop)
