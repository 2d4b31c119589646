"""Small programs whose meaning is known, with the words that each is written in and compiled to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from fuzzgen.doctor.features import FeatureProbe, feature_probes
from fuzzgen.doctor.ops import OpProbe, op_probes
from fuzzgen.generate.emit.module import bare_text
from fuzzgen.generate.losses import losses_of
from fuzzgen.generate.program import Program
from fuzzgen.run.generated import program_job
from fuzzgen.run.job import Job
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.runner import Options, Runner
from fuzzgen.run.workers import in_order
from fuzzgen.store.settings import Changes
from fuzzgen.targets.dialect.dialect import Dialect
from fuzzgen.targets.dialect.installed import dialect_of
from fuzzgen.targets.dialect.words import Use, uses_in
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.target import Target
from fuzzgen.triage.attribution import suppressed
from fuzzgen.triage.known.entries import Known

Probe = OpProbe | FeatureProbe
OPTIONS = Options(latency=False, locate=False, full_checks=False, confirm=False, late_rules=False)

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Sample:
    name: str
    off: str
    """The row of `off` that turns its op or feature off."""
    job: Job
    uses: Sequence[Use]
    """In the words of the reference."""
    outcome: Outcome
    emitted: Mapping[str, set[str]] = field(default_factory=dict)
    """Each word of its code, with what stands round it. Only `Sampler.with_emitted_words` fills it."""


def is_unread(outcome: Outcome) -> bool:
    """The emulator stopped at emitted code that it does not know."""
    return outcome.verdict is Verdict.INCONCLUSIVE and bool(outcome.emitted) and not outcome.known


def all_probes(target: Target, known: Known) -> list[Probe]:
    return [*op_probes(target), *feature_probes(target, list(known.avoid))]


def uses_of(program: Program) -> list[Use]:
    language = program.target.language
    plain = Dialect(language, Changes(ops=dialect_of(program.case.target).changes.ops))
    return [*uses_in(bare_text(program, plain), language.roots), *language.implied(program.case)]


@dataclass(frozen=True)
class Sampler:
    """Runs programs in the runner's dialect."""

    runner: Runner
    known: Known
    options: Options
    jobs: int

    def samples(self, probes: Sequence[Probe]) -> Iterator[Sample | None]:
        """Gives None for a probe that has no program in that dialect."""
        return self._on_workers(_sample, probes)

    def with_emitted_words(self, samples: Sequence[Sample]) -> Iterator[Sample]:
        return self._on_workers(_with_emitted_words, samples)

    def run_again(self, samples: Sequence[Sample]) -> Iterator[Sample]:
        return self._on_workers(_run_again, samples)

    def sample(self, program: Program, name: str, off: str = "") -> Sample:
        job = program_job(program)
        return Sample(name, off, job, uses_of(program), self.outcome(job))

    def outcome(self, job: Job) -> Outcome:
        assert job.program
        outcome = self.runner.check(job, self.options)
        return suppressed(self.known, job.program, outcome, self.runner, self.options) or outcome

    def emitted_words(self, job: Job) -> dict[str, set[str]]:
        read = self.runner.target.language.emitted_words
        code = self.runner.code(job, self.options) if read else None
        return dict(read(code.text)) if read and code else {}

    def _on_workers(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        _sampler[:] = [self]
        # This ends the runner's child, which a worker must not talk to.
        self.runner.try_dialect(self.runner.dialect)
        return in_order(function, items, self.jobs)


_sampler: list[Sampler] = []
"""Forked workers find it here."""


def _sample(probe: Probe) -> Sample | None:
    (sampler,) = _sampler
    target = sampler.runner.target
    if losses_of(target, sampler.runner.dialect).of(probe.off(target)):
        return None
    program = probe.program(target)
    return sampler.sample(program, str(probe), probe.off(target)) if program else None


def _run_again(sample: Sample) -> Sample:
    (sampler,) = _sampler
    return replace(sample, outcome=sampler.outcome(sample.job))


def _with_emitted_words(sample: Sample) -> Sample:
    (sampler,) = _sampler
    return replace(sample, emitted=sampler.emitted_words(sample.job))
