"""Reduces a failing program of either kind, for as long as it fails in the same way."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from fuzzgen.generate.program import Program
from fuzzgen.run.generated import program_job
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.scripts.captured import Captured
from fuzzgen.targets.driver import Verdict
from fuzzgen.triage.checking import Checker, Failing, fails_alike
from fuzzgen.triage.patterns.trigger import Trigger
from fuzzgen.triage.reduce.cases.order import Size
from fuzzgen.triage.reduce.cases.shrinker import CaseShrinker, one_edit_away
from fuzzgen.triage.reduce.engine import Reduced, reduce

_NEIGHBOURS = 8


def reduce_failure(
    failing: Failing, checker: Checker, other_bugs: Sequence[Trigger], seconds: float
) -> Reduced[Failing]:
    """The program may not gain a trigger of `other_bugs`, or it could fail in the same way for another reason."""
    if isinstance(failing.program, Program):
        return _reduce_case(failing.program, failing.outcome, checker, other_bugs, seconds)
    return _reduce_source(failing.program, failing.outcome, checker, seconds)


def _reduce_case(
    program: Program, outcome: Outcome, checker: Checker, other_bugs: Sequence[Trigger], seconds: float
) -> Reduced[Failing]:
    absent = [each for each in other_bugs if not each.matches(program.facts)]
    smallest = Failing(program, outcome)

    def still_fails(candidate: Program) -> bool:
        nonlocal smallest, absent
        if any(each.matches(candidate.facts) for each in absent):
            return False
        result = checker.quickly(program_job(candidate))
        if not fails_alike(result, outcome):
            return False
        smallest = Failing(candidate, result)
        absent = [each for each in other_bugs if not each.matches(candidate.facts)]
        return True

    is_minimal = reduce(program, CaseShrinker(), still_fails, seconds).is_minimal
    return Reduced(smallest, is_minimal)


def _reduce_source(captured: Captured, outcome: Outcome, checker: Checker, seconds: float) -> Reduced[Failing]:
    """An edit may make the source itself wrong.

    So wrong values and faults are reduced only while the source has a meaning, and a program without one stays whole.
    """
    from fuzzgen.triage.reduce.source import Parsed, SourceShrinker

    start = Parsed.of(replace(captured, reference=None))
    # Each candidate is compared with the meaning of its source, and another reference may point to another stage.
    location = checker.location(Failing(start.captured, outcome))
    smallest = Failing(captured, outcome)

    def still_fails(candidate: Parsed) -> bool:
        nonlocal smallest
        program = candidate.captured
        result = checker.quickly(program.valid_job(strict) if outcome.verdict is Verdict.MISMATCH else program.job())
        if not fails_alike(result, outcome):
            return False
        # Many bugs give wrong values, and a trigger cannot keep source from slipping into another.
        if location and not result.place and _stage(checker, Failing(program, result)) != location.stage:
            return False
        smallest = Failing(program, result)
        return True

    for strict in (True, False):  # noqa: B007 (`still_fails` reads it)
        if still_fails(start):
            is_minimal = reduce(start, SourceShrinker(), still_fails, seconds).is_minimal
            return Reduced(smallest, is_minimal)
    return Reduced(smallest, is_minimal=False)


def _stage(checker: Checker, failing: Failing) -> str | None:
    location = checker.location(failing)
    return location.stage if location else None


def passing_neighbour(program: Program, checker: Checker) -> Program | None:
    """Finds a case that passes, and is one small edit away from a reduced one."""
    own_size = Size(program)
    smaller = (each for each in one_edit_away(program) if Size(each) < own_size)
    nearest = sorted(islice(smaller, 4 * _NEIGHBOURS), key=Size, reverse=True)[:_NEIGHBOURS]
    return next((each for each in nearest if checker.quickly(program_job(each)).verdict is Verdict.PASS), None)
