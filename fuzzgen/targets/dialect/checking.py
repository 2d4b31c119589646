"""Refuses a row of `fuzzgen.toml` that names nothing, since it would otherwise do nothing in silence."""

import ast
import re
from collections.abc import Collection

from fuzzgen.errors import did_you_mean
from fuzzgen.store.settings import Changes
from fuzzgen.targets.dialect.words import Word, without_placeholders
from fuzzgen.targets.target import Target
from fuzzgen.targets.user_ops import check_placeholders

_DOTTED = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+")


def check_changes(changes: Changes, target: Target) -> None:
    """Raises `ValueError`."""
    if not changes:
        return
    reference, ops = target.language.reference, target.rows_by_key
    for text, new in changes.names.items():
        word = _word("names", text, target)
        if not (word.value or (new.isidentifier() if word.keyword else _DOTTED.fullmatch(new))):
            wanted = "a keyword" if word.keyword else f"a whole name, in the form of {word}"
            raise ValueError(f"dialect.names: {text} is given {new!r}, which is not {wanted}")
    for name in changes.order:
        _require("order", name, reference.names)
    for key, row in changes.ops.items():
        _require("ops", key, ops)
        check_placeholders(f"dialect.ops: {key}", row)
        try:
            ast.parse(without_placeholders(row))
        except SyntaxError as error:
            raise ValueError(f"dialect.ops: {key} is not Python: {error.msg}") from None
    for text in changes.off:
        kind, _, name = text.partition(" ")
        if kind in ("op", "feature") and name:
            _require("off", name, ops if kind == "op" else target.features)
        else:
            _word("off", text, target)


def _word(table: str, text: str, target: Target) -> Word:
    word = Word.parse(text)
    if word is None:
        raise ValueError(f'dialect.{table}: {text!r:.80} is not of the form `a.b`, `a.b(key=)` or `a.b(key="text")`')
    _require(table, word.name, target.language.reference.names)
    return word


def _require(table: str, name: str, valid: Collection[str]) -> None:
    if name not in valid:
        raise ValueError(f"dialect.{table}: fuzzgen knows no {name!r:.80}.{did_you_mean(name, valid)}")
