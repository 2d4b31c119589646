"""What a worker does for one case of a campaign: generate it, run it, and triage it if it fails."""

import json
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from random import Random

from fuzzgen.campaign.attribution import Failing, take_out_known_bugs
from fuzzgen.campaign.checking import Checker
from fuzzgen.campaign.evidence import Evidence, finding_id, signature_of
from fuzzgen.campaign.triage import triage, unreduced, with_resemblance
from fuzzgen.config.model import Entry
from fuzzgen.errors import FuzzgenError, InputError
from fuzzgen.generate.case import generate
from fuzzgen.ir.serial import to_json
from fuzzgen.known.entries import Known, KnownBug
from fuzzgen.program import Program, program_from_json
from fuzzgen.runner.generated import program_job
from fuzzgen.runner.outcome import FAILING, Outcome
from fuzzgen.runner.runner import AnyRunner, Options, runner_for
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.identity import Compiler
from fuzzgen.targets.registry import TARGETS


@dataclass(frozen=True)
class Request:
    """All that a worker needs, so that it can be on another machine."""

    number: int
    entry: Entry
    instance: int
    target: str
    timeout: float
    focus: tuple[str, ...] = ()
    known: Known = field(default_factory=Known)
    """The known bugs and the findings so far."""
    shipped: Known = field(default_factory=Known)
    """Entries that excuse nothing, but which a finding may resemble."""
    duplicates_in_a_row: Mapping[str, int] = field(default_factory=dict)
    """For each kind of failure, how many reductions in a row gave nothing new."""
    set_aside: str | None = None
    """A failing case from earlier, as JSON, to triage now instead of generating one."""


@dataclass(frozen=True)
class Copy:
    of: str
    """The id of a known-bugs entry or of a finding."""


@dataclass(frozen=True)
class SetAside:
    case: str


@dataclass(frozen=True)
class NotGenerated:
    reason: str


@dataclass(frozen=True)
class Result:
    number: int
    compiler: Compiler
    verdict: Verdict
    kind: str = ""
    """The failure and its stage."""
    features: Sequence[str] = ()
    ops: Sequence[str] = ()
    passes: Mapping[str, bool] = field(default_factory=dict)
    conclusion: Copy | Evidence | SetAside | NotGenerated | None = None
    """None for a case that did not fail."""


def identify(target: str) -> Compiler:
    return runner_for(target).compiler


def run_case(request: Request) -> Result:
    runner = runner_for(request.target)
    try:
        program = _program(request)
    except Exception as error:
        return Result(request.number, runner.compiler, Verdict.ERROR, conclusion=not_generated(error, request.instance))
    options = Options(request.timeout, latency=False, locate=False)
    outcome = runner.check(program_job(program), options)
    result = Result(request.number, runner.compiler, outcome.verdict, "", program.features, program.ops, outcome.passes)
    if outcome.verdict in FAILING:
        try:
            kind, conclusion = _conclude(request, runner, Failing(program, outcome), options)
            return replace(result, kind=kind, conclusion=conclusion)
        except (FuzzgenError, OSError):
            raise
        except Exception as error:
            message = f"While reducing: {outcome.story()}\n{traceback.format_exc()}"
            outcome = Outcome(Verdict.ERROR, type(error).__name__, message)
    if outcome.verdict is Verdict.ERROR:
        evidence = unreduced(program, Failing(program, outcome))
        return replace(result, verdict=Verdict.ERROR, kind=outcome.failure, conclusion=evidence)
    return result


def not_generated(error: Exception, instance: int) -> NotGenerated:
    """If an entry's first case cannot be made, the config is at fault. A later one must not end the campaign."""
    if not isinstance(error, InputError):
        place = traceback.extract_tb(error.__traceback__)[-1]
        return NotGenerated(f"an error of fuzzgen's own in {place.name}: {error!r}")
    if instance == 0:
        raise error
    return NotGenerated(str(error))


def _program(request: Request) -> Program:
    if request.set_aside is not None:
        return program_from_json(json.loads(request.set_aside), f"case {request.number}")
    return generate(request.entry, request.instance, TARGETS[request.target], request.known.avoid, request.focus)


def _conclude(
    request: Request, runner: AnyRunner, first: Failing, options: Options
) -> tuple[str, Copy | Evidence | SetAside]:
    program, known = first.program, request.known
    if first.outcome.verdict is Verdict.TIMEOUT:
        # Every check of a hang is slow, and two hangs in one pass are most likely one bug.
        same = finding_id(first.outcome, signature_of(first.outcome))
        if any(entry.id == same for entry in known.entries):
            return signature_of(first.outcome), Copy(same)
    checker = Checker.for_failure(runner, program, first.outcome, options)
    rest = take_out_known_bugs(first, checker.quickly, known)
    if isinstance(rest, KnownBug):
        return first.outcome.failure, Copy(rest.id)
    kind = signature_of(runner.located(program_job(rest.program), checker.options, rest.outcome))
    if request.set_aside is None and not is_worth_reducing_now(request, kind):
        case = replace(program.case, full_checks=bool(checker.options.full_checks))
        return kind, SetAside(to_json(case))
    found = triage(program, rest, checker, known)
    return kind, Copy(found.id) if isinstance(found, KnownBug) else with_resemblance(found, request.shipped)


def is_worth_reducing_now(request: Request, kind: str) -> bool:
    """A reduction costs a hundred cases, so a kind of failure that keeps giving duplicates has to wait more often."""
    return Random(request.number).random() < 1 / (1 + request.duplicates_in_a_row.get(kind, 0))
