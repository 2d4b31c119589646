"""The base class of IR nodes, and the field types that mark results, operands, expressions and blocks.

Walking, renaming and the reducer's edits use only these parts, so they work for a new node without a change.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeAlias, TypeVar, get_args, get_origin, get_type_hints

from fuzzgen.ir.index import Condition, Index, Scalar, substitute_in, variables

if TYPE_CHECKING:
    from fuzzgen.ir.nodes import Block, Statement

N = TypeVar("N", bound="Node")


class Part(IntEnum):
    RESULT = auto()
    """A name that later statements of the same block can use."""
    LOCAL = auto()
    """A name that only the node's own blocks can use."""
    OPERAND = auto()
    """The name of a value or a kernel that the node uses."""
    SOURCE = auto()
    """The name of a tensor that the node reads."""
    DESTINATION = auto()
    """The name of a tensor that the node writes."""
    EXPRESSION = auto()
    BLOCK = auto()
    LINK = auto()
    """A smaller node that takes one value into or out of the node's blocks."""
    DETAIL = auto()
    """Holds no name."""


Result: TypeAlias = Annotated[str, Part.RESULT]
Local: TypeAlias = Annotated[str, Part.LOCAL]
Operand: TypeAlias = Annotated[str, Part.OPERAND]
Operands: TypeAlias = Annotated[tuple[str, ...], Part.OPERAND]
Source: TypeAlias = Annotated[str, Part.SOURCE]
Destination: TypeAlias = Annotated[str, Part.DESTINATION]
Expression: TypeAlias = Annotated[Index, Part.EXPRESSION]
Expressions: TypeAlias = Annotated[tuple[Index, ...], Part.EXPRESSION]
Test: TypeAlias = Annotated[Condition, Part.EXPRESSION]


@dataclass(frozen=True)
class Node:
    """A node never changes, so it works out each of its parts once."""

    has_effect: ClassVar[bool] = False
    """The node is needed even if nothing uses its results."""

    @cached_property
    def results(self) -> tuple[str, ...]:
        return self._gather(Part.RESULT)

    @cached_property
    def locals(self) -> tuple[str, ...]:
        return self._gather(Part.LOCAL)

    @cached_property
    def operands(self) -> tuple[str, ...]:
        """Returns those of the node itself, not of the statements in its blocks."""
        return self._gather(Part.OPERAND)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        return self._gather(Part.SOURCE)

    @cached_property
    def destinations(self) -> tuple[str, ...]:
        return self._gather(Part.DESTINATION)

    @cached_property
    def expressions(self) -> tuple[Scalar | Condition, ...]:
        return self._gather(Part.EXPRESSION)

    @cached_property
    def uses(self) -> list[str]:
        """Returns every name that the node itself needs: operands, tensors, and the scalars in its expressions."""
        names = [*self.operands, *self.sources, *self.destinations]
        for expression in self.expressions:
            names += variables(expression)
        return names

    @cached_property
    def blocks(self) -> Sequence[Block]:
        return [getattr(self, name) for name in _LAYOUTS[type(self)][Part.BLOCK]]

    @cached_property
    def links(self) -> tuple[Node, ...]:
        return tuple(link for name in _LAYOUTS[type(self)][Part.LINK] for link in getattr(self, name))

    @cached_property
    def inside(self) -> list[Statement]:
        """Returns the statements of its blocks at every depth, in the order of the text."""
        return [each for block in self.blocks for outer in block for each in (outer, *outer.inside)]

    def with_blocks(self: N, blocks: Sequence[Block]) -> N:
        changes: dict[str, Any] = dict(zip(_LAYOUTS[type(self)][Part.BLOCK], blocks, strict=True))
        return replace(self, **changes) if changes else self

    def with_links(self: N, keep: Callable[[Node], bool]) -> N:
        """Returns the node with only the links that `keep` accepts."""
        names = _LAYOUTS[type(self)][Part.LINK]
        changes: dict[str, Any] = {name: tuple(filter(keep, getattr(self, name))) for name in names}
        return replace(self, **changes) if changes else self

    def with_expression(self: N, position: int, new: Scalar | Condition) -> N:
        """Returns the node with one of its `expressions` replaced."""
        for name in _LAYOUTS[type(self)][Part.EXPRESSION]:
            value = getattr(self, name)
            held = _as_tuple(value)
            if position < len(held):
                changed = (*held[:position], new, *held[position + 1 :])
                changes: dict[str, Any] = {name: changed if isinstance(value, tuple) else new}
                return replace(self, **changes)
            position -= len(held)
        raise IndexError(position)

    def renamed(self: N, names: Mapping[str, Index]) -> N:
        """Returns the node with names replaced wherever they are used or defined.

        A scalar's name may become an expression.
        """
        changes: dict[str, Any] = {}
        for part, field_names in _LAYOUTS[type(self)].items():
            if part is not Part.DETAIL:
                changes |= {name: _renamed(getattr(self, name), part, names) for name in field_names}
        return replace(self, **changes)

    def _gather(self, part: Part) -> tuple[Any, ...]:
        layout = _LAYOUTS[type(self)]
        found: tuple[Any, ...] = ()
        for name in layout[part]:
            found += _as_tuple(getattr(self, name))
        for name in layout[Part.LINK]:
            for link in getattr(self, name):
                found += link._gather(part)
        return found


def _as_tuple(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return value if type(value) is tuple else (value,)


def _renamed(value: Any, part: Part, names: Mapping[str, Index]) -> Any:
    if value is None:
        return None
    if isinstance(value, tuple):
        return tuple(_renamed(each, part, names) for each in value)
    if isinstance(value, Node):
        return value.renamed(names)
    if part is Part.EXPRESSION:
        return substitute_in(value, names)
    return str(names.get(value, value))


def _layout_of(node: type[Node]) -> dict[Part, list[str]]:
    """Returns the names of the node's fields, by the part that they play."""
    hints = get_type_hints(node, include_extras=True)
    layout: dict[Part, list[str]] = {part: [] for part in Part}
    for field in fields(node):
        hint = hints[field.name]
        if get_origin(hint) is Annotated:
            layout[hint.__metadata__[0]].append(field.name)
        elif _may_hold_a_name(hint):
            raise TypeError(f"{node.__name__}.{field.name} may hold a name, so its type must say which part it plays")
    return layout


class _Layouts(dict[type[Node], dict[Part, list[str]]]):
    def __missing__(self, node: type[Node]) -> dict[Part, list[str]]:
        return self.setdefault(node, _layout_of(node))


_LAYOUTS = _Layouts()


def _may_hold_a_name(hint: Any) -> bool:
    if hint in (str, Condition) or (get_origin(hint) is None and isinstance(hint, type) and issubclass(hint, Node)):
        return True
    return any(map(_may_hold_a_name, get_args(hint)))
