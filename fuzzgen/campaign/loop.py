"""The fuzz loop: hands out cases, takes in their results, and saves the folder so that a campaign can go on."""

import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from fuzzgen.campaign import rechecking, worker
from fuzzgen.campaign.focus import require_passes
from fuzzgen.campaign.folder import Folder
from fuzzgen.campaign.format1 import as_read_then
from fuzzgen.campaign.plan import Plan
from fuzzgen.campaign.pools import WorkerPool
from fuzzgen.campaign.rechecking import Reproducer, Status, status_of
from fuzzgen.campaign.worker import Request, Result
from fuzzgen.errors import NothingMeasured
from fuzzgen.files import read_text
from fuzzgen.ir.serial import MAX_BYTES
from fuzzgen.known.entries import Known, load_known
from fuzzgen.runner.outcome import Outcome
from fuzzgen.runner.workers import finished_soon
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.identity import Compiler

_SAVE_SECONDS = 2.0
_MOST_RESTARTS = 5
"""In a row, without one case coming back."""
_FIRST_WORKER_SECONDS = 600.0
_SHARE_FOR_NEW_CASES = 0.8
"""Of the time. After that, the failures that were set aside come first."""


@dataclass(frozen=True)
class Work:
    """The functions that run on the workers."""

    run_case: Callable[[Request], Result] = worker.run_case
    identify: Callable[[str], Compiler] = worker.identify
    reproduce: Callable[[Reproducer, float], Outcome] = rechecking.reproduce


class Campaign:
    def __init__(self, plan: Plan, folder: Folder, work: Work, say: Callable[[str], None] = print) -> None:
        self._plan, self._folder, self._work, self._say = plan, folder, work, say
        self._state = folder.state
        self._entries = self._known = load_known(plan.target.name, bugs=not plan.no_known)
        self._only_named = load_known(plan.target.name) if plan.no_known else Known()
        self._left_from_earlier = set(folder.state.waiting)

    def run(
        self, open_pool: Callable[[], AbstractContextManager[WorkerPool]], show: Callable[[], None] = lambda: None
    ) -> None:
        """Until the time or count is spent. The folder is saved however it ends."""
        restarts = 0
        try:
            while restarts <= _MOST_RESTARTS:
                done = self._state.done
                try:
                    with open_pool() as pool:
                        self._prepare(pool)
                        self._hand_out_cases(pool, show)
                    return
                except BrokenExecutor:
                    restarts = restarts + 1 if self._state.done == done else 1
            raise NothingMeasured("the workers keep being killed, perhaps because memory runs out")
        finally:
            self._folder.save()

    def _prepare(self, pool: WorkerPool) -> None:
        plan, state = self._plan, self._state
        asked = pool.executor.submit(self._work.identify, plan.target.name)
        deadline = time.monotonic() + (plan.seconds or _FIRST_WORKER_SECONDS)
        while not finished_soon([asked]):
            if not pool.size() and time.monotonic() > deadline:
                raise NothingMeasured("no worker has joined the cluster")
        compiler, before = asked.result(), state.current_compiler
        require_passes(plan.config.passes, compiler.passes)
        if not state.runs and state.settings == replace(plan, config=as_read_then(plan.config)).settings:
            state.settings = plan.settings
        if state.go_on_with(compiler, plan.settings):
            change = "another config or seed" if compiler == before else f"{compiler}. The last run had {before}"
            self._say(f"Run {len(state.runs)} of this campaign starts, with {change}.")
        self._run_reproducers(pool)
        self._entries = Known(tuple(each for each in self._entries.entries if each.id not in state.run.fixed_entries))
        self._known = self._with_findings()

    def _run_reproducers(self, pool: WorkerPool) -> None:
        """Once in each run, so that no entry or finding hides a bug after its own is fixed."""
        folder, run = self._folder, self._state.run
        entries = (each for each in self._entries.entries if each.id not in run.reproduced)
        reproducers = {entry.id: rechecking.of_entry(entry) for entry in entries}
        for finding in folder.findings.values():
            if finding.id not in run.reproduced and (finding.fixed_on or finding.last_seen != run.build):
                reproducers[finding.id] = rechecking.of_finding(finding, folder.folders[finding.id])
        futures = {
            name: pool.executor.submit(self._work.reproduce, reproducer, self._plan.timeout)
            for name, reproducer in reproducers.items()
            if reproducer
        }
        for name, future in futures.items():
            self._take_reproduction(name, future.result())

    def _take_reproduction(self, name: str, outcome: Outcome) -> None:
        run = self._state.run
        run.reproduced.append(name)
        if outcome.verdict is Verdict.PASS and any(entry.id == name for entry in self._entries.entries):
            run.fixed_entries.append(name)
        if finding := self._folder.findings.get(name):
            status = status_of(finding, outcome)
            if status is Status.FIXED:
                self._folder.mark_fixed(finding)
            elif status is Status.STILL_FAILING:
                self._folder.mark_seen(finding)

    def _hand_out_cases(self, pool: WorkerPool, show: Callable[[], None]) -> None:
        state, saved, losses = self._state, 0.0, 0
        started = time.monotonic() - state.seconds
        running: dict[Future[Result], int] = {}
        while True:
            # One more than there are workers, so that none waits for its next case.
            size = pool.size()
            while len(running) <= size and (number := self._next(set(running.values()))) is not None:
                running[pool.executor.submit(self._work.run_case, self._request(number))] = number
            if not running:
                return
            finished = finished_soon(running)
            state.seconds = time.monotonic() - started
            for future in finished:
                number = running.pop(future)
                if not isinstance(future.exception(), pool.losses):
                    self._record(future.result())
                elif (losses := losses + 1) > _MOST_RESTARTS + state.done:
                    raise NothingMeasured(f"the workers keep being lost, last with case {number}")
            if self._time_spent() >= 1 and not size:
                raise NothingMeasured("the time is up, and there is no worker for the cases that are left")
            if state.seconds - saved > _SAVE_SECONDS:
                saved = state.seconds
                self._folder.save()
            show()

    def _record(self, result: Result) -> None:
        self._folder.record(result, self._entries)
        if result.conclusion:
            self._known = self._with_findings()
            self._folder.save()

    def _with_findings(self) -> Known:
        found = (each.as_known() for each in self._folder.findings.values() if each.triggers and not each.fixed_on)
        return Known((*self._entries.entries, *found))

    def _time_spent(self) -> float:
        """As a share of the run's time."""
        return (self._state.seconds - self._state.run.start) / self._plan.seconds if self._plan.seconds else 0.0

    def _next(self, running: set[int]) -> int | None:
        """A case that was lost with a worker or a stop, or one that was set aside, or else a new one."""
        state, run = self._state, self._state.run
        if lost := state.pending.keys() - running:
            return min(lost)
        if self._time_spent() >= 1:
            return None
        has_budget = self._plan.allows(state.issued - run.first_case, state.seconds - run.start)
        due = state.waiting.keys() - running
        if has_budget and self._time_spent() < _SHARE_FOR_NEW_CASES:
            due &= self._left_from_earlier
        if due:
            return min(due, key=lambda number: (state.duplicates_in_a_row[state.waiting[number]], number))
        if not has_budget:
            return None
        state.pending[state.issued] = self._plan.focus(state.issued, state)
        state.issued += 1
        return state.issued - 1

    def _request(self, number: int) -> Request:
        plan, state = self._plan, self._state
        entry, instance = plan.config.place(number)
        return Request(
            number,
            entry,
            instance,
            plan.target.name,
            plan.timeout,
            focus=state.pending.get(number, ()),
            known=self._known,
            shipped=self._only_named,
            duplicates_in_a_row=dict(state.duplicates_in_a_row),
            set_aside=self._set_aside_case(number) if number in state.waiting else None,
        )

    def _set_aside_case(self, number: int) -> str:
        """If somebody has deleted the file, the worker reports that as a case that could not be made."""
        path = self._folder.set_aside_path(number)
        return read_text(path, MAX_BYTES) if path.exists() else ""
