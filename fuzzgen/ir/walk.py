"""Visits and rewrites the statements of a block, whatever their kind."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import TypeVar

from fuzzgen.ir.case import Case
from fuzzgen.ir.index import Index
from fuzzgen.ir.nodes import Block, Statement

S = TypeVar("S", bound=Statement)


def walk(block: Block) -> list[Statement]:
    """Returns every statement, in the order of the text."""
    statements: list[Statement] = []
    for statement in block:
        statements.append(statement)
        statements += statement.inside
    return statements


def find(block: Block, kind: type[S]) -> list[S]:
    return [statement for statement in walk(block) if isinstance(statement, kind)]


def statement_count(case: Case) -> int:
    return sum(len(walk(body)) for body in case.bodies)


def use_counts(block: Block) -> Counter[str]:
    """Returns how often each name is used."""
    return Counter([name for statement in walk(block) for name in statement.uses])


def defined_names(block: Block) -> list[str]:
    return [name for statement in walk(block) for name in (*statement.locals, *statement.results)]


def tensors_read(block: Block) -> set[str]:
    return {name for statement in walk(block) for name in statement.sources}


def tensors_written(block: Block) -> set[str]:
    return {name for statement in walk(block) for name in statement.destinations}


def rename(block: Block, names: Mapping[str, Index]) -> Block:
    """Returns the block with names replaced wherever they are used or defined."""
    if not names:
        return block
    return tuple(statement.renamed(names) for statement in block)


def rewrite(block: Block, change: Callable[[Statement], Statement | None]) -> Block:
    """Returns the block with `change` applied to every statement, inner ones first. None drops the statement."""
    changed = (change(each.with_blocks([rewrite(inner, change) for inner in each.blocks])) for each in block)
    return tuple(statement for statement in changed if statement is not None)
