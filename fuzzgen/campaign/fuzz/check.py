"""The check of `fuzz`, as its workers carry it out on their one compiler."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from fuzzgen.campaign.fuzz.gate import Gate
from fuzzgen.campaign.fuzz.state import Standing
from fuzzgen.campaign.sources import Drawn, NotGenerated
from fuzzgen.campaign.worker import Copy, Packed, concluded
from fuzzgen.run.generated import by_the_rules
from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.runner import Options, runner_for
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.identity import Compiler
from fuzzgen.triage.attribution import REDUCTION_SECONDS, without_known_bugs
from fuzzgen.triage.checking import INTERMITTENT_TRIES, Checker, Failing, up_to_the_check_of
from fuzzgen.triage.findings.evidence import Evidence
from fuzzgen.triage.known.entries import Known, KnownBug
from fuzzgen.triage.programs import job_of, kernels_of
from fuzzgen.triage.rechecking import Rechecked, Reproducer
from fuzzgen.triage.triage import unreduced


@dataclass(frozen=True)
class Checked:
    compiler: Compiler
    verdict: Verdict
    symptom: str = ""
    passes: Mapping[str, bool] = field(default_factory=dict)
    conclusion: Copy | Failing | None = None
    """A failure is either a copy, or it waits for triage."""
    harmless: tuple[str, ...] = ()
    """These are the ids of the watched findings whose trigger a passing case has."""
    seems_news: bool = False

    def has_passed(self) -> bool:
        return self.verdict is Verdict.PASS


@dataclass(frozen=True)
class OneCompiler:
    target: str
    options: Options
    watched: frozenset[str] = frozenset()
    """These are the ids of the findings for which it is counted how many cases pass in spite of the trigger."""
    gate: Gate = field(default_factory=Gate)

    def identify(self) -> Compiler:
        runner = runner_for(self.target)
        runner.require_platform(self.options)
        return runner.compiler

    def recheck(self, reproducer: Reproducer) -> Rechecked:
        return reproducer.recheck(runner_for(self.target), self.options)

    def standing(self, failing: Failing, is_sure: bool) -> Standing:
        return self.gate.standing(failing, is_sure, runner_for(self.target), self.options)

    def is_brought_back(self, bug: KnownBug) -> bool:
        return self.gate.is_brought_back(bug, runner_for(self.target), self.options)

    def examine(self, drawn: Drawn, known: Known) -> Checked | NotGenerated:
        runner = runner_for(self.target)
        first = runner.check(job_of(drawn.program), self.options)
        failing: Failing | NotGenerated = Failing(drawn.program, first)
        if drawn.narrow and first.verdict in FAILING:
            failing = drawn.narrow(first, Checker.of(Failing(drawn.program, first), runner, self.options))
        if isinstance(failing, NotGenerated):
            return failing
        checked = Checked(runner.compiler, failing.outcome.verdict, failing.outcome.symptom, first.passes)
        if checked.verdict is Verdict.PASS:
            watched, kernels = (each for each in known.entries if each.id in self.watched), kernels_of(drawn.program)
            return replace(checked, harmless=tuple(each.id for each in watched if each.present_in(kernels)))
        if checked.verdict is Verdict.INCONCLUSIVE:
            return checked
        conclusion = self._attributed(failing, known)
        seems_news = isinstance(conclusion, Failing) and self._seems_news(conclusion)
        return replace(checked, conclusion=conclusion, seems_news=seems_news)

    def _seems_news(self, failing: Failing) -> bool:
        gate = self.gate
        return gate.minds(failing.outcome.harm) and bool(
            not gate.baseline or gate.better_baseline(failing, self.options)
        )

    def _attributed(self, failing: Failing, known: Known) -> Copy | Failing:
        """It only tries what is cheap. Every run of a hang is slow, so that is left to triage."""
        runner, outcome = runner_for(self.target), failing.outcome
        if outcome.verdict in (Verdict.ERROR, Verdict.TIMEOUT):
            return failing
        cause = without_known_bugs(failing, Checker.of(failing, runner, self.options), known)
        if isinstance(cause, KnownBug):
            return Copy(cause.id)
        options = up_to_the_check_of(outcome, self.options)
        return Failing(failing.program, runner.located(job_of(failing.program), options, outcome))


def triage_waiting(packed: Packed[Checked], waiting: Failing, is_fresh: bool) -> Copy | Evidence | None:
    """Returns None for a failure that has waited, and that the compiler no longer has."""
    setup, program = packed.setup(), waiting.program
    check = setup.check
    assert isinstance(check, OneCompiler)
    runner, outcome = runner_for(check.target), waiting.outcome
    if not is_fresh:
        checker = Checker(
            runner, up_to_the_check_of(outcome, check.options), check.options.timeout, tries=INTERMITTENT_TRIES
        )
        outcome = by_the_rules(program, checker.surely(job_of(program)))
    if outcome.verdict is Verdict.PASS:
        return None
    failing = Failing(program, _as_raised(outcome))
    if outcome.verdict not in FAILING:
        return unreduced(failing)
    # A failure that the baseline does not have must not be reduced to one that it has.
    checker = Checker.of(failing, runner, check.options, check.gate.better_baseline(failing, check.options))
    return concluded(failing, checker, setup.known, setup.only_named, REDUCTION_SECONDS)


def _as_raised(outcome: Outcome) -> Outcome:
    """The stage of wrong code was found for the whole case, and triage finds that of the reduced one."""
    return replace(outcome, stage=None) if outcome.verdict is Verdict.MISMATCH and not outcome.platform else outcome
