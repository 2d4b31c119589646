"""Decides what a failure is: flaky, a copy of a bug that is known, or a finding. Confirm, reduce, de-duplicate."""

import time
from dataclasses import dataclass, replace

from fuzzgen.campaign.finding import Evidence
from fuzzgen.campaign.reduce.reducer import Check, Reduction, without
from fuzzgen.known.entries import Known
from fuzzgen.program import Program
from fuzzgen.runner.generated import program_job
from fuzzgen.runner.outcome import FAILING, Outcome
from fuzzgen.runner.runner import Options, Runner
from fuzzgen.targets.driver import Verdict

REDUCTION_SECONDS = 120.0


@dataclass(frozen=True)
class Copy:
    of: str
    """The id of a known-bugs entry or of a finding."""


def triage(
    program: Program, outcome: Outcome, check: Check, known: Known, seconds: float = REDUCTION_SECONDS
) -> Copy | Evidence:
    start, original = time.monotonic(), program
    if check(program).failure != outcome.failure:
        return Evidence(original.case, program.case, outcome, flaky=True)
    # A case is a copy only if it stops failing without the trigger. If it goes on failing, it holds another bug.
    while suspect := next(known.suspects(program.facts, outcome.failure), None):
        rest = next(without(program, suspect.all_triggers()), None)
        result = rest and check(rest)
        if result and result.verdict is Verdict.PASS:
            return Copy(suspect.id)
        if not rest or not result or result.verdict not in FAILING:
            break
        program, outcome = rest, result
    others = [trigger for entry in known.entries if entry.causes(outcome.failure) for trigger in entry.all_triggers()]
    reduction = Reduction(program, outcome, check, others).run(seconds)
    # Nothing more can be taken from a reduced case, so a trigger that is still there is needed.
    if reduction.finished and (suspect := next(known.suspects(reduction.program.facts, outcome.failure), None)):
        return Copy(suspect.id)
    neighbour = nearest.case if (nearest := reduction.neighbour()) else None
    elapsed = time.monotonic() - start
    return Evidence(original.case, reduction.program.case, reduction.outcome, neighbour, elapsed)


def triage_on(
    runner: Runner,
    program: Program,
    outcome: Outcome,
    options: Options,
    known: Known,
    seconds: float = REDUCTION_SECONDS,
) -> Copy | Evidence:
    """On the real compiler, with the dear checks only where the failure needs them, and the stage found once."""
    cheap = replace(options, latency=False, locate=False, full_checks=False)
    needs_more = runner.check(program_job(program), cheap).verdict is Verdict.PASS
    each = replace(cheap, full_checks=True, latency=options.latency) if needs_more else cheap
    result = triage(program, outcome, lambda candidate: runner.check(program_job(candidate), each), known, seconds)
    if isinstance(result, Copy):
        return result
    located = runner.located(program_job(result.reduced_program), each, result.outcome)
    return replace(result, outcome=located, reduced=replace(result.reduced, full_checks=needs_more))
