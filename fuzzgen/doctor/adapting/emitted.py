"""Guesses what the new words of emitted code mean, from the words that no probe emits any more."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from fuzzgen.doctor.adapting.names import MOST_GUESSES, likeness
from fuzzgen.doctor.samples import Sample
from fuzzgen.store.settings import Changes
from fuzzgen.targets.dialect.dialect import Dialect


class EmittedWords:
    """What all samples emit, beside what they emitted on the reference."""

    def __init__(self, samples: Sequence[Sample], dialect: Dialect) -> None:
        self._reference, self._instructions = (
            dialect.language.reference.emitted,
            dialect.language.reference.instructions,
        )
        self._compiled = {sample.name: sample for sample in samples if sample.emitted}
        self._new_places: dict[str, set[str]] = defaultdict(set)
        self._counts: dict[str, int] = defaultdict(int)
        seen: dict[str, set[str]] = defaultdict(set)
        for sample in samples:
            for word, places in sample.emitted.items():
                seen[word] |= places
                self._counts[word] += 1
        for word, places in seen.items():
            known = self._reference[word]["around"] if word in self._reference else ()
            if (new := places.difference(known)) and word not in dialect.changes.emitted.values():
                self._new_places[word] = new
        # One word may have two meanings, of which only one has a new name.
        self._vanished = {
            word: gone
            for word, record in self._reference.items()
            if word not in dialect.changes.emitted and (gone := set(record["around"]) - seen[word])
        }

    def best_guesses(self) -> dict[str, str]:
        """The compiler's word for each of ours, with each new word used once."""
        pairs = [(self._score(old, new), old, new) for new in self._new_places for old in self._meanings(new)]
        guesses: dict[str, str] = {}
        for _, old, new in sorted(pairs, reverse=True):
            if old not in guesses and new not in guesses.values():
                guesses[old] = new
        return guesses

    def other_guesses(self, sample: Sample) -> Iterator[Changes]:
        """For a sample that the emulator cannot read. Only words on the line at which it stopped are tried."""
        line = sample.outcome.emitted.rpartition("\n")[2]
        words = [word for word in sample.emitted if word in line]
        for new in (word for word in words if word in self._new_places):
            yield from (Changes(emitted={old: new}) for old in self._meanings(new))
            yield Changes(harmless=[new])
        for instruction in (word for word in words if word in self._instructions):
            yield Changes(with_scratch=[instruction])
            retired = (old for old in self._instructions if not self._counts[old] and self._share(old, instruction))
            yield from (Changes(emitted={old: instruction}) for old in retired)

    def _meanings(self, new: str) -> list[str]:
        alike = [old for old, places in self._vanished.items() if old != new and _meet(places, self._new_places[new])]
        # The reference has a word in a place or two that other programs than today's probes gave it.
        likely = [old for old in alike if not self._counts[old] or new not in self._reference]
        return sorted(likely, key=lambda old: self._score(old, new), reverse=True)[:MOST_GUESSES]

    def _score(self, old: str, new: str) -> float:
        places, counts = (
            (self._vanished[old], self._new_places[new]),
            (self._reference[old]["count"], self._counts[new]),
        )
        same_places = len(places[0] & places[1]) / len(places[0] | places[1])
        is_gone = not self._counts[old]
        return 2 * self._share(old, new) + same_places + min(counts) / max(counts) + is_gone + likeness(old, new)

    def _share(self, old: str, new: str) -> float:
        """Of the probes that held the old word, those that now hold the new one."""
        probes = [self._compiled[name] for name in self._reference[old]["probes"] if name in self._compiled]
        return sum(new in probe.emitted for probe in probes) / len(probes) if probes else 0.0


def _meet(old_places: set[str], new_places: set[str]) -> bool:
    """A method may have become a function, so all calls in C++ count as one place."""

    def calls(places: set[str]) -> bool:
        return any(place.startswith("cpp") and place.endswith("(") for place in places)

    return bool(old_places & new_places) or (calls(old_places) and calls(new_places))
