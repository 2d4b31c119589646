"""Cases for several ranks on the real compiler."""

from dataclasses import replace

import pytest

from fuzzgen.generate.features.registry import GROUPS
from fuzzgen.generate.program import validate
from fuzzgen.run.generated import program_job
from fuzzgen.run.runner import Options, Runner
from fuzzgen.targets.driver import Verdict
from fuzzgen.triage.known.files import load_known
from tests.ranks import generated, swapping

QUICK = Options(locate=False, full_checks=False)


@pytest.fixture(scope="module")
def runner(driver):
    return Runner("pl")


def edited(old, new):
    job = program_job(validate(swapping()))
    assert old in job.source
    return replace(job, source=job.source.replace(old, new), program=None)


@pytest.mark.parametrize("feature", GROUPS["ranks"])
def test_generated_cases_pass_and_have_a_latency(runner, feature):
    for program in generated(feature, 2, list(load_known("pl").avoid)):
        outcome = runner.check(program_job(program), QUICK)
        assert outcome.verdict is Verdict.PASS, outcome.story()
        assert outcome.latency.unit == "cycles" and min(outcome.latency.samples) > 0


@pytest.mark.parametrize(
    ("old", "new", "symptom"),
    [
        ("remote_load(t0, (n0 + 1) % 2", "remote_load(t0, n0", "wrong values"),
        ("wait(t1, [0, 0], 1", "wait(t1, [0, 0], 0", "race"),
        ("wait(t1, [0, 0], 1", "wait(t1, [0, 0], 2", "endless loop"),
        ("x0[rank]", "x0[rank + 1]", "out of bounds"),
    ],
)
def test_a_broken_exchange_fails(runner, old, new, symptom):
    outcome = runner.check(edited(old, new), QUICK)
    assert outcome.verdict is Verdict.MISMATCH and symptom in outcome.symptom, outcome.story()
