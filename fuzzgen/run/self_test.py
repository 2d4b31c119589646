"""Shows that a runner passes a right program and fails a wrong one, before any of its verdicts is trusted."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from fuzzgen.run.generated import program_job
from fuzzgen.run.job import Job
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.probes import elementwise_probe
from fuzzgen.targets.dialect.drift import WAY_OUT, is_drift
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.registry import installed_version
from fuzzgen.targets.target import Target

_OPS = (("add", "sub"), ("mul", "maximum"), ("minimum", "div"))
"""A right op and a wrong one. The first pair that the compiler's dialect lets fuzzgen check is used."""


@dataclass(frozen=True)
class SelfTest:
    probe: Job
    """It is the right program."""
    passes: tuple[str, ...]
    problem: str | None


def self_test(target: Target, check: Callable[[Job], Outcome], has_values: bool) -> SelfTest:
    """The wrong program has the golden of the right one."""
    for right_op, wrong_op in _OPS:
        probe, other = (program_job(elementwise_probe(target, op)) for op in (right_op, wrong_op))
        right = wrong = check(probe)
        if right.verdict is not Verdict.TIMEOUT:
            wrong = check(replace(probe, source=other.source, program=other.program))
        if not has_values or Verdict.INCONCLUSIVE not in (right.verdict, wrong.verdict):
            break
    wanted = (Verdict.PASS, Verdict.MISMATCH) if has_values else (Verdict.INCONCLUSIVE,) * 2
    return SelfTest(probe, tuple(right.passes), _problem(right, wanted[0]) or _problem(wrong, wanted[1]))


def _problem(outcome: Outcome, wanted: Verdict) -> str | None:
    if outcome.verdict is wanted:
        return None
    problem = (
        f"the self-test failed on pypto {installed_version()}, so no verdict can be trusted: "
        f"a program that must give `{wanted.value}` gave `{outcome.verdict.value}`.\n{outcome.message}"
    )
    if outcome.verdict is Verdict.INCONCLUSIVE and not is_drift(outcome.symptom):
        return f"{problem}\n{WAY_OUT}"
    return problem
