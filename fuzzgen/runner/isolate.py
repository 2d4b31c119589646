"""Calls a function in a forked child, in a scratch folder, under a time and a memory cap."""

import ctypes
import faulthandler
import os
import pickle
import resource
import select
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, TypeVar

from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.targets.driver import Failure, Verdict

T = TypeVar("T")

MEMORY_CAP = 6 << 30
"""Bytes of address space that a child may add to its parent's."""
_LOG = "child.log"
_LOG_TAIL = 1500
_SET_PARENT_DEATH_SIGNAL = 1
_LIBC = ctypes.CDLL(None)
_running: set[int] = set()


def die_with_parent(parent: int, number: int = signal.SIGKILL) -> None:
    """So that no process outlives a command, however that ends."""
    if sys.platform == "linux":
        _LIBC.prctl(_SET_PARENT_DEATH_SIGNAL, number)
    if os.getppid() != parent:
        os._exit(1)


def abandon_children() -> None:
    """For a process that is about to end at once."""
    for child in list(_running):
        _kill(child)
        with suppress(ChildProcessError):
            os.waitpid(child, 0)


def _kill(child: int) -> None:
    """With its group, since a compiler starts tools of its own."""
    for kill in (os.killpg, os.kill):
        with suppress(ProcessLookupError, PermissionError):
            kill(child, signal.SIGKILL)


def isolated(function: Callable[[], T], seconds: float, memory: int = MEMORY_CAP) -> T:
    """Its result. A death, a hang or an exception is raised as a `Failure`. Only `NothingMeasured` passes."""
    scratch, parent = Path(tempfile.mkdtemp(prefix="fuzzgen-")), os.getpid()
    reader, writer = os.pipe()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
        if (child := os.fork()) == 0:
            _be_child(function, scratch, writer, parent, memory)
        _running.add(child)
        os.close(writer)
        try:
            reply = _read(reader, time.monotonic() + seconds)
        finally:
            _kill(child)
            _running.remove(child)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if reply is None:
            raise Failure(
                Verdict.TIMEOUT, "no answer", f"The compiler gave no answer in {seconds:g} s.", names_cause=False
            )
        if not reply:
            cause = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            log = (scratch / _LOG).read_bytes()[-_LOG_TAIL:].decode(errors="replace")
            raise Failure(
                Verdict.CRASH, f"died of {cause}", f"The compiler died of {cause}.\n{log}".strip(), names_cause=False
            )
    finally:
        os.close(reader)
        shutil.rmtree(scratch, ignore_errors=True)
    kind, value = pickle.loads(reply)
    if kind == "result":
        return value  # type: ignore[no-any-return]
    raise Failure(**value) if kind == "failure" else value


def _read(pipe: int, deadline: float) -> bytes | None:
    """One reply after its length: empty if the child died first, None if the time ran out."""
    data = bytearray()
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    while len(data) < 8 or len(data) - 8 < int.from_bytes(data[:8], "little"):
        if not poll.poll(max(deadline - time.monotonic(), 0) * 1000):
            return None
        if not (chunk := os.read(pipe, 1 << 20)):
            return b""
        data += chunk
    return bytes(data[8:])


def _be_child(function: Callable[[], object], scratch: Path, pipe: int, parent: int, memory: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        _confine(scratch, parent, memory)
        reply: tuple[str, object]
        try:
            reply = ("result", function())
        except Failure as failure:
            reply = ("failure", vars(failure))
        except NothingMeasured as error:
            reply = ("error", error)
        except BaseException as error:
            verdict = Verdict.CRASH if isinstance(error, MemoryError) else Verdict.ERROR
            text = str(error) if isinstance(error, InputError) else traceback.format_exc()
            reply = ("failure", vars(Failure(verdict, type(error).__name__, text)))
        data = pickle.dumps(reply)
        with os.fdopen(pipe, "wb") as stream:
            stream.write(len(data).to_bytes(8, "little") + data)
    finally:
        os._exit(0)


def _confine(scratch: Path, parent: int, memory: int) -> None:
    die_with_parent(parent)
    # A test runner's handler would write a crash's traceback to the terminal.
    faulthandler.disable()
    os.chdir(scratch)
    tempfile.tempdir = os.environ["TMPDIR"] = str(scratch)
    log = os.open(_LOG, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(log, stream)
    sys.stdout = sys.stderr = os.fdopen(log, "w")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError, ValueError):  # No /proc, or a lower cap is in force already.
        cap = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + memory
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
