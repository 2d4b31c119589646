"""Decides which failures of a campaign are news, since only those fail the job."""

from dataclasses import dataclass
from functools import cache

from fuzzgen.campaign.diff.known_bugs import Fate, recheck_on_both
from fuzzgen.campaign.fuzz.state import Standing
from fuzzgen.errors import InputError
from fuzzgen.run.other_python import OtherPython
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.runner import AnyRunner, Options, Runner
from fuzzgen.targets.driver import Harm, Verdict
from fuzzgen.targets.identity import Compiler
from fuzzgen.triage.checking import INTERMITTENT_TRIES, Checker, Failing, up_to_the_check_of
from fuzzgen.triage.known.entries import KnownBug
from fuzzgen.triage.programs import job_of

LEAST_HARM = list(Harm)[-1]
_TRIES_FOR_A_FLAKY_FAILURE = 5 * INTERMITTENT_TRIES


@dataclass(frozen=True)
class Gate:
    """Its methods that take a runner run on a worker."""

    baseline: str | None = None
    """It runs Python with an earlier build."""
    fail_on: Harm = LEAST_HARM

    @property
    def lets_nothing_pass(self) -> bool:
        return self.baseline is None and self.fail_on is LEAST_HARM

    def minds(self, harm: Harm | None) -> bool:
        """A fault of fuzzgen's own has no harm, and may hide any."""
        return harm is None or harm.rank <= self.fail_on.rank

    def identify_baseline(self, target: str) -> Compiler:
        assert self.baseline
        its_target, compiler = baseline_runner(self.baseline).call(_describe)
        if its_target != target:
            raise InputError(f"--baseline has the {its_target} compiler, and this campaign is for {target}.")
        return compiler

    def better_baseline(self, failing: Failing, options: Options, tries: int = 1) -> AnyRunner | None:
        """Returns the baseline, if there is one and it does better on the program in each of so many tries."""
        if self.baseline is None:
            return None
        runner, options = baseline_runner(self.baseline), up_to_the_check_of(failing.outcome, options)
        there = Checker(runner, options, options.timeout, tries=tries).quickly(job_of(failing.program))
        return runner if failing.outcome.is_worse_than(there) else None

    def standing(self, failing: Failing, is_sure: bool, runner: AnyRunner, options: Options) -> Standing:
        """Unless it is sure that the program fails with this outcome, it first runs again."""
        outcome = failing.outcome if is_sure else _again(failing, runner, options)
        if outcome.verdict is Verdict.PASS:
            return Standing.NOT_REPEATED
        tries = INTERMITTENT_TRIES if is_sure else _TRIES_FOR_A_FLAKY_FAILURE
        if self.baseline and not self.better_baseline(Failing(failing.program, outcome), options, tries):
            return Standing.BACKLOG
        return Standing.NEWS if self.minds(outcome.harm) else Standing.MINOR

    def is_brought_back(self, bug: KnownBug, runner: Runner, options: Options) -> bool:
        assert self.baseline
        found = recheck_on_both(bug, baseline_runner(self.baseline), runner, options.timeout)
        return found.fate is Fate.BROUGHT_BACK and self.minds(found.now.harm)


@cache
def baseline_runner(python: str) -> OtherPython:
    """It must pass the self-test, since a broken baseline would send every failure to the backlog."""
    return OtherPython(python)


def _describe(runner: Runner) -> tuple[str, Compiler]:
    return runner.target.name, runner.compiler


def _again(failing: Failing, runner: AnyRunner, options: Options) -> Outcome:
    options = up_to_the_check_of(failing.outcome, options)
    return Checker(runner, options, options.timeout, tries=INTERMITTENT_TRIES).surely(job_of(failing.program))
