"""The record for one key of the pattern language, which a target uses to offer facts of its own."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from fuzzgen.kernel_facts.facts import Facts, Use, Value

Kind = Literal["kernel", "tile", "read", "statement", "tensor", "index", "axis"]
"""The things that a pattern can describe."""


class Axis(NamedTuple):
    """One axis of a tile, where the tile is made or where it is read."""

    value: Value
    number: int
    """It is counted from the end, so the last axis is -1."""
    read: Use | None = None


@dataclass(frozen=True)
class Key:
    meaning: str
    get: Callable[[Any, Facts], Any]
    """Gives what the thing has under this key, or None if it has nothing. If `many` is set, it gives a collection."""
    holds: Kind | type | Collection[Any]
    """The kind of thing that it leads to, the type of its value, or the values that it can have."""
    many: bool = False


Vocabulary = Mapping[Kind, Mapping[str, Key]]
