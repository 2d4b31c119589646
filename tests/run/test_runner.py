"""The runner on a mock compiler, whose "source" is Python that runs in the child."""

import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.run import runner as runner_module
from fuzzgen.run.job import Given, Job
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.reference import Reference
from fuzzgen.run.runner import Options, Runner
from fuzzgen.targets.driver import Execution, Failure, Harm, Metric, Verdict
from fuzzgen.targets.identity import Compiler
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.checking import up_to_the_check_of

OPTIONS = Options(latency=False, locate=False, full_checks=False)
SPOIL = "import builtins; builtins.spoiled = True"
SENSITIVE = "import builtins; value = 2 if hasattr(builtins, 'spoiled') else 1"
PROBES = {"add": "", "sub": "value = 0", "mul": "", "maximum": "value = 0"}


class MockDriver:
    compiles_many = True
    devices = ("a2a3",)
    last_activity = staticmethod(lambda _: None)
    damage = None
    """A file that breaks the full checks while it exists."""

    def prepare(self):
        self.lost = {}

    def warm_up(self):
        assert "raise" not in PROBES["add"], "it would have died of this"

    def execute(self, subject):
        if hasattr(subject.load(), "unknown"):
            raise Failure(Verdict.INCONCLUSIVE, "unsupported in pto.tnew", "")
        if subject.platform and (there := getattr(subject.load(), "there", None)):
            raise Failure(Verdict(there), "on the platform", "", "runtime")
        facts = {Metric("process", "", True): (os.getpid(),), Metric("device", "", True): (subject.device,)}
        late = Failure(Verdict.MISMATCH, "a late rule", "", harm=Harm.DOES_NOT_BUILD)
        unbuildable = late if hasattr(subject.load(), "unbuildable") else None
        return Execution({"out": np.full(1, getattr(subject.load(), "value", 1))}, facts, unbuildable=unbuildable)

    def full_checks(self, subject, suspect):
        if (self.damage and self.damage.exists()) or hasattr(subject.load(), "unverifiable"):
            raise Failure(Verdict.CRASH, "full checks", "g++ failed")


def job(source="", **fields):
    reference = Reference({"out": np.ones(1)}, {"out": 0.0})
    return Job("job", source, Given({"out": np.zeros(1)}), Given(reference), **{"shares_process": True} | fields)


@pytest.fixture
def make_runner(monkeypatch):
    monkeypatch.setitem(TARGETS, "mock", replace(TARGETS["pl"], driver=MockDriver, tested="1"))
    monkeypatch.setattr(runner_module, "require_installed", lambda _: None)
    monkeypatch.setattr(runner_module, "installed_version", lambda: "1")
    monkeypatch.setattr(runner_module, "installed_compiler", lambda: Compiler("1"))
    monkeypatch.setattr("fuzzgen.run.self_test.elementwise_probe", lambda _, op: PROBES[op])
    monkeypatch.setattr("fuzzgen.run.self_test.program_job", job)
    return lambda **options: Runner("mock", **options)


def process_of(runner, each):
    return runner.check(each, OPTIONS).others[0].samples


def test_jobs_share_a_child_only_if_they_and_the_compiler_allow_it(make_runner, monkeypatch):
    runner = make_runner()
    assert process_of(runner, job("a = 1")) == process_of(runner, job("a = 2"))
    assert process_of(runner, job(shares_process=False)) != process_of(runner, job())
    monkeypatch.setattr(MockDriver, "compiles_many", False)
    assert process_of(runner, job()) != process_of(runner, job())


def test_a_platform_that_the_target_lacks_is_refused(make_runner):
    with pytest.raises(InputError, match=r"no platform 'a7'\. It has: a2a3sim, a5sim, a2a3, a5"):
        make_runner().check(job(), replace(OPTIONS, platform="a7"))


def test_a_child_that_died_is_replaced(make_runner):
    runner = make_runner()
    assert runner.check(job("import os; os.abort()"), OPTIONS).symptom == "died of SIGABRT"
    assert runner.check(job(), OPTIONS).verdict is Verdict.PASS


def test_a_failure_that_needs_earlier_cases_says_so_and_keeps_them(make_runner):
    runner = make_runner()
    runner.check(job(SPOIL), OPTIONS)
    outcome = runner.check(job(SENSITIVE), OPTIONS)
    assert (outcome.failure, outcome.earlier[-1]) == ("mismatch: only after other cases: wrong values", SPOIL)
    assert runner.check(job("value = 3"), OPTIONS).failure == "mismatch: wrong values"


def test_full_checks_that_fail_on_the_smallest_program_blame_the_installation(make_runner, monkeypatch, tmp_path):
    full = replace(OPTIONS, full_checks=True)
    assert make_runner().check(job("unverifiable = True"), full).verdict is Verdict.CRASH
    monkeypatch.setattr(MockDriver, "damage", tmp_path)
    with pytest.raises(NothingMeasured, match="even the smallest program fails in the full checks"):
        make_runner().check(job(), full)
    assert make_runner(under_review=60).check(job(), full).verdict is Verdict.CRASH


def test_a_case_whose_values_are_unknown_still_gets_the_full_checks_and_keeps_its_reason(make_runner):
    runner, full = make_runner(), replace(OPTIONS, full_checks=True)
    assert runner.check(job("unknown = True"), full).failure == "inconclusive: unsupported in pto.tnew"
    assert runner.check(job("unknown = unverifiable = True"), full).failure == "crash: full checks"


def test_the_self_test_takes_other_ops_if_the_first_are_unknown(make_runner, monkeypatch):
    monkeypatch.setitem(PROBES, "add", "unknown = True")
    assert make_runner().self_test_problem is None
    for op in ("mul", "minimum", "div"):
        monkeypatch.setitem(PROBES, op, "unknown = True")
    with pytest.raises(NothingMeasured, match="doctor --adapt"):
        make_runner()


def test_a_compiler_that_fails_on_every_program_never_compiles_in_the_runners_own_process(make_runner, monkeypatch):
    monkeypatch.setitem(PROBES, "add", "import signal; signal.raise_signal(signal.SIGSEGV)")
    assert "gave `crash`" in make_runner(under_review=10).self_test_problem


def test_an_installation_that_breaks_during_a_run_is_noticed(make_runner, monkeypatch, tmp_path):
    monkeypatch.setattr(runner_module, "_TRUST_SECONDS", 0)
    monkeypatch.setattr(MockDriver, "damage", tmp_path / "damage")
    runner, full = make_runner(), replace(OPTIONS, full_checks=True)
    assert runner.check(job("unverifiable = True"), full).verdict is Verdict.CRASH
    (tmp_path / "damage").touch()
    with pytest.raises(NothingMeasured, match="even the smallest program fails"):
        runner.check(job(), full)


def test_wrong_values_on_a_full_disk_prove_nothing(make_runner, monkeypatch):
    runner = make_runner()
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(NothingMeasured, match="Free some space"):
        runner.check(job("value = 3", shares_process=False), OPTIONS)


def test_a_case_takes_a_device_that_no_other_holds(make_runner, monkeypatch, tmp_path):
    monkeypatch.setenv("FUZZGEN_CACHE", str(tmp_path))
    runner = make_runner()
    with runner_module.devices.one_of([4]):
        outcome = runner.check(job(), replace(OPTIONS, platform="a2a3", devices=(4, 5)))
    assert outcome.others[1].samples == (5,)


def test_a_new_refusal_of_the_front_end_is_worse_than_that_of_a_pass_but_not_than_a_crash():
    early, late = Outcome(Verdict.REJECTED, "new", stage="parse"), Outcome(Verdict.REJECTED, "old", stage="Lower")
    assert early.is_worse_than(late) and not late.is_worse_than(early)
    assert not early.is_worse_than(replace(late, verdict=Verdict.CRASH))
    assert not early.is_worse_than(replace(late, symptom="new"))


def test_a_late_rule_counts_only_after_every_other_check(make_runner):
    runner, options = make_runner(), replace(OPTIONS, full_checks=True)
    late, *others = (
        runner.check(job(f"unbuildable = True; {rest}"), options) for rest in ("", "value = 2", "unverifiable = True")
    )
    assert [each.symptom for each in (late, *others)] == ["a late rule", "wrong values", "full checks"]
    assert all(each.is_worse_than(late) and not late.is_worse_than(each) for each in others)
    assert runner.check(job("unbuildable = True"), up_to_the_check_of(others[0], options)).verdict is Verdict.PASS


@pytest.mark.parametrize(
    ("source", "symptom", "confirmed_by", "platform"),
    [
        ("there = 'crash'", "on the platform", (), "a2a3sim"),
        ("there = 'crash'; unbuildable = True", "on the platform", (), "a2a3sim"),
        ("there = 'crash'; value = 2", "wrong values", ("simulator",), None),
        ("there = 'inconclusive'; value = 2", "wrong values", (), None),
        ("there = 'inconclusive'", "on the platform", (), None),
    ],
)
def test_the_cpu_tells_whose_fault_a_failure_on_a_platform_is(make_runner, source, symptom, confirmed_by, platform):
    options = replace(OPTIONS, platform="a2a3sim")
    outcome = make_runner().check(job(source), options)
    assert (outcome.symptom, outcome.confirmed_by, outcome.platform) == (symptom, confirmed_by, platform)
    assert up_to_the_check_of(outcome, options).platform == platform
