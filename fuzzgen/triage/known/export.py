"""Writes a known bug as an issue, and as tests that are expected to fail until it is fixed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fuzzgen.generate.emit.harness import harness_text
from fuzzgen.generate.program import Program
from fuzzgen.run.mismatch import WRONG_VALUES
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.runner import Options, runner_for
from fuzzgen.targets.driver import Harm
from fuzzgen.templating import template
from fuzzgen.triage.checking import Checker, Failing
from fuzzgen.triage.findings.issue import issue_text
from fuzzgen.triage.findings.reproducer import compile_test_of, reproducer_text
from fuzzgen.triage.known.entries import KnownBug
from fuzzgen.triage.rechecking import Reproducer, Status
from fuzzgen.triage.triage import unreduced


@dataclass(frozen=True)
class Exported:
    tests: dict[str, str] = field(default_factory=dict)
    """These are the texts by their paths."""
    issue: str = ""
    left_out: str = ""
    """It says why there is nothing."""


def export(same_cause: Sequence[KnownBug], options: Options) -> list[Exported]:
    """Runs the reproducers of one root cause. The first one that still fails gets the issue."""
    results: list[Exported] = []
    for bug in same_cause:
        others = [each for each in same_cause if each is not bug]
        results.append(_export(bug, options, None if any(each.issue for each in results) else others))
    return results


def _export(bug: KnownBug, options: Options, others: Sequence[KnownBug] | None) -> Exported:
    runner = runner_for(bug.target)
    rechecked = Reproducer(bug).recheck(runner, options)
    if rechecked.status is not Status.STILL_FAILING:
        return Exported(left_out=rechecked.status.value)
    program, outcome = bug.reproducer(), rechecked.outcome
    if not isinstance(program, Program):
        return Exported(left_out="it is a hand-written program, and its finding has its issue and its test")
    tests = _tests(bug, program, outcome)
    if others is None:
        return Exported(tests)
    failing = Failing(program, outcome)
    location = Checker.of(failing, runner, options).location(failing)
    stage = bug.stages[0] if bug.stages else location.stage if location else None
    evidence = replace(
        unreduced(Failing(program, replace(outcome, stage=stage))),
        title=bug.title,
        location=location if location and location.stage == stage else None,
        workaround=bug.workaround,
        is_reduced=True,
    )
    return Exported(tests, issue_text(evidence, runner.compiler, next(iter(tests)), bug, others))


def _tests(bug: KnownBug, program: Program, outcome: Outcome) -> dict[str, str]:
    name, reason = bug.id.replace("-", "_"), f"{bug.id}: {bug.title}"
    mark = template("report/xfail.py.j2").render
    is_standalone = compile_test_of(program, outcome) is not None
    folder = "tests/compile" if is_standalone else "tests/emulated"
    expected = mark(reason=repr(reason), strict=True, raises=None if is_standalone else "AssertionError")
    tests = {f"{folder}/test_{name}.py": reproducer_text(program, outcome, expected)}
    if bug.harm is Harm.WRONG_CODE and program.target.harness:
        # A race or a read out of bounds need not show in every run on a device.
        expected = mark(reason=repr(reason), strict=outcome.symptom == WRONG_VALUES, raises="AssertionError")
        tests[f"st/test_{name}.py"] = harness_text(program, f"The known bug {bug.id}.", expected)
    return tests
