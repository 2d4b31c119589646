"""What a server's worker does with one request: verify the case, write its module and run it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.generate.emit.module import module_text
from fuzzgen.generate.program import program_from_json
from fuzzgen.run.generated import module_job
from fuzzgen.run.isolate import isolated
from fuzzgen.run.job import Job
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.remote.protocol import Code, Request
from fuzzgen.run.runner import Options, Runner, runner_for
from fuzzgen.store.files import parse_json
from fuzzgen.targets.driver import Failure, Verdict

VERIFY_SECONDS = 60.0
_VERIFY_MEMORY = 2 << 30


@dataclass
class Refusal(Exception):
    """Becomes a JSON-RPC error."""

    code: Code
    message: str


def _check(runner: Runner, job: Job, options: Options) -> object:
    return runner.check(job, options).to_json()


def _locate(runner: Runner, job: Job, options: Options) -> object:
    return runner.located(job, options, Outcome(Verdict.MISMATCH)).stage


METHODS: dict[str, Callable[[Runner, Job, Options], object]] = {"check": _check, "locate": _locate}
"""Locating is a call of its own, because only the client knows which failures its known bugs suppress."""


def perform(method: str, request: Request, target: str) -> object:
    """Returns the method's result. Raises `Refusal`."""
    options = Options(
        request.timeout, request.latency, locate=False, platform=request.platform, devices=(request.device,)
    )
    try:
        job = _verified_job(request, target)
        return METHODS[method](runner_for(target), job, options)
    except InputError as error:
        raise Refusal(Code.BAD_OPTIONS, str(error)) from None
    except NothingMeasured as error:
        raise Refusal(Code.CANNOT_RUN, str(error)) from None


def _verified_job(request: Request, target: str) -> Job:
    """Verifying evaluates the case, and anybody may have written it, so this runs under limits of time and memory."""
    try:
        return isolated(partial(_make_job, request, target), VERIFY_SECONDS, _VERIFY_MEMORY)
    except Failure as failure:
        if failure.symptom == InputError.__name__:
            raise Refusal(Code.BAD_CASE, failure.message) from None
        message = f"request: the case could not be verified within the server's limits: {failure.symptom}"
        raise Refusal(Code.BAD_CASE, message) from None


def _make_job(request: Request, target: str) -> Job:
    program = program_from_json(parse_json(request.case, "request"), "request")
    if program.target.name != target:
        raise InputError(f"request: the case is for {program.target.name}, and this server has {target}")
    return module_job(request.name or program.name, module_text(program, "Written by fuzzgen serve."), program)
