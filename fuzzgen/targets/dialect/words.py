"""The words of a compiler's language that a piece of source uses."""

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

_WORD = re.compile(r'(\w+(?:\.\w+)*)(?:\((\w+)=(?:"([^"]*)")?\))?')
_PLACEHOLDER = re.compile(r"\{[^{}]*\}")


class Word(NamedTuple):
    """`pl.cast`, its keyword `pl.cast(mode=)`, or a string that the keyword takes, `pl.cast(mode="rint")`."""

    name: str
    keyword: str = ""
    value: str = ""

    def __str__(self) -> str:
        quoted = f'"{self.value}"' if self.value else ""
        return f"{self.name}({self.keyword}={quoted})" if self.keyword else self.name

    @classmethod
    def parse(cls, text: str) -> "Word | None":
        found = _WORD.fullmatch(text)
        return cls(*found.groups("")) if found else None

    @property
    def last_part(self) -> str:
        return self.value or self.keyword or self.name.rpartition(".")[2]


@dataclass(frozen=True)
class Use:
    """A dotted name in the source, with the arguments that it is called with, if it is called."""

    name: str
    positional: int | None = None
    keywords: tuple[str, ...] = ()
    values: tuple[tuple[str, str], ...] = ()

    @property
    def words(self) -> list[Word]:
        keywords = (Word(self.name, keyword) for keyword in self.keywords)
        return [Word(self.name), *keywords, *(Word(self.name, *each) for each in self.values)]


def dotted(node: ast.AST) -> str:
    """Empty unless the node is a name or a chain of attributes on one."""
    if isinstance(node, ast.Attribute):
        return f"{owner}.{node.attr}" if (owner := dotted(node.value)) else ""
    return node.id if isinstance(node, ast.Name) else ""


def strings_of(node: ast.expr) -> list[ast.Constant]:
    """The strings that a keyword is given: its value, or the keys of a dictionary."""
    candidates = node.keys if isinstance(node, ast.Dict) else [node]
    return [each for each in candidates if isinstance(each, ast.Constant) and isinstance(each.value, str)]


def uses_in(source: str, roots: Collection[str]) -> list[Use]:
    """Of the names that start with one of `roots`. Source that does not parse has none."""
    try:
        found = list(_uses(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return []
    return list(dict.fromkeys(use for use in found if use.name.partition(".")[0] in roots))


@cache
def uses_in_row(row: str, roots: tuple[str, ...]) -> list[Use]:
    """For the text of a row of a spelling table."""
    return uses_in(without_placeholders(row), roots)


def without_placeholders(row: str) -> str:
    return _PLACEHOLDER.sub("x", row)


def _uses(tree: ast.AST) -> Iterator[Use]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Call) and (name := dotted(node.func)):
            keywords = [each for each in node.keywords if each.arg]
            values = tuple((str(each.arg), str(text.value)) for each in keywords for text in strings_of(each.value))
            yield Use(name, len(node.args), tuple(str(each.arg) for each in keywords), values)
            waiting += [*node.args, *node.keywords]
        elif isinstance(node, ast.Attribute) and (name := dotted(node)):
            yield Use(name)
        else:
            waiting += ast.iter_child_nodes(node)
