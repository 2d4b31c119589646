"""Chooses the child that runs a step: one that many jobs share, or a fresh one."""

import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Generic, TypeVar

from fuzzgen.run.child import Caps
from fuzzgen.run.isolate import Child
from fuzzgen.run.job import Job, OpenJob
from fuzzgen.targets.driver import Driver

T = TypeVar("T")

Step = Callable[[Driver, OpenJob], T]

_MOST_JOBS = 500
"""In one child. It bounds what must be kept of a failure that shows only after other cases."""
_ON_A_PLATFORM = Caps(memory=None, grace=30.0)
"""A device's driver maps terabytes of address space, and its runtime must get to reset the card."""


@dataclass(frozen=True)
class StepCall(Generic[T]):
    step: Step[T]
    job: Job
    platform: str | None = None
    device: int = 0


class Children(threading.local):
    """Each thread has a shared child of its own."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._shared: Child | None = None
        self._sources: list[str] = []

    def earlier_sources(self) -> tuple[str, ...]:
        """Returns those of the jobs that the shared child has run, in order."""
        self._drop_if_worn_out()
        return tuple(self._sources)

    def can_share(self, job: Job, platform: str | None) -> bool:
        return self._driver.compiles_many and job.shares_process and platform is None

    def in_fresh_child(self, request: StepCall[T], seconds: float) -> T:
        caps = _ON_A_PLATFORM if request.platform else Caps()
        with closing(Child(lambda _: self._handle(request), caps, self._driver.last_activity)) as child:
            result: T = child.call(None, seconds)
            return result

    def in_shared_child(self, request: StepCall[T], seconds: float) -> T:
        self._drop_if_worn_out()
        self._shared = self._shared or Child(self._handle, Caps(), self._driver.last_activity)
        if self._sources[-1:] != [request.job.source]:
            self._sources.append(request.job.source)
        result: T = self._shared.call(request, seconds)
        return result

    def drop_shared_child(self) -> None:
        if self._shared:
            self._shared.close()
        self._shared, self._sources = None, []

    def _drop_if_worn_out(self) -> None:
        if self._shared and (not self._shared.is_usable or len(self._sources) >= _MOST_JOBS):
            self.drop_shared_child()

    def _handle(self, request: StepCall[T]) -> T:
        on_device = request.platform in self._driver.devices
        return request.step(self._driver, OpenJob(request.job, request.platform, request.device, on_device))
