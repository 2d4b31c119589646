"""A pool of worker processes on this machine."""

import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import weakref
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    InvalidStateError,
    ProcessPoolExecutor,
    wait,
)
from concurrent.futures import TimeoutError as NoAnswer
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing.process import BaseProcess
from typing import ParamSpec, TypeVar

from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from fuzzgen.errors import NothingMeasured
from fuzzgen.run.child import die_with_parent
from fuzzgen.run.isolate import close_children
from fuzzgen.run.machine import make_scratch
from fuzzgen.run.stopping import interrupts_postponed

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")
_START_SECONDS = 30
_WAIT_SECONDS = 0.2


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def multiply_in_one_thread() -> None:
    """NumPy would keep a thread spinning on every core after each matrix product, and the workers fill the cores."""
    threadpool_limits(1, user_api="blas")


class _Pool(ProcessPoolExecutor):
    """Before Python 3.12, a pool that loses a worker hangs if one of its futures was cancelled (gh-107219)."""

    def submit(self, fn: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        future = super().submit(fn, *args, **kwargs)
        vars(future)["set_exception"] = partial(_fail_unless_cancelled, weakref.ref(future))
        return future


def _fail_unless_cancelled(reference: weakref.ref[Future[R]], error: BaseException) -> None:
    if future := reference():
        with suppress(InvalidStateError):
            Future.set_exception(future, error)


@contextmanager
def local_workers(jobs: int) -> Iterator[Executor]:
    """They are running on entry. On leaving, work in progress is dropped and no worker is left."""
    before = set(multiprocessing.active_children())
    with ExitStack() as cleanup:
        scratch = str(make_scratch())
        cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
        with _explaining_a_failed_start(jobs):
            pool = _Pool(jobs, multiprocessing.get_context("fork"), _start, (os.getpid(), scratch))
            cleanup.callback(_close, pool, before)
            # The first task forks the workers.
            first = pool.submit(int)
            with interrupts_postponed():
                first.result(_START_SECONDS)
        yield pool


@contextmanager
def _explaining_a_failed_start(jobs: int) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, NoAnswer) as error:
        # A lack of threads is a RuntimeError, and so is the death of a worker.
        cause = "one died at once" if isinstance(error, BrokenExecutor) else str(error) or "they did not answer"
        limits = "the limits on processes, open files and memory (`ulimit -a`)"
        raise NothingMeasured(
            f"{jobs} worker(s) could not start: {cause}. Check {limits}, or try fewer --jobs."
        ) from None


def _close(pool: ProcessPoolExecutor, other_processes: set[BaseProcess]) -> None:
    if sys.version_info < (3, 11, 5):
        _stop_sending(pool)
    _end(set(multiprocessing.active_children()) - other_processes)
    # It is raised if the pool's own thread could not start.
    with suppress(RuntimeError):
        pool.shutdown(cancel_futures=True)


@contextmanager
def reliable_workers(jobs: int) -> Iterator[Executor]:
    """They are for work that cannot go on after a worker is lost."""
    with local_workers(jobs) as workers:
        try:
            yield workers
        except BrokenExecutor:
            raise NothingMeasured("a worker died, perhaps because memory ran out. Try fewer --jobs.") from None


def in_order(function: Callable[[T], R], items: Sequence[T], jobs: int) -> Generator[R, None, None]:
    with reliable_workers(min(jobs, len(items) or 1)) as workers:
        yield from workers.map(function, items)


def finished_soon(futures: Collection[Future[R]]) -> set[Future[R]]:
    """Waits a moment for the first of them, so the result may be empty."""
    # An interrupt inside `wait` can leave a future locked, and its pool would then never shut down.
    with interrupts_postponed():
        return wait(futures, _WAIT_SECONDS, FIRST_COMPLETED).done


def _stop_sending(pool: ProcessPoolExecutor) -> None:
    """Without this, the pool would wait for ever to write a large task that no worker reads (CPython's gh-94777)."""
    # A pool that has lost a worker may be closing the pipe itself.
    with suppress(OSError):
        pool._call_queue._reader.close()  # type: ignore[attr-defined]


def _end(workers: Collection[BaseProcess]) -> None:
    """Asks again and again, since Python misses a signal that comes just as it begins to wait for a lock."""
    while alive := [worker for worker in workers if worker.is_alive()]:
        for worker in alive:
            worker.terminate()
        alive[0].join(_WAIT_SECONDS)


def _start(parent: int, scratch: str) -> None:
    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        close_children()
        # Workers stop together, and if the command was killed nobody else is left to do this.
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    tempfile.tempdir = scratch
    multiply_in_one_thread()
    # Ctrl-C and SIGHUP reach the whole foreground group, and only the command itself should act on them.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, stop)
    die_with_parent(parent, signal.SIGTERM)
