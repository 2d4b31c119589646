"""What `diff` runs next: the known bugs, the cases, and the reductions of those that differ."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fuzzgen.campaign.budget import Budget
from fuzzgen.campaign.diff.comparing import Change, Comparison, TwoCompilers
from fuzzgen.campaign.diff.guide import Guide
from fuzzgen.campaign.diff.known_bugs import Fate
from fuzzgen.campaign.diff.reach import Recipe, lines_executed_by
from fuzzgen.campaign.diff.reducing import reduce_difference, reduce_worse_case
from fuzzgen.campaign.diff.sides import Pythons
from fuzzgen.campaign.diff.summary import Example, Summary
from fuzzgen.campaign.diff.waivers import key_of_failure
from fuzzgen.campaign.loop import Task, Wait
from fuzzgen.campaign.sources import NotGenerated, Source
from fuzzgen.campaign.worker import Copy, Result, Setup, run_case
from fuzzgen.latency_judge.run import Metric
from fuzzgen.run.runner import in_sample
from fuzzgen.store.files import write_text
from fuzzgen.triage.findings.finding import free_folder, write_finding
from fuzzgen.triage.known.entries import Known
from fuzzgen.triage.known.files import all_entries
from fuzzgen.triage.programs import AnyProgram

_REDUCED_IN_A_GROUP = 3
_COUNTED_AT_ONCE = 200
"""gcov reads the counters once for so many cases."""
_FOLDERS = {Change.NEWLY_FAILING: "findings", Change.NO_LONGER_CHECKED: "not_checked", Change.FIXED: "fixed"}

Steps = Iterator[Task[Any] | Wait]


class Diff:
    def __init__(
        self, source: Source, pythons: Pythons, budget: Budget, summary: Summary, out: Path, fail_fast: bool
    ) -> None:
        self.budget = budget
        self.show: Callable[[], None] = lambda: None
        self._source, self._pythons, self._summary = source, pythons, summary
        self._out, self._fail_fast = out, fail_fast
        areas = tuple(summary.reach.areas.values()) if summary.reach else ()
        aims = (*areas, summary.reach.of_the_tests) if summary.reach else ()
        self._check, self._guide = TwoCompilers(pythons, areas), Guide(source, aims)
        self._packed = Setup(source, self._check).packed()
        self._reductions: deque[Task[Any]] = deque()
        self._suspected: dict[str, Comparison] = {}
        """These cases are newly failing, and count only when triage has shown that no known bug is their cause."""
        self._untriaged: deque[str] = deque()
        self._uncounted: list[Recipe] = []
        self._worst: dict[Metric, tuple[float, AnyProgram]] = {}
        self._start = time.monotonic()

    def tasks(self) -> Steps:
        yield from self._known_bugs()
        number, start = 0, time.monotonic()
        while self.budget.allows(number, time.monotonic() - start) and not (self._fail_fast and self._summary.is_worse):
            if task := self._follow_up(_COUNTED_AT_ONCE):
                yield task
            elif self._guide.is_ready_for(number):
                # An old bug hides a new one in its case. But only a case with its trigger runs the code around it.
                recipe = Recipe(number, self._guide.focus(number), steers=in_sample(str(number), 2))
                work = partial(run_case, self._packed, number, recipe.focus, recipe.steers)
                yield Task(work, partial(self._take_case, recipe))
                number += 1
            else:
                yield Wait.FOR_ONE
        yield Wait.FOR_ALL
        while task := self._follow_up(1):
            yield task
        for metric in (
            each.metric for each in self._summary.judgements() if each.slow and self._summary.fails_by(each)
        ):
            reduction = partial(reduce_worse_case, self._pythons, self._worst[metric][1], metric)
            yield Task(reduction, partial(self._write_worse_case, metric))

    def tick(self) -> None:
        self._summary.seconds = time.monotonic() - self._start
        self.show()

    def progress(self) -> str:
        counts = ", ".join(f"{count} {change.value}" for change, count in self._summary.changes.most_common())
        return f"{len(self._summary.bugs)} known bugs, {self._summary.cases} cases: {counts}"

    def write_findings(self) -> None:
        """A group whose reduction has not ended is written with its first case as it is."""
        identity = self._summary.identity
        while self._suspected:
            self._summary.add(*self._suspected.popitem())
        for group in self._summary.groups.values():
            compiler = identity.old if group.change is Change.FIXED else identity.new
            for example in sorted(group.examples or [group.first], key=lambda each: each is not group.example):
                evidence = replace(example.evidence, files={**example.evidence.files, **example.parting.files})
                folder = free_folder(self._out / _FOLDERS[group.change], evidence.id)
                write_finding(folder, evidence, compiler)
                group.folders.append(folder)

    def _known_bugs(self) -> Steps:
        """An entry that is turned off runs too, since a bug that was fixed can come back."""
        summary = self._summary
        entries = all_entries(summary.identity.target)
        # A compiler that fails on every program would only seem to have lost its bugs.
        for bug in () if summary.identity.warning else entries:
            yield Task(partial(self._check.recheck, bug), summary.bugs.append)
        yield Wait.FOR_ALL
        # An entry whose reproducer says nothing on either side is kept, as `fuzz` keeps it.
        kept = {each.bug.id for each in summary.bugs if each.fate is Fate.IN_BOTH or each.is_unknown_on_both}
        in_both = [bug for bug in entries if bug.enabled and bug.id in kept]
        others = Known(tuple(entries)).without({bug.id for bug in in_both})
        self._packed = Setup(self._source, self._check, Known(tuple(in_both)), others).packed()
        for bug in sorted((each.bug for each in summary.bugs if each.is_worse), key=lambda bug: bug.id):
            if summary.is_worse and (self._fail_fast or not self.budget.allows(0, summary.seconds)):
                break
            yield Task(partial(self._check.examine_reproducer, bug, self._packed), partial(self._take, bug.id))
        yield Wait.FOR_ALL

    def _follow_up(self, least_to_count: int) -> Task[Any] | None:
        while self._untriaged:
            name = self._untriaged.popleft()
            if not self._is_red_for(self._suspected[name]):
                work = partial(reduce_difference, self._packed, self._pythons, self._suspected[name])
                return Task(work, partial(self._take_triage, name))
            self._add(name, self._suspected.pop(name))
        if self._reductions:
            return self._reductions.popleft()
        reach = self._summary.reach
        if reach and reach.lines and len(self._uncounted) >= least_to_count:
            recipes, self._uncounted = self._uncounted, []
            return Task(partial(lines_executed_by, recipes, self._packed, self._pythons, reach.lines), reach.take_lines)
        return None

    def _take_case(self, recipe: Recipe, result: Result[Comparison] | NotGenerated) -> None:
        self._guide.take(recipe.number, result)
        if isinstance(result, NotGenerated):
            self._summary.unchecked[f"not generated: {result.reason}"] += 1
            return
        comparison, reach = result.observed, self._summary.reach
        if reach and comparison.change is not Change.UNCHECKED:
            # A case that does not compile on either side has not tested the ops that it has.
            tested = (result.features, result.ops) if comparison.passes else ((), ())
            reach.count(*tested, comparison.passes, comparison.differs)
        if reach and reach.lines:
            self._uncounted.append(replace(recipe, full_checks=comparison.had_full_checks))
        self._take(result.name, comparison)

    def _take(self, name: str, comparison: Comparison) -> None:
        for metric, (old, new) in comparison.metrics.items():
            if comparison.program and old > 0 and new / old > self._worst.get(metric, (1.0,))[0]:
                self._worst[metric] = new / old, comparison.program
        is_accepted = comparison.outcome and self._summary.waivers.accepts(key_of_failure(comparison.outcome))
        if comparison.is_suspected and not is_accepted and name not in self._suspected:
            self._suspected[name] = comparison
            self._untriaged.append(name)
        else:
            self._add(name, comparison)

    def _is_red_for(self, comparison: Comparison) -> bool:
        """If another case fails the gate with this harm, a long triage of this one could not change the verdict."""
        return bool(comparison.outcome and (Change.NEWLY_FAILING, comparison.outcome.harm) in self._summary.groups)

    def _add(self, name: str, comparison: Comparison) -> None:
        """The first case of each of a group's first few symptoms is reduced."""
        group, outcome = self._summary.add(name, comparison), comparison.outcome
        if group and outcome and group.failures[outcome.failure] == 1 and len(group.failures) <= _REDUCED_IN_A_GROUP:
            work = partial(reduce_difference, self._packed, self._pythons, replace(comparison, is_suspected=False))

            def take(example: Copy | Example) -> None:
                assert group and isinstance(example, Example)
                group.add_example(example)

            self._reductions.append(Task(work, take))

    def _take_triage(self, name: str, found: Copy | Example) -> None:
        comparison = self._suspected.pop(name)
        if isinstance(found, Copy):
            self._summary.add(name, replace(comparison, change=Change.KNOWN, known_bug=found.of))
        elif group := self._summary.add(name, comparison):
            group.add_example(found)

    def _write_worse_case(self, metric: Metric, module: str) -> None:
        path = free_folder(self._out / "worse", str(metric.name)) / "test_worse.py"
        write_text(path, module)
        self._summary.worse_examples[metric] = path
