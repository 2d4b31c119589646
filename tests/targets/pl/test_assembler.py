"""The assembler's part in the default check."""

from collections import defaultdict

import pytest

from fuzzgen.emulator.rules import table
from fuzzgen.errors import NothingMeasured
from fuzzgen.targets.driver import Failure, Harm, Verdict
from fuzzgen.targets.pl.running.assembler import SWITCH, assembler_identity, installed_assembler, version_warning
from fuzzgen.targets.pl.running.machine import observe_machine
from tests.targets.pl.assemblers import LOSES_A_FLAG, needs_assembler, real_but, stand_in
from tests.targets.pl.programs import module, subject

PRODUCT = module("z = pl.mul(x, y)")
REFUSES = """echo 'loc(fused<["7"]>["k.pto":3:1]): error: no room for 3 tiles' >&2; exit 1"""


def product(folder):
    return subject(folder, PRODUCT, golden=lambda a, b, **_: a * b)


@pytest.fixture
def failure_of(driver, forked):
    def execute(case):
        with pytest.raises(Failure) as raised:
            forked(driver.execute, case)
        return raised.value

    return execute


@pytest.fixture
def a_rule_against_products(monkeypatch):
    monkeypatch.setattr(table, "RULES", defaultdict(list))
    table.rule("tmul", "a test", "it is forbidden", lambda use: False)


def test_each_build_of_the_assembler_has_an_identity_of_its_own(tmp_path, monkeypatch):
    stand_in(tmp_path / "one", monkeypatch)
    one = assembler_identity()
    stand_in(tmp_path / "other", monkeypatch, "false")
    assert one.startswith("ptoas 0.57 (") and one != assembler_identity()
    monkeypatch.setenv(SWITCH, "1")
    assert assembler_identity() is None


@pytest.mark.parametrize(("pin", "warns"), [("PTOAS_VERSION=v0.57", False), ("PTOAS_VERSION=v0.58", True), ("", False)])
def test_another_version_than_the_pinned_one_gets_a_warning(tmp_path, monkeypatch, pin, warns):
    stand_in(tmp_path / "toolchain", monkeypatch)
    (tmp_path / "toolchain" / "versions.env").write_text(pin)
    assert ("pins 0.58" in version_warning(installed_assembler(), [tmp_path / "python" / "pypto"])) == warns


def test_an_assembler_that_does_not_run_blames_no_case(tmp_path, monkeypatch):
    stand_in(tmp_path, monkeypatch)
    (tmp_path / "ptoas").write_text("#!/bin/sh\necho libMLIR.so is missing >&2; exit 127")
    with pytest.raises(NothingMeasured, match=f"(?s)libMLIR.so is missing.*{SWITCH}"):
        assembler_identity()
    assert next(observe_machine()).blocks


@pytest.mark.parametrize(
    ("action", "verdict", "symptom"),
    [
        (REFUSES, Verdict.CRASH, "assembly failed: no room for tiles"),
        ("kill -SEGV $$", Verdict.CRASH, "the assembler died: SIGSEGV"),
        ("exit 134", Verdict.CRASH, "the assembler died: SIGABRT"),
        ("kill -KILL $$", Verdict.ERROR, "the assembler gave no answer"),
    ],
)
def test_a_refusal_or_a_crash_has_a_stage_of_its_own(failure_of, tmp_path, monkeypatch, action, verdict, symptom):
    stand_in(tmp_path, monkeypatch, action)
    failure = failure_of(product(tmp_path))
    assert (failure.verdict, failure.symptom) == (verdict, symptom)
    if verdict is Verdict.CRASH:
        assert (failure.stage, failure.harm) == ("assembler", Harm.DOES_NOT_BUILD)


def test_a_refusal_shows_its_line_and_is_located(driver, forked, failure_of, tmp_path, monkeypatch):
    stand_in(tmp_path, monkeypatch, REFUSES)
    assert failure_of(product(tmp_path)).emitted.startswith("   3  ")
    assert forked(driver.locate, product(tmp_path)).stage == "assembler"
    assert forked(driver.locate, subject(tmp_path, module())) is None


def test_wrong_values_come_before_a_refusal(driver, forked, tmp_path, monkeypatch):
    stand_in(tmp_path, monkeypatch, REFUSES)
    case = subject(tmp_path, PRODUCT)
    assert not case.agrees(forked(driver.execute, case).tensors)


def test_a_broken_rule_keeps_its_symptom_if_the_assembler_agrees(
    failure_of, tmp_path, monkeypatch, a_rule_against_products
):
    stand_in(tmp_path / "agrees", monkeypatch, REFUSES)
    failure = failure_of(product(tmp_path))
    assert failure.symptom == "assembler rule in pto.tmul: it is forbidden" and "ptoas agrees" in failure.message
    stand_in(tmp_path / "builds it", monkeypatch)
    assert failure_of(product(tmp_path)).verdict is Verdict.INCONCLUSIVE


def test_code_that_two_assemblers_get_counts_as_changed(driver, forked, tmp_path, monkeypatch):
    digests = set()
    for version in ("0.57", "0.58"):
        stand_in(tmp_path / version, monkeypatch, version=version)
        digests.add(forked(driver.code, product(tmp_path)).digest)
    assert len(digests) == 2


PIPELINE = "z = pl.sub(x, y)\nfor i in pl.{}:\n    out = pl.store(pl.abs(pl.load(a, [0, 0], [16, 16])), [0, 0], out)"


@pytest.mark.parametrize("metric", ["emulator_cycles", pytest.param("assembled_cycles", marks=needs_assembler)])
def test_the_latency_sees_a_pipeline(driver, forked, tmp_path, monkeypatch, metric):
    monkeypatch.setenv(SWITCH, "1" if metric == "emulator_cycles" else "")
    latencies = []
    for loop in ("pipeline(8, stage=2)", "range(8)"):
        metrics = forked(driver.execute, subject(tmp_path, module(PIPELINE.format(loop)), timed=True)).metrics
        (latency, cycles), (_, cost), *_ = metrics.items()
        assert latency.name == metric
        latencies.append((cycles[0], cost[0]))
    (fast, cost), (slow, same_cost) = latencies
    assert fast < 0.9 * slow and cost == same_cost


@needs_assembler
@pytest.mark.parametrize("planner", ["PYPTO", "PTOAS"])
@pytest.mark.parametrize("backend", ["a2a3", "a5"])
def test_the_real_assemblers_ir_gives_the_right_values(driver, forked, tmp_path, backend, planner):
    case = subject(tmp_path, module(backend=backend, planner=planner), timed=True)
    execution = forked(driver.execute, case)
    assert case.agrees(execution.tensors) and next(iter(execution.metrics)).name == "assembled_cycles"


@needs_assembler
def test_a_lost_flag_is_the_assemblers_fault(failure_of, tmp_path, monkeypatch):
    real_but(tmp_path, monkeypatch, LOSES_A_FLAG)
    failure = failure_of(product(tmp_path))
    assert (failure.symptom, failure.stage) == ("synchronisation: no flag from MTE2 to V", "assembler")


@needs_assembler
def test_wrong_values_that_only_its_ir_gives_are_the_assemblers_fault(driver, forked, tmp_path, monkeypatch):
    real_but(tmp_path, monkeypatch, "s/pto.tmul /pto.tadd /")
    case = product(tmp_path)
    assert not case.agrees(forked(driver.execute, case).tensors)
    assert forked(driver.locate, case).stage == "assembler"


@pytest.mark.parametrize(
    ("source", "action", "stands", "agrees"),
    [
        ("a.cpp", REFUSES, True, True),
        ("a.cpp", 'echo TLOAD TLOAD TSTORE > "$3"; exit', True, True),
        ("a.cpp", "true", False, False),
        ("a.hpp", "true", True, False),
    ],
    ids=["the assembler agrees", "the assembler drops it", "the assembler takes it", "a rule of the headers"],
)
def test_a_late_rule_leaves_the_values_and_yields_to_the_assembler(
    driver, forked, tmp_path, monkeypatch, source, action, stands, agrees
):
    monkeypatch.setattr(table, "RULES", defaultdict(list))
    table.rule("tmul", source, "it is forbidden", lambda use: False, is_late=True)
    stand_in(tmp_path, monkeypatch, action)
    case = product(tmp_path)
    execution = forked(driver.execute, case)
    assert case.agrees(execution.tensors) and bool(execution.unbuildable) == stands
    assert (stands and "ptoas agrees" in execution.unbuildable.message) == agrees
