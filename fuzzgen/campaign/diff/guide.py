"""Biases the cases of `fuzzgen diff` to the changed files, and to the programs whose emitted code has changed."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from fuzzgen.campaign.diff.comparing import Comparison
from fuzzgen.campaign.focus import Coverage, Offer
from fuzzgen.campaign.sources import Focus, Generated, NotGenerated, Source
from fuzzgen.campaign.worker import Result
from fuzzgen.ops import FORMS
from fuzzgen.targets.areas import Area
from fuzzgen.targets.registry import TARGETS

LAG = 32
"""A case's focus is learned from the cases at least this far before it, so it does not depend on which ended first."""
_THE_CHANGE = "the change"
"""It is counted as one more pass, which changes a program if the two sides emit different code for it."""
_ENOUGH = 0.25
"""If the change affects this share of the cases, they need no more bias."""
_SHARE_FOR_AREAS = 0.8
_SHARE_FOR_AREAS_ONCE_SEEN = 0.4
"""Cases whose code has changed tell more than the names of files do."""


class Guide:
    def __init__(self, source: Source, areas: Sequence[Area] = ()) -> None:
        self._source = source
        self._areas = [each for each in areas if each.passes or each.ops or each.features or each.hints]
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
        aimed = self._aimed(number, _SHARE_FOR_AREAS_ONCE_SEEN if is_rare else _SHARE_FOR_AREAS)
        return aimed or self._source.focus(number, self._learned, (_THE_CHANGE,) if is_rare else ())

    def _aimed(self, number: int, share: float) -> Focus:
        """Each changed file gets the same share, so that a small edit is not lost beside a large one."""
        source = self._source
        if not self._areas or not isinstance(source, Generated) or source.wanted_passes:
            return ()
        entry, _ = source.config.place(number)
        rng, offer = Random(f"{entry.seed}/{number}/areas"), Offer.of(entry, TARGETS[source.target])
        if rng.random() >= share:
            return ()
        area = rng.choice(self._areas)

        def one_of(names: Sequence[str], offered: Sequence[str]) -> Focus:
            possible = [name for name in names if name in offered]
            return (rng.choice(possible),) if possible else ()

        def one_op_of(names: Sequence[str]) -> Focus:
            """Each family gets the same share, since one function of the compiler may stand for many ops."""
            possible = [name for name in names if name in offer.ops]
            sizes = Counter(FORMS[name].family for name in possible)
            return tuple(rng.choices(possible, [1 / sizes[FORMS[name].family] for name in possible])) if sizes else ()

        needed = (*one_op_of(area.ops), *one_of(area.features, offer.features))
        needed += one_of(area.only_with, offer.features)
        hinted = (*one_of(area.hints, offer.features), *one_of(area.hints, offer.features))
        hinted += one_op_of(area.hints) if not area.ops else ()
        if area.passes and (not hinted or rng.random() < 1 / 2):
            hinted = source.focus(number, self._learned, area.passes)
        return tuple(dict.fromkeys((*needed, *hinted)))
