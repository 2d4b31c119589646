"""Leans the cases of `fuzzgen diff` towards the programs whose emitted code the change affects."""

from random import Random

from fuzzgen.campaign.focus import Coverage, Offer
from fuzzgen.campaign.worker import NotGenerated
from fuzzgen.config.model import Entry
from fuzzgen.diff.worker import Result
from fuzzgen.targets.target import Target

LAG = 32
"""A case's focus is learned from the cases at least this far before it, so it does not depend on which ended first."""
_THE_CHANGE = "the change"
"""It is counted as one more pass, which changes a program if the two sides emit different code for it."""
_ENOUGH = 0.25
"""If the change affects this share of the cases, they need no more leaning."""


class Guide:
    def __init__(self) -> None:
        self._learned = Coverage()
        self._waiting: dict[int, Result | NotGenerated] = {}

    def take(self, number: int, result: Result | NotGenerated) -> None:
        self._waiting[number] = result

    def is_ready_for(self, number: int) -> bool:
        return number < LAG or number - LAG in self._waiting

    def focus(self, number: int, entry: Entry, target: Target) -> tuple[str, ...]:
        """Ask for each number once, in order."""
        if isinstance(earlier := self._waiting.pop(number - LAG, None), Result):
            passes = {**earlier.comparison.passes, _THE_CHANGE: bool(earlier.comparison.code_changed)}
            self._learned.count(earlier.features, earlier.ops, passes)
        is_rare = 0 < self._learned.passes[_THE_CHANGE] < _ENOUGH * (number - LAG + 1)
        wanted = entry.passes or ((_THE_CHANGE,) if is_rare else ())
        return self._learned.choose_focus(Random(f"{entry.seed}/{number}"), Offer.of(entry, target), wanted)
