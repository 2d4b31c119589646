"""The one rule for "is it the same bug?". Nothing else suppresses a failure, or counts it as a copy of a finding.

A bug is the cause of a failure only if all of this holds:

1. The case has the bug's trigger.
2. It fails with the bug's symptom, and in the bug's stage.
3. Taking the trigger out cures it. Where no small edit can, the fully reduced case must still have the trigger.
   A late rule needs neither: its symptom names the one construct that it refuses.
"""

from contextlib import suppress
from dataclasses import replace

from fuzzgen.errors import InputError
from fuzzgen.generate.builder.refusals import Avoided
from fuzzgen.generate.program import Program, validate
from fuzzgen.generate.steering.repairing import Steering
from fuzzgen.ir.types import Invalid
from fuzzgen.run.generated import program_job
from fuzzgen.run.outcome import FAILING, Check, Outcome
from fuzzgen.run.runner import AnyRunner, Options
from fuzzgen.targets.driver import Location, Verdict
from fuzzgen.triage.checking import Checker, Failing, fails_alike
from fuzzgen.triage.known.entries import Known, KnownBug
from fuzzgen.triage.programs import kernels_of
from fuzzgen.triage.rechecking import Reproducer
from fuzzgen.triage.reduce.engine import Reduced
from fuzzgen.triage.reduction import reduce_failure

REDUCTION_SECONDS = 120.0


def suspects_of(failing: Failing, known: Known) -> list[KnownBug]:
    """Returns the bugs whose trigger and symptom it has."""
    return known.suspects(kernels_of(failing.program), failing.outcome.failure)


def without_known_bugs(failing: Failing, checker: Checker, known: Known) -> KnownBug | Failing:
    """Returns the bug whose trigger's removal cures the case, or else what is left of the case, which still fails."""
    locator = _Locator(failing, checker)
    for suspect in suspects_of(failing, known):
        if failing.outcome.check is Check.BUILD:
            return suspect
        assert isinstance(failing.program, Program)
        rest = _without_trigger(failing.program, suspect)
        if rest is None or not locator.agrees_with(suspect):
            continue
        # Another bug may lie behind it in any stage.
        outcome = replace(checker, suspect=None).quickly(program_job(rest))
        if outcome.verdict is Verdict.PASS:
            return suspect
        if outcome.verdict in FAILING:
            behind = without_known_bugs(Failing(rest, outcome), checker, known.without([suspect.id]))
            only_lay_behind = isinstance(behind, KnownBug) and not fails_alike(outcome, failing.outcome)
            return suspect if only_lay_behind else behind
    return failing


def reduced_apart_from(known: Known, failing: Failing, checker: Checker, seconds: float) -> Reduced[Failing]:
    alike = [trigger for each in known.entries if each.causes(failing.outcome.failure) for trigger in each.all_triggers]
    return reduce_failure(failing, checker, alike, seconds)


def cause_of_reduced(reduced: Reduced[Failing], checker: Checker, known: Known) -> KnownBug | None:
    """Nothing more can be taken from a fully reduced case, so a trigger that is still there is needed."""
    locator = _Locator(reduced.program, checker)
    suspects = suspects_of(reduced.program, known) if reduced.is_minimal else []
    return next(filter(locator.agrees_with, suspects), None)


def suppressed(known: Known, program: Program, outcome: Outcome, runner: AnyRunner, options: Options) -> Outcome | None:
    """Returns the outcome as `known` or `inconclusive`, if its cause is an entry whose bug this compiler still has."""
    failing = Failing(program, outcome)
    if not suspects_of(failing, known):
        return None
    checker = Checker.of(failing, runner, options)
    while cause := _cause_of(failing, checker, known):
        if not Reproducer(cause).recheck(runner, options).status.is_gone:
            verdict = Verdict.KNOWN if cause.kind == "bug" else Verdict.INCONCLUSIVE
            message = f"{cause.title}\n{outcome.message}"
            return replace(outcome, verdict=verdict, known=cause.id, message=message)
        known = known.without([cause.id])
    return None


def _cause_of(failing: Failing, checker: Checker, known: Known) -> KnownBug | None:
    rest = without_known_bugs(failing, checker, known)
    if isinstance(rest, KnownBug):
        return rest
    if not suspects_of(rest, known):
        return None
    return cause_of_reduced(reduced_apart_from(known, rest, checker, REDUCTION_SECONDS), checker, known)


def _without_trigger(program: Program, bug: KnownBug) -> Program | None:
    if not bug.present_in(program.facts):
        return _without_rewrites_that_bring(bug, program)
    steering = Steering(bug.all_triggers, allowed=("unroll",), may_change_planner=True, is_finished=True)
    with suppress(Avoided, Invalid):
        return validate(
            steering.repaired(
                program.case, program.types, [each.name for each in program.case.kernels], bug.all_triggers
            ).case
        )
    return None


def _without_rewrites_that_bring(bug: KnownBug, program: Program) -> Program:
    kept = replace(program, case=replace(program.case, rewrites=()), stored_name="")
    for rewrite in program.case.rewrites:
        more = replace(kept, case=replace(kept.case, rewrites=(*kept.case.rewrites, rewrite)))
        kept = kept if bug.present_in(kernels_of(more)) else more
    return kept


class _Locator:
    """Finds the first bad stage of one failure when it is first needed, since that takes several compiles."""

    def __init__(self, failing: Failing, checker: Checker) -> None:
        self._failing, self._checker = failing, checker
        self._locations: list[Location | None] = []

    def agrees_with(self, bug: KnownBug) -> bool:
        """A stage that is not known on either side contradicts nothing."""
        if self._failing.outcome.stage in bug.stages:
            return True
        self._locations = self._locations or [self._checker.location(self._failing)]
        (location,) = self._locations
        if location is None or not location.is_exact or location.stage in bug.stages:
            return True
        # This compiler may name or order its passes in another way than the one that the entry was written for.
        own = self._stage_of_reproducer(bug)
        return location.stage == own if own else not bug.stages

    def _stage_of_reproducer(self, bug: KnownBug) -> str | None:
        try:
            location = self._checker.runner.location(program_job(bug.case_to_run()), self._checker.options)
        except InputError:
            return None
        return location.stage if location and location.is_exact else None
