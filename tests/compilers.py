"""Mocks of a compiler's verdict, so that triage and campaigns are tested without a compiler."""

import json
import os
import signal
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from unittest import mock

from fuzzgen.campaign.fuzz import check
from fuzzgen.campaign.sources import Generated
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.program import program_from_json
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.serial import to_json
from fuzzgen.run import generated
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.runner import Options
from fuzzgen.targets.driver import Code, Location, StageIr, Verdict
from fuzzgen.targets.identity import Build, Compiler
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage import rechecking
from fuzzgen.triage.checking import Checker, Failing
from fuzzgen.triage.known.entries import Known, KnownBug
from fuzzgen.triage.patterns.trigger import Trigger
from fuzzgen.triage.triage import triage
from tests.dialects import dialect

PASS = Outcome(Verdict.PASS)
WRONG = Outcome(Verdict.MISMATCH, "wrong values", "out0 is off", "SomePass", "emitted", ("09", "90"), names_cause=False)
DIED = Outcome(Verdict.CRASH, "internal error", "a check failed", "OtherPass", place="src/pass.cpp:81")
SEGFAULT = Outcome(Verdict.CRASH, "died of SIGSEGV", "The compiler died of SIGSEGV.", "codegen")
COMPILER = Compiler("0", Build(fingerprint="first"))


def op(name):
    return {"tile": {"op": name}}


def trigger(*patterns, target="pl"):
    return Trigger.of(target, patterns)


def has(program, *patterns):
    return trigger(*patterns, target=program.case.target).matches(program.facts)


def failing_on(**bugs):
    """A check that gives the outcome of the first feature, or else op, that the program has."""

    def verdict_of(program):
        present = (outcome for name, outcome in bugs.items() if has(program, name if name in FEATURES else op(name)))
        return next(present, PASS)

    return verdict_of


def program_with(*patterns, but=(), target="pl", **keys):
    features = [pattern for pattern in patterns if isinstance(pattern, str)]
    entry = Entry(name="t", shape=(16, 32), features=features, **{"num_kernels": 2, "num_ops_range": (6, 8)} | keys)
    programs = (generate(entry, n, TARGETS[target], focus=features) for n in range(500))
    return next(p for p in programs if has(p, *patterns) and not any(has(p, pattern) for pattern in but))


def one_alias_and_a_concat():
    programs = (program_with("alias", "concat", seed=n, num_kernels=1, num_ops_range=(4, 5)) for n in range(99))
    return next(program for program in programs if to_json(program.case).count('"alias"') == 1)


def entry_for(name, pattern=None, failure="^mismatch", **keys):
    triggers = [[pattern or name]]
    return KnownBug(id=name, title=name, target="pl", compiler="0", triggers=triggers, failures=[failure], **keys)


@dataclass
class MockRunner:
    verdict_of: object
    """Takes a program."""
    compiler: Compiler = COMPILER
    golden: Outcome = PASS
    programs: dict = field(default_factory=dict)
    """By source, which here is the case's JSON."""
    calls: list = field(default_factory=list)

    def _program(self, job):
        return self.programs.get(job.source) or program_from_json(json.loads(job.source), "mock")

    def check(self, job, options):
        """As on a real compiler, wrong code has no stage until it is located."""
        self.calls.append(options)
        outcome = self.verdict_of(self._program(job))
        return replace(outcome, stage=None) if outcome.verdict is Verdict.MISMATCH else outcome

    def require_platform(self, options):
        """It has every platform."""

    def reference(self, job, options):
        return self.golden

    def located(self, job, options, outcome):
        return replace(outcome, stage=self.verdict_of(self._program(job)).stage)

    def location(self, job, options):
        stage = self.verdict_of(self._program(job)).stage
        return Location(stage, "IR before", "IR after") if stage else None


@dataclass
class MockSide(MockRunner):
    """It emits other code exactly where it behaves differently."""

    target: object = TARGETS["pl"]
    self_test_problem: str | None = None
    dialect: object = field(default_factory=dialect)

    def code(self, job, options):
        return Code(repr(self.verdict_of(self._program(job))), decides_values=True, passes={"SomePass": True})

    def ir_by_stage(self, job, options):
        return [StageIr("parse", "same"), StageIr("SomePass", self.verdict_of(self._program(job)).verdict.value)]

    def call(self, function, *arguments):
        return function(self, *arguments)


def passing(_program):
    return PASS


@contextmanager
def mock_compiler(verdict_of, **fields):
    """For this process, and for the workers that it forks."""
    runner = MockRunner(verdict_of, **fields)

    def remembered_text(program):
        text = to_json(program.case)
        runner.programs[text] = program
        return text

    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(generated, "bare_text", remembered_text))
        for module in (check, rechecking):
            stack.enter_context(mock.patch.object(module, "runner_for", lambda _: runner))
        yield runner


@contextmanager
def checking(program, verdict_of, outcome=None, **fields):
    """Gives the failure and its checker."""
    with mock_compiler(verdict_of, **fields) as runner:
        failing = Failing(program, outcome or runner.check(generated.program_job(program), Options()))
        yield failing, Checker.of(failing, runner, Options())


def triaged(program, verdict_of, outcome=None, known=(), only_named=(), seconds=120, **fields):
    with checking(program, verdict_of, outcome, **fields) as (failing, checker):
        return triage(failing, checker, Known(tuple(known)), Known(tuple(only_named)), seconds)


@dataclass(frozen=True)
class AlwaysRight(check.OneCompiler):
    """It needs no mock, so it also works on a cluster."""

    def identify(self):
        return COMPILER

    def recheck(self, reproducer):
        return rechecking.Rechecked(rechecking.Status.STILL_FAILING, WRONG)

    def examine(self, drawn, known):
        return check.Checked(COMPILER, Verdict.PASS)


@dataclass(frozen=True)
class KillsItsWorkerOnce(Generated):
    marker: Path
    most_spellings = 1

    def draw(self, number, focus, avoid):
        if number == 3 and not self.marker.exists():
            self.marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        with self.marker.with_suffix(".log").open("a") as log:
            log.write(f"{number}\n")
        return super().draw(number, focus, ())
