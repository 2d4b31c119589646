"""The steps of a job, as the child carries them out."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fuzzgen.run.job import OpenJob
from fuzzgen.run.machine import require_room
from fuzzgen.run.mismatch import find_lost_dependency, find_mismatch
from fuzzgen.run.outcome import Check, Measurement, Outcome
from fuzzgen.run.reference import Reference
from fuzzgen.targets.activity import Activity, doing
from fuzzgen.targets.driver import Code, Driver, Location, Metric, StageIr, Verdict

_COMPARING = Activity("the comparison", is_compiler=False)


def check_values(driver: Driver, job: OpenJob, timed: bool = False, late_rules: bool = False) -> Outcome:
    execution = driver.execute(replace(job.subject, timed=timed))
    with doing(_COMPARING):
        mismatch = find_mismatch(job.reference, job.arguments, execution.tensors)
        mismatch = mismatch or find_lost_dependency(job.reference.order, execution.order)
    if mismatch:
        # Values may have come through files.
        require_room(Path.cwd())
        return replace(mismatch, emitted=execution.emitted, passes=execution.passes)
    outcome = Outcome(Verdict.PASS)
    if late_rules and execution.unbuildable:
        outcome = replace(Outcome.of(execution.unbuildable), check=Check.BUILD)
    return replace(outcome, others=_measurements(execution.metrics), passes=execution.passes)


def make_reference(_driver: Driver, job: OpenJob) -> Reference:
    return job.reference


def run_full_checks(driver: Driver, job: OpenJob, suspect: str | None) -> None:
    driver.full_checks(job.subject, suspect)


def measure(driver: Driver, job: OpenJob) -> tuple[Measurement, ...]:
    return _measurements(driver.measure(job.subject))


def locate(driver: Driver, job: OpenJob) -> Location | None:
    return driver.locate(job.subject)


def compile_only(driver: Driver, job: OpenJob) -> Code:
    return driver.code(job.subject)


def ir_by_stage(driver: Driver, job: OpenJob) -> list[StageIr]:
    return driver.ir_by_stage(job.subject)


def _measurements(metrics: Mapping[Metric, tuple[float, ...]]) -> tuple[Measurement, ...]:
    return tuple(Measurement(each.name, each.unit, each.deterministic, samples) for each, samples in metrics.items())
