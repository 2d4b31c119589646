"""Takes one job through the compiler and gives its verdict."""

import gc
import math
import statistics
import sys
import threading
import time
import zlib
from collections import deque
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Protocol, TypeVar

from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.run import devices, steps
from fuzzgen.run.almost_valid import allowing_refusal
from fuzzgen.run.children import Children, Step, StepCall
from fuzzgen.run.fitting import drift_behind, fitted
from fuzzgen.run.job import Job
from fuzzgen.run.machine import blaming_the_machine
from fuzzgen.run.outcome import AFTER_OTHER_CASES, FAILING, Check, Measurement, Outcome
from fuzzgen.run.platforms import joined
from fuzzgen.run.reference import Reference
from fuzzgen.run.self_test import self_test
from fuzzgen.run.workers import multiply_in_one_thread
from fuzzgen.targets.dialect.dialect import Dialect
from fuzzgen.targets.dialect.drift import WAY_OUT, drift_failure, is_drift
from fuzzgen.targets.dialect.installed import dialect_of, use_dialect
from fuzzgen.targets.driver import VALUES, Code, Failure, Location, StageIr, Verdict
from fuzzgen.targets.identity import installed_compiler
from fuzzgen.targets.registry import SOURCE, TARGETS, installed_version, require_installed

T = TypeVar("T")

_preparing = threading.Lock()


@dataclass(frozen=True)
class Options:
    timeout: float = 120.0
    """Seconds for each step of a case."""
    latency: bool = True
    locate: bool = True
    full_checks: bool | None = None
    """Whether a case that passes gets the full checks. None leaves that to its name, so a fixed sample does."""
    suspect: str | None = None
    """It is a stage. The job then gets little more than the full checks of that stage, which is much quicker."""
    platform: str | None = None
    devices: tuple[int, ...] = (0,)
    confirm: bool = True
    """Whether a failure in a child that ran other cases is tried again in a fresh one."""
    late_rules: bool = True
    """Whether a case that passes all else fails for a late rule."""


_SELF_TEST = Options(timeout=300, latency=False, locate=False, full_checks=False, confirm=False)
_TRUST_SECONDS = 30.0
_FAILURES_REMEMBERED = 32


class AnyRunner(Protocol):
    """A `Runner`, or one in another process or on a server."""

    def check(self, job: Job, options: Options) -> Outcome: ...
    def location(self, job: Job, options: Options) -> Location | None: ...

    def reference(self, job: Job, options: Options) -> Reference | Outcome:
        """Makes the job's reference and nothing else. The outcome says why there is none."""
        return Outcome(Verdict.INCONCLUSIVE, "no reference", "This runner only gives verdicts.")

    def code(self, job: Job, options: Options) -> Code | None:
        """Returns None if there is none to be had."""
        return None


class Runner:
    """Holds an imported compiler. Get one from `runner_for`.

    If even the smallest program fails, the installation is taken to be broken, and nothing is measured. For a
    compiler `under_review`, that is a verdict like any other, and the number is the self-test's time limit.
    """

    def __init__(self, target: str, under_review: float | None = None) -> None:
        self.target = TARGETS[target]
        require_installed(self.target)
        if installed_version() not in (self.target.tested, SOURCE):
            usual = f"fuzzgen was tested on {self.target.tested}"
            print(f"warning: pypto {installed_version()} is an untested version: {usual}.", file=sys.stderr)
        if lacking := self.dialect.lacking(self.target.language.api):
            raise NothingMeasured(f"this compiler has no {', '.join(lacking)}, which every case needs. {WAY_OUT}")
        self._driver = self.target.driver()
        with blaming_the_machine():
            self._driver.prepare()
        for ability, reason in self._driver.lost.items():
            print(f"warning: on this compiler fuzzgen cannot {ability}: {reason}", file=sys.stderr)
        multiply_in_one_thread()
        self._children = Children(self._driver)
        self._under_review = under_review
        self._real_failures: deque[str] = deque(maxlen=_FAILURES_REMEMBERED)
        self._trusted_until = {Check.VALUES: math.inf}
        # A collection in a child would touch, and so copy, every page of the imports.
        gc.freeze()
        check = partial(self.check, options=replace(_SELF_TEST, timeout=under_review or _SELF_TEST.timeout))
        tested = self_test(self.target, check, has_values=VALUES not in self._driver.lost)
        self._probe, self.self_test_problem = tested.probe, tested.problem
        self.compiler = replace(installed_compiler(), passes=tested.passes)
        if self.self_test_problem and not under_review:
            raise NothingMeasured(self.self_test_problem)
        if not self.self_test_problem:
            # Before the self-test, a compiler that always hangs or dies would take this process with it.
            self._driver.warm_up()
        self._trust(Check.VALUES)

    @property
    def dialect(self) -> Dialect:
        return dialect_of(self.target.name)

    @property
    def lost_abilities(self) -> dict[str, str]:
        """Returns what fuzzgen cannot do on this compiler, each with the reason."""
        of_dialect = {ability: f"it has no {name}" for ability, name in self.dialect.lost_abilities.items()}
        return of_dialect | dict(self._driver.lost)

    def try_dialect(self, dialect: Dialect) -> None:
        """From now on, jobs are written and read in this one."""
        use_dialect(self.target.name, dialect)
        self._real_failures.clear()
        self._children.drop_shared_child()

    def check(self, job: Job, options: Options) -> Outcome:
        if options.platform and options.platform not in self.target.platforms:
            offered = ", ".join(self.target.platforms) or "none"
            raise InputError(f"{self.target.name} has no platform {options.platform!r}. It has: {offered}.")
        shared = self._children.can_share(job, options.platform)
        earlier = self._children.earlier_sources() if shared else ()
        outcome = self._attempt(job, options)
        if outcome.check is Check.BUILD:
            # The text alone shows it, so there is nothing to confirm or to locate.
            return outcome
        if earlier and options.confirm and outcome.verdict in {*FAILING, Verdict.ERROR}:
            outcome = self._confirmed(job, options, outcome, earlier)
        if outcome.verdict not in FAILING:
            return outcome
        self._require_working(outcome.check)
        return self.located(job, options, outcome) if options.locate else outcome

    def require_platform(self, options: Options) -> None:
        """Raises at once what the first case on that platform would raise, such as a missing assembler."""
        if options.platform:
            self.check(self._probe, replace(options, full_checks=False, latency=False, locate=False))

    def reference(self, job: Job, options: Options) -> Reference | Outcome:
        try:
            return self._run(steps.make_reference, job, options)
        except Failure as failure:
            return Outcome.of(failure)

    def located(self, job: Job, options: Options, outcome: Outcome) -> Outcome:
        """Returns the outcome with the first stage that went wrong, where that can be found."""
        if not outcome.can_be_located:
            return outcome
        location = self.location(job, options)
        return replace(outcome, stage=location.stage) if location else outcome

    def location(self, job: Job, options: Options) -> Location | None:
        try:
            return self._run(steps.locate, job, replace(options, platform=None))
        except Failure:
            return None

    def code(self, job: Job, options: Options) -> Code | None:
        """Returns None if it does not compile."""
        try:
            return self._run(steps.compile_only, job, options)
        except Failure:
            return None

    def ir_by_stage(self, job: Job, options: Options) -> list[StageIr]:
        """Returns nothing if the compiler dies or hangs."""
        try:
            return self._run(steps.ir_by_stage, job, options)
        except Failure:
            return []

    def refusal(self, job: Job, options: Options) -> str:
        """Returns the compiler's own message. Empty if the job does not fail."""
        try:
            self._run(steps.check_values, job, options)
        except Failure as failure:
            return failure.message
        return ""

    def _require_working(self, check: Check) -> None:
        """A failure counts only if the smallest program has lately passed that check. Tools and caches can break."""
        if self._under_review or time.monotonic() < self._trusted_until.get(check, 0):
            return
        self._children.drop_shared_child()
        options = replace(_SELF_TEST, full_checks=check is Check.FULL, latency=check is Check.LATENCY)
        outcome = self._attempt(self._probe, options)
        if outcome.verdict in FAILING:
            raise NothingMeasured(
                f"even the smallest program fails in the {check.value}, so the installation is at fault "
                f"and no such failure can be trusted:\n{outcome.message}"
            )
        self._trust(check)

    def _trust(self, check: Check) -> None:
        self._trusted_until[check] = time.monotonic() + _TRUST_SECONDS

    def _confirmed(self, job: Job, options: Options, first: Outcome, earlier: tuple[str, ...]) -> Outcome:
        self._children.drop_shared_child()
        alone = self._attempt(job, options)
        if alone.verdict is not Verdict.PASS or first.verdict is Verdict.ERROR:
            return alone
        message = f"It passes alone, but failed in a process that had compiled {len(earlier)} other programs."
        symptom = f"{AFTER_OTHER_CASES}: {first.symptom}"
        return replace(first, symptom=symptom, message=f"{message}\n{first.message}", earlier=earlier)

    def _attempt(self, job: Job, options: Options) -> Outcome:
        outcome = self._all_checks(job, options)
        if options.platform and outcome.verdict is not Verdict.PASS and outcome.check is not Check.FULL:
            on_cpu = self._all_checks(job, replace(options, platform=None, full_checks=False, latency=False))
            outcome = joined(outcome, on_cpu, options.platform)
        return allowing_refusal(job.source, outcome)

    def _all_checks(self, job: Job, options: Options) -> Outcome:
        check = Check.VALUES
        try:
            job = fitted(job, self.target)
            outcome = Outcome(Verdict.PASS) if options.suspect else self._values(job, options)
            if outcome.verdict not in (Verdict.PASS, Verdict.INCONCLUSIVE) and outcome.check is not Check.BUILD:
                return outcome
            check = Check.FULL
            if self._gets_full_checks(job, options):
                self._in_child(partial(steps.run_full_checks, suspect=options.suspect), job, options)
            check = Check.LATENCY
            measured = self._with_latency(job, options, outcome) if options.latency else outcome
            # The latency of code whose values nobody has checked would be compared like any other.
            return measured if outcome.verdict is Verdict.PASS else outcome
        except Failure as failure:
            return replace(Outcome.of(failure), check=check)

    def _values(self, job: Job, options: Options) -> Outcome:
        """An inconclusive outcome is of a job that compiles, so the checks that need no values can follow."""
        step = partial(steps.check_values, timed=options.latency, late_rules=options.late_rules)
        try:
            return self._in_child(step, job, options)
        except Failure as failure:
            if failure.verdict is Verdict.INCONCLUSIVE and not options.platform and not is_drift(failure.symptom):
                return Outcome.of(failure)
            self._require_no_drift(failure, job, options)
            raise

    def _require_no_drift(self, failure: Failure, job: Job, options: Options) -> None:
        """Finding out can take another compile, and a reduction meets one refusal again and again."""
        if failure.message in self._real_failures:
            return
        if lacking := drift_behind(failure, job, self.target, partial(self.refusal, options=options)):
            raise drift_failure(lacking) from None
        self._real_failures.append(failure.message)

    def _gets_full_checks(self, job: Job, options: Options) -> bool:
        if options.full_checks is not None:
            return options.full_checks
        return job.full_checks or in_sample(job.name, self.target.full_checks_every)

    def _with_latency(self, job: Job, options: Options, outcome: Outcome) -> Outcome:
        measured: tuple[Measurement, ...] = ()
        try:
            if options.platform or self.target.measures:
                measured = self._in_child(steps.measure, job, options)
        except Failure as failure:
            if failure.verdict is not Verdict.INCONCLUSIVE:
                raise
            return replace(outcome, message=f"No latency: {failure.message}")
        if not (measured or (outcome.others and outcome.others[0].deterministic)):
            return outcome
        latency, *others = *measured, *outcome.others
        if statistics.median(latency.samples) <= 0:
            return outcome
        return replace(outcome, latency=latency, others=tuple(others))

    def _run(self, step: Step[T], job: Job, options: Options) -> T:
        return self._in_child(step, fitted(job, self.target), options)

    def _in_child(self, step: Step[T], job: Job, options: Options) -> T:
        job = replace(job, program=None)
        if self._children.can_share(job, options.platform):
            return self._children.in_shared_child(StepCall(step, job), options.timeout)
        on_device = options.platform in self._driver.devices
        with devices.one_of(options.devices) if on_device else nullcontext(options.devices[0]) as device:
            return self._children.in_fresh_child(StepCall(step, job, options.platform, device), options.timeout)


def in_sample(name: str, every: int) -> bool:
    """Picks one name in `every`, and always the same ones."""
    return zlib.crc32(name.encode(errors="replace")) % every == 0


def runner_for(target: str) -> Runner:
    """This process's runner. Raises `NothingMeasured`."""
    with _preparing:
        return _runner(target)


_runner = cache(Runner)
