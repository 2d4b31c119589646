"""Runs small programs whose meaning is known under rows of `fuzzgen.toml` that are still guesses."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from fuzzgen.doctor.samples import OPTIONS, Sample, Sampler, all_probes, uses_of
from fuzzgen.errors import InputError
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.runner import Runner
from fuzzgen.store.settings import Changes
from fuzzgen.targets.dialect.drift import is_drift
from fuzzgen.targets.dialect.installed import dialect_of, use_dialect
from fuzzgen.targets.dialect.words import Use, Word
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.target import Target
from fuzzgen.triage.known.files import load_known

Progress = Callable[[Iterator[Any], int], Iterator[Any]]
Test = Callable[[Outcome], bool]

_WITNESSES = 4
"""Programs that are tried for one guess."""
_MORE_CASES = 300
"""They are searched for a word that no probe has."""


class Trials:
    def __init__(self, target: Target, rows: list[Changes], jobs: int, timeout: float, progress: Progress) -> None:
        """Each of `rows` has one row. They are the best guesses so far."""
        self.target, self.rows, self._progress = target, rows, progress
        self.accepted = dialect_of(target.name)
        use_dialect(target.name, self.accepted.with_changes(*rows))
        self.runner = Runner(target.name, under_review=timeout)
        self.sampler = Sampler(self.runner, load_known(target.name), replace(OPTIONS, timeout=timeout), jobs)
        probes = all_probes(target, self.sampler.known)
        self.samples: list[Sample] = list(filter(None, progress(self.sampler.samples(probes), len(probes))))
        self._add_cases_for_rare_words()
        self.samples.sort(key=lambda sample: len(sample.job.source))

    def _add_cases_for_rare_words(self) -> None:
        wanted = [row for row in self.rows if not self.holders(row)]
        entry = Entry.model_validate({"name": "adapt", "features": "all", "shape": "any", "num_ops_range": (1, 4)})
        for instance in range(_MORE_CASES):
            wanted = [row for row in wanted if len(self.holders(row)) < _WITNESSES]
            if not wanted:
                return
            with suppress(InputError):
                program = generate(entry, instance, self.target, list(self.sampler.known.avoid))
                uses = uses_of(program)
                if any(_is_used(row, uses) for row in wanted):
                    self.samples.append(self.sampler.sample(program, f"case {program.name}"))

    def switch_to(self, rows: Sequence[Changes]) -> None:
        dialect = self.accepted.with_changes(*rows)
        if dialect.changes != self.runner.dialect.changes:
            self.runner.try_dialect(dialect)

    def outcome(self, sample: Sample, rows: Sequence[Changes]) -> Outcome:
        self.switch_to(rows)
        return self.sampler.outcome(sample.job)

    def run_again(self, is_stale: Callable[[Sample], bool]) -> None:
        """Brings the outcomes of those samples up to date with the rows."""
        self._update(is_stale, self.sampler.run_again)

    def read_emitted_words(self) -> None:
        self._update(lambda sample: True, self.sampler.with_emitted_words)

    def _update(self, is_stale: Callable[[Sample], bool], renew: Callable[[list[Sample]], Iterator[Sample]]) -> None:
        self.switch_to(self.rows)
        places = [at for at, sample in enumerate(self.samples) if is_stale(sample)]
        renewed = renew([self.samples[at] for at in places])
        for at, sample in zip(places, self._progress(renewed, len(places)), strict=True):
            self.samples[at] = sample

    def bears_on(self, row: Changes, sample: Sample) -> bool:
        words = {*row.emitted.values(), *row.harmless, *row.with_scratch}
        return _is_used(row, [*sample.uses, *self.target.language.api]) or not words.isdisjoint(sample.emitted)

    def holders(self, row: Changes) -> list[Sample]:
        """Returns the samples that the row bears on, the smallest first."""
        return [sample for sample in self.samples if self.bears_on(row, sample) and not sample.outcome.known]

    def witnesses(self, row: Changes, rows: Sequence[Changes], test: Test) -> Iterator[Sample]:
        """Yields those of the row's first few holders that meet the test under `rows`."""
        return (sample for sample in self.holders(row)[:_WITNESSES] if test(self.outcome(sample, rows)))


def _is_used(row: Changes, uses: Sequence[Use]) -> bool:
    words = [word for text in (*row.names, *row.order) if (word := Word.parse(text))]
    return any(word in use.words or use.name.startswith(f"{word}.") for word in words for use in uses)


def passes(outcome: Outcome) -> bool:
    return outcome.verdict is Verdict.PASS


def compiles(outcome: Outcome) -> bool:
    """Tells whether the compiler does not refuse it."""
    return outcome.verdict not in (Verdict.REJECTED, Verdict.ERROR) and not is_drift(outcome.symptom)
