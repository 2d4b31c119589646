"""Chooses which values share a name, so that a loop reads `total = pl.add(total, x)` as a person writes it.

Only values that the IR hands on without another use are merged. A second name in the IR stays a second name.
"""

from collections import Counter
from collections.abc import Callable

from fuzzgen.ir.nodes import Apply, Block, Carry, If, Jump, Load, Loop
from fuzzgen.ir.walk import blocks, defined, rename, use_counts


def share_names(body: Block, rebinds: Callable[[Loop | If], bool]) -> Block:
    """The result is no longer SSA. `rebinds` says which statements hand values on by assigning to a name."""
    uses = use_counts(body)
    names: dict[str, str] = {}

    def visit(block: Block) -> None:
        made = {each.name for each in block if isinstance(each, Apply | Load) and uses[each.name] == 1}
        for statement in block:
            if isinstance(statement, Loop) and rebinds(statement):
                for carry in statement.carries:
                    names[carry.result] = carry.name
                    if carry.init in made:
                        names[carry.init] = carry.name
                    if _updates_in_place(statement, carry, uses, rebinds):
                        names[carry.next] = carry.name
            elif isinstance(statement, If) and rebinds(statement) and len(statement.merges) == 1:
                merge, last = statement.merges[0], statement.then[-1:]
                if last and isinstance(last[0], Apply) and last[0].name == merge.then and uses[merge.then] == 1:
                    names[merge.then] = names.get(merge.name, merge.name)
            for inner in blocks(statement):
                visit(inner)

    visit(body)
    return rename(body, names) if names else body


def _updates_in_place(loop: Loop, carry: Carry, uses: Counter[str], rebinds: Callable[[Loop | If], bool]) -> bool:
    """Whether the carry's old value is dead once its next one is made."""
    place = next((n for n, each in enumerate(loop.body) if carry.next in defined(each)), None)
    if place is None or uses[carry.next] > 1 or any(other.next == carry.name for other in loop.carries):
        return False
    maker, rest = loop.body[place], loop.body[place + 1 :]
    if use_counts(rest)[carry.name] or any(isinstance(each, Jump) for each in rest):
        return False
    if isinstance(maker, If):
        return rebinds(maker) and [merge.orelse for merge in maker.merges] == [carry.name]
    return isinstance(maker, Apply | Load)
