"""Cases for several ranks on the real compiler."""

from dataclasses import replace
from random import Random

import pytest

from fuzzgen.generate.features.registry import GROUPS
from fuzzgen.generate.program import validate
from fuzzgen.generate.whole_cases.respelling import with_rewrites
from fuzzgen.ir.communication import Collective
from fuzzgen.run.generated import program_job
from fuzzgen.run.runner import Options, Runner
from fuzzgen.targets.driver import Verdict
from fuzzgen.triage.known.files import load_known
from tests.ranks import PUBLISH, fetch, generated, on_ranks, swapping

REDUCE = Collective("allreduce", "t1", "t0", "t0")
QUICK = Options(locate=False, full_checks=False)


@pytest.fixture(scope="module")
def runner(driver):
    return Runner("pl")


def edited(old, new, case=None):
    job = program_job(validate(case or swapping()))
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


def test_a_write_to_an_input_of_a_dispatch_is_a_fault(runner):
    case = swapping()
    submitted = replace(case, main=(replace(case.main[0], task="k0"),))
    job = edited("out0: pl.Out[pl.Tensor[[16, 32], pl.FP32]]", "out0: pl.Tensor[[16, 32], pl.FP32]", submitted)
    assert runner.check(job, QUICK).symptom == "write to input"


@pytest.mark.parametrize(
    ("rule", "case", "refusal"),
    [
        ("shared_window_buffer", on_ranks(PUBLISH, REDUCE, fetch()), "different window allocations"),
        ("missing_signal", on_ranks((*PUBLISH, REDUCE, *fetch())), "signal"),
        ("computed_device", swapping(), "device="),
    ],
)
def test_the_compiler_refuses_a_broken_rule_between_ranks(runner, rule, case, refusal):
    job = program_job(with_rewrites(validate(case), (), Random(1), (), first=[rule]))
    assert runner.check(job, QUICK).verdict is Verdict.PASS
    outcome = runner.check(replace(job, source=job.source.replace("BREAKS =", "NOTE ="), program=None), QUICK)
    assert outcome.verdict is Verdict.REJECTED and refusal in outcome.message, outcome.story()
