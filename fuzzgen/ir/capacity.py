"""How much on-chip memory a kernel's live tiles need."""

from collections import Counter
from collections.abc import Mapping

from fuzzgen.ir.nodes import Apply, Block, Loop
from fuzzgen.ir.rules import Form
from fuzzgen.ir.types import Space, Tile, Type
from fuzzgen.ir.walk import blocks, defined, operands, use_counts, walk

PIPELINE_STAGES = 2


def peak_bytes(block: Block, types: Mapping[str, Type], forms: Mapping[str, Form], space: Space) -> int:
    """An upper bound: a value lives from its statement to the last one that reads it or a view of it."""

    def size(name: str) -> int:
        tile = types[name]
        return tile.bytes if isinstance(tile, Tile) and tile.space is space else 0

    last: dict[str, int] = {}
    for position, statement in enumerate(block):
        last |= dict.fromkeys(use_counts((statement,)) if blocks(statement) else operands(statement), position)
    for statement in reversed(list(walk(block))):
        if isinstance(statement, Apply) and forms[statement.op].view and statement.name in last:
            last[statement.args[0]] = max(last[statement.args[0]], last[statement.name])

    freed: Counter[int] = Counter()
    live = peak = 0
    for position, statement in enumerate(block):
        for name in defined(statement):
            live += size(name)
            # What no statement of the block reads is yielded at its end.
            freed[last.get(name, len(block))] += size(name)
        inner = sum(peak_bytes(each, types, forms, space) for each in blocks(statement))
        if isinstance(statement, Loop) and statement.kind == "pipeline":
            inner *= PIPELINE_STAGES
        peak = max(peak, live + inner)
        live -= freed[position]
    return peak
