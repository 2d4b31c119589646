"""Runs generated modules on a `fuzzgen serve`, by sending the cases that they were made from."""

import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from fuzzgen import __version__
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.generate.emit.module import is_reproducer, is_sealed, read_module
from fuzzgen.generate.program import Program, program_from_json
from fuzzgen.ir.serial import MAX_BYTES, to_json
from fuzzgen.run.job import Job
from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.remote.protocol import Code, Greeting, Request
from fuzzgen.run.remote.rpc import Address, CallFailed, Client, RemoteError
from fuzzgen.run.remote.worker import VERIFY_SECONDS
from fuzzgen.run.runner import AnyRunner, Options
from fuzzgen.run.suite.modules import Suppress
from fuzzgen.store.files import parse_json
from fuzzgen.store.json_models import describe
from fuzzgen.targets.driver import Location, Verdict
from fuzzgen.text import printable

_HELLO_SECONDS = 30.0
_BUSY_PAUSE = 0.5
_STEPS = 3
"""A call has this many steps that may each take the timeout: the check of values, the full checks and the latency."""
_LARGEST_SAMPLE = 1e300
_MESSAGE_SHOWN = 2000
_OUTCOME = TypeAdapter(Outcome)
_STAGE: TypeAdapter[str | None] = TypeAdapter(str | None)
_T = TypeVar("_T")


def refuse_edited(paths: Sequence[Path]) -> None:
    """A server runs the case as it was generated, so its verdict would not be about the edit."""
    modules = map(read_module, paths)
    edited = [module.path for module in modules if not is_sealed(module.text) and module.unedited() is None]
    if not edited:
        return
    others = f" (and {len(edited) - 1} more)" if len(edited) > 1 else ""
    raise InputError(
        f"{edited[0]}{others}: the module was edited. A server takes only a case, never source, so it would not "
        "run the edit. Run it without --host on a machine with the compiler, or emit it again."
    )


class Remote(AnyRunner):
    """A `fuzzgen serve`. Raises `NothingMeasured` unless it answers and has the compiler of `target`."""

    def __init__(self, address: Address, token: str | None, target: str) -> None:
        self._address, self._token = address, token
        try:
            self.server = Greeting.model_validate(self._call_once("hello", [], _HELLO_SECONDS))
        except (CallFailed, ValidationError):
            raise NothingMeasured(f"{address} does not answer as `fuzzgen serve` does") from None
        if self.server.fuzzgen != __version__:
            raise NothingMeasured(
                f"{address} runs fuzzgen {self.server.fuzzgen!r:.40} and this is {__version__}, "
                "so it could write another program for the same case. Install one version on both."
            )
        if self.server.target != target:
            raise NothingMeasured(
                f"these cases need the {target} compiler, and {address} has {self.server.target!r:.40}. "
                "Emit them again with that --target."
            )

    def run(
        self, paths: Sequence[Path], options: Options, suppress: Suppress, jobs: int
    ) -> Generator[Outcome, None, None]:
        """Yields the outcomes, in the order of `paths`."""
        # With a ThreadPoolExecutor, Ctrl-C would wait for the replies that are on their way.
        with ThreadPool(min(jobs, self.server.jobs, len(paths))) as threads:
            yield from threads.imap(partial(self._check, options=options, suppress=suppress), map(_read, paths))

    def _check(self, case: "_Case | Outcome", options: Options, suppress: Suppress) -> Outcome:
        if isinstance(case, Outcome):
            return case
        try:
            return self._check_and_locate(case, options, suppress)
        except RemoteError as error:
            message = printable(error.message[:_MESSAGE_SHOWN])
            if error.code == Code.BAD_OPTIONS:
                raise InputError(f"{self._address}: {message}") from None
            if error.code in (Code.CANNOT_RUN, Code.BUSY, Code.INTERNAL):
                raise NothingMeasured(f"{self._address}: {message}") from None
            return Outcome(Verdict.ERROR, "not run by the server", message)
        except CallFailed as error:
            raise NothingMeasured(str(error)) from None

    def _check_and_locate(self, case: "_Case", options: Options, suppress: Suppress) -> Outcome:
        request = _request(case.text, case.name, options)
        outcome = self._outcome(request)
        if outcome.verdict not in FAILING:
            return outcome
        program = program_from_json(parse_json(case.text, case.name), case.name)
        if case.may_be_known and (as_known := suppress(program, outcome, self, options)):
            return as_known
        return replace(outcome, stage=self._stage(request)) if outcome.can_be_located else outcome

    def check(self, job: Job, options: Options) -> Outcome:
        if job.program is None:
            return Outcome(Verdict.INCONCLUSIVE, "not run by the server", "A server takes only generated cases.")
        return self._outcome(_request_for(job.program, options))

    def location(self, job: Job, options: Options) -> Location | None:
        stage = job.program and self._stage(_request_for(job.program, options))
        return Location(stage) if stage else None

    def _stage(self, request: Request) -> str | None:
        return self._validated(self._call("locate", request), _STAGE, "a stage")

    def _outcome(self, request: Request) -> Outcome:
        outcome = self._validated(self._call("check", request), _OUTCOME, "an outcome")
        self._require_usable_samples(outcome)
        return outcome

    def _validated(self, result: Any, expected: TypeAdapter[_T], what: str) -> _T:
        try:
            return expected.validate_python(result)
        except ValidationError as errors:
            raise NothingMeasured(f"{self._address}: the reply is not {what}: {describe(errors):.200}") from None

    def _require_usable_samples(self, outcome: Outcome) -> None:
        for measurement in filter(None, [outcome.latency, *outcome.others]):
            samples = measurement.samples
            if not samples or not all(0 <= sample <= _LARGEST_SAMPLE for sample in samples):
                raise NothingMeasured(f"{self._address}: the reply's samples are not times: {list(samples)!r:.200}")

    def _call(self, method: str, request: Request) -> Any:
        """Tries again while the server is busy, for as long as a full queue could take."""
        seconds_for_a_case = VERIFY_SECONDS + _STEPS * request.timeout
        # The case that is running, those in the queue, and ours.
        cases_for_a_worker = 1 + self.server.queue / self.server.jobs + 1
        seconds = seconds_for_a_case * cases_for_a_worker
        deadline = time.monotonic() + seconds
        while True:
            try:
                return self._call_once(method, [request.model_dump()], seconds)
            except RemoteError as error:
                if error.code != Code.BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(_BUSY_PAUSE)

    def _call_once(self, method: str, params: list[object], seconds: float) -> Any:
        with Client(self._address, seconds, self._token, pings=True) as client:
            return client.with_reconnect(lambda: client.call(method, params))


def _request(case: str, name: str, options: Options) -> Request:
    return Request(
        case=case,
        name=name,
        timeout=options.timeout,
        latency=options.latency,
        platform=options.platform,
        device=options.devices[0],
    )


def _request_for(program: Program, options: Options) -> Request:
    return _request(to_json(replace(program.case, full_checks=bool(options.full_checks))), "", options)


@dataclass(frozen=True)
class _Case:
    """What the client keeps of a module. The expected values would fill the memory in a long run."""

    name: str
    text: str
    may_be_known: bool


def _read(path: Path) -> _Case | Outcome:
    """Returns an outcome if the case cannot be sent."""
    module = read_module(path)
    try:
        program = module.unedited()
    except InputError as error:
        return Outcome(Verdict.ERROR, "unreadable case", str(error))
    if program is None:
        raise InputError(f"{path}: the module was edited during the run")
    text = to_json(program.case)
    if len(text) > MAX_BYTES:
        return Outcome(Verdict.ERROR, "not run by the server", f"The case is over the limit of {MAX_BYTES} bytes.")
    return _Case(module.name.encode(errors="replace").decode(), text, not is_reproducer(module.text))
