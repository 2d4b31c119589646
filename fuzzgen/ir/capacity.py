"""How much on-chip memory a kernel's live tiles need."""

from collections import Counter
from collections.abc import Mapping

from fuzzgen.ir.limits import Form
from fuzzgen.ir.nodes import Apply, Block, Loop
from fuzzgen.ir.types import Space, Tile, Type
from fuzzgen.ir.walk import find, walk


def peak_bytes(block: Block, types: Mapping[str, Type], forms: Mapping[str, Form], space: Space) -> int:
    """Returns an upper bound: a value lives from its statement to the last one that reads it or a view of it."""
    last_use = _last_uses(block, forms)
    freed_after: Counter[int] = Counter()
    live = peak = 0
    for position, statement in enumerate(block):
        for name in statement.results:
            tile = types[name]
            if isinstance(tile, Tile) and tile.space is space:
                live += tile.bytes
                # What no statement of the block reads is yielded at its end.
                freed_after[last_use.get(name, len(block))] += tile.bytes
        inner = sum(peak_bytes(each, types, forms, space) for each in statement.blocks)
        if isinstance(statement, Loop) and statement.kind == "pipeline":
            inner *= statement.stages
        peak = max(peak, live + inner)
        live -= freed_after[position]
    return peak


def _last_uses(block: Block, forms: Mapping[str, Form]) -> dict[str, int]:
    """Returns the position of the last statement that needs each value's memory."""
    last = {name: position for position, outer in enumerate(block) for each in walk((outer,)) for name in each.operands}
    for node in reversed(find(block, Apply)):
        if forms[node.op].view and node.name in last:
            last[node.args[0]] = max(last[node.args[0]], last[node.name])
    return last
