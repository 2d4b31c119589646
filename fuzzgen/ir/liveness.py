"""Removes the statements, and the values handed into and out of blocks, that no effect needs."""

from collections.abc import Sequence
from dataclasses import replace

from fuzzgen.ir.nodes import Block, Jump, Statement
from fuzzgen.ir.parts import Node
from fuzzgen.ir.walk import use_counts, walk


def without_dead_code(block: Block, live: set[str], carried: Sequence[bool] = ()) -> Block:
    """`live` has the names that are needed after the block, and gains those that the block needs.

    In the body of a loop, `carried` says which of its carries stay.
    """
    kept: list[Statement] = []
    for statement in reversed(block):
        if statement.blocks:
            statement = _pruned(statement, live)
        elif isinstance(statement, Jump):
            values = (value for value, stays in zip(statement.values, carried, strict=False) if stays)
            statement = replace(statement, values=tuple(values))
        if _is_needed(statement, live):
            live.update(statement.uses)
            kept.append(statement)
    return tuple(reversed(kept))


def with_dead_code(block: Block, live: set[str]) -> Block:
    """Removes nothing. `live` gains the names that the block uses."""
    live.update(use_counts(block))
    return block


def _is_needed(statement: Statement, live: set[str]) -> bool:
    """A statement with neither results nor an effect, such as a jump, stays as long as its block does."""
    if not statement.results and not statement.blocks:
        return True
    return not live.isdisjoint(statement.results) or any(each.has_effect for each in walk((statement,)))


def _pruned(compound: Statement, live: set[str]) -> Statement:
    """A link that stays may make another one needed, so this goes on until no more do."""
    staying: set[Node] = {link for link in compound.links if not live.isdisjoint(link.results)}
    while True:
        inside = {name for link in staying for name in link.operands}
        carried = [link in staying for link in compound.links]
        blocks = [without_dead_code(block, inside, carried) for block in compound.blocks]
        needed_inside = {link for link in compound.links if not inside.isdisjoint(link.locals)}
        if needed_inside <= staying:
            break
        staying |= needed_inside
    pruned = compound.with_blocks(blocks).with_links(staying.__contains__)
    if _is_needed(pruned, live):
        live |= inside
    return pruned
