"""Reduces a program on which the two compilers differ, for as long as they do. This runs on a worker."""

from dataclasses import replace

from fuzzgen.campaign.diff.comparing import Change, Comparison, deterministic_metrics
from fuzzgen.campaign.diff.parting import parting_on
from fuzzgen.campaign.diff.sides import Pythons, sides_of
from fuzzgen.campaign.diff.summary import Example
from fuzzgen.campaign.worker import Copy, Packed, concluded
from fuzzgen.generate.emit.module import module_text
from fuzzgen.generate.program import Program
from fuzzgen.latency_judge.rules import THRESHOLD
from fuzzgen.latency_judge.run import Metric
from fuzzgen.run.generated import program_job
from fuzzgen.run.job import Given, Job
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.reference import anything_goes
from fuzzgen.run.runner import Options
from fuzzgen.triage.attribution import REDUCTION_SECONDS
from fuzzgen.triage.checking import INTERMITTENT_TRIES, Checker, Failing
from fuzzgen.triage.known.entries import Known
from fuzzgen.triage.programs import AnyProgram, job_of
from fuzzgen.triage.reduce.cases.shrinker import CaseShrinker
from fuzzgen.triage.reduce.engine import reduce

_REDUCTION_SECONDS = 30.0


def reduce_difference(packed: Packed[Comparison], pythons: Pythons, comparison: Comparison) -> Copy | Example:
    """Only a suspected case can turn out to be a copy of a known bug. That decides the verdict, so it gets longer."""
    assert comparison.program and comparison.outcome
    sides, failing = sides_of(pythons), Failing(comparison.program, comparison.outcome)
    worse, better = (sides.old, sides.new) if comparison.change is Change.FIXED else (sides.new, sides.old)
    checker = Checker.of(failing, worse, Options(pythons.timeout), baseline=better)
    checker = replace(checker, tries=INTERMITTENT_TRIES) if any(comparison.times_worse) else checker
    in_both, others = packed.setup().known, packed.setup().only_named
    if comparison.is_suspected:
        found = concluded(failing, checker, in_both, others, REDUCTION_SECONDS)
    else:
        found = concluded(failing, checker, Known(), Known((*others.entries, *in_both.entries)), _REDUCTION_SECONDS)
    if isinstance(found, Copy):
        return found
    return Example(found, parting_on(job_of(found.program or failing.program), sides, checker.options))


def reduce_worse_case(pythons: Pythons, program: AnyProgram, metric: Metric) -> str:
    """Returns the text of a module that is still worse in this metric."""
    sides, options = sides_of(pythons), Options(pythons.timeout, locate=False, full_checks=False, confirm=False)

    def worsening(job: Job) -> str:
        values = deterministic_metrics(sides.old.check(job, options), sides.new.check(job, options))
        before, after = values.get(metric, (0.0, 0.0))
        return f"The change takes {metric.name} from {before:g} to {after:g}." if 0 < before < THRESHOLD * after else ""

    if isinstance(program, Program):
        case = reduce(program, CaseShrinker(), lambda each: bool(worsening(program_job(each))), _REDUCTION_SECONDS)
        return module_text(case.program, worsening(program_job(case.program)))

    from fuzzgen.triage.reduce.source import Parsed, SourceShrinker

    def of_source(parsed: Parsed) -> str:
        """An edit changes the values, so any will do as long as the source still has a meaning."""
        job = parsed.captured.job()
        change = worsening(replace(job, reference=Given(anything_goes(parsed.captured.arguments))))
        return change if change and not isinstance(sides.old.reference(job, options), Outcome) else ""

    smallest = reduce(
        Parsed.of(program), SourceShrinker(), lambda each: bool(of_source(each)), _REDUCTION_SECONDS
    ).program
    return f"# {of_source(smallest)}\n{smallest.captured.source}"
