"""The forked child's side of `isolate`: it answers requests, each in a scratch folder and under a memory cap."""

import atexit
import ctypes
import faulthandler
import linecache
import os
import resource
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.run.machine import address_space, is_shortage, machine_fault
from fuzzgen.targets.activity import Activity, ActivityBoard, begin, report_to
from fuzzgen.targets.driver import Failure, Verdict

LOG = "child.log"
_SET_PARENT_DEATH_SIGNAL = 1
_ADOPT_ORPHANS = 36
_LIBC = ctypes.CDLL(None)


@dataclass(frozen=True)
class Caps:
    memory: int | None = 6 << 30
    """Bytes of address space that one request may add."""
    grace: float = 0.0
    """Seconds that the child gets to clean up, between SIGTERM and SIGKILL."""
    ends_descendants: bool = False
    """A user's code may start processes that leave the child's group. Finding them takes milliseconds."""


@dataclass(frozen=True)
class OutOfMemory:
    message: str
    at_the_cap: bool
    """False if the machine's own limit is lower than the cap, or there is no cap."""


@dataclass(frozen=True)
class Raised:
    error: Failure | NothingMeasured


class _Terminated(BaseException):
    """Unwinds the stack, so that a device's runtime gets to release the device."""


def die_with_parent(parent: int, number: int = signal.SIGKILL) -> None:
    """This is so that no process outlives a command, however that ends."""
    if sys.platform == "linux":
        _LIBC.prctl(_SET_PARENT_DEATH_SIGNAL, number)
    if os.getppid() != parent:
        os._exit(1)


def serve(handle: Callable[[Any], object], pipe: Connection, parent: int, caps: Caps, board: ActivityBoard) -> NoReturn:
    """Serves until the parent ends it."""
    try:
        _detach(parent)
        if caps.ends_descendants and sys.platform == "linux":
            _LIBC.prctl(_ADOPT_ORPHANS, 1)
        report_to(board)
        machines_limit, _ = resource.getrlimit(resource.RLIMIT_AS)
        while True:
            scratch, request = pipe.recv()
            capped = _cap_memory(caps.memory, machines_limit)
            pipe.send(_answer(handle, request, scratch, capped))
            _cap_memory(None, machines_limit)
    finally:
        try:
            atexit._run_exitfuncs()
        finally:
            os._exit(0)


def _detach(parent: int) -> None:
    def terminate(*_: object) -> None:
        raise _Terminated

    os.setpgid(0, 0)
    die_with_parent(parent)
    signal.signal(signal.SIGTERM, terminate)
    # The parent's handlers would remove the parent's files.
    atexit._clear()
    # A test runner's handler would write a crash's traceback to the terminal.
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1, errors="replace", closefd=False)


def _cap_memory(memory: int | None, machines_limit: int) -> bool:
    """Says whether the cap is now in force."""
    in_use = address_space(os.getpid())
    cap = in_use + (memory or 0)
    capped = bool(memory and in_use) and (machines_limit == resource.RLIM_INFINITY or cap <= machines_limit)
    _, hard_limit = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (cap if capped else machines_limit, hard_limit))
    return capped


def _answer(handle: Callable[[Any], object], request: object, scratch: Path, capped: bool) -> object:
    try:
        _move_to(scratch)
        return handle(request)
    except (Failure, NothingMeasured) as error:
        return Raised(error)
    except MemoryError:
        return OutOfMemory(traceback.format_exc(limit=-3), capped)
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        if isinstance(error, OSError) and is_shortage(error):
            return Raised(machine_fault(error))
        text = str(error) if isinstance(error, InputError) else traceback.format_exc()
        return Raised(Failure(Verdict.ERROR, type(error).__name__, text))


def _move_to(scratch: Path) -> None:
    begin(Activity())
    os.chdir(scratch)
    tempfile.tempdir = os.environ["TMPDIR"] = str(scratch)
    log = os.open(LOG, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(log, stream)
    os.close(log)
    for name in [name for name in linecache.cache if "fuzzgen-" in name]:
        del linecache.cache[name]
