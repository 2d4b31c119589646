"""Undoes what a pass did to the order of statements, and keeps the rest of its work.

A pass that schedules statements often cannot be left out, since it also lowers something.
"""

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from pypto import ir

_Key = tuple[str, int, str]
_Orders = dict[tuple[_Key, ...], list[_Key]]
"""The order of each block, by its sorted statements."""


def restorer_of_order(before: Any, after: Any) -> Callable[[Any], Any] | None:
    """Returns a transform that gives a program's blocks the order that they had before. None if no block changed."""
    old, new = _orders(before), _orders(after)
    if all(old.get(block, order) == order for block, order in new.items()):
        return None
    return lambda program: _with_blocks(program, lambda block: _in_order(block, old))


def _key(statement: Any) -> _Key:
    value = getattr(statement, "value", None) or getattr(statement, "expr", None)
    name = getattr(getattr(statement, "var", None), "name_hint", "") or getattr(getattr(value, "op", None), "name", "")
    return type(statement).__name__, statement.span.begin_line, name


def _orders(program: Any) -> _Orders:
    orders: _Orders = {}

    def note(block: list[Any]) -> list[Any]:
        keys = list(map(_key, block))
        orders[tuple(sorted(keys))] = keys
        return block

    _with_blocks(program, note)
    return orders


def _in_order(block: list[Any], orders: _Orders) -> list[Any]:
    """Copies of one statement have one key, and keep their order among themselves."""
    copies = defaultdict[_Key, deque[Any]](deque)
    for statement in block:
        copies[_key(statement)].append(statement)
    order = orders.get(tuple(sorted(map(_key, block))))
    return [copies[key].popleft() for key in order] if order else block


def _with_blocks(program: Any, change: Callable[[list[Any]], list[Any]]) -> Any:
    class Mutator(ir.IRMutator):  # type: ignore[misc]
        def visit_seq_stmts(self, block: Any) -> Any:
            # The bindings do not call an override again on the same object while it runs.
            return ir.SeqStmts(change([Mutator().visit_stmt(each) for each in block.stmts]), block.span)

    return Mutator().visit_program(program)
