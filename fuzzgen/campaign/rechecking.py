"""Runs stored reproducers again, to see which bugs the installed compiler has fixed."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from fuzzgen.campaign.finding import REDUCED_CASE, Finding, read_case
from fuzzgen.errors import InputError
from fuzzgen.known.entries import KnownBug, reproducer_of
from fuzzgen.runner.generated import program_job
from fuzzgen.runner.job import Job
from fuzzgen.runner.outcome import AFTER_OTHER_CASES, FAILING, Outcome
from fuzzgen.runner.runner import Options, runner_for
from fuzzgen.runner.stored_job import read_stored
from fuzzgen.targets.driver import Verdict


class Status(Enum):
    FIXED = "fixed"
    STILL_FAILING = "still failing"
    FAILING_DIFFERENTLY = "failing differently"
    CANNOT_TELL = "cannot tell"


@dataclass(frozen=True)
class Reproducer:
    target: str
    job: Job
    only_compiles: bool = False
    """The compiler failed before a script gave the program its arguments."""


def of_finding(finding: Finding, folder: Path) -> Reproducer:
    """A hand-written program has no case, but its arguments and its reference are stored."""
    if (folder / REDUCED_CASE).exists():
        return Reproducer(finding.target, program_job(read_case(folder / REDUCED_CASE)))
    stored = read_stored(folder)
    return Reproducer(finding.target, stored.job(finding.id), only_compiles=not stored.arguments)


def of_entry(entry: KnownBug) -> Reproducer | None:
    """None if it has none that can run. Such an entry stays on, and `fuzzgen doctor` says why."""
    try:
        return Reproducer(entry.target, program_job(reproducer_of(entry)))
    except InputError:
        return None


def reproduce(reproducer: Reproducer, timeout: float) -> Outcome:
    runner, options = runner_for(reproducer.target), every_check(timeout)
    if reproducer.only_compiles and runner.code(reproducer.job, options):
        return Outcome(Verdict.PASS)
    return runner.check(reproducer.job, options)


def every_check(timeout: float) -> Options:
    """Some bugs show only in the full checks or in measuring, and a fix must get past those too."""
    return Options(timeout, latency=True, locate=False, full_checks=True)


def status_of(finding: Finding, outcome: Outcome) -> Status:
    if outcome.failure in finding.failures:
        return Status.STILL_FAILING
    if outcome.verdict in FAILING:
        return Status.FAILING_DIFFERENTLY
    # One pass alone says nothing of a failure that never repeated.
    passes_anyway = finding.flaky or finding.outcome.symptom.startswith(AFTER_OTHER_CASES)
    return Status.FIXED if outcome.verdict is Verdict.PASS and not passes_anyway else Status.CANNOT_TELL
