"""Hands out the cases of `fuzzgen diff`, has the ones that differ reduced, and writes them."""

import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fuzzgen.campaign.evidence import Evidence
from fuzzgen.campaign.finding import free_folder, write_finding
from fuzzgen.campaign.plan import Plan
from fuzzgen.campaign.worker import NotGenerated
from fuzzgen.diff import worker
from fuzzgen.diff.comparing import Change
from fuzzgen.diff.guide import Guide
from fuzzgen.diff.sides import Identity, Pythons
from fuzzgen.diff.summary import Group, Summary
from fuzzgen.diff.worker import Request, Result
from fuzzgen.files import write_text
from fuzzgen.judge.run import Metric
from fuzzgen.known.entries import load_known
from fuzzgen.runner.outcome import Outcome
from fuzzgen.runner.workers import finished_soon

_REDUCED_IN_A_GROUP = 3


@dataclass(frozen=True)
class Work:
    """The functions that run on the workers."""

    compare_case: Callable[[Request], Result | NotGenerated] = worker.compare_case
    reduce_failure: Callable[[Request, Change, Outcome], Evidence] = worker.reduce_failure
    reduce_worse_case: Callable[[Request, Metric], str] = worker.reduce_worse_case


class Diff:
    def __init__(
        self, plan: Plan, pythons: Pythons, identity: Identity, executor: Executor, jobs: int, work: Work
    ) -> None:
        self._plan, self._pythons, self._executor, self._jobs = plan, pythons, executor, jobs
        self._work = work
        self._summary = Summary(identity)
        self._running: dict[Future[Any], Callable[[Any], None]] = {}
        """Each with what takes its result."""
        self._guide = Guide()
        self._avoid = tuple(load_known(plan.target.name).avoid)
        self._with_other_metrics: dict[str, Request] = {}

    def run(self, out: Path, fail_fast: bool, show: Callable[[], None]) -> Summary:
        start, issued = time.monotonic(), 0
        while self._plan.allows(issued, time.monotonic() - start):
            # One more than there are workers, so that none waits for its next case.
            if len(self._running) > self._jobs or not self._guide.is_ready_for(issued):
                self._take_finished()
                show()
                if fail_fast and self._summary.is_worse:
                    break
                continue
            request = self._request(issued)
            self._running[self._executor.submit(self._work.compare_case, request)] = partial(self._take_case, request)
            issued += 1
        self._take_all()
        self._reduce_worst_cases(out)
        self._take_all()
        for group in self._summary.groups.values():
            self._write(group, out)
        self._summary.seconds = time.monotonic() - start
        return self._summary

    def progress(self) -> str:
        counts = ", ".join(f"{count} {change.value}" for change, count in self._summary.changes.most_common())
        return f"{self._summary.cases} cases: {counts}"

    def _request(self, number: int) -> Request:
        plan = self._plan
        entry, instance = plan.config.place(number)
        focus = self._guide.focus(number, entry, plan.target)
        # An old bug hides a new one in its case. But only a case with its trigger can show that it was fixed.
        avoid = self._avoid if instance % 2 else ()
        return Request(number, self._pythons, plan.target.name, entry, instance, focus, avoid, plan.timeout)

    def _take_all(self) -> None:
        while self._running:
            self._take_finished()

    def _take_finished(self) -> None:
        for future in finished_soon(self._running):
            take = self._running.pop(future)
            take(future.result())

    def _take_case(self, request: Request, result: Result | NotGenerated) -> None:
        self._guide.take(request.number, result)
        if isinstance(result, NotGenerated):
            self._summary.unchecked[f"not generated: {result.reason}"] += 1
            return
        group, outcome = self._summary.add(result), result.comparison.outcome
        if any(before != after for before, after in result.comparison.metrics.values()):
            self._with_other_metrics[result.name] = request
        if group and outcome and group.failures[outcome.failure] == 1 and len(group.failures) <= _REDUCED_IN_A_GROUP:
            reducing = self._executor.submit(self._work.reduce_failure, request, group.change, outcome)
            self._running[reducing] = group.examples.append

    def _reduce_worst_cases(self, out: Path) -> None:
        for judgement in self._summary.judgements():
            if judgement.slow:
                worst = min(judgement.slow, key=lambda row: row.speedup.value)
                metric = judgement.metric
                reducing = self._executor.submit(
                    self._work.reduce_worse_case, self._with_other_metrics[worst.name], metric
                )
                self._running[reducing] = partial(self._write_worse_case, out, metric)

    def _write_worse_case(self, out: Path, metric: Metric, module: str) -> None:
        path = free_folder(out / "worse", str(metric.name)) / "test_worse.py"
        write_text(path, module)
        self._summary.worse_examples[metric] = path

    def _write(self, group: Group, out: Path) -> None:
        identity = self._summary.identity
        if group.change is Change.NEWLY_FAILING:
            parent, compiler = out / "findings", identity.new
        else:
            parent, compiler = out / "fixed", identity.old
        group.folder = free_folder(parent, group.example.id)
        write_finding(group.folder, group.example, compiler)
        for other in (each for each in group.examples if each is not group.example):
            write_finding(free_folder(group.folder / "variants", other.id), other, compiler)
