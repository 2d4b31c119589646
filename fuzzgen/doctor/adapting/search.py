"""Tries guesses on small programs whose meaning is known, and keeps those that make one pass."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from fuzzgen.doctor.adapting.emitted import EmittedWords
from fuzzgen.doctor.adapting.names import likeness, name_guesses, new_orders
from fuzzgen.doctor.samples import OPTIONS, Sample, Sampler, all_probes, is_unread, uses_of
from fuzzgen.errors import InputError
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.drawing.case import generate
from fuzzgen.generate.losses import losses_of
from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.runner import Runner
from fuzzgen.store.settings import Changes
from fuzzgen.targets.dialect.drift import is_drift
from fuzzgen.targets.dialect.installed import dialect_of, use_dialect
from fuzzgen.targets.dialect.words import Use, Word
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.target import Target
from fuzzgen.triage.known.files import load_known

Progress = Callable[[Iterator[Any], int], Iterator[Any]]

_WITNESSES = 3
"""Programs that are tried for one guess."""
_MORE_CASES = 300
"""They are searched for a word that no probe has."""
_STRINGS_TRIED = 12
_ALIKE = 0.5
_NEW_WORDS_IN_ONE_PROGRAM = 3
"""Beyond the best guesses."""


@dataclass(frozen=True)
class Adaptation:
    row: Changes
    reason: str


@dataclass
class Findings:
    adapted: list[Adaptation] = field(default_factory=list)
    turned_off: list[Adaptation] = field(default_factory=list)
    unread: list[Sample] = field(default_factory=list)
    """Their emitted code still has something unknown."""
    failing: list[Sample] = field(default_factory=list)
    """They crash or give wrong values, which is no drift."""


class Search:
    def __init__(self, target: Target, jobs: int, timeout: float, progress: Progress) -> None:
        self._target, self._progress = target, progress
        self._known = load_known(target.name)
        self._accepted = dialect_of(target.name)
        self._guesses = name_guesses(self._accepted)
        self._rows = [Changes(names={str(word): found[0]}) for word, found in self._guesses.items()]
        """The changes under trial, one row in each."""
        guessed = self._accepted.with_changes(*self._rows)
        self._rows += [Changes(order={name: order}) for name, order in new_orders(guessed).items()]
        use_dialect(target.name, self._accepted.with_changes(*self._rows))
        self._runner = Runner(target.name, under_review=timeout)
        self._sampler = Sampler(self._runner, self._known, replace(OPTIONS, timeout=timeout), jobs)
        self._samples: list[Sample] = []

    def run(self) -> Findings:
        self._probe()
        if self._correct_names(_compiles) | self._find_strings():
            self._samples = [each if _compiles(each.outcome) else self._again(each) for each in self._samples]
        self._read_emitted_words()
        self._correct_names(_passes)
        adapted = self._confirmed()
        self._rows = [each.row for each in adapted]
        self._samples = [each if _is_settled(each.outcome) else self._again(each) for each in self._samples]
        unread = [each for each in self._samples if is_unread(each.outcome)]
        failing = [each for each in self._samples if each.outcome.verdict in FAILING - {Verdict.REJECTED}]
        return Findings(adapted, self._turned_off(), unread, failing)

    def _probe(self) -> None:
        self._switch_to(self._rows)
        probes = all_probes(self._target, self._known)
        found = self._sampler.samples(probes)
        self._samples = list(filter(None, self._progress(found, len(probes))))
        self._add_cases_for_rare_words()
        self._samples.sort(key=lambda sample: len(sample.job.source))

    def _add_cases_for_rare_words(self) -> None:
        wanted = [row for row in self._rows if not self._holders(row)]
        entry = Entry.model_validate({"name": "adapt", "features": "all", "shape": "any", "num_ops_range": (1, 4)})
        for instance in range(_MORE_CASES):
            wanted = [row for row in wanted if len(self._holders(row)) < _WITNESSES]
            if not wanted:
                return
            with suppress(InputError):
                program = generate(entry, instance, self._target, list(self._known.avoid))
                uses = uses_of(program)
                if any(_is_used(row, uses) for row in wanted):
                    self._samples.append(self._sampler.sample(program, "a generated case"))

    def _switch_to(self, rows: Sequence[Changes]) -> None:
        dialect = self._accepted.with_changes(*rows)
        if dialect.changes != self._runner.dialect.changes:
            self._runner.try_dialect(dialect)

    def _outcome(self, sample: Sample, rows: Sequence[Changes]) -> Outcome:
        self._switch_to(rows)
        return self._sampler.outcome(sample.job)

    def _again(self, sample: Sample) -> Sample:
        return replace(sample, outcome=self._outcome(sample, self._rows))

    def _holders(self, row: Changes) -> list[Sample]:
        """The samples that the row bears on, the smallest first."""
        words = {*row.emitted.values(), *row.harmless, *row.with_scratch}
        return [each for each in self._samples if _is_used(row, each.uses) or not words.isdisjoint(each.emitted)]

    def _witness(self, row: Changes, rows: Sequence[Changes], test: Callable[[Outcome], bool]) -> Sample | None:
        holders = (each for each in self._holders(row) if not each.outcome.known)
        return next((each for each in islice(holders, _WITNESSES) if test(self._outcome(each, rows))), None)

    def _correct_names(self, test: Callable[[Outcome], bool]) -> bool:
        """Replaces each guess with which no program meets the test. Says whether it replaced any."""
        before = list(self._rows)
        for word, found in self._guesses.items():
            others = [row for row in self._rows if str(word) not in row.names]
            # A name elsewhere that passes must not hide a bug behind the new name in the old one's place.
            near = [new for new in found if test is _compiles or word.keyword or _owner(new) == _owner(found[0])]
            candidates = [Changes(names={str(word): new}) for new in near]
            if len(candidates) > 1 and (
                best := next((r for r in candidates if self._witness(r, [*others, r], test)), None)
            ):
                self._rows = [best if str(word) in row.names else row for row in self._rows]
        return before != self._rows

    def _find_strings(self) -> bool:
        """For the words that only a refusal shows to be gone. The refusal often lists the words that are right."""
        count = len(self._rows)
        for sample in (each for each in self._samples if is_drift(each.outcome.symptom)):
            words = (word for use in sample.uses for word in use.words if self._runner.dialect.has(word))
            gone = next((word for word in words if sample.outcome.symptom.endswith(f" {word}")), None)
            if gone is None or not gone.keyword or gone in self._guesses:
                continue
            self._switch_to(self._rows)
            offered = set(re.findall(r"\w+", self._runner.refusal(sample.job, self._sampler.options)))
            offered -= {each.last_part for each in self._target.language.reference.words if each.name == gone.name}
            ranked = sorted(offered, key=lambda new: (likeness(new, gone.last_part), new), reverse=True)
            rows = (Changes(names={str(gone): new}) for new in ranked)
            taken = islice(
                (row for row in rows if _compiles(self._outcome(sample, [*self._rows, row]))), _STRINGS_TRIED
            )
            # Another string may pass too, but only the one with the old meaning gives the old code.
            best = sorted(taken, key=lambda row: self._new_words_with(row, sample))
            self._guesses[gone] = [row.names[str(gone)] for row in best]
            self._rows += [Changes(names={str(gone): new}) for new in self._guesses[gone][:1]]
        return len(self._rows) > count

    def _new_words_with(self, row: Changes, sample: Sample) -> int:
        self._switch_to([*self._rows, row])
        return len(self._sampler.emitted_words(sample.job).keys() - self._target.language.reference.emitted.keys())

    def _read_emitted_words(self) -> None:
        if not any(is_unread(sample.outcome) for sample in self._samples):
            return
        self._switch_to(self._rows)
        self._samples = list(self._progress(self._sampler.with_emitted_words(self._samples), len(self._samples)))
        words = EmittedWords(self._samples, self._accepted)
        self._rows += [Changes(emitted={ours: theirs}) for ours, theirs in words.best_guesses().items()]
        hopeless: set[str] = set()
        for at, sample in enumerate(self._samples):
            if not is_unread(sample.outcome):
                continue
            now = self._again(sample)
            if not _passes(now.outcome) and now.outcome.symptom not in hopeless:
                # A wrong guess can turn an unknown word into wrong values, so the first stop is tried too.
                starts = (each for each in (now, sample) if is_unread(each.outcome))
                found = (self._rows_that_pass(each, words, self._rows, _NEW_WORDS_IN_ONE_PROGRAM) for each in starts)
                if rows := next(filter(None, found), None):
                    self._rows = rows
                    now = self._again(sample)
                else:
                    hopeless.add(now.outcome.symptom)
            if _passes(now.outcome):
                self._samples[at] = now

    def _rows_that_pass(self, sample: Sample, words: EmittedWords, rows: list[Changes], depth: int) -> list[Changes]:
        """Empty if none are found."""
        for guess in words.other_guesses(sample):
            new = {*guess.emitted.values(), *guess.harmless}
            trial = [*(row for row in rows if new.isdisjoint(row.emitted.values())), guess]
            outcome = self._outcome(sample, trial)
            if _passes(outcome):
                return trial
            goes_on = depth > 1 and is_unread(outcome) and outcome.message != sample.outcome.message
            if goes_on and (found := self._rows_that_pass(replace(sample, outcome=outcome), words, trial, depth - 1)):
                return found
        return []

    def _confirmed(self) -> list[Adaptation]:
        """The rows that some program needs. A name with which it compiles stays, so that its failure is a finding."""
        kept = []
        for row in list(self._rows):
            others = [each for each in self._rows if each is not row]
            passing = self._witness(row, self._rows, _passes)
            if not (row.names or row.order):
                if passing and self._witness(row, others, is_unread):
                    kept.append(Adaptation(row, f"with it, the program of {passing.name} passes"))
                else:
                    self._rows = others
            elif row.order and not any(
                self._accepted.with_changes(*others).lacking(each.uses) for each in self._holders(row)
            ):
                self._rows = others
            elif passing:
                kept.append(Adaptation(row, f"with it, the program of {passing.name} passes"))
            elif _is_a_close_guess(row) and (compiling := self._witness(row, self._rows, _compiles)):
                kept.append(Adaptation(row, f"with it, the program of {compiling.name} compiles, but does not pass"))
            elif not self._holders(row) and self._is_plain(row):
                kept.append(Adaptation(row, "from its signature alone"))
            else:
                self._rows = others
        return kept

    def _is_plain(self, row: Changes) -> bool:
        """Whether a row that no program has tried leaves no choice, or is one that every program has used."""
        words = [word for word in self._guesses if str(word) in row.names]
        return all(len(self._guesses[word]) == 1 or _is_used(row, self._target.language.api) for word in words)

    def _turned_off(self) -> list[Adaptation]:
        dialect = self._accepted.with_changes(*self._rows)
        reasons = dict.fromkeys(losses_of(self._target, dialect).words, "it is gone, and nothing stands in its place")
        refused = [each for each in self._samples if each.off and not _compiles(each.outcome)]
        for sample in sorted(refused, key=lambda each: each.off.startswith("feature")):
            # A feature's program holds ops too, and those are turned off first.
            outcome = self._outcome(sample, [*self._rows, Changes(off=list(reasons))])
            if outcome.verdict is Verdict.REJECTED or (is_drift(outcome.symptom) and not self._lacks(sample)):
                reasons[sample.off] = outcome.message
        new = {text: reason for text, reason in reasons.items() if text not in dialect.changes.off}
        return [Adaptation(Changes(off=[text]), reason) for text, reason in new.items()]

    def _lacks(self, sample: Sample) -> bool:
        """Whether the dialect in use already keeps such a program from being written."""
        dialect = self._runner.dialect
        return bool(dialect.lacking(sample.uses)) or any(text in sample.outcome.symptom for text in dialect.changes.off)


def _is_a_close_guess(row: Changes) -> bool:
    """One keyword may be gone and another new by chance, and a function elsewhere may be another function."""
    words = ((word, new) for text, new in row.names.items() if (word := Word.parse(text)))
    return all(
        likeness(word.last_part, new) > _ALIKE if word.keyword else _owner(word.name) == _owner(new)
        for word, new in words
    )


def _owner(name: str) -> str:
    return name.rpartition(".")[0]


def _is_used(row: Changes, uses: Sequence[Use]) -> bool:
    words = [word for text in (*row.names, *row.order) if (word := Word.parse(text))]
    return any(word in use.words or use.name.startswith(f"{word}.") for word in words for use in uses)


def _passes(outcome: Outcome) -> bool:
    return outcome.verdict is Verdict.PASS


def _compiles(outcome: Outcome) -> bool:
    """The compiler does not refuse it."""
    return outcome.verdict not in (Verdict.REJECTED, Verdict.ERROR) and not is_drift(outcome.symptom)


def _is_settled(outcome: Outcome) -> bool:
    return _passes(outcome) or bool(outcome.known)
