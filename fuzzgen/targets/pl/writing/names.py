"""Chooses which values share a name, so that a loop reads `total = pl.add(total, x)` as a person writes it.

Only values that the IR yields without another use are merged. An alias in the IR stays an alias.
"""

from collections import Counter
from collections.abc import Callable

from fuzzgen.ir.nodes import Apply, Block, Carry, If, Jump, Load, Loop
from fuzzgen.ir.walk import rename, use_counts

Rebinds = Callable[[Loop | If], bool]
"""Whether a statement yields values by assigning to a name."""


def share_names(body: Block, rebinds: Rebinds) -> Block:
    """The result is no longer SSA."""
    uses = use_counts(body)
    names: dict[str, str] = {}

    def share_with_carries(loop: Loop, block: Block) -> None:
        used_once = {each.name for each in block if isinstance(each, Apply | Load) and uses[each.name] == 1}
        for carry in loop.carries:
            names[carry.result] = carry.name
            if carry.init in used_once:
                names[carry.init] = carry.name
            if _updates_in_place(loop, carry, uses, rebinds):
                names[carry.next] = carry.name
            if any(
                isinstance(each, Apply) and (each.name, each.op) == (carry.init, "empty_accumulator") for each in block
            ):
                names.update(dict.fromkeys(_given_in_both_arms(loop, carry), carry.name))

    def share_with_result(branch: If) -> None:
        if len(branch.merges) == 1 and branch.then:
            merge, last = branch.merges[0], branch.then[-1]
            if isinstance(last, Apply) and last.name == merge.then and uses[merge.then] == 1:
                names[merge.then] = names.get(merge.name, merge.name)

    def visit(block: Block) -> None:
        for statement in block:
            if isinstance(statement, Loop) and rebinds(statement):
                share_with_carries(statement, block)
            elif isinstance(statement, If) and rebinds(statement):
                share_with_result(statement)
            for inner in statement.blocks:
                visit(inner)

    visit(body)
    return rename(body, names)


def _given_in_both_arms(loop: Loop, carry: Carry) -> list[str]:
    """Returns the carry's next value, if a branch gives it, and what each arm ends with."""
    for branch in (each for each in loop.body if isinstance(each, If) and each.results == (carry.next,)):
        (merge,) = branch.merges
        if [each.results for arm in branch.blocks for each in arm[-1:]] == [(merge.then,), (merge.orelse,)]:
            return [merge.name, merge.then, merge.orelse]
    return []


def _updates_in_place(loop: Loop, carry: Carry, uses: Counter[str], rebinds: Rebinds) -> bool:
    """Says whether the carry's old value is dead once its next one is made."""
    position = next((position for position, each in enumerate(loop.body) if carry.next in each.results), None)
    if position is None or uses[carry.next] > 1 or any(other.next == carry.name for other in loop.carries):
        return False
    maker, rest = loop.body[position], loop.body[position + 1 :]
    if use_counts(rest)[carry.name] or any(isinstance(each, Jump) for each in rest):
        return False
    if isinstance(maker, If):
        return rebinds(maker) and [merge.orelse for merge in maker.merges] == [carry.name]
    return isinstance(maker, Apply | Load)
