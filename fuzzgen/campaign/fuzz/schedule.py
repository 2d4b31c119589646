"""What `fuzz` runs next, and how it takes each result into the campaign's folder."""

import hashlib
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

from fuzzgen.campaign.budget import Budget
from fuzzgen.campaign.focus import require_passes
from fuzzgen.campaign.fuzz.check import Checked, OneCompiler, triage_waiting
from fuzzgen.campaign.fuzz.folder import Folder
from fuzzgen.campaign.fuzz.sorting import sorting_tasks
from fuzzgen.campaign.fuzz.state import Settings, count_reason
from fuzzgen.campaign.loop import Task, Wait
from fuzzgen.campaign.sources import Generated, NotGenerated, Source
from fuzzgen.campaign.worker import Copy, Packed, Result, Setup, run_spellings
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.run.outcome import Outcome
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.identity import Compiler
from fuzzgen.triage.checking import Failing
from fuzzgen.triage.findings.evidence import Evidence
from fuzzgen.triage.findings.groups import grouped, is_likely_duplicate
from fuzzgen.triage.known.entries import Known
from fuzzgen.triage.known.files import load_known
from fuzzgen.triage.rechecking import Rechecked, Reproducer, Status, reproducers_in

_SAVE_SECONDS = 2.0
_SHARE_FOR_NEW_CASES = 0.8
"""After this share of the time, the failures that wait come first."""
_COPIES_BEFORE_AVOIDING = 2
"""A bug that seldom shows costs nothing, and avoiding its trigger could hide another."""
_MOST_WATCHED_PASSES = 100


class Fuzz:
    def __init__(
        self,
        source: Source,
        check: OneCompiler,
        budget: Budget,
        folder: Folder,
        say: Callable[[str], None] = print,
        failing_already: Sequence[Failing] = (),
    ) -> None:
        self.budget = budget
        self.show: Callable[[], None] = lambda: None
        self._source, self._check, self._folder, self._say = source, check, folder, say
        self._state, self._failing_already = folder.state, failing_already
        no_known = folder.state.settings.no_known
        self._entries = load_known(check.target, bugs=not no_known)
        self._only_named = load_known(check.target) if no_known else Known()
        self._packed: Packed[Checked] | None = None
        self._due = deque(folder.state.waiting)
        """These failures are triaged before any new case."""
        self._later: list[str] = []
        self._in_memory: dict[str, Failing] = {}
        """These are the due failures of this run, with their outcomes. The others are read and run again."""
        self._allowed: dict[int, int] = {}
        """It has the most programs that each case on a worker may give."""
        self._tasks_out = self._groups = 0
        self._started: float | None = None
        self._saved = 0.0
        self._has_triaged_news = False

    def tasks(self) -> Iterator[Task[Any] | Wait]:
        yield Task(self._check.identify, self._start_run)
        yield Wait.FOR_ALL
        if self._check.gate.baseline:
            yield Task(partial(self._check.gate.identify_baseline, self._check.target), self._take_baseline)
            yield Wait.FOR_ALL
        yield from self._rechecks()
        yield Wait.FOR_ALL
        state = self._state
        state.run.has_rechecked = True
        self._entries = self._entries.without(state.run.fixed_entries)
        self._groups = len(grouped(self._folder.findings.values()))
        self._started = time.monotonic() - state.seconds
        yield from map(self._case, sorted(state.pending))
        while (task := self._next()) or self._tasks_out:
            yield task or Wait.FOR_ONE
        yield from sorting_tasks(self._folder, self._check, self._entries)

    def tick(self) -> None:
        if self._started is not None:
            self._state.seconds = time.monotonic() - self._started
            if self._state.seconds - self._saved > _SAVE_SECONDS:
                self._saved = self._state.seconds
                self._folder.save()
        self.show()

    def _start_run(self, compiler: Compiler) -> None:
        state, before = self._state, self._state.current_compiler
        require_passes(self._source.wanted_passes, compiler.passes)
        config = self._source.digest + (self._check.options.platform or "")
        settings = Settings(target=self._check.target, config=config, no_known=state.settings.no_known)
        if state.go_on_with(compiler, settings) and state.run_number:
            change = (
                "another config, seed, program or platform"
                if compiler == before
                else f"{compiler}. The last run had {before}"
            )
            self._say(f"Run {len(state.runs)} of this campaign starts, with {change}.")
        state.run.baseline, state.run.standings, state.run.brought_back = None, {}, []

    def _take_baseline(self, compiler: Compiler) -> None:
        self._state.run.baseline = str(compiler)

    def _rechecks(self) -> Iterator[Task[Rechecked]]:
        """They run once in each run, so that no entry or finding hides a bug after its own failure is gone."""
        folder = self._folder
        if self._state.run.has_rechecked:
            return
        self._state.run.fixed_entries.clear()
        for failing in self._failing_already:
            self._take_news(failing.program.name, failing)
        # A trigger matches only generated cases.
        has_cases = isinstance(self._source, Generated)
        for entry in (each for each in self._entries.entries if has_cases or not each.triggers):
            yield Task(partial(self._check.recheck, Reproducer(entry)), partial(self._take_entry, entry.id))
        for finding in list(folder.findings.values()):
            (_, own), *others = reproducers_in(finding, folder.folders[finding.id])
            yield Task(partial(self._check.recheck, own), partial(self._take_finding, finding.id))
            for path, other in others:
                yield Task(partial(self._check.recheck, other), partial(self._take_other_case, str(path), other))

    def _take_entry(self, name: str, rechecked: Rechecked) -> None:
        if self._is_gone(name, rechecked):
            self._state.run.fixed_entries.append(name)

    def _take_finding(self, name: str, rechecked: Rechecked) -> None:
        if self._is_gone(name, rechecked):
            finding = self._folder.changing(name)
            finding.fixed_on = finding.fixed_on or self._state.run.build
        elif rechecked.status is Status.STILL_FAILING:
            self._folder.mark_seen(name)

    def _take_other_case(self, name: str, reproducer: Reproducer, rechecked: Rechecked) -> None:
        """Nothing has shown that it has the cause of the finding under which it lies."""
        if rechecked.status is Status.STILL_FAILING:
            self._take_news(name, Failing(reproducer.bug.reproducer(), rechecked.outcome))

    def _is_gone(self, name: str, rechecked: Rechecked) -> bool:
        if rechecked.program is not None:
            self._take_news(name, Failing(rechecked.program, rechecked.outcome))
        return rechecked.status.is_gone

    def _take_news(self, origin: str, failing: Failing) -> None:
        name = f"again-{hashlib.sha256(origin.encode(errors='replace')).hexdigest()[:12]}"
        if name not in self._state.waiting:
            self._folder.set_aside(name, failing)
            self._due.append(name)

    def _next(self) -> Task[Any] | None:
        state, run = self._state, self._state.run
        seconds = state.seconds - run.start
        time_spent = seconds / self.budget.seconds if self.budget.seconds else 0.0
        has_budget = self.budget.allows(self._programs_started(), seconds)
        # A failure of a new kind is triaged even after the time is up, if it comes from this run.
        if self._due and (time_spent < 1 or self._due[0] in self._in_memory):
            return self._triage(self._due.popleft())
        if self._later and time_spent < 1 and (not has_budget or time_spent >= _SHARE_FOR_NEW_CASES):
            name = min(self._later, key=lambda each: state.duplicates_in_a_row[state.waiting[each]])
            self._later.remove(name)
            return self._triage(name)
        if not has_budget:
            return None
        state.pending[state.issued] = self._source.focus(state.issued, state)
        state.issued += 1
        return self._case(state.issued - 1)

    def _case(self, number: int) -> Task[Any]:
        self._tasks_out += 1
        left = (self.budget.count or sys.maxsize) - self._programs_started()
        self._allowed[number] = most = max(1, min(self._source.most_spellings, left))
        work = partial(run_spellings, self._setup(), number, self._state.pending[number], most, Checked.has_passed)
        return Task(work, partial(self._take_case, number))

    def _programs_started(self) -> int:
        run = self._state.run
        return run.verdicts.total() + run.not_generated + sum(self._allowed.values())

    def _triage(self, name: str) -> Task[Any]:
        in_memory = self._in_memory.pop(name, None)
        try:
            failing = in_memory or self._folder.read_waiting(name)
        except InputError as error:
            self._say(f"A failure that waited cannot be triaged: {error}")
            self._state.not_kept += 1
            self._folder.stop_waiting(name)
            return Task(int, lambda _: None)
        self._tasks_out += 1
        work = partial(triage_waiting, self._setup(), failing, in_memory is not None)
        return Task(work, partial(self._take_triage, name))

    def _setup(self) -> Packed[Checked]:
        if self._packed is None:
            with_trigger = [each for each in self._folder.open_findings if each.trigger]
            steered = {
                each.id for each in with_trigger if each.is_worth_avoiding and each.copies >= _COPIES_BEFORE_AVOIDING
            }
            found = (each.as_known().model_copy(update={"steer": each.id in steered}) for each in with_trigger)
            watched = {each.id for each in with_trigger if each.passes_with_trigger < _MOST_WATCHED_PASSES} - steered
            check = replace(self._check, watched=frozenset(watched))
            self._packed = Setup(
                self._source, check, Known((*self._entries.entries, *found)), self._only_named
            ).packed()
        return self._packed

    def _take_case(self, number: int, results: Sequence[Result[Checked] | NotGenerated]) -> None:
        state = self._state
        self._tasks_out -= 1
        for result in results:
            if isinstance(result, NotGenerated):
                count_reason(state.not_generated, result.reason)
                state.run.not_generated += 1
            else:
                # Only the last result can be a failure, so the number names it.
                verdict = self._verdict_of(str(number), result.observed, result.features)
                state.verdicts[verdict.value] += 1
                state.run.verdicts[verdict.value] += 1
                state.count(result.features, result.ops, result.observed.passes)
        del state.pending[number], self._allowed[number]

    def _verdict_of(self, name: str, checked: Checked, features: Sequence[str]) -> Verdict:
        state = self._state
        if checked.compiler != state.current_compiler:
            raise NothingMeasured(
                f"a worker has {checked.compiler}, and this run began with {state.current_compiler}. "
                "Install one build on all workers. The same command then goes on."
            )
        for finding in map(self._folder.changing, checked.harmless):
            finding.passes_with_trigger += 1
            if finding.passes_with_trigger == _MOST_WATCHED_PASSES:
                self._packed = None
        verdict = checked.verdict
        if isinstance(checked.conclusion, Copy):
            verdict = self._take_copy(checked.conclusion.of) or verdict
        elif checked.conclusion:
            self._folder.set_aside(name, checked.conclusion)
            can_wait = self._seems_old(name, checked.conclusion.outcome, features) and self._may_wait(checked)
            self._has_triaged_news |= checked.seems_news and not can_wait
            (self._later if can_wait else self._due).append(name)
            if not can_wait:
                self._in_memory[name] = checked.conclusion
        if verdict is Verdict.INCONCLUSIVE:
            count_reason(state.run.not_checked, checked.symptom)
        return verdict

    def _seems_old(self, name: str, outcome: Outcome, features: Sequence[str]) -> bool:
        """A reduction costs a hundred cases, so a kind of failure that keeps giving duplicates waits more often."""
        if any(is_likely_duplicate(outcome, features, each) for each in self._folder.open_findings):
            return True
        return Random(name).random() >= 1 / (1 + self._state.duplicates_in_a_row[self._state.waiting[name]])

    def _may_wait(self, checked: Checked) -> bool:
        """News that is left waiting fails the run, so it may only wait if the run fails anyway."""
        if self._check.gate.lets_nothing_pass:
            return bool(self._folder.unsettled_findings(self._entries))
        return self._has_triaged_news or not checked.seems_news

    def _take_copy(self, of: str) -> Verdict | None:
        """Returns the case's verdict if the cause is a known bug."""
        if of in self._folder.findings:
            finding = self._folder.changing(of)
            finding.copies += 1
            self._folder.mark_seen(of)
            if finding.copies >= _COPIES_BEFORE_AVOIDING and finding.is_worth_avoiding:
                self._packed = None
        entry = next((each for each in self._entries.entries if each.id == of), None)
        if entry is None:
            return None
        self._state.known_hits[of] += 1
        return Verdict.KNOWN if entry.kind == "bug" else Verdict.INCONCLUSIVE

    def _take_triage(self, name: str, conclusion: Copy | Evidence | None) -> None:
        state, folder = self._state, self._folder
        self._tasks_out -= 1
        is_new_group = False
        if isinstance(conclusion, Evidence) and conclusion.id not in folder.findings and not self._is_filed(conclusion):
            folder.add(conclusion)
            groups = len(grouped(folder.findings.values()))
            is_new_group, self._groups, self._packed = groups > self._groups, groups, None
        elif conclusion is not None:
            self._recount(name, self._take_copy(conclusion.of if isinstance(conclusion, Copy) else conclusion.id))
        kind = state.waiting[name]
        state.duplicates_in_a_row[kind] = 0 if is_new_group else state.duplicates_in_a_row[kind] + 1
        folder.stop_waiting(name)

    def _is_filed(self, evidence: Evidence) -> bool:
        return any(entry.id == evidence.id for entry in self._entries.entries)

    def _recount(self, name: str, verdict: Verdict | None) -> None:
        """A case of this run was counted by its failure before triage showed that its cause is known."""
        state = self._state
        first = state.waiting[name].partition(":")[0]
        if verdict and name.isdigit() and int(name) >= state.run.first_case and state.run.verdicts[first]:
            for counts in (state.verdicts, state.run.verdicts):
                counts[verdict.value] += 1
                counts -= type(counts)({first: 1})
