"""Finds which names a piece of source reads and binds."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

LOOPS = (ast.For, ast.While)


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
    if not hasattr(statement, "body"):
        return [statement]
    return [each for each in ast.iter_child_nodes(statement) if not isinstance(each, ast.stmt)]


class _Names(NamedTuple):
    mentions: list[ast.Name]
    reads: set[str]
    binds: set[str]


def _names_in(node: ast.AST) -> _Names:
    """Trees are never changed, so the answer is kept in the node."""
    kept = vars(node)
    if "names_in" not in kept:
        kept["names_in"] = _find_names(node)
    names: _Names = kept["names_in"]
    return names


def _find_names(node: ast.AST) -> _Names:
    """Most of the time of a rewrite goes here, so the commonest nodes come first, and `ast.walk` is not used."""
    found, read, bound, pending = list[ast.Name](), set[str](), set[str](), [node]
    for each in pending:
        if type(each) is ast.Name:
            found.append(each)
            (read if type(each.ctx) is ast.Load else bound).add(each.id)
        elif type(each) is ast.Attribute:
            pending.append(each.value)
        elif type(each) is ast.List:
            pending += each.elts
        elif type(each) is ast.Call:
            pending += (each.func, *each.args, *(keyword.value for keyword in each.keywords))
        elif isinstance(each, ast.stmt) and each is not node:
            inner = _names_in(each)
            found += inner.mentions
            read |= inner.reads
            bound |= inner.binds
        elif type(each) is not ast.Constant:
            pending += ast.iter_child_nodes(each)
            if isinstance(each, ast.Subscript) and isinstance(each.ctx, ast.Store):
                bound.add(_dotted(each.value))
            elif isinstance(each, ast.AugAssign):
                read.add(_dotted(each.target))
    return _Names(found, read, bound)


def mentions(nodes: Iterable[ast.AST]) -> list[ast.Name]:
    return [each for node in nodes for each in _names_in(node).mentions]


def reads(*nodes: ast.AST) -> set[str]:
    return set[str]().union(*[_names_in(node).reads for node in nodes])


def binds(*nodes: ast.AST) -> set[str]:
    """`x[0:8] = v` counts as binding `x`, as it does in pl."""
    return set[str]().union(*[_names_in(node).binds for node in nodes])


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
