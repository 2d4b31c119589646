"""What an audit can find in a source."""

from dataclasses import dataclass
from enum import Enum, auto


class Kind(Enum):
    """A flaw explains a failure, but is none by itself: a right kernel may load padding that it never uses.

    The likeliest causes of wrong values come first.
    """

    INVALID = auto()
    """An access is out of bounds, or the run cannot go on for another reason."""
    REFUSED_TILE = auto()
    MIXED_TYPES = auto()
    RACE = auto()
    UNWRITTEN = auto()
    SHORT_OPERAND = auto()
    NO_VALUE = auto()
    """A tile is used as it was created."""
    NOT_FINITE = auto()
    CUT_VIEW = auto()
    UNUSED_RESULT = auto()
    OVERWRITTEN = auto()
    UNREAD_INPUT = auto()


@dataclass(frozen=True)
class Flaw:
    kind: Kind
    line: str
    """It is `file:line`."""
    text: str


def short(line: str) -> str:
    """Turns `file:line` into the words that a sentence uses."""
    return f"line {line.rpartition(':')[2]}"
