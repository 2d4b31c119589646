"""Reaches the installed compiler's API by the names that the reference has for it."""

from importlib import import_module
from operator import attrgetter
from typing import Any

from fuzzgen.emulator.words import Words
from fuzzgen.targets.dialect.dialect import Dialect
from fuzzgen.targets.dialect.installed import dialect_of
from fuzzgen.targets.dialect.words import Word


def dialect() -> Dialect:
    return dialect_of("pl")


def can(ability: str) -> bool:
    return ability not in dialect().lost_abilities


def has(name: str, keyword: str = "") -> bool:
    return dialect().has(Word(name, keyword))


def get(name: str) -> Any:
    root, _, attribute = dialect().name(name).partition(".")
    return attrgetter(attribute)(import_module(dialect().language.roots[root]))


def call(name: str, *arguments: object, **keywords: object) -> Any:
    """A keyword that the compiler does not have is left out, so the caller checks those that it needs."""
    given = {dialect().keyword(name, keyword): value for keyword, value in keywords.items() if has(name, keyword)}
    return get(name)(*arguments, **given)


def emitted_words() -> Words:
    changes = dialect().changes
    return Words(
        renamed={theirs: ours for ours, theirs in changes.emitted.items()},
        harmless=frozenset(changes.harmless),
        with_scratch=frozenset(changes.with_scratch),
        retired=frozenset(dialect().retired),
    )
