"""Reads from a pattern when it cannot match, so that most patterns need not be tested on most kernels."""

from collections.abc import Iterator
from typing import Any

from fuzzgen.generate.builder.feature import Group
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.triage.patterns.language import COMPARISONS

_CONNECTIVES = ("not", "any", "all")
_TO_TILES = ("tile", "operand", "local", "result", "first_operand", "init", "next")
_TO_STATEMENTS = ("statement", "inside", "contains", "parent", "call", "orchestration")
_HOLD_WORDS = ("op", "made_by", "role", "read_by", "kind", "backend", "planner", "style", *_TO_TILES, *_TO_STATEMENTS)
_ABOUT_CALLS = ("call", "orchestration", "kernels", "ranks", "tensor", "in_place", "runtime_extent")
_LOCAL_RELATIONS = ("tile", "read_by", "axis", "kernel")
_LOCAL_WORDS = frozenset(
    {*_LOCAL_RELATIONS, *COMPARISONS, *_CONNECTIVES, "backend", "style", "made_by", "op", "dtype", "space", "rank"}
    | {"columns", "bytes", "tail", "marked", "role", "position", "transposed", "number", "side", "valid", "missing"}
)


def required_words(pattern: Any, key: str = "") -> Iterator[str]:
    """Yields those of `Facts.words` without which no kernel matches."""
    if isinstance(pattern, str):
        if key in _HOLD_WORDS or (not key and FEATURES[pattern].is_option):
            yield pattern
    elif isinstance(pattern, list):
        yield from (word for each in pattern for word in required_words(each, key))
    elif isinstance(pattern, dict):
        # The role of a tensor and the operands of a comparison are other words.
        parts = ((word, each) for word, each in pattern.items() if word not in ("not", "any", "tensor", *COMPARISONS))
        yield from (found for word, each in parts for found in required_words(each, key if word == "all" else word))


def needs_the_calls(pattern: Any) -> bool:
    """Says whether the answer may change when the kernel is called."""
    if isinstance(pattern, str):
        return pattern in FEATURES and FEATURES[pattern].group in (Group.ORCHESTRATION, Group.TASKS, Group.RANKS)
    if isinstance(pattern, list):
        return any(map(needs_the_calls, pattern))
    return isinstance(pattern, dict) and any(
        word in _ABOUT_CALLS or needs_the_calls(each) for word, each in pattern.items()
    )


def is_local(pattern: Any, key: str = "") -> bool:
    """Says whether it asks only for what a tile is and which op reads it. More statements cannot undo such a match."""
    if isinstance(pattern, list):
        return all(is_local(each, key) for each in pattern)
    if not isinstance(pattern, dict):
        return bool(key) and (key not in _LOCAL_RELATIONS or pattern is not False)
    if "not" in pattern and key in ("", *_LOCAL_RELATIONS):
        return False
    return all(
        word in _LOCAL_WORDS and is_local(each, key if word in _CONNECTIVES else word) for word, each in pattern.items()
    )


def ops_and_families(pattern: Any, key: str = "") -> Iterator[str]:
    """Yields each one that it may ask for."""
    if isinstance(pattern, str) and key in ("op", "made_by", "tile", "read_by", "role"):
        yield pattern
    elif isinstance(pattern, list):
        yield from (word for each in pattern for word in ops_and_families(each, key))
    elif isinstance(pattern, dict):
        for word, each in pattern.items():
            yield from ops_and_families(each, key if word in ("any", "all") else word)
