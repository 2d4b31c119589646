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

    sizes = {
        name: tile.bytes
        for statement in block
        for name in defined(statement)
        if isinstance(tile := types[name], Tile) and tile.space is space
    }
    last: dict[str, int] = {}
    for position, statement in enumerate(block):
        for name in use_counts((statement,)) if blocks(statement) else operands(statement):
            last[name] = position
    for statement in reversed(list(walk(block))):
        if isinstance(statement, Apply) and forms[statement.op].view and statement.name in last:
            last[statement.args[0]] = max(last[statement.args[0]], last[statement.name])

    freed: Counter[int] = Counter()
    live = peak = 0
    for position, statement in enumerate(block):
        for name in defined(statement):
            live += sizes.get(name, 0)
            # What no statement of the block reads is yielded at its end.
            freed[last.get(name, len(block))] += sizes.get(name, 0)
        inner = sum(peak_bytes(each, types, forms, space) for each in blocks(statement))
        if isinstance(statement, Loop) and statement.kind == "pipeline":
            inner *= PIPELINE_STAGES
        peak = max(peak, live + inner)
        live -= freed[position]
    return peak
