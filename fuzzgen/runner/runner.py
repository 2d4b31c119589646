"""Takes one case through the compiler and gives its verdict."""

import gc
import importlib.util
import re
import shlex
import statistics
import sys
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from fuzzgen.emit.module import Module, bare_text
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.known.entries import Known
from fuzzgen.program import Program
from fuzzgen.runner.isolate import isolated
from fuzzgen.runner.outcome import FAILING, Measurement, Outcome
from fuzzgen.runner.probes import elementwise_probe
from fuzzgen.runner.reference import Reference, from_module, from_oracle
from fuzzgen.targets.driver import Failure, Metric, Subject, Verdict
from fuzzgen.targets.registry import TARGETS, installed_version, require_installed

T = TypeVar("T")

_A_TEST = re.compile(r"^(def test|class Test)", re.MULTILINE)
_SELF_TEST_SECONDS = 300


@dataclass(frozen=True)
class Options:
    timeout: float = 120.0
    """Seconds for each step of a case."""
    latency: bool = True
    locate: bool = True
    inspect: bool | None = None
    """Whether a case that passes gets the dear checks. None leaves that to its name, so a fixed sample does."""
    platform: str | None = None
    device: int = 0


@dataclass(frozen=True)
class Job:
    name: str
    text: str
    program: Program | None
    """None for a module that was edited."""
    has_golden: bool = True

    @classmethod
    def of_program(cls, program: Program) -> "Job":
        """Compared with the oracle's values directly, which saves writing and running a golden."""
        return cls(program.name, bare_text(program), program, has_golden=False)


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
        right, other = (Job.of_program(elementwise_probe(self.target, op)) for op in ("add", "sub"))
        options = Options(_SELF_TEST_SECONDS, latency=False, locate=False, inspect=False)
        for job, wanted in ((right, Verdict.PASS), (replace(right, text=other.text), Verdict.MISMATCH)):
            outcome = self.check(job, options)
            if outcome.verdict is not wanted:
                raise NothingMeasured(
                    f"the self-test failed on pypto {installed_version()}, so no verdict can be trusted: "
                    f"a program that must give `{wanted.value}` gave `{outcome.verdict.value}`.\n{outcome.message}"
                )

    def check_module(self, module: Module, options: Options, known: Known) -> Outcome:
        try:
            program = module.unedited()
        except InputError as error:
            return Outcome(Verdict.ERROR, "unreadable case", str(error))
        if program is None and _A_TEST.search(module.text):
            return Outcome(Verdict.ERROR, "added test", "A test added to a generated module would never run.")
        outcome = self.check(Job(module.name, module.text, program), options, known)
        if outcome.verdict not in FAILING:
            return outcome
        edited = "The module was edited, so its own ATOL and RTOL apply."
        return replace(
            outcome, advice=f"to shrink it: fuzzgen reduce {shlex.quote(str(module.path))}" if program else edited
        )

    def check(self, job: Job, options: Options, known: Known | None = None) -> Outcome:
        if options.platform and options.platform not in self.target.platforms:
            offered = ", ".join(self.target.platforms) or "none"
            raise InputError(f"{self.target.name} has no platform {options.platform!r}. It has: {offered}.")
        try:
            outcome = self._step(job, options, self._execute)
            if outcome.verdict is Verdict.PASS:
                outcome = self._go_deeper(job, options, outcome)
        except Failure as failure:
            outcome = Outcome.of(failure)
        if outcome.verdict not in FAILING:
            return outcome
        if known and job.program and (excused := outcome.excused(job.program.traits, known)):
            return excused
        return self.located(job, options, outcome) if options.locate else outcome

    def located(self, job: Job, options: Options, outcome: Outcome) -> Outcome:
        """With the first stage that went wrong, where that can be found."""
        if outcome.stage is None and outcome.verdict is not Verdict.TIMEOUT:
            with suppress(Failure):
                return replace(outcome, stage=self._step(job, options, lambda subject, _: self._driver.locate(subject)))
        return outcome

    def _go_deeper(self, job: Job, options: Options, outcome: Outcome) -> Outcome:
        sampled = zlib.crc32(job.name.encode(errors="replace")) % self.target.inspect_every == 0
        sampled |= bool(job.program and job.program.case.thorough)
        if sampled if options.inspect is None else options.inspect:
            self._step(job, options, lambda subject, _: self._driver.inspect(subject))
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

    def _execute(self, subject: Subject, reference: Callable[[], Reference]) -> Outcome:
        execution = self._driver.execute(subject)
        if mismatch := reference().mismatch(execution.tensors):
            return replace(mismatch, emitted=execution.emitted)
        return Outcome(Verdict.PASS, others=tuple(_measurements(execution.metrics)))

    def _step(self, job: Job, options: Options, step: Callable[[Subject, Callable[[], Reference]], T]) -> T:
        @cache
        def load() -> ModuleType:
            return _load(job.text)

        @cache
        def reference() -> Reference:
            return from_oracle(job.program) if job.program and not job.has_golden else from_module(load(), job.program)

        subject = Subject(
            load,
            lambda: reference().fresh_arguments(),
            lambda tensors: reference().agrees(tensors),
            options.platform,
            options.device,
        )
        return isolated(lambda: step(subject, reference), options.timeout)


def _measurements(metrics: Mapping[Metric, tuple[float, ...]]) -> list[Measurement]:
    return [Measurement(each.name, each.unit, each.deterministic, samples) for each, samples in metrics.items()]


def _load(text: str) -> ModuleType:
    """Both front ends read a function's source, so the module is a real file."""
    path = Path("fuzzgen_case.py").resolve()
    path.write_text(text, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    return module


@cache
def runner_for(target: str) -> Runner:
    """This process's runner. Raises `NothingMeasured`."""
    return Runner(target)
