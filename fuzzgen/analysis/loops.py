"""Checks on a loop with carried values, used to recognise features and known bugs."""

from collections.abc import Callable

from fuzzgen.analysis.facts import Facts, Placed
from fuzzgen.ir.nodes import Carry, If, Loop, LoopKind
from fuzzgen.ir.walk import defined_names, use_counts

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


def turns_unchanged_values(loop: Placed[Loop]) -> bool:
    """Says whether a carry takes another's value, which itself takes that of another."""
    turning = {carry.name: carry for carry in loop.statement.carries if _takes_another_carry(carry, loop.statement)}
    return any(carry.next in turning for carry in turning.values())


def passes_a_value_through(loop: Placed[Loop]) -> bool:
    """Says whether a carry keeps its value, or takes one from outside the loop."""
    inside = {*loop.statement.locals, *defined_names(loop.statement.body)}
    return any(carry.next == carry.name or carry.next not in inside for carry in loop.statement.carries)


def reads_init_inside(loop: Placed[Loop]) -> bool:
    uses = use_counts(loop.statement.body)
    return any(uses[carry.init] for carry in loop.statement.carries)


def reads_init_after(loop: Placed[Loop]) -> bool:
    later = {*use_counts(loop.after), *_handed_on_by_block(loop)}
    return any(carry.init in later for carry in loop.statement.carries)


def _handed_on_by_block(loop: Placed[Loop]) -> list[str]:
    outer = loop.around[-1] if loop.around else None
    if isinstance(outer, Loop):
        return [carry.next for carry in outer.carries]
    if isinstance(outer, If):
        return [merge.then if loop.block is outer.then else merge.orelse for merge in outer.merges]
    return []


def reuses_init(loop: Placed[Loop]) -> bool:
    return reads_init_inside(loop) or reads_init_after(loop)


def shares_init(loop: Placed[Loop]) -> bool:
    carries = loop.statement.carries
    return len({carry.init for carry in carries}) < len(carries)


def shares_next(loop: Placed[Loop]) -> bool:
    carries = loop.statement.carries
    return len({carry.next for carry in carries}) < len(carries)


def reads_carry_after_its_next(loop: Placed[Loop]) -> bool:
    """Says whether a carry's old value is still read once its next value is made."""
    body = loop.statement.body
    for carry in loop.statement.carries:
        for position, statement in enumerate(body):
            if carry.next in statement.results and use_counts(body[position + 1 :])[carry.name]:
                return True
    return False


def jumps_with(kind: str, *, new_values: bool) -> LoopTest:
    """Returns the test for a jump of that kind that does, or does not, give the carries new values."""

    def test(loop: Placed[Loop]) -> bool:
        unchanged = tuple(carry.name for carry in loop.statement.carries)
        return any(jump.kind == kind and (jump.values != unchanged) == new_values for jump in loop.statement.jumps)

    return test
