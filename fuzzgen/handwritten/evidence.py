"""Reduces a failing hand-written program, and makes the evidence for its finding."""

import time
from collections.abc import Sequence

import libcst as cst

from fuzzgen.campaign.evidence import Evidence
from fuzzgen.errors import NothingMeasured
from fuzzgen.handwritten.captured import TARGET, Captured
from fuzzgen.handwritten.check import pl_runner, run_check, value_options
from fuzzgen.handwritten.reducer import reduce_captured
from fuzzgen.handwritten.request import CheckRequest
from fuzzgen.handwritten.resemblance import constructs, similar_bugs
from fuzzgen.handwritten.syntax import statement_count
from fuzzgen.runner.outcome import FAILING, Outcome
from fuzzgen.runner.runner import AnyRunner, Options
from fuzzgen.runner.stored_job import DATA_FILE, packed
from fuzzgen.targets.pl.failures import PARSE
from fuzzgen.templating import template


def statements_in(captured: Captured) -> int:
    return statement_count(cst.parse_module(captured.source))


def reduce_file(request: CheckRequest, timeout: float, seconds: float) -> tuple[Evidence, int]:
    """With the number of statements that its program had. `seconds` is for the file's own run, and for reducing."""
    checked = run_check(request, seconds)
    if checked.outcome.verdict not in FAILING:
        raise NothingMeasured(f"{request.path}: there is nothing to reduce: {checked.story()}")
    if checked.captured is None:
        raise NothingMeasured(f"{request.path}: no program in it shows a compiler's fault: {checked.story()}")
    runner, options = pl_runner(), value_options(timeout)
    outcome = runner.check(checked.captured.job(), options)
    if outcome.verdict is not checked.outcome.verdict or outcome.stage == PARSE:
        raise NothingMeasured(
            f"{request.path}: it fails with `{checked.outcome.failure}`, but fuzzgen reduces its printed IR, "
            f"which gives: {outcome.story()}"
        )
    return evidence_of(runner, checked.captured, outcome, options, seconds), statements_in(checked.captured)


def evidence_of(
    runner: AnyRunner,
    captured: Captured,
    outcome: Outcome,
    options: Options,
    seconds: float,
    changes: Sequence[str] = (),
    passes_on: AnyRunner | None = None,
) -> Evidence:
    """`changes` are the kinds of change that made it a variant. They describe it if it cannot be reduced."""
    start = time.monotonic()
    reduced, outcome = reduce_captured(runner, captured, outcome, options, seconds, passes_on)
    reference = reduced.reference or runner.reference(reduced.job(), options)
    similar = similar_bugs(outcome, reduced.source, runner)
    words = constructs(reduced.source) if reduced.source != captured.source or not changes else changes
    return Evidence(
        TARGET,
        outcome,
        reduced.source,
        statements_in(reduced),
        template("report/handwritten_test.py.j2").render(),
        {"original.py": captured.source},
        data={DATA_FILE: packed(reduced.arguments, reference)},
        words=sorted(set(words)),
        location=runner.location(reduced.job(), options),
        resembles=similar[0].id if similar else None,
        seconds=time.monotonic() - start,
    )
