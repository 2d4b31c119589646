"""Dialects of compilers that nobody has built: the reference, with some names changed."""

from fuzzgen.store.settings import Changes
from fuzzgen.targets.dialect.dialect import Dialect, Survey
from fuzzgen.targets.registry import TARGETS


def dialect(target="pl", *, moved=None, entries=None, **changes):
    """`moved` has each name's new name, or None if it is gone. Its members go with it."""
    language = TARGETS[target].language
    names = dict(language.reference.names)
    for old, new in (moved or {}).items():
        for name in [name for name in names if f"{name}.".startswith(f"{old}.")]:
            entry = names.pop(name)
            names |= {new + name.removeprefix(old): entry} if new else {}
    return Dialect(language, Changes(**changes), Survey(names | (entries or {})))
