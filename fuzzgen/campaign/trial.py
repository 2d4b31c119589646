"""What a worker does for one case of a campaign: generate it, run it, and triage it if it fails."""

import shutil
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from random import Random

from fuzzgen.campaign.finding import Evidence
from fuzzgen.campaign.triage import Copy, triage_on
from fuzzgen.config.model import Entry
from fuzzgen.errors import NothingMeasured
from fuzzgen.generate.case import generate
from fuzzgen.known.entries import Known
from fuzzgen.runner.outcome import FAILING
from fuzzgen.runner.runner import Job, Options, runner_for
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.registry import TARGETS, installed_version

_LEAST_FREE = 16 << 20
_PREPARING = threading.Lock()
"""A cluster's worker may run several trials at once."""


@dataclass(frozen=True)
class Ticket:
    """All that a worker needs, so that it can be on another machine."""

    number: int
    entry: Entry
    instance: int
    target: str
    focus: tuple[str, ...]
    known: Known
    """The known bugs and the findings so far."""
    fruitless: Mapping[str, int]
    """For each kind of failure, how many reductions in a row gave nothing new."""
    timeout: float


@dataclass(frozen=True)
class Trial:
    number: int
    compiler: str
    verdict: Verdict
    failure: str
    features: list[str]
    ops: list[str]
    result: Copy | Evidence | None = None
    """None for a pass, and for a failure that was set aside."""


def run_trial(ticket: Ticket) -> Trial:
    with _PREPARING:
        runner = runner_for(ticket.target)
    program = generate(ticket.entry, ticket.instance, TARGETS[ticket.target], ticket.known.avoid, ticket.focus)
    options = Options(ticket.timeout, latency=False, locate=False)
    outcome = runner.check(Job.of_program(program), options)
    trial = Trial(ticket.number, installed_version(), outcome.verdict, outcome.failure, program.features, program.ops)
    if outcome.verdict is Verdict.ERROR:
        trial = replace(trial, result=Evidence(program.case, program.case, outcome))
    elif outcome.verdict in FAILING and _worth_reducing(ticket, outcome.failure):
        trial = replace(trial, result=triage_on(runner, program, outcome, options, ticket.known))
    if outcome.verdict is not Verdict.PASS and shutil.disk_usage(tempfile.gettempdir()).free < _LEAST_FREE:
        raise NothingMeasured(
            f"{tempfile.gettempdir()} is full, so a failure proves nothing. Free some space and go on."
        )
    return trial


def _worth_reducing(ticket: Ticket, failure: str) -> bool:
    """A reduction costs a hundred cases, so a failure that keeps reducing to old findings gets fewer and fewer."""
    return Random(ticket.number).random() < 1 / (1 + ticket.fruitless.get(failure, 0))
