"""A runner in a process of its own, started with any Python that has fuzzgen and a compiler.

The two talk over stdin and stdout, so the Python may be a script that enters an environment or a container.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO, Any, Concatenate, ParamSpec, TypeVar

from fuzzgen import __version__
from fuzzgen.errors import FuzzgenError, InputError, NothingMeasured
from fuzzgen.run.child import die_with_parent
from fuzzgen.run.job import Job
from fuzzgen.run.machine import blaming_the_machine
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.reference import Reference
from fuzzgen.run.runner import Options, Runner
from fuzzgen.run.stopping import sigterm_interrupts
from fuzzgen.targets.driver import Code, Location, StageIr
from fuzzgen.targets.identity import Compiler
from fuzzgen.targets.registry import installed

P = ParamSpec("P")
T = TypeVar("T")

_GREETING = b"fuzzgen runner "
_LOG_TAIL = 1500
_START_STEPS = 15
_LEAST_START_SECONDS = 60.0
"""The first start on cann builds its tools."""
_EXIT_SECONDS = 35.0
"""Long enough for a device to be reset."""


class OtherPython:
    """It starts at once, and the first call waits until its compiler is imported."""

    def __init__(
        self,
        python: str,
        target: str | None = None,
        under_review: float | None = None,
        extra: Mapping[str, str] | None = None,
    ) -> None:
        """Without a target, it takes the one that is installed there. `extra` adds to the environment.

        `under_review` is that of `Runner`. With it, the process may take only so long to start.
        """
        self._start_limit = under_review and max(_START_STEPS * under_review, _LEAST_START_SECONDS)
        self._python = python
        self._greeted = False
        with blaming_the_machine():
            self._log = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
        try:
            self._process = subprocess.Popen(
                # Both `-m` and `-c` would let a folder named pypto in the working folder hide the installed one.
                [python, "-c", f"import sys; sys.path[:] = filter(None, sys.path); import {__name__} as m; m.serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env={**os.environ, **(extra or {})},
                start_new_session=True,
            )
        except OSError as error:
            raise InputError(f"{python}: cannot run it: {error.strerror}") from None
        with suppress(BrokenPipeError):
            _send(self._process.stdin, (target, under_review))

    def call(self, function: Callable[Concatenate[Runner, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Calls the function there, with that process's runner. What it raises for the user is raised here."""
        try:
            if not self._greeted:
                self._await_start()
            _send(self._process.stdin, (function, args, kwargs))
            result: T = self._receive()
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise self._ended() from None
        return result

    @property
    def compiler(self) -> Compiler:
        return self.call(_compiler)

    def check(self, job: Job, options: Options) -> Outcome:
        return self.call(Runner.check, job, options)

    def reference(self, job: Job, options: Options) -> Reference | Outcome:
        return self.call(Runner.reference, job, options)

    def located(self, job: Job, options: Options, outcome: Outcome) -> Outcome:
        return self.call(Runner.located, job, options, outcome)

    def location(self, job: Job, options: Options) -> Location | None:
        return self.call(Runner.location, job, options)

    def code(self, job: Job, options: Options) -> Code | None:
        return self.call(Runner.code, job, options)

    def ir_by_stage(self, job: Job, options: Options) -> list[StageIr]:
        return self.call(Runner.ir_by_stage, job, options)

    def close(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self._process.poll() is None:
                os.killpg(self._process.pid, number)
            with suppress(subprocess.TimeoutExpired):
                self._process.communicate(timeout=_EXIT_SECONDS)
                break
        self._log.close()

    def _await_start(self) -> None:
        """A process that hangs is killed, which ends the wait for its output."""
        watchdog = threading.Timer(
            self._start_limit or threading.TIMEOUT_MAX, os.killpg, (self._process.pid, signal.SIGKILL)
        )
        start = time.monotonic()
        watchdog.start()
        try:
            self._await_greeting()
        except (EOFError, pickle.UnpicklingError):
            if self._start_limit and time.monotonic() - start >= self._start_limit:
                late = f"{self._python} did not start in {self._start_limit:g} s. If it is only slow, raise --timeout."
                raise NothingMeasured(f"{late}\n{self._said()}".strip()) from None
            raise
        finally:
            watchdog.cancel()
            watchdog.join()

    def _await_greeting(self) -> None:
        """A script may print other lines first."""
        assert self._process.stdout
        line = next((line for line in self._process.stdout if line.startswith(_GREETING)), None)
        if line is None:
            raise EOFError
        version = line.removeprefix(_GREETING).decode(errors="replace").strip()
        if version != __version__:
            raise NothingMeasured(f"{self._python} has fuzzgen {version}. Install fuzzgen {__version__} there.")
        self._receive()
        self._greeted = True

    def _receive(self) -> Any:
        assert self._process.stdout
        result, error = pickle.load(self._process.stdout)
        if error:
            raise type(error)(f"{self._python}: {error}")
        return result

    def _said(self) -> str:
        self._log.seek(0)
        return self._log.read()[-_LOG_TAIL:].decode(errors="replace").strip()

    def _ended(self) -> NothingMeasured:
        what = "stopped" if self._greeted else f"must run Python with fuzzgen {__version__} and a compiler, but stopped"
        return NothingMeasured(f"{self._python} {what}.\n{self._said()}".strip())


def _compiler(runner: Runner) -> Compiler:
    return runner.compiler


def _send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    pipe.write(pickle.dumps(message, protocol=5))
    pipe.flush()


def serve() -> None:
    """It is the other process's side."""
    die_with_parent(os.getppid(), signal.SIGTERM)
    sys.stdout.flush()
    # From here on, whatever prints goes to stderr.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    replies.write(b"\n" + _GREETING + __version__.encode() + b"\n")
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt), sigterm_interrupts():
        try:
            runner = _start(*pickle.load(sys.stdin.buffer))
        except FuzzgenError as error:
            _send(replies, (None, error))
            return
        _send(replies, (None, None))
        while True:
            function, args, kwargs = pickle.load(sys.stdin.buffer)
            try:
                _send(replies, (function(runner, *args, **kwargs), None))
            except FuzzgenError as error:
                _send(replies, (None, error))


def _start(target: str | None, under_review: float | None) -> Runner:
    present = installed()
    name = target or (present and present.name)
    if not name:
        raise NothingMeasured("no compiler is installed there")
    return Runner(name, under_review)
