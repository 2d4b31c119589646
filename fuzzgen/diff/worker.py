"""What a worker does for `fuzzgen diff`: compare one generated case, or reduce one that differs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fuzzgen.campaign.attribution import Failing
from fuzzgen.campaign.checking import Checker
from fuzzgen.campaign.evidence import Evidence
from fuzzgen.campaign.reduce.reducer import Reduction
from fuzzgen.campaign.triage import triage, with_resemblance
from fuzzgen.campaign.worker import NotGenerated, not_generated
from fuzzgen.config.model import Entry
from fuzzgen.diff.comparing import Change, Comparison, compare, deterministic_metrics
from fuzzgen.diff.sides import Pythons, sides_of
from fuzzgen.emit.module import module_text
from fuzzgen.generate.case import generate
from fuzzgen.judge.rules import THRESHOLD
from fuzzgen.judge.run import Metric
from fuzzgen.known.entries import Known, load_known
from fuzzgen.program import Program
from fuzzgen.runner.generated import program_job
from fuzzgen.runner.job import Job
from fuzzgen.runner.outcome import Outcome
from fuzzgen.runner.runner import AnyRunner, Options
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triggers.trigger import Trigger

_REDUCTION_SECONDS = 30.0
_WORSE = Outcome(Verdict.MISMATCH, "worse")
_NOT_OF_THE_CHANGE = Outcome(Verdict.INCONCLUSIVE, "the other side fails too")


@dataclass(frozen=True)
class Request:
    """A case follows from these, so the one that differs can be made again to reduce it."""

    number: int
    pythons: Pythons
    target: str
    entry: Entry
    instance: int
    focus: tuple[str, ...]
    avoid: tuple[Trigger, ...]
    timeout: float

    def program(self) -> Program:
        return generate(self.entry, self.instance, TARGETS[self.target], self.avoid, self.focus)


@dataclass(frozen=True)
class Result:
    name: str
    features: Sequence[str]
    ops: Sequence[str]
    comparison: Comparison


@dataclass(frozen=True)
class OneSidedChecker(Checker):
    """A candidate counts as failing only if it passes on the other side."""

    other: AnyRunner

    def quickly(self, program: Program) -> Outcome:
        return self._if_only_here(program, super().quickly(program), self.quick_options)

    def surely(self, program: Program) -> Outcome:
        return self._if_only_here(program, super().surely(program), self.options)

    def _if_only_here(self, program: Program, outcome: Outcome, options: Options) -> Outcome:
        if outcome.verdict is Verdict.PASS or self.other.check(program_job(program), options).verdict is Verdict.PASS:
            return outcome
        return _NOT_OF_THE_CHANGE


def compare_case(request: Request) -> Result | NotGenerated:
    try:
        program = request.program()
    except Exception as error:
        return not_generated(error, request.instance)
    comparison = compare(program_job(program), sides_of(request.pythons), request.timeout)
    return Result(program.name, program.features, program.ops, comparison)


def reduce_failure(request: Request, change: Change, outcome: Outcome) -> Evidence:
    sides, program = sides_of(request.pythons), request.program()
    fails, passes = (sides.new, sides.old) if change is Change.NEWLY_FAILING else (sides.old, sides.new)
    plain = Checker.for_failure(fails, program, outcome, Options(request.timeout))
    checker = OneSidedChecker(fails, plain.options, plain.quick_options, passes)
    evidence = triage(program, Failing(program, outcome), checker, Known(), _REDUCTION_SECONDS)
    assert isinstance(evidence, Evidence)
    return with_resemblance(evidence, load_known(request.target))


def worsening(job: Job, request: Request, metric: Metric) -> str | None:
    """Such as "40 to 90", if the change makes the job worse in this metric."""
    sides, options = sides_of(request.pythons), Options(request.timeout, locate=False, full_checks=False, confirm=False)
    values = deterministic_metrics(sides.old.check(job, options), sides.new.check(job, options))
    before, after = values.get(metric, (0.0, 0.0))
    return f"{before:g} to {after:g}" if 0 < before < THRESHOLD * after else None


def reduce_worse_case(request: Request, metric: Metric) -> str:
    """A generated module that is still worse in this metric."""

    def check(program: Program) -> Outcome:
        change = worsening(program_job(program), request, metric)
        return replace(_WORSE, message=change) if change else Outcome(Verdict.PASS)

    program = request.program()
    reduction = Reduction(program, check(program), check).run(_REDUCTION_SECONDS)
    return module_text(reduction.program, f"The change takes {metric.name} from {reduction.outcome.message}.")
