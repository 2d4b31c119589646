"""The one loop: it keeps the workers busy with a schedule's tasks, and hands out again what a worker lost."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Generic, Protocol, TypeVar

from fuzzgen.campaign.budget import Budget
from fuzzgen.campaign.pools import WorkerPool
from fuzzgen.errors import NothingMeasured
from fuzzgen.run.workers import finished_soon

T = TypeVar("T")

_MOST_LOSSES = 5
"""So many workers may be lost in a row, without one task coming back."""
_NO_WORKER_SECONDS = 600.0


@dataclass(frozen=True)
class Task(Generic[T]):
    work: Callable[[], T]
    """It runs on a worker, so it must be picklable."""
    take: Callable[[T], None]


class Wait(Enum):
    """A schedule yields one of these when its next task depends on results."""

    FOR_ONE = auto()
    FOR_ALL = auto()


class Schedule(Protocol):
    budget: Budget

    def tasks(self) -> Iterator[Task[Any] | Wait]:
        """Each task is asked for only when a worker is about to be free."""

    def tick(self) -> None:
        """It is called several times a second."""


class Loop:
    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self._tasks = schedule, schedule.tasks()
        self._running: dict[Future[Any], Task[Any]] = {}
        self._unsent: deque[Task[Any]] = deque()
        self._is_done = self._waits_for_all = False
        self._losses = 0
        self._last_with_a_worker = time.monotonic()

    def run(self, open_pool: Callable[[], AbstractContextManager[WorkerPool]]) -> None:
        while True:
            try:
                with open_pool() as pool:
                    return self._run_on(pool)
            except BrokenExecutor:
                self._unsent += self._running.values()
                self._running.clear()
                self._count_loss()

    def _run_on(self, pool: WorkerPool) -> None:
        while True:
            self._send(pool)
            # One more task than there are workers is sent, so that none waits for its next.
            while len(self._running) > (0 if self._waits_for_all else pool.size()):
                self._take_finished(pool)
            if self._is_done:
                return
            step = next(self._tasks, None)
            self._is_done, self._waits_for_all = step is None, step is None or step is Wait.FOR_ALL
            if isinstance(step, Task):
                self._unsent.append(step)
            elif step is Wait.FOR_ONE:
                self._take_finished(pool)

    def _send(self, pool: WorkerPool) -> None:
        while self._unsent:
            self._running[pool.executor.submit(self._unsent[0].work)] = self._unsent[0]
            self._unsent.popleft()

    def _take_finished(self, pool: WorkerPool) -> None:
        for future in finished_soon(self._running):
            if isinstance(future.exception(), pool.losses):
                self._unsent.append(self._running.pop(future))
                self._count_loss()
            else:
                result = future.result()
                self._losses = 0
                self._running.pop(future).take(result)
        self._send(pool)
        self._require_a_worker(pool)
        self._schedule.tick()

    def _count_loss(self) -> None:
        self._losses += 1
        if self._losses > _MOST_LOSSES:
            raise NothingMeasured("the workers keep being killed, perhaps because memory runs out. Try fewer --jobs.")

    def _require_a_worker(self, pool: WorkerPool) -> None:
        patience = min(self._schedule.budget.seconds or _NO_WORKER_SECONDS, _NO_WORKER_SECONDS)
        if pool.size():
            self._last_with_a_worker = time.monotonic()
        elif time.monotonic() - self._last_with_a_worker > patience:
            raise NothingMeasured(f"the cluster has had no worker for {patience:g} s")
