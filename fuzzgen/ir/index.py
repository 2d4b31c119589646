"""Integer expressions over loop indices and runtime scalars: offsets, bounds and conditions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

Operator = Literal["+", "-", "*", "//", "%", "<<", ">>", "min", "max"]
Relation = Literal["<", "<=", ">", ">=", "==", "!="]
RELATIONS: tuple[Relation, ...] = get_args(Relation)


@dataclass(frozen=True, slots=True)
class Arith:
    """`//` and `%` round towards minus infinity, as in Python."""

    op: Operator
    left: Index
    right: Index


Index: TypeAlias = int | str | Arith
"""A constant, the name of a scalar, or arithmetic on those."""

Scalar: TypeAlias = float | Index


@dataclass(frozen=True, slots=True)
class Condition:
    """A relation between two indices, or `and` or `or` between two conditions."""

    op: Relation | Literal["and", "or"]
    left: Index | Condition
    right: Index | Condition

    @property
    def is_compound(self) -> bool:
        return self.op in ("and", "or")


_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "min": min,
    "max": max,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "and": operator.and_,
    "or": operator.or_,
}
_PRECEDENCE = {"or": 0, "and": 1, "<<": 3, ">>": 3, "+": 4, "-": 4, "*": 5, "//": 5, "%": 5}
_OF_A_RELATION = 2
SHIFTS = range(8)
"""The distances by which an index may be shifted."""


def arith(op: Operator, left: Index, right: Index) -> Index:
    """Returns `left op right`, with constants folded, and without operations that change nothing."""
    if isinstance(left, int) and isinstance(right, int) and _can_fold(op, right):
        return _FUNCTIONS[op](left, right)
    if (op, right) in (("+", 0), ("-", 0), ("*", 1), ("//", 1)):
        return left
    if (op, left) in (("+", 0), ("*", 1)):
        return right
    if op == "*" and 0 in (left, right):
        return 0
    return Arith(op, left, right)


def _can_fold(op: Operator, right: int) -> bool:
    if op in ("<<", ">>"):
        return right in SHIFTS
    return right != 0 or op not in ("//", "%")


def value_of(index: Index | Condition, scalars: Mapping[str, float]) -> int:
    if isinstance(index, int):
        return index
    if isinstance(index, str):
        return int(scalars[index])
    return _FUNCTIONS[index.op](value_of(index.left, scalars), value_of(index.right, scalars))


def subexpressions(index: Scalar | Condition) -> Iterator[Scalar | Condition]:
    """Yields the expression and everything inside it."""
    yield index
    if isinstance(index, Arith | Condition):
        yield from subexpressions(index.left)
        yield from subexpressions(index.right)


def variables(index: Scalar | Condition) -> list[str]:
    if isinstance(index, Arith | Condition):
        return variables(index.left) + variables(index.right)
    return [index] if isinstance(index, str) else []


def substitute(index: Index, values: Mapping[str, Index]) -> Index:
    if isinstance(index, Arith):
        return arith(index.op, substitute(index.left, values), substitute(index.right, values))
    return values.get(index, index) if isinstance(index, str) else index


def substitute_in(expression: Scalar | Condition, values: Mapping[str, Index]) -> Scalar | Condition:
    return expression if isinstance(expression, float) else _substitute_in_side(expression, values)


def _substitute_in_side(side: Index | Condition, values: Mapping[str, Index]) -> Index | Condition:
    if isinstance(side, Condition):
        return Condition(side.op, _substitute_in_side(side.left, values), _substitute_in_side(side.right, values))
    return substitute(side, values)


def spell(index: Scalar | Condition, namespace: str = "", outer: int = 0) -> str:
    """Writes it as Python.

    `namespace` goes before `min` and `max`. `outer` is the precedence of the operator around it.
    """
    if not isinstance(index, Arith | Condition):
        return str(index)
    if index.op in ("min", "max"):
        return f"{namespace}{index.op}({spell(index.left, namespace)}, {spell(index.right, namespace)})"
    level = _PRECEDENCE.get(index.op, _OF_A_RELATION)
    text = f"{spell(index.left, namespace, level)} {index.op} {spell(index.right, namespace, level + 1)}"
    return f"({text})" if level < outer else text
