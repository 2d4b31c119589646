"""Calls a function in a forked child, under a time and a memory cap, and says whose fault it is if no answer comes."""

import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, TypeVar

import psutil  # type: ignore[import-untyped]

from fuzzgen.run.child import LOG, Caps, OutOfMemory, Raised, serve
from fuzzgen.run.machine import (
    blaming_the_machine,
    make_scratch,
    require_room,
    resident_memory,
    seconds_without_a_core,
)
from fuzzgen.targets.activity import Activity, ActivityBoard
from fuzzgen.targets.driver import Failure, Verdict

T = TypeVar("T")

LastActivity = Callable[[Path], Activity | None]
"""Finds out from a stopped child's scratch folder what it was doing, where the child could not say."""
OnWait = Callable[[Activity], None] | None
"""Is told each second what the child is doing."""

_DEFAULT_CAPS = Caps()
_MOST_GROWTH = 512 << 20
_LOG_TAIL = 1500
_POLL_SECONDS = 0.01
_forking = threading.Lock()
"""A child that another thread forked meanwhile would keep our child's end of the pipe open."""
_running: set["Child"] = set()


def _forget_children() -> None:
    global _forking
    _forking = threading.Lock()
    _running.clear()


os.register_at_fork(after_in_child=_forget_children)


class Child:
    """A process that answers requests with `handle`, which it inherits. Requests and answers are pickled."""

    def __init__(
        self, handle: Callable[[Any], Any], caps: Caps = _DEFAULT_CAPS, last_activity: LastActivity = lambda _: None
    ) -> None:
        self._caps, self._last_activity = caps, last_activity
        self._first_memory = 0
        self._status = 0
        parent = os.getpid()
        sys.stdout.flush()
        sys.stderr.flush()
        with _forking, blaming_the_machine():
            self._board = ActivityBoard()
            self._pipe, childs_end = Pipe()
            self._pid = os.fork()
            if self._pid == 0:
                self._pipe.close()
                serve(handle, childs_end, parent, caps, self._board)
            childs_end.close()
        _running.add(self)

    @property
    def is_usable(self) -> bool:
        """It is alive, and it is a child of this process."""
        return self in _running and not self._pipe.poll()

    def call(self, request: object, seconds: float, on_wait: OnWait = None) -> Any:
        """A death, a hang or an exception is raised as a `Failure`, a fault of the machine as `NothingMeasured`."""
        scratch = make_scratch()
        try:
            answer = self._ask(request, scratch, seconds, on_wait)
        except Failure:
            require_room(scratch)
            raise
        except BaseException:
            self.close()
            raise
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        self._close_if_grown()
        return answer

    def close(self) -> None:
        if self not in _running:
            return
        _running.remove(self)
        if self._caps.grace:
            self._signal(signal.SIGTERM)
            self._wait_for_exit(self._caps.grace)
        if self._caps.ends_descendants:
            self._end_descendants()
        self._signal(signal.SIGKILL)
        self._pipe.close()
        self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])

    def _ask(self, request: object, scratch: Path, seconds: float, on_wait: OnWait) -> Any:
        try:
            self._pipe.send((scratch, request))
            if not self._answers_within(seconds, on_wait):
                what = f"gave no answer in {seconds:g} s."
                raise self._stopped(scratch, Verdict.TIMEOUT, "no answer", what)
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise self._died(scratch) from None
        if isinstance(answer, OutOfMemory) and answer.at_the_cap:
            raise self._stopped(scratch, Verdict.CRASH, "MemoryError", f"ran out of memory.\n{answer.message}")
        if isinstance(answer, OutOfMemory):
            self.close()
            raise Failure(Verdict.INCONCLUSIVE, "out of memory", f"The machine ran out of memory.\n{answer.message}")
        if isinstance(answer, Raised):
            raise answer.error
        return answer

    def _answers_within(self, seconds: float, on_wait: OnWait) -> bool:
        """Time in which other processes had the cores does not count."""
        start, waited_before = time.monotonic(), seconds_without_a_core(self._pid)
        left = seconds
        while left > 0:
            if self._pipe.poll(max(min(left, 1) if on_wait else left, _POLL_SECONDS)):
                return True
            if on_wait:
                on_wait(self._board.read())
            waited = seconds_without_a_core(self._pid) - waited_before
            left = seconds - (time.monotonic() - start - waited)
        return False

    def _died(self, scratch: Path) -> Failure:
        self._wait_for_exit(1)
        self.close()
        if self._status == -signal.SIGKILL:
            message = "The process was killed from outside, perhaps because the machine ran out of memory."
            return Failure(Verdict.INCONCLUSIVE, "killed", message)
        cause = signal.Signals(-self._status).name if self._status < 0 else f"exit status {self._status}"
        log = (scratch / LOG).read_bytes() if (scratch / LOG).exists() else b""
        what = f"died of {cause}.\n{log[-_LOG_TAIL:].decode(errors='replace')}"
        return self._stopped(scratch, Verdict.CRASH, f"died of {cause}", what, died=True)

    def _stopped(self, scratch: Path, verdict: Verdict, symptom: str, what: str, died: bool = False) -> Failure:
        """The verdict holds only if it was the compiler that was running."""
        activity = self._board.read()
        self.close()
        if activity.is_compiler:
            activity = self._last_activity(scratch) or activity
        if activity.is_compiler:
            stage = activity.name or None
            return Failure(verdict, symptom, f"The compiler {what}".strip(), stage, names_cause=stage is not None)
        if died and activity.dies_of_wrong_code:
            return Failure(verdict, symptom, f"{activity.name} {what}".strip(), names_cause=False)
        message = f"Not the compiler but {activity.name} {what}".strip()
        return Failure(Verdict.INCONCLUSIVE, f"{activity.name}: {symptom}", message)

    def _close_if_grown(self) -> None:
        memory = resident_memory(self._pid)
        self._first_memory = self._first_memory or memory
        if memory - self._first_memory > _MOST_GROWTH:
            self.close()

    def _signal(self, number: int) -> None:
        """To its group, since a compiler starts tools of its own. A new child may not have a group yet."""
        try:
            os.killpg(self._pid, number)
        except (ProcessLookupError, PermissionError):
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)

    def _end_descendants(self) -> None:
        """The child is stopped and not killed yet, so that it adopts whatever the others start meanwhile."""
        self._signal(signal.SIGSTOP)
        ended: set[psutil.Process] = set()
        while found := set(psutil.Process(self._pid).children(recursive=True)) - ended:
            ended |= found
            for process in found:
                with suppress(psutil.Error):
                    process.kill()

    def _wait_for_exit(self, seconds: float) -> None:
        """Without collecting it, so that its number cannot go to another process."""
        deadline = time.monotonic() + seconds
        while not os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if time.monotonic() > deadline:
                return
            time.sleep(_POLL_SECONDS)


def isolated(
    function: Callable[[], T],
    seconds: float,
    memory: int | None = _DEFAULT_CAPS.memory,
    last_activity: LastActivity = lambda _: None,
    on_wait: OnWait = None,
) -> T:
    """Returns the function's result, from a child that leaves no process behind. It raises as `Child.call` does."""
    with closing(Child(lambda _: function(), Caps(memory, ends_descendants=True), last_activity)) as child:
        result: T = child.call(None, seconds, on_wait)
        return result


def close_children() -> None:
    """It is for a process that is about to end at once."""
    for child in list(_running):
        child.close()
