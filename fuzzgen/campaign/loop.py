"""The fuzz loop: hands out cases, takes in their results, and keeps the folder fit to go on from."""

import hashlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random

from filelock import FileLock, Timeout

from fuzzgen.campaign.state import Folder, Settings, pair_key
from fuzzgen.campaign.trial import Ticket, Trial, run_trial
from fuzzgen.campaign.workforce import Workforce
from fuzzgen.config.load import Config
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.generate.policy import available
from fuzzgen.known.entries import Known, load_known
from fuzzgen.targets.target import Target

_SAVE_SECONDS = 2.0
_PAIRS_CONSIDERED = 6
_MOST_RESTARTS = 5
"""In a row, without one case coming back."""


@dataclass(frozen=True)
class Plan:
    config: Config
    target: Target
    seconds: float | None
    count: int | None
    no_known: bool = False
    timeout: float = 60.0

    @property
    def settings(self) -> Settings:
        entries = [
            (sorted(each.features), each.model_dump(exclude={"features"}, exclude_defaults=True))
            for each in self.config.entries
        ]
        digest = hashlib.sha256(repr(entries).encode()).hexdigest()[:16]
        return Settings(target=self.target.name, config=digest, no_known=self.no_known)


@contextmanager
def campaign_folder(path: Path, plan: Plan) -> Iterator[Folder]:
    """Held against other campaigns. The system lets the lock go however this process ends."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / ".lock")
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{path}: another campaign is running in this folder. Give another --out.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot write there: {error.strerror}") from None
    try:
        yield Folder.open(path, plan.settings)
    finally:
        lock.release()


class Campaign:
    def __init__(self, plan: Plan, folder: Folder, trial: Callable[[Ticket], Trial] = run_trial) -> None:
        self._plan, self._folder, self._trial = plan, folder, trial
        self._shipped = load_known(plan.target.name, bugs=not plan.no_known)
        self._known = self._with_findings()
        self._started = time.monotonic() - folder.state.seconds

    def run(
        self, hire: Callable[[], AbstractContextManager[Workforce]], show: Callable[[], None] = lambda: None
    ) -> None:
        """Until the time or count is spent. The folder is saved however it ends."""
        state, restarts = self._folder.state, 0
        try:
            while state.pending or self._has_budget():
                done = state.done
                try:
                    with hire() as workforce:
                        self._work(workforce, show)
                except BrokenExecutor:
                    restarts = 1 + restarts * (state.done == done)
                    if restarts > _MOST_RESTARTS:
                        raise NothingMeasured("the workers keep being killed, perhaps for want of memory") from None
        finally:
            self._folder.save()

    def _has_budget(self) -> bool:
        plan, state = self._plan, self._folder.state
        return (plan.count is None or state.issued < plan.count) and (
            plan.seconds is None or state.seconds < plan.seconds
        )

    def _work(self, workforce: Workforce, show: Callable[[], None]) -> None:
        state, saved, losses = self._folder.state, 0.0, 0
        running: dict[Future[Trial], int] = {}
        while state.pending or self._has_budget():
            # One more than there are workers, so that none waits for its next case.
            while len(running) <= workforce.size() and (number := self._next(set(running.values()))) is not None:
                running[workforce.executor.submit(self._trial, self._ticket(number))] = number
            finished, _ = wait(running, _SAVE_SECONDS, FIRST_COMPLETED)
            state.seconds = time.monotonic() - self._started
            for future in finished:
                number = running.pop(future)
                if not isinstance(future.exception(), workforce.losses):
                    self._record(future.result())
                elif (losses := losses + 1) > _MOST_RESTARTS + state.done:
                    raise NothingMeasured(f"the workers keep being lost, last with case {number}")
            if self._plan.seconds and state.seconds > self._plan.seconds and not workforce.size():
                raise NothingMeasured("the time is up, and there is no worker for the cases that are left")
            if state.seconds - saved > _SAVE_SECONDS:
                saved = state.seconds
                self._folder.save()
            show()

    def _record(self, trial: Trial) -> None:
        self._folder.record(trial, self._shipped)
        if trial.result:
            self._known = self._with_findings()
            self._folder.save()

    def _with_findings(self) -> Known:
        found = (finding.as_known() for finding in self._folder.findings.values() if finding.triggers)
        return Known((*self._shipped.entries, *found))

    def _next(self, running: set[int]) -> int | None:
        """A case that was lost with a worker or a stop, or else a new one."""
        state = self._folder.state
        if lost := state.pending.keys() - running:
            return min(lost)
        if not self._has_budget():
            return None
        state.pending[state.issued] = self._least_tried_pair(state.issued)
        state.issued += 1
        return state.issued - 1

    def _least_tried_pair(self, number: int) -> tuple[str, ...]:
        entry, _ = self._plan.config.place(number)
        features, rng, pairs = (
            available(entry, self._plan.target),
            Random(f"{entry.seed}/{number}"),
            self._folder.state.pairs,
        )
        if len(features) < 2:
            return ()
        drawn = [tuple(rng.sample(features, 2)) for _ in range(_PAIRS_CONSIDERED)]
        pair = min(drawn, key=lambda each: pairs[pair_key(each)])
        # Asking counts as a try, or pairs that cannot occur would be asked for without end.
        pairs[pair_key(pair)] += 1
        return pair

    def _ticket(self, number: int) -> Ticket:
        plan, state = self._plan, self._folder.state
        entry, instance = plan.config.place(number)
        focus, fruitless = state.pending[number], dict(state.fruitless)
        return Ticket(number, entry, instance, plan.target.name, focus, self._known, fruitless, plan.timeout)
