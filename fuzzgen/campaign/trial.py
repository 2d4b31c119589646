"""What a worker does for one case of a campaign: generate it, run it, and triage it if it fails."""

import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from fuzzgen.campaign.finding import Evidence
from fuzzgen.campaign.triage import Copy, triage_on
from fuzzgen.config.model import Entry
from fuzzgen.errors import FuzzgenError, InputError
from fuzzgen.generate.case import generate
from fuzzgen.known.entries import Known
from fuzzgen.runner.generated import program_job
from fuzzgen.runner.outcome import FAILING, Outcome
from fuzzgen.runner.runner import Options, runner_for
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.registry import TARGETS, installed_version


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
    runner = runner_for(ticket.target)
    try:
        program = generate(ticket.entry, ticket.instance, TARGETS[ticket.target], ticket.known.avoid, ticket.focus)
    except InputError as error:
        # If the first case cannot be made the config is at fault. A later one must not block every resumption.
        if ticket.instance == 0:
            raise
        return Trial(ticket.number, installed_version(), Verdict.ERROR, str(error), [], [])
    options = Options(ticket.timeout, latency=False, locate=False)
    outcome = runner.check(program_job(program), options)
    result: Copy | Evidence | None = None
    if outcome.verdict in FAILING and _worth_reducing(ticket, outcome.failure):
        try:
            result = triage_on(runner, program, outcome, options, ticket.known)
        except (FuzzgenError, OSError):
            raise
        except Exception as error:
            message = f"While reducing: {outcome.story()}\n{traceback.format_exc()}"
            outcome = Outcome(Verdict.ERROR, type(error).__name__, message)
    if outcome.verdict is Verdict.ERROR:
        result = Evidence(program.case, program.case, outcome)
    version = installed_version()
    return Trial(ticket.number, version, outcome.verdict, outcome.failure, program.features, program.ops, result)


def _worth_reducing(ticket: Ticket, failure: str) -> bool:
    """A reduction costs a hundred cases, so a failure that keeps reducing to old findings gets fewer and fewer."""
    return Random(ticket.number).random() < 1 / (1 + ticket.fruitless.get(failure, 0))
