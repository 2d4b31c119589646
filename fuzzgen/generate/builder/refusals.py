"""Why the builder refuses a statement, and how often each generator was refused."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from fuzzgen.ir.types import Invalid


class Dull(Exception):
    """The program is legal, but a wrong result would not show in it."""


class Avoided(Exception):
    """The program is legal, but it has the trigger of a known bug."""

    def __init__(self, trigger: Any) -> None:
        super().__init__(f"it has the trigger of a known bug: {trigger}")
        self.trigger = trigger


REFUSALS = (Invalid, Dull, Avoided)


def require_interesting(holds: object, otherwise: str) -> None:
    if not holds:
        raise Dull(otherwise)


class Ending(Enum):
    """Of one attempt."""

    MADE = "made"
    ILLEGAL = "illegal"
    DULL = "dull"
    AVOIDED = "avoided"

    @classmethod
    def of(cls, refusal: Exception) -> "Ending":
        if isinstance(refusal, Dull):
            return cls.DULL
        return cls.AVOIDED if isinstance(refusal, Avoided) else cls.ILLEGAL


@dataclass
class Tally:
    """How the attempts of each generator ended. An undo does not change it."""

    endings: dict[str, Counter[Ending]] = field(default_factory=lambda: defaultdict(Counter))
    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By generator and message."""
    avoided: set[Hashable] = field(default_factory=set)
    """The triggers for which something was repaired or refused."""

    def count(self, generator: str, refusal: Exception | None) -> None:
        if refusal is None:
            self.endings[generator][Ending.MADE] += 1
        else:
            self.endings[generator][Ending.of(refusal)] += 1
            self.reasons[generator, str(refusal)] += 1
        if isinstance(refusal, Avoided):
            self.avoided.add(refusal.trigger)

    def refusals(self, generator: str) -> int:
        endings = self.endings.get(generator)
        return endings.total() - endings[Ending.MADE] if endings else 0

    def update(self, other: "Tally") -> None:
        self.reasons.update(other.reasons)
        self.avoided |= other.avoided
        for generator, endings in other.endings.items():
            self.endings[generator] += endings
