"""Runs generated modules on a `fuzzgen serve`, by sending the cases that they were made from."""

import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fuzzgen import __version__
from fuzzgen.emit.module import is_sealed, read_module
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.ir.serial import MAX_BYTES, to_json
from fuzzgen.known.entries import Known
from fuzzgen.remote.protocol import Code, Greeting, Request
from fuzzgen.remote.worker import VERIFY_SECONDS
from fuzzgen.rpc import Address, CallFailed, Client, RemoteError
from fuzzgen.runner.outcome import FAILING, Outcome
from fuzzgen.runner.runner import Options
from fuzzgen.targets.driver import Verdict

_HELLO_SECONDS = 30.0
_BUSY_PAUSE = 0.5
_STEPS = 3
"""Of one call, each under the timeout: execute, inspect and measure."""


def refuse_edited(paths: Sequence[Path]) -> None:
    """A server would run the case as it was generated, and its verdict would not be about the edit."""
    edited = [each.path for each in map(read_module, paths) if not is_sealed(each.text) and each.unedited() is None]
    if edited:
        others = f" (and {len(edited) - 1} more)" * (len(edited) > 1)
        raise InputError(
            f"{edited[0]}{others}: the module was edited. A server takes only a case, never source, so it would not "
            "run the edit. Run it without --host on a machine with the compiler, or emit it again."
        )


class Remote:
    """A server that answers and has the compiler of `target`. Raises `NothingMeasured` if there is none."""

    def __init__(self, address: Address, token: str | None, target: str) -> None:
        self._address, self._token = address, token
        try:
            self.server = Greeting.model_validate(self._attempt("hello", [], _HELLO_SECONDS))
        except (CallFailed, ValidationError):
            raise NothingMeasured(f"{address} does not answer as `fuzzgen serve` does") from None
        if self.server.fuzzgen != __version__:
            raise NothingMeasured(
                f"{address} runs fuzzgen {self.server.fuzzgen!r:.40} and this is {__version__}, "
                "so it could lower a case differently. Install one version on both."
            )
        if self.server.target != target:
            raise NothingMeasured(
                f"these cases need the {target} compiler, and {address} has {self.server.target!r:.40}. "
                "Emit them again with that --target."
            )

    def run(self, paths: Sequence[Path], options: Options, known: Known, jobs: int) -> Generator[Outcome, None, None]:
        """In the order of `paths`."""
        # Unlike an executor's, these threads do not hold up Ctrl-C until their replies come.
        with ThreadPool(min(jobs, self.server.jobs, len(paths))) as threads:
            # Cases are read in the pool's one feeding thread, because drawing their inputs is not thread-safe.
            yield from threads.imap(partial(self._check, options=options, known=known), map(_read, paths))

    def _check(self, case: "_Sent | Outcome", options: Options, known: Known) -> Outcome:
        if isinstance(case, Outcome):
            return case
        request = Request(
            case=case.text,
            name=case.name,
            timeout=options.timeout,
            latency=options.latency,
            platform=options.platform,
            device=options.devices[0],
        )
        try:
            outcome = self._outcome(self._call("check", request))
            if outcome.verdict not in FAILING:
                return outcome
            if excused := outcome.excused(case.traits, known):
                return excused
            if outcome.stage is None and outcome.verdict is not Verdict.TIMEOUT:
                return replace(outcome, stage=self._call("locate", request))
            return outcome
        except RemoteError as error:
            if error.code == Code.BAD_OPTIONS:
                raise InputError(f"{self._address}: {error.message}") from None
            if error.code in (Code.CANNOT_RUN, Code.BUSY):
                raise NothingMeasured(f"{self._address}: {error.message}") from None
            return Outcome(Verdict.ERROR, "not run by the server", error.message)
        except CallFailed as error:
            raise NothingMeasured(str(error)) from None

    def _outcome(self, result: Any) -> Outcome:
        try:
            return Outcome.from_json(result)
        except (KeyError, TypeError, ValueError):
            raise NothingMeasured(f"{self._address}: the reply is not an outcome: {result!r:.200}") from None

    def _call(self, method: str, request: Request) -> Any:
        """Waits for as long as a full queue could take."""
        patience = (VERIFY_SECONDS + _STEPS * request.timeout) * (2 + self.server.queue / self.server.jobs)
        deadline = time.monotonic() + patience
        while True:
            try:
                return self._attempt(method, [request.model_dump()], patience)
            except RemoteError as error:
                if error.code != Code.BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(_BUSY_PAUSE)

    def _attempt(self, method: str, params: list[object], seconds: float) -> Any:
        with Client(self._address, seconds, self._token, pings=True) as client:
            return client.with_reconnect(lambda: client.call(method, params))


@dataclass(frozen=True)
class _Sent:
    """Without the expected values, which would fill the memory of a long run."""

    name: str
    text: str
    traits: list[frozenset[str]]


def _read(path: Path) -> _Sent | Outcome:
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
    return _Sent(module.name.encode(errors="replace").decode(), text, program.traits)
