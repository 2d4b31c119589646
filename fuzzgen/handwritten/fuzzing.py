"""What a worker does for one variant of a captured program, in a campaign and in `fuzzgen diff`."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from random import Random

from fuzzgen.campaign import worker
from fuzzgen.campaign.evidence import Evidence, signature_of
from fuzzgen.campaign.focus import Coverage
from fuzzgen.campaign.plan import Plan
from fuzzgen.campaign.state import Settings
from fuzzgen.diff import worker as diff_worker
from fuzzgen.diff.comparing import Change as Difference
from fuzzgen.diff.comparing import compare
from fuzzgen.diff.loop import Work
from fuzzgen.diff.sides import Pythons, sides_of
from fuzzgen.handwritten.captured import Captured, read_captured
from fuzzgen.handwritten.capturing import Programs, capture
from fuzzgen.handwritten.check import pl_runner, require_pl, value_options
from fuzzgen.handwritten.evidence import evidence_of
from fuzzgen.handwritten.reducer import Reduction
from fuzzgen.handwritten.variants import Change, draw_changes, variant
from fuzzgen.judge.run import Metric
from fuzzgen.runner.job import Given
from fuzzgen.runner.outcome import FAILING, Outcome
from fuzzgen.runner.reference import anything_goes
from fuzzgen.runner.runner import runner_for
from fuzzgen.runner.workers import reliable_workers
from fuzzgen.targets.driver import Verdict

_STORE = "programs"
_REDUCTION_SECONDS = 60.0
_DOES_NOT_FIT = re.compile(r"exceeds? (the )?(platform|capacity|limit)|no feasible|capacity", re.IGNORECASE)

_read = lru_cache(maxsize=8)(read_captured)


def capture_in_a_worker(target: str, paths: Sequence[Path], out: Path) -> Programs:
    """So that this process, from which the campaign's workers are forked, loads no compiler."""
    require_pl(target)
    with reliable_workers(1) as workers:
        return workers.submit(_capture_here, paths, out).result()


def _capture_here(paths: Sequence[Path], out: Path) -> Programs:
    return capture(pl_runner(), paths, out / _STORE)


def capture_on_old_side(pythons: Pythons, paths: Sequence[Path], out: Path) -> Programs:
    return sides_of(pythons).old.call(capture, [path.resolve() for path in paths], out.resolve() / _STORE)


@dataclass(frozen=True)
class VariantPlan(Plan):
    """Its config gives only the seed."""

    @property
    def settings(self) -> Settings:
        seed = hashlib.sha256(f"variants {self.config.entries[0].seed}".encode()).hexdigest()[:16]
        return Settings(target=self.target.name, config=seed, no_known=self.no_known)

    def focus(self, number: int, coverage: Coverage) -> tuple[str, ...]:
        return ()


@dataclass(frozen=True)
class Variants:
    """The programs take turns. A case follows from its number and the seed."""

    folders: Sequence[Path]

    def _draw(self, number: int, seed: int) -> tuple[Captured, list[Change]]:
        original = replace(_read(self.folders[number % len(self.folders)]), name=f"variant_{number}")
        return original, draw_changes(original.source, Random(f"{seed}/{number}"))

    def run_case(self, request: worker.Request) -> worker.Result:
        runner, options = runner_for(request.target), value_options(request.timeout)
        original, changes = self._draw(request.number, request.entry.seed)

        def check(changes: Sequence[Change]) -> Outcome:
            return runner.check(variant(original, changes).job(), options)

        outcome = check(changes)
        kinds = sorted({change.kind for change in changes})
        result = worker.Result(request.number, runner.compiler, outcome.verdict, "", kinds, (), outcome.passes)
        if reason := _why_not_valid(outcome):
            return replace(result, conclusion=worker.NotGenerated(reason))
        if outcome.verdict not in FAILING:
            return result
        changes = _needed(changes, lambda rest: check(rest).failure == outcome.failure)
        failing, kinds = variant(original, changes), sorted({change.kind for change in changes})
        # Values that are off have a picture. If they are what the variant means, the original's are wrong or rounded.
        if outcome.picture and runner.check(replace(failing, reference=None).job(), options).verdict is Verdict.PASS:
            failing, kinds = replace(original, reference=None), []
        outcome = runner.check(failing.job(), options)
        result = replace(result, verdict=outcome.verdict)
        if outcome.verdict not in FAILING:
            return result
        outcome = runner.located(failing.job(), options, outcome)
        kind = signature_of(outcome, kinds)
        if request.set_aside is None and not worker.is_worth_reducing_now(request, kind):
            return replace(result, kind=kind, conclusion=worker.SetAside(str(request.number)))
        evidence = evidence_of(runner, failing, outcome, options, _REDUCTION_SECONDS, kinds)
        return replace(result, kind=kind, conclusion=evidence)

    def diff_work(self) -> Work:
        return Work(self._compare_case, self._reduce_failure, self._reduce_worse_case)

    def original_or_variant(self, number: int, seed: int) -> tuple[Captured, list[str]]:
        """Each program comes first as it is. With the kinds of change."""
        original, changes = self._draw(number, seed)
        if number < len(self.folders):
            return original, []
        return variant(original, changes), sorted({change.kind for change in changes})

    def _for_diff(self, request: diff_worker.Request) -> tuple[Captured, list[str]]:
        return self.original_or_variant(request.number, request.entry.seed)

    def _compare_case(self, request: diff_worker.Request) -> diff_worker.Result:
        captured, kinds = self._for_diff(request)
        comparison = compare(captured.job(), sides_of(request.pythons), request.timeout)
        return diff_worker.Result(captured.name, kinds, (), comparison)

    def _reduce_failure(self, request: diff_worker.Request, difference: Difference, outcome: Outcome) -> Evidence:
        sides, (captured, kinds) = sides_of(request.pythons), self._for_diff(request)
        fails, passes = (sides.new, sides.old) if difference is Difference.NEWLY_FAILING else (sides.old, sides.new)
        return evidence_of(fails, captured, outcome, value_options(request.timeout), _REDUCTION_SECONDS, kinds, passes)

    def _reduce_worse_case(self, request: diff_worker.Request, metric: Metric) -> str:
        old, options = sides_of(request.pythons).old, value_options(request.timeout)

        def worsening(candidate: Captured) -> str | None:
            job = replace(candidate.job(), reference=Given(anything_goes(candidate.arguments)))
            return diff_worker.worsening(job, request, metric)

        def is_still_worse(candidate: Captured) -> bool:
            return bool(worsening(candidate) and old.reference(candidate.job(), options))

        reduced = Reduction(self._for_diff(request)[0], is_still_worse, _REDUCTION_SECONDS).run()
        return f"# The change takes {metric.name} from {worsening(reduced)}.\n{reduced.source}"


def _why_not_valid(outcome: Outcome) -> str | None:
    """A change keeps a program's meaning, but it may break a rule of the language or need too much memory."""
    if outcome.verdict is Verdict.REJECTED:
        return f"the compiler refuses the variant: {outcome.symptom}"
    if outcome.verdict is Verdict.CRASH and _DOES_NOT_FIT.search(outcome.message):
        return "the variant does not fit in on-chip memory"
    return None


def _needed(changes: list[Change], still_fails: Callable[[Sequence[Change]], bool]) -> list[Change]:
    for change in list(changes):
        rest = [other for other in changes if other is not change]
        if rest and still_fails(rest):
            changes = rest
    return changes
