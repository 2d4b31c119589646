"""Runs the reproducers of findings and of known-bugs entries, to see which the installed compiler has fixed."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from fuzzgen.campaign.finding import REDUCED_CASE, REPRODUCER, Finding, read_case
from fuzzgen.emit.module import read_module
from fuzzgen.errors import InputError
from fuzzgen.known.entries import KnownBug, reproducer_of
from fuzzgen.runner.generated import edited_module_job, program_job
from fuzzgen.runner.job import Job
from fuzzgen.runner.outcome import AFTER_OTHER_CASES, FAILING, Outcome
from fuzzgen.runner.runner import Options, runner_for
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


def of_finding(finding: Finding, folder: Path) -> Reproducer:
    """A hand-written program has no case, but its test is a module with a golden."""
    if (folder / REDUCED_CASE).exists():
        return Reproducer(finding.target, program_job(read_case(folder / REDUCED_CASE)))
    return Reproducer(finding.target, edited_module_job(finding.id, read_module(folder / REPRODUCER).text))


def of_entry(entry: KnownBug) -> Reproducer | None:
    """None if it has none that can run. Such an entry stays on, and `fuzzgen doctor` says why."""
    try:
        return Reproducer(entry.target, program_job(reproducer_of(entry)))
    except InputError:
        return None


def reproduce(reproducer: Reproducer, timeout: float) -> Outcome:
    return runner_for(reproducer.target).check(reproducer.job, every_check(timeout))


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
