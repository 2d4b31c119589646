"""Small programs whose meaning is known, with the words that each is written in and compiled to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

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
OPTIONS = Options(latency=False, locate=False, full_checks=False, confirm=False)

_runner: list[Runner] = []
"""Forked workers find it here."""


@dataclass(frozen=True)
class Sample:
    name: str
    off: str
    """The row of `off` that turns its op or feature off."""
    job: Job
    uses: Sequence[Use]
    """In the words of the reference."""
    outcome: Outcome
    emitted: Mapping[str, set[str]]
    """Each word of its code, with what stands round it."""


def is_unread(outcome: Outcome) -> bool:
    """The emulator stopped at emitted code that it does not know."""
    return outcome.verdict is Verdict.INCONCLUSIVE and bool(outcome.emitted) and not outcome.known


def all_probes(target: Target, known: Known) -> list[Probe]:
    return [*op_probes(target), *feature_probes(target, list(known.avoid))]


def uses_of(program: Program) -> list[Use]:
    language = program.target.language
    plain = Dialect(language, Changes(ops=dialect_of(program.case.target).changes.ops))
    return [*uses_in(bare_text(program, plain), language.roots), *language.implied(program.case)]


def samples_of(
    probes: Sequence[Probe], runner: Runner, known: Known, options: Options, jobs: int
) -> Iterator[Sample | None]:
    """Returns None for a probe that has no program in the runner's dialect."""
    _runner[:] = [runner]
    # A worker must not talk to its parent's child.
    runner.try_dialect(runner.dialect)
    return in_order(partial(_sample, known=known, options=options), probes, jobs)


def _sample(probe: Probe, known: Known, options: Options) -> Sample | None:
    (runner,) = _runner
    if losses_of(runner.target, runner.dialect).of(probe.off(runner.target)):
        return None
    program = probe.program(runner.target)
    return sample_of(program, str(probe), probe.off(runner.target), runner, known, options) if program else None


def sample_of(program: Program, name: str, off: str, runner: Runner, known: Known, options: Options) -> Sample:
    job, read = program_job(program), runner.target.language.emitted_words
    outcome = runner.check(job, options)
    code = runner.code(job, options) if read else None
    emitted = read(code.text) if read and code else {}
    outcome = replace(suppressed(known, program, outcome, runner, options) or outcome, passes={})
    return Sample(name, off, job, uses_of(program), outcome, emitted)
