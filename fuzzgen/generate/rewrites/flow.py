"""Finds which names a piece of source reads and binds."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

LOOPS = (ast.For, ast.While)
_CACHED_NODES = 1 << 12


def called(node: ast.AST | None) -> str:
    """Returns the dotted name that a call calls, such as `pl.tile.add`, and "" for anything else."""
    return _dotted(node.func) if isinstance(node, ast.Call) else ""


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def bodies(statement: ast.stmt) -> list[list[ast.stmt]]:
    return [body for field in ("body", "orelse") if (body := getattr(statement, field, None))]


def head(statement: ast.stmt) -> list[ast.AST]:
    """Returns the parts of a statement that are not in its blocks."""
    return [each for each in ast.iter_child_nodes(statement) if not isinstance(each, ast.stmt)]


class _Names(NamedTuple):
    mentions: tuple[ast.Name, ...]
    reads: frozenset[str]
    binds: frozenset[str]


@lru_cache(_CACHED_NODES)
def _names_in(node: ast.AST) -> _Names:
    """Trees are never changed, so the answer is kept."""
    found, read, bound = list[ast.Name](), set[str](), set[str]()
    for each in ast.walk(node):
        if isinstance(each, ast.Name):
            found.append(each)
            (read if isinstance(each.ctx, ast.Load) else bound).add(each.id)
        elif isinstance(each, ast.Subscript) and isinstance(each.ctx, ast.Store):
            bound.add(_dotted(each.value))
        elif isinstance(each, ast.AugAssign):
            read.add(_dotted(each.target))
    return _Names(tuple(found), frozenset(read), frozenset(bound))


def mentions(nodes: Iterable[ast.AST]) -> list[ast.Name]:
    return [each for node in nodes for each in _names_in(node).mentions]


def reads(*nodes: ast.AST) -> set[str]:
    return {name for node in nodes for name in _names_in(node).reads}


def binds(*nodes: ast.AST) -> set[str]:
    """`x[0:8] = v` counts as binding `x`, as it does in pl."""
    return {name for node in nodes for name in _names_in(node).binds}


def statements(block: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """Yields the statements at any depth, in the order of their lines."""
    for statement in block:
        yield statement
        for body in bodies(statement):
            yield from statements(body)


def assignment(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    """Returns the name and the value of `name = value`, with or without an annotation."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            return name, value
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
            return name, value
    return None


def is_yield(statement: ast.stmt) -> bool:
    return called(getattr(statement, "value", None)).endswith(".yield_")


def inputs_and_definitions(block: Sequence[ast.stmt]) -> tuple[set[str], set[str]]:
    """Returns the names that the block may read before it binds them, and those that it binds on every path."""
    inputs: set[str] = set()
    defined: set[str] = set()
    for statement in block:
        parts = head(statement)
        own = binds(*parts)
        inner = [inputs_and_definitions(body) for body in bodies(statement)]
        inputs |= reads(*parts).union(*(read - own for read, _ in inner)) - defined
        if isinstance(statement, LOOPS):
            defined |= binds(*filter(is_yield, statement.body))
        elif isinstance(statement, ast.If):
            defined |= inner[0][1] & inner[1][1] if statement.orelse else set()
        else:
            defined |= own.union(*(bound for _, bound in inner))
    return inputs, defined


def leaves(statement: ast.stmt, in_loop: bool = False) -> bool:
    """Says whether control may leave the statement other than at its end."""
    if isinstance(statement, ast.Break | ast.Continue):
        return not in_loop
    inner = (each for body in bodies(statement) for each in body)
    return isinstance(statement, ast.Return) or any(
        leaves(each, in_loop or isinstance(statement, LOOPS)) for each in inner
    )
