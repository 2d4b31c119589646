"""Turns a failing case into evidence, unless it is a copy of a bug that is known: confirm, reduce, locate."""

import json
import time
from dataclasses import replace

from fuzzgen.campaign.attribution import REDUCTION_SECONDS, Failing, needed_by, reduce
from fuzzgen.campaign.checking import Checker
from fuzzgen.campaign.evidence import Evidence
from fuzzgen.campaign.finding import ORIGINAL_CASE, REDUCED_CASE
from fuzzgen.campaign.reproducer import reproducer_text
from fuzzgen.campaign.signature import trigger_of
from fuzzgen.emit.module import bare_text
from fuzzgen.ir.serial import to_json
from fuzzgen.ir.walk import statement_count
from fuzzgen.known.entries import Known, KnownBug
from fuzzgen.program import Program, program_from_json
from fuzzgen.runner.generated import golden_job, program_job
from fuzzgen.runner.outcome import Check
from fuzzgen.targets.driver import Verdict


def triage(
    original: Program, failing: Failing, checker: Checker, known: Known, seconds: float = REDUCTION_SECONDS
) -> KnownBug | Evidence:
    """`failing` is the original, or what is left of it without the triggers of known bugs."""
    start = time.monotonic()
    if failing.outcome.earlier:
        return unreduced(original, failing)
    if checker.quickly(failing.program).failure != failing.outcome.failure:
        return replace(unreduced(original, failing), flaky=True)
    reduction = reduce(failing, checker.quickly, known, seconds)
    if entry := needed_by(reduction, known):
        return entry
    outcome = checker.surely(reduction.program)
    if outcome.failure != failing.outcome.failure:
        # The quick checks were misled, by a short time limit or by what earlier candidates left in the child.
        return _examined(unreduced(original, failing), failing.program, checker)
    twin = reduction.neighbour()
    evidence = replace(
        unreduced(original, Failing(reduction.program, outcome)),
        trigger=trigger_of(reduction.program),
        twin=bare_text(twin) if twin else "",
        seconds=time.monotonic() - start,
    )
    return _examined(evidence, reduction.program, checker)


def unreduced(original: Program, failing: Failing) -> Evidence:
    case = replace(failing.program.case, full_checks=failing.outcome.check is Check.FULL)
    program = replace(failing.program, case=case)
    return Evidence(
        target=case.target,
        outcome=failing.outcome,
        source=bare_text(program),
        statements=statement_count(case),
        reproducer=reproducer_text(program, failing.outcome),
        files={REDUCED_CASE: to_json(case) + "\n", ORIGINAL_CASE: to_json(original.case) + "\n"},
    )


def with_resemblance(evidence: Evidence, known: Known) -> Evidence:
    """Names the entry that a reduced case looks like, without excusing it."""
    if not evidence.trigger:
        return evidence
    program = program_from_json(json.loads(evidence.files[REDUCED_CASE]), REDUCED_CASE)
    suspects = Failing(program, evidence.outcome).suspects(known)
    return replace(evidence, resembles=suspects[0].id) if suspects else evidence


def _examined(evidence: Evidence, program: Program, checker: Checker) -> Evidence:
    """With its stage, once PyTorch has agreed with the oracle about the right values."""
    golden = checker.runner.check_reference(golden_job(program), checker.options)
    if golden.verdict is Verdict.ERROR:
        return replace(evidence, outcome=golden, trigger=())
    if evidence.outcome.verdict is Verdict.TIMEOUT:
        return evidence
    location = checker.runner.location(program_job(program), checker.options)
    if location is None:
        return evidence
    # It may differ from the stage that raised: a verifier can show that an earlier pass is at fault.
    return replace(evidence, outcome=replace(evidence.outcome, stage=location.stage), location=location)
