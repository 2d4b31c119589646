"""Runs a failing program and its edits again, as cheaply as the failure allows."""

from dataclasses import dataclass, replace

from fuzzgen.run.job import Job
from fuzzgen.run.outcome import Check, Outcome
from fuzzgen.run.runner import AnyRunner, Options
from fuzzgen.targets.driver import Location, Verdict
from fuzzgen.triage.programs import AnyProgram, job_of

INTERMITTENT_TRIES = 12
"""A failure that shows in a third of the compiles is missed once in a hundred such series."""
_SHORT_LIMITS = (2.0, 8.0, 32.0)
_NO_WORSE = Outcome(Verdict.INCONCLUSIVE, "the other compiler does no better")


@dataclass(frozen=True)
class Failing:
    program: AnyProgram
    outcome: Outcome


def up_to_the_check_of(outcome: Outcome, options: Options) -> Options:
    """A later check could only show another failure, and a platform is slow."""
    full_checks, latency, late_rules = (outcome.check is each for each in (Check.FULL, Check.LATENCY, Check.BUILD))
    return replace(
        options,
        full_checks=full_checks,
        latency=latency,
        late_rules=late_rules,
        locate=False,
        platform=options.platform if outcome.platform else None,
    )


@dataclass(frozen=True)
class Checker:
    runner: AnyRunner
    options: Options
    """These are for a verdict that counts."""
    quick_timeout: float
    baseline: AnyRunner | None = None
    """If there is one, a failure counts only where this compiler does better."""
    tries: int = 1
    """A program passes only if it does so this many times."""
    suspect: str | None = None
    """It is the stage whose full checks failed. A quick check leaves out all else."""

    @classmethod
    def of(cls, failing: Failing, runner: AnyRunner, options: Options, baseline: AnyRunner | None = None) -> "Checker":
        outcome = failing.outcome
        suspect = outcome.stage if outcome.check is Check.FULL else None
        checker = cls(runner, up_to_the_check_of(outcome, options), options.timeout, baseline, suspect=suspect)
        return checker._with_short_limit(failing) if outcome.verdict is Verdict.TIMEOUT else checker

    def quickly(self, job: Job) -> Outcome:
        return self._check(job, replace(self.options, timeout=self.quick_timeout, confirm=False, suspect=self.suspect))

    def surely(self, job: Job) -> Outcome:
        """A failure is confirmed in a fresh process, and a hang gets the whole time limit."""
        return self._check(job, replace(self.options, confirm=True))

    def location(self, failing: Failing) -> Location | None:
        """A hang cannot be run stage by stage, but the runner saw where it stopped."""
        outcome = failing.outcome
        can_run_again = outcome.verdict is not Verdict.TIMEOUT and not outcome.earlier and not outcome.platform
        found = self.runner.location(job_of(failing.program), self.options) if can_run_again else None
        return found or (Location(outcome.stage) if outcome.stage else None)

    def _check(self, job: Job, options: Options) -> Outcome:
        # The baseline may have other stages.
        whole = replace(options, suspect=None)
        for _ in range(self.tries):
            outcome = self.runner.check(job, options)
            if outcome.verdict is not Verdict.PASS:
                is_own = self.baseline is None or outcome.is_worse_than(self.baseline.check(job, whole))
                return outcome if is_own else _NO_WORSE
        return outcome

    def _with_short_limit(self, hang: Failing) -> "Checker":
        """Finds the shortest limit at which the compiler is already stuck where it hangs."""
        for seconds in (each for each in _SHORT_LIMITS if each < self.options.timeout):
            hasty = replace(self, quick_timeout=seconds)
            if fails_alike(hasty.quickly(job_of(hang.program)), hang.outcome):
                return hasty
        return self


def fails_alike(outcome: Outcome, first: Outcome) -> bool:
    """Compares the evidence that a run gives for free. Both outcomes must come from one build."""
    same_stage = first.verdict is not Verdict.TIMEOUT or outcome.stage == first.stage
    return (outcome.failure, outcome.place) == (first.failure, first.place) and same_stage
