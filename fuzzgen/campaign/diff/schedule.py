"""What `diff` runs next: the cases, and the reductions of those that differ. It also writes what they give."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from fuzzgen.campaign.budget import Budget
from fuzzgen.campaign.diff.comparing import Change, Comparison, TwoCompilers
from fuzzgen.campaign.diff.guide import Guide
from fuzzgen.campaign.diff.reducing import reduce_difference, reduce_worse_case
from fuzzgen.campaign.diff.sides import Pythons
from fuzzgen.campaign.diff.summary import Group, Summary
from fuzzgen.campaign.loop import Task, Wait
from fuzzgen.campaign.sources import NotGenerated, Source
from fuzzgen.campaign.worker import Result, Setup, run_case
from fuzzgen.judge.run import Metric
from fuzzgen.run.runner import in_sample
from fuzzgen.store.files import write_text
from fuzzgen.triage.findings.finding import free_folder, write_finding
from fuzzgen.triage.known.files import load_known
from fuzzgen.triage.programs import AnyProgram

_REDUCED_IN_A_GROUP = 3
_FOLDERS = {Change.NEWLY_FAILING: "findings", Change.NO_LONGER_CHECKED: "not_checked", Change.FIXED: "fixed"}


class Diff:
    def __init__(
        self, source: Source, pythons: Pythons, budget: Budget, summary: Summary, out: Path, fail_fast: bool
    ) -> None:
        self.budget = budget
        self.show: Callable[[], None] = lambda: None
        self._pythons, self._summary, self._out, self._fail_fast = pythons, summary, out, fail_fast
        self._packed = Setup(source, TwoCompilers(pythons), load_known(summary.identity.target)).packed()
        self._guide = Guide(source)
        self._reductions: deque[Task[Any]] = deque()
        self._worst: dict[Metric, tuple[float, AnyProgram]] = {}
        self._start = time.monotonic()

    def tasks(self) -> Iterator[Task[Any] | Wait]:
        number = 0
        while self.budget.allows(number, self._summary.seconds) and not (self._fail_fast and self._summary.is_worse):
            if self._reductions:
                yield self._reductions.popleft()
            elif self._guide.is_ready_for(number):
                # An old bug hides a new one in its case. But only a case with its trigger can show that it was fixed.
                work = partial(run_case, self._packed, number, self._guide.focus(number), in_sample(str(number), 2))
                yield Task(work, partial(self._take_case, number))
                number += 1
            else:
                yield Wait.FOR_ONE
        yield Wait.FOR_ALL
        yield from self._reductions
        for metric in (each.metric for each in self._summary.judgements() if each.slow):
            reduction = partial(reduce_worse_case, self._pythons, self._worst[metric][1], metric)
            yield Task(reduction, partial(self._write_worse_case, metric))

    def tick(self) -> None:
        self._summary.seconds = time.monotonic() - self._start
        self.show()

    def progress(self) -> str:
        counts = ", ".join(f"{count} {change.value}" for change, count in self._summary.changes.most_common())
        return f"{self._summary.cases} cases: {counts}"

    def write_findings(self) -> None:
        """A group whose reduction has not ended is written with its first case as it is."""
        identity = self._summary.identity
        for group in self._summary.groups.values():
            compiler = identity.old if group.change is Change.FIXED else identity.new
            for evidence in sorted(group.examples or [group.first], key=lambda each: each is not group.example):
                folder = free_folder(self._out / _FOLDERS[group.change], evidence.id)
                write_finding(folder, evidence, compiler)
                group.folders.append(folder)

    def _take_case(self, number: int, result: Result[Comparison] | NotGenerated) -> None:
        self._guide.take(number, result)
        if isinstance(result, NotGenerated):
            self._summary.unchecked[f"not generated: {result.reason}"] += 1
            return
        comparison = result.observed
        for metric, (old, new) in comparison.metrics.items():
            if comparison.program and old > 0 and new / old > self._worst.get(metric, (1.0,))[0]:
                self._worst[metric] = new / old, comparison.program
        group = self._summary.add(result.name, comparison)
        if group and _is_worth_reducing(group, comparison):
            work = partial(reduce_difference, self._packed, self._pythons, comparison)
            self._reductions.append(Task(work, group.add_example))

    def _write_worse_case(self, metric: Metric, module: str) -> None:
        path = free_folder(self._out / "worse", str(metric.name)) / "test_worse.py"
        write_text(path, module)
        self._summary.worse_examples[metric] = path


def _is_worth_reducing(group: Group, comparison: Comparison) -> bool:
    """The first case of each of the group's first few symptoms is."""
    is_first = comparison.outcome is not None and group.failures[comparison.outcome.failure] == 1
    return is_first and len(group.failures) <= _REDUCED_IN_A_GROUP
