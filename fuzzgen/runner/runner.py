"""Takes one case through the compiler and gives its verdict."""

import gc
import statistics
import sys
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.runner.generated import program_job
from fuzzgen.runner.isolate import isolated
from fuzzgen.runner.job import Job, OpenJob
from fuzzgen.runner.mismatch import find_mismatch
from fuzzgen.runner.outcome import FAILING, Measurement, Outcome
from fuzzgen.runner.probes import elementwise_probe
from fuzzgen.targets.driver import Failure, Metric, Subject, Verdict
from fuzzgen.targets.registry import TARGETS, installed_version, require_installed

T = TypeVar("T")

_SELF_TEST_SECONDS = 300


@dataclass(frozen=True)
class Options:
    timeout: float = 120.0
    """Seconds for each step of a case."""
    latency: bool = True
    locate: bool = True
    full_checks: bool | None = None
    """Whether a case that passes gets the full checks. None leaves that to its name, so a fixed sample does."""
    platform: str | None = None
    device: int = 0


class Runner:
    """Holds an imported compiler. Get one from `runner_for`."""

    def __init__(self, target: str) -> None:
        self.target = TARGETS[target]
        require_installed(self.target)
        if installed_version() != self.target.tested:
            tested = f"fuzzgen was tested on {self.target.tested}"
            print(f"warning: pypto {installed_version()} is an untested version: {tested}.", file=sys.stderr)
        self._driver = self.target.driver()
        self._driver.prepare()
        # A collection in a child would touch, and so copy, every page of the imports.
        gc.freeze()
        self._self_test()

    def _self_test(self) -> None:
        right, other = (program_job(elementwise_probe(self.target, op)) for op in ("add", "sub"))
        options = Options(_SELF_TEST_SECONDS, latency=False, locate=False, full_checks=False)
        for job, wanted in ((right, Verdict.PASS), (replace(right, source=other.source), Verdict.MISMATCH)):
            outcome = self.check(job, options)
            if outcome.verdict is not wanted:
                raise NothingMeasured(
                    f"the self-test failed on pypto {installed_version()}, so no verdict can be trusted: "
                    f"a program that must give `{wanted.value}` gave `{outcome.verdict.value}`.\n{outcome.message}"
                )

    def check(self, job: Job, options: Options) -> Outcome:
        if options.platform and options.platform not in self.target.platforms:
            offered = ", ".join(self.target.platforms) or "none"
            raise InputError(f"{self.target.name} has no platform {options.platform!r}. It has: {offered}.")
        try:
            outcome = self._step(job, options, self._execute)
            if outcome.verdict is Verdict.PASS:
                outcome = self._go_deeper(job, options, outcome)
        except Failure as failure:
            outcome = Outcome.of(failure)
        if outcome.verdict in FAILING and options.locate:
            return self.located(job, options, outcome)
        return outcome

    def located(self, job: Job, options: Options, outcome: Outcome) -> Outcome:
        """With the first stage that went wrong, where that can be found."""
        if outcome.stage is None and outcome.verdict is not Verdict.TIMEOUT:
            with suppress(Failure):
                return replace(outcome, stage=self._step(job, options, lambda subject, _: self._driver.locate(subject)))
        return outcome

    def _go_deeper(self, job: Job, options: Options, outcome: Outcome) -> Outcome:
        sampled = zlib.crc32(job.name.encode(errors="replace")) % self.target.inspect_every == 0
        sampled |= job.full_checks
        if sampled if options.full_checks is None else options.full_checks:
            self._step(job, options, lambda subject, _: self._driver.full_checks(subject))
        if not options.latency:
            return outcome
        measured: list[Measurement] = []
        try:
            if options.platform or self.target.measures:
                measured = self._step(job, options, lambda subject, _: _measurements(self._driver.measure(subject)))
        except Failure as failure:
            if failure.verdict is not Verdict.INCONCLUSIVE:
                raise
            return replace(outcome, message=f"No latency: {failure.message}")
        first, *rest = *measured, *outcome.others
        if not (measured or first.deterministic) or statistics.median(first.samples) <= 0:
            return outcome
        return replace(outcome, latency=first, others=tuple(rest))

    def _execute(self, subject: Subject, job: OpenJob) -> Outcome:
        execution = self._driver.execute(subject)
        if mismatch := find_mismatch(job.reference, job.arguments, execution.tensors):
            return replace(mismatch, emitted=execution.emitted)
        return Outcome(Verdict.PASS, others=tuple(_measurements(execution.metrics)))

    def _step(self, job: Job, options: Options, step: Callable[[Subject, OpenJob], T]) -> T:
        opened = OpenJob(job)
        return isolated(lambda: step(opened.subject(options.platform, options.device), opened), options.timeout)


def _measurements(metrics: Mapping[Metric, tuple[float, ...]]) -> list[Measurement]:
    return [Measurement(each.name, each.unit, each.deterministic, samples) for each, samples in metrics.items()]


@cache
def runner_for(target: str) -> Runner:
    """This process's runner. Raises `NothingMeasured`."""
    return Runner(target)
