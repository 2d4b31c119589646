"""Python code as a tree. Lowering builds it from the IR, and templates/code.py.j2 prints it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias


@dataclass(frozen=True)
class Line:
    """A simple statement."""

    text: str


@dataclass(frozen=True)
class Suite:
    """A compound statement. Its text is the header without the colon."""

    text: str
    body: Code


Code: TypeAlias = Sequence[Line | Suite]


@dataclass(frozen=True)
class Function:
    name: str
    parameters: Sequence[str]
    body: Code
    decorator: str = ""
    returns: str = ""


class Listing(NamedTuple):
    """The parts of a module that differ between targets."""

    imports: str
    settings: str
    program: str


def assign(names: str | Sequence[str], value: str) -> Line:
    return Line(f"{names if isinstance(names, str) else ', '.join(names)} = {value}")


def suite(header: str, body: Code) -> Suite:
    return Suite(header, body or [Line("pass")])


def call(function: str, *arguments: object, **keywords: object) -> str:
    """Keywords whose value is None are left out."""
    named = [f"{keyword}={value}" for keyword, value in keywords.items() if value is not None]
    return f"{function}({', '.join([*map(str, arguments), *named])})"
