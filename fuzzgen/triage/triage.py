"""Turns a failing program into evidence, unless a known bug is its cause: confirm, reduce, locate, find the cure."""

import time
from dataclasses import replace
from typing import TypeGuard

from fuzzgen.generate.emit.module import bare_text
from fuzzgen.generate.program import Program
from fuzzgen.ir.serial import to_json
from fuzzgen.run.generated import golden_job, program_job
from fuzzgen.run.outcome import Check, Outcome
from fuzzgen.run.reference import Reference
from fuzzgen.run.scripts.captured import Captured
from fuzzgen.run.stored_job import DATA_FILE, packed
from fuzzgen.targets.driver import Verdict
from fuzzgen.templating import template
from fuzzgen.triage.attribution import REDUCTION_SECONDS, cause_of_reduced, reduced_apart_from, without_known_bugs
from fuzzgen.triage.checking import INTERMITTENT_TRIES, Checker, Failing, fails_alike
from fuzzgen.triage.findings.evidence import Evidence
from fuzzgen.triage.findings.finding import ORIGINAL_CASE, REDUCED_CASE, REPRODUCER
from fuzzgen.triage.findings.reproducer import reproducer_text
from fuzzgen.triage.findings.titles import title_of, workaround_of
from fuzzgen.triage.known.entries import NOTHING_KNOWN, Known, KnownBug
from fuzzgen.triage.needs import Needs, needs_of
from fuzzgen.triage.programs import AnyProgram, job_of, source_of, statements_in, target_of
from fuzzgen.triage.reduction import passing_neighbour


def triage(
    failing: Failing,
    checker: Checker,
    known: Known,
    only_named: Known = NOTHING_KNOWN,
    seconds: float = REDUCTION_SECONDS,
) -> KnownBug | Evidence:
    """A bug of `only_named` suppresses nothing, but the evidence names it if it is the cause."""
    start, original = time.monotonic(), failing.program
    if failing.outcome.earlier:
        return unreduced(failing)
    if not _repeats(failing, checker):
        checker = replace(checker, tries=INTERMITTENT_TRIES)
        if not _repeats(failing, checker):
            return unreduced(failing, flaky=True)
    rest = without_known_bugs(failing, checker, known)
    if isinstance(rest, KnownBug):
        return rest
    reduced = reduced_apart_from(Known((*known.entries, *only_named.entries)), rest, checker, seconds)
    if cause := cause_of_reduced(reduced, checker, known):
        return cause
    program = reduced.program.program
    outcome = checker.surely(job_of(program))
    if not fails_alike(outcome, rest.outcome) and checker.suspect:
        # A check that was left out fails first.
        return triage(failing, replace(checker, suspect=None), known, only_named, seconds)
    if not fails_alike(outcome, rest.outcome):
        # The quick checks were misled, by a short time limit or by what earlier candidates left in the process.
        return _examined(rest, original, checker, is_minimal=False)
    named = cause_of_reduced(reduced, checker, only_named)
    evidence = _examined(Failing(program, outcome), original, checker, reduced.is_minimal)
    is_reduced = program is not original or reduced.is_minimal
    return replace(
        evidence, known_bug=named.id if named else None, is_reduced=is_reduced, seconds=time.monotonic() - start
    )


def unreduced(failing: Failing, flaky: bool = False) -> Evidence:
    """Keeps a failure as it is, without running anything."""
    return _evidence(failing, failing.program, None, flaky)


def _repeats(failing: Failing, checker: Checker) -> bool:
    return fails_alike(checker.quickly(job_of(failing.program)), failing.outcome)


def _is_error(made: Reference | Outcome) -> TypeGuard[Outcome]:
    return isinstance(made, Outcome) and made.verdict is Verdict.ERROR


def _examined(failing: Failing, original: AnyProgram, checker: Checker, is_minimal: bool) -> Evidence:
    program, outcome = failing.program, failing.outcome
    if isinstance(program, Captured):
        made = program.reference or checker.runner.reference(program.job(), checker.options)
        program = program if isinstance(made, Outcome) else replace(program, reference=made)
    elif _is_error(golden := checker.runner.reference(golden_job(program), checker.options)):
        # PyTorch does not agree with the oracle about the right values, so the fault is fuzzgen's.
        return unreduced(Failing(program, golden))

    def still_fails(edited: Program) -> bool:
        return fails_alike(checker.quickly(program_job(edited)), outcome)

    location = checker.location(failing)
    stage = location.stage if location else outcome.stage
    needs = needs_of(program, still_fails) if is_minimal and isinstance(program, Program) else None
    twin = passing_neighbour(program, checker) if needs and isinstance(program, Program) else None
    evidence = _evidence(Failing(program, replace(outcome, stage=stage)), original, needs, flaky=checker.tries > 1)
    raised_in = outcome.stage if outcome.stage != stage else None
    return replace(evidence, location=location, raised_in=raised_in, twin=bare_text(twin) if twin else "")


def _evidence(failing: Failing, original: AnyProgram, needs: Needs | None, flaky: bool) -> Evidence:
    program, outcome = failing.program, failing.outcome
    files: dict[str, str | bytes]
    if isinstance(program, Program):
        assert isinstance(original, Program)
        program = replace(program, case=replace(program.case, full_checks=outcome.check is Check.FULL))
        files = {REDUCED_CASE: to_json(program.case) + "\n", ORIGINAL_CASE: to_json(original.case) + "\n"}
        files[REPRODUCER] = reproducer_text(program, outcome)
    else:
        files = {"original.py": source_of(original), DATA_FILE: packed(program.arguments, program.reference)}
        files[REPRODUCER] = template("report/handwritten_test.py.j2").render()
    if outcome.platform:
        files[REPRODUCER] = template("report/platform_test.py.j2").render(platform=outcome.platform)
    return Evidence(
        target_of(program),
        title_of(outcome, needs, flaky),
        outcome,
        source_of(program),
        statements_in(program),
        files,
        trigger=needs.trigger if needs else (),
        origin="" if outcome.verdict is Verdict.ERROR else original.name,
        workaround=workaround_of(needs) if needs else "",
        flaky=flaky,
        program=program,
    )
