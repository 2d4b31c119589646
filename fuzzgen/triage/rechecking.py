"""The one rule for "is it fixed?": a bug is fixed when its reproducer gets past the check in which it failed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from fuzzgen.errors import InputError
from fuzzgen.run.generated import by_the_rules
from fuzzgen.run.outcome import AFTER_OTHER_CASES, FAILING, Check, Outcome
from fuzzgen.run.reference import anything_goes
from fuzzgen.run.runner import AnyRunner, Options, runner_for
from fuzzgen.run.scripts.captured import Captured
from fuzzgen.targets.driver import Harm, Verdict
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.checking import INTERMITTENT_TRIES
from fuzzgen.triage.findings.finding import Finding, program_path
from fuzzgen.triage.known.entries import KnownBug
from fuzzgen.triage.programs import AnyProgram, job_of

_WITHOUT_THE_ASSEMBLER = Outcome(Verdict.INCONCLUSIVE, "no assembler", "It shows only where ptoas is in the check.")
_IN_THE_FIRST_RUN = (Check.VALUES, Check.BUILD)
_WITHOUT_A_PLATFORM = Outcome(Verdict.INCONCLUSIVE, "no platform", "It shows only with --platform.")


class Status(Enum):
    FIXED = "fixed"
    STILL_FAILING = "still failing"
    FAILING_DIFFERENTLY = "failing differently"
    CANNOT_TELL = "cannot tell"

    @property
    def is_gone(self) -> bool:
        """The bug's own failure is gone, so it must no longer be avoided or suppress anything."""
        return self in (Status.FIXED, Status.FAILING_DIFFERENTLY)


@dataclass(frozen=True)
class Rechecked:
    status: Status
    outcome: Outcome
    program: AnyProgram | None = None
    """It is the reproducer, if that fails differently. The new failure needs a triage of its own."""
    on_platform: Outcome | None = None


@dataclass(frozen=True)
class Reproducer:
    bug: KnownBug
    check: Check | None = None
    """It is the check in which the bug showed. An entry does not say, so its harm decides."""
    is_flaky: bool = False
    has_assembler: bool | None = None
    """It says whether a runner in another process has one. By default, the runner is taken to be in this one."""

    @classmethod
    def of_finding(cls, finding: Finding, folder: Path) -> "Reproducer":
        outcome = finding.outcome
        is_flaky = finding.flaky or outcome.symptom.startswith(AFTER_OTHER_CASES)
        return cls(finding.as_known(str(program_path(folder).absolute())), outcome.check, is_flaky)

    def recheck(self, runner: AnyRunner, options: Options) -> Rechecked:
        try:
            program = self.bug.reproducer()
        except InputError as error:
            return Rechecked(Status.CANNOT_TELL, Outcome(Verdict.ERROR, "no reproducer", str(error)))
        if self.bug.needs_an_assembler and not self._has_assembler():
            return Rechecked(Status.CANNOT_TELL, _WITHOUT_THE_ASSEMBLER)
        if not self.bug.needs_a_platform:
            options = replace(options, platform=None)
        elif not options.platform:
            return Rechecked(Status.CANNOT_TELL, _WITHOUT_A_PLATFORM)
        for _ in range(INTERMITTENT_TRIES if self.is_flaky else 1):
            # Its own failure is what is expected, so only another one is confirmed in a fresh process.
            outcome = self.run(program, runner, replace(options, confirm=False))
            if outcome.verdict is not Verdict.PASS:
                break
        if options.confirm and self._status(outcome) is Status.FAILING_DIFFERENTLY:
            outcome = self.run(program, runner, options)
        status = self._status(outcome)
        return Rechecked(status, outcome, program if status is Status.FAILING_DIFFERENTLY else None)

    def _has_assembler(self) -> bool:
        return bool(TARGETS[self.bug.target].assembler()) if self.has_assembler is None else self.has_assembler

    def run(self, program: AnyProgram, runner: AnyRunner, options: Options) -> Outcome:
        # Wrong code shows in the check of values. A crash may show in any check.
        is_early = self.bug.harm is Harm.WRONG_CODE if self.check is None else self.check in _IN_THE_FIRST_RUN
        latency = self.check is Check.LATENCY or (self.check is None and self.bug.harm in (None, Harm.REFUSAL_OR_CRASH))
        options = replace(options, full_checks=False, latency=False, locate=False)
        if isinstance(program, Captured):
            if not program.arguments and runner.code(program.job(), options):
                # The compiler had failed before a script could give the program its arguments.
                return Outcome(Verdict.PASS)
            program = replace(program, reference=program.reference or anything_goes(program.arguments))
        outcome = runner.check(job_of(program), replace(options, full_checks=not is_early, latency=latency))
        return by_the_rules(program, outcome)

    def _status(self, outcome: Outcome) -> Status:
        if self.bug.causes(outcome.failure):
            return Status.STILL_FAILING
        is_past = gets_past(self.bug.harm, outcome)
        if outcome.verdict in FAILING and not is_past:
            return Status.FAILING_DIFFERENTLY
        # A few passes say nothing of a failure that did not always repeat.
        return Status.FIXED if is_past and not self.is_flaky else Status.CANNOT_TELL


def gets_past(harm: Harm | None, outcome: Outcome) -> bool:
    """Says whether a program now gets past the check in which it had this harm, even if a later one then fails."""
    is_optional = outcome.harm is Harm.OPTIONAL_CHECK and harm is not Harm.OPTIONAL_CHECK
    return outcome.verdict is Verdict.PASS or (harm is not None and (is_optional or outcome.check is Check.BUILD))


def recheck_here(reproducer: Reproducer, options: Options) -> Rechecked:
    """With a platform, a bug that the CPU still shows is tried there too."""
    runner = runner_for(reproducer.bug.target)
    rechecked = reproducer.recheck(runner, options)
    if rechecked.status is not Status.STILL_FAILING or not options.platform or reproducer.bug.needs_a_platform:
        return rechecked
    return replace(rechecked, on_platform=reproducer.run(reproducer.bug.reproducer(), runner, options))


def reproducers_in(finding: Finding, folder: Path) -> Iterator[tuple[Path, Reproducer]]:
    """Yields the finding's own, and one for each case that is kept under variants/, which may fail in any way."""
    own = Reproducer.of_finding(finding, folder)
    yield folder, own
    for path in sorted(folder.glob("variants/*.json")):
        bug = own.bug.changed(case=str(path.absolute()), failures=[_ANY_FAILURE], harm=None)
        yield path, Reproducer(bug)


_ANY_FAILURE = re.compile(f"^({'|'.join(sorted(each.value for each in FAILING))}): ")
