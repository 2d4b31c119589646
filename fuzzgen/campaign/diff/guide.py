"""Biases the cases of `fuzzgen diff` to the programs whose emitted code the change affects."""

from fuzzgen.campaign.diff.comparing import Comparison
from fuzzgen.campaign.focus import Coverage
from fuzzgen.campaign.sources import Focus, NotGenerated, Source
from fuzzgen.campaign.worker import Result

LAG = 32
"""A case's focus is learned from the cases at least this far before it, so it does not depend on which ended first."""
_THE_CHANGE = "the change"
"""It is counted as one more pass, which changes a program if the two sides emit different code for it."""
_ENOUGH = 0.25
"""If the change affects this share of the cases, they need no more bias."""


class Guide:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._learned = Coverage()
        self._waiting: dict[int, Result[Comparison] | NotGenerated] = {}

    def take(self, number: int, result: Result[Comparison] | NotGenerated) -> None:
        self._waiting[number] = result

    def is_ready_for(self, number: int) -> bool:
        return number < LAG or number - LAG in self._waiting

    def focus(self, number: int) -> Focus:
        """Ask for each number once, in order."""
        if isinstance(earlier := self._waiting.pop(number - LAG, None), Result):
            passes = {**earlier.observed.passes, _THE_CHANGE: bool(earlier.observed.code_changed)}
            self._learned.count(earlier.features, earlier.ops, passes)
        is_rare = 0 < self._learned.passes[_THE_CHANGE] < _ENOUGH * (number - LAG + 1)
        return self._source.focus(number, self._learned, (_THE_CHANGE,) if is_rare else ())
