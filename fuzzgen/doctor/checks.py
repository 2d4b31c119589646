"""Runs the probes and the known bugs' reproducers, and sorts what they give."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial

from fuzzgen.doctor.lacking import functions_called
from fuzzgen.doctor.samples import Probe, all_probes, is_unread
from fuzzgen.generate.losses import losses_of
from fuzzgen.run.generated import program_job
from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.runner import Options, runner_for
from fuzzgen.run.workers import in_order
from fuzzgen.targets.dialect.drift import is_drift
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.target import Target
from fuzzgen.triage.attribution import suppressed
from fuzzgen.triage.known.entries import Known, KnownBug
from fuzzgen.triage.known.files import all_entries, load_known
from fuzzgen.triage.rechecking import Reproducer, Status, recheck_here


class State(Enum):
    """The values are the report's headings."""

    TAKEN = "Ops and features that pass"
    DRIFTED = "Drift: ops and features that the compiler no longer takes"
    OFF = "Ops and features that are turned off for this compiler"
    FAILING = "Ops and features that fail in another way"
    EXPLAINED = "Ops and features whose failure a known-bugs entry explains"
    UNCHECKED = "Ops and features that could not be checked"
    PRESENT = "Known-bugs entries that still hold"
    FIXED = "Known-bugs entries that this compiler has fixed"
    CHANGED = "Known-bugs entries whose reproducer now fails in another way"
    UNTRIED = "Known-bugs entries that could not be checked"


@dataclass(frozen=True)
class Result:
    subject: str
    state: State
    detail: str = ""
    functions: frozenset[str] = frozenset()
    """Those that its program calls."""


Check = Callable[[], Result]


def plan(target: Target, timeout: float) -> list[Check]:
    known = load_known(target.name)
    probes = all_probes(target, known)
    return [
        *(partial(check_probe, probe, target.name, known, timeout) for probe in probes),
        *(partial(check_entry, entry, timeout) for entry in all_entries(target.name)),
    ]


def run_checks(checks: Sequence[Check], jobs: int) -> Iterator[Result]:
    return in_order(_result, checks, jobs)


def _result(check: Check) -> Result:
    return check()


def check_probe(probe: Probe, target: str, known: Known, timeout: float) -> Result:
    runner = runner_for(target)
    if lacking := losses_of(runner.target, runner.dialect).of(probe.off(runner.target)):
        is_accepted = any(each in runner.dialect.changes.off for each in lacking)
        return Result(str(probe), State.OFF if is_accepted else State.DRIFTED, f"it needs {', '.join(lacking)}")
    program = probe.program(runner.target)
    if program is None:
        return Result(str(probe), State.UNCHECKED, "no small program has it")
    options = Options(timeout, latency=False, locate=False, full_checks=False, late_rules=False)
    job = program_job(program)
    outcome = runner.check(job, options)
    state, detail = _sorted(suppressed(known, program, outcome, runner, options) or outcome)
    return Result(str(probe), state, detail, functions_called(job.source))


def _sorted(outcome: Outcome) -> tuple[State, str]:
    if outcome.verdict is Verdict.PASS:
        return State.TAKEN, ""
    if outcome.known:
        return State.EXPLAINED, outcome.known
    if outcome.verdict is Verdict.REJECTED or is_drift(outcome.symptom) or is_unread(outcome):
        return State.DRIFTED, outcome.message
    return State.FAILING if outcome.verdict in FAILING else State.UNCHECKED, outcome.failure


def check_entry(entry: KnownBug, timeout: float) -> Result:
    rechecked = recheck_here(Reproducer(entry), Options(timeout))
    outcome = rechecked.outcome
    match rechecked.status:
        case Status.FIXED:
            return Result(entry.id, State.FIXED, f"{entry.title} (seen on {entry.compiler})")
        case Status.STILL_FAILING:
            return Result(entry.id, State.PRESENT)
        case Status.FAILING_DIFFERENTLY:
            return Result(entry.id, State.CHANGED, outcome.failure)
    return Result(entry.id, State.UNTRIED, outcome.message if outcome.verdict is Verdict.ERROR else outcome.failure)
