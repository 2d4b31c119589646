"""Mocks of a compiler's verdict, so that the campaign's logic is tested without a compiler."""

import json
import os
import signal
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from fuzzgen.campaign import rechecking, worker
from fuzzgen.campaign.attribution import Failing
from fuzzgen.campaign.checking import Checker
from fuzzgen.campaign.triage import triage
from fuzzgen.campaign.worker import Result
from fuzzgen.config.model import Entry
from fuzzgen.features.registry import FEATURES
from fuzzgen.generate.case import generate
from fuzzgen.ir.serial import to_json
from fuzzgen.known.entries import Known, KnownBug
from fuzzgen.program import program_from_json
from fuzzgen.runner import generated
from fuzzgen.runner.outcome import Outcome
from fuzzgen.runner.runner import Options
from fuzzgen.targets.driver import Location, Verdict
from fuzzgen.targets.identity import Build, Compiler
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triggers.trigger import Trigger

PASS = Outcome(Verdict.PASS)
WRONG = Outcome(Verdict.MISMATCH, "wrong values", "out0 is off", "SomePass", "emitted", ("09", "90"), names_cause=False)
DIED = Outcome(Verdict.CRASH, "internal error", "a check failed", "OtherPass")
COMPILER = Compiler("0", Build(fingerprint="first"))


def trigger(*conditions, target="pl"):
    return Trigger(target, conditions)


def has(program, *conditions):
    return trigger(*conditions, target=program.case.target).matches(program.facts)


def failing_on(**bugs):
    """A check that gives the outcome of the first condition that the program has."""
    return lambda program: next((outcome for condition, outcome in bugs.items() if has(program, condition)), PASS)


def program_with(*conditions, but=(), target="pl", **keys):
    features = [condition for condition in conditions if condition in FEATURES]
    entry = Entry(name="t", shape=(16, 32), features=features, **{"num_kernels": 2, "num_ops_range": (6, 8)} | keys)
    programs = (generate(entry, n, TARGETS[target], focus=features) for n in range(500))
    return next(p for p in programs if has(p, *conditions) and not any(has(p, condition) for condition in but))


def one_alias_and_a_concat():
    programs = (program_with("alias", "concat", seed=n, num_kernels=1, num_ops_range=(4, 5)) for n in range(99))
    return next(program for program in programs if to_json(program.case).count('"alias"') == 1)


def entry_for(condition, failure="^mismatch"):
    return KnownBug(
        id=condition, title=condition, target="pl", compiler="0", triggers=[[condition]], failures=[failure]
    )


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
        self.calls.append(options)
        return self.verdict_of(self._program(job))

    def check_reference(self, job, options):
        return self.golden

    def located(self, job, options, outcome):
        return outcome

    def location(self, job, options):
        stage = self.verdict_of(self._program(job)).stage
        return Location(stage, "IR before", "IR after") if stage else None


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
        for module in (worker, rechecking):
            stack.enter_context(mock.patch.object(module, "runner_for", lambda _: runner))
        yield runner


def triaged(program, verdict_of, outcome=None, known=None, seconds=120, **fields):
    outcome = outcome or verdict_of(program)
    with mock_compiler(verdict_of, **fields) as runner:
        checker = Checker.for_failure(runner, program, outcome, Options())
        return triage(program, Failing(program, outcome), checker, known or Known(), seconds)


def identify(_target):
    return COMPILER


def still_fails(*_):
    return WRONG


def case_that_kills_its_worker_once(marker, request):
    if request.number == 3 and not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    with Path(f"{marker}.log").open("a") as log:
        log.write(f"{request.number}\n")
    return Result(request.number, COMPILER, Verdict.PASS)
