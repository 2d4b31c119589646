"""Runs the candidates of a reduction as cheaply as the failure allows."""

from dataclasses import dataclass, replace

from fuzzgen.program import Program
from fuzzgen.runner.generated import program_job
from fuzzgen.runner.outcome import Check, Outcome
from fuzzgen.runner.runner import AnyRunner, Options
from fuzzgen.targets.driver import Verdict

_SHORT_LIMITS = (2.0, 8.0, 32.0)


@dataclass(frozen=True)
class Checker:
    """Runs only the checks up to the one that failed."""

    runner: AnyRunner
    options: Options
    """For a verdict that counts."""
    quick_options: Options

    @classmethod
    def for_failure(cls, runner: AnyRunner, program: Program, outcome: Outcome, options: Options) -> "Checker":
        full_checks, latency = outcome.check is Check.FULL, outcome.check is Check.LATENCY
        options = replace(options, full_checks=full_checks, latency=latency, locate=False, confirm=True)
        checker = cls(runner, options, replace(options, confirm=False))
        return checker._with_short_limit(program, outcome) if outcome.verdict is Verdict.TIMEOUT else checker

    def quickly(self, program: Program) -> Outcome:
        return self.runner.check(program_job(program), self.quick_options)

    def surely(self, program: Program) -> Outcome:
        """In a fresh child if it fails, and with the whole time limit."""
        return self.runner.check(program_job(program), self.options)

    def _with_short_limit(self, program: Program, hang: Outcome) -> "Checker":
        """The shortest limit at which the compiler is already stuck where it hangs."""
        for seconds in (each for each in _SHORT_LIMITS if each < self.options.timeout):
            hasty = replace(self, quick_options=replace(self.quick_options, timeout=seconds))
            outcome = hasty.quickly(program)
            if (outcome.failure, outcome.stage) == (hang.failure, hang.stage):
                return hasty
        return self
