"""What a platform's own errors and faults say of a case."""

import pytest

from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.pl.running.failures import runtime_failure
from fuzzgen.targets.pl.running.simulator_differences import wrong_instructions

BEFORE = "Incore compilation failed with exit code 1:\n" + "In file included from /isa/pto/pto-inst.hpp:9,\n" * 30
ERROR = "/isa/pto/common/pto_instr.hpp:5:3: error: no matching function for call to 'TADD_IMPL'\n"


@pytest.mark.parametrize(("headers", "verdict"), [("cpu", Verdict.INCONCLUSIVE), ("npu/a2a3", Verdict.CRASH)])
def test_a_cpp_error_shows_its_line_and_counts_unless_it_is_the_simulators(headers, verdict):
    failure = runtime_failure(f"{BEFORE}{ERROR}/isa/pto/{headers}/TAdd.hpp:7:1: note: candidate")
    assert failure.verdict is verdict
    assert failure.message == "pto_instr.hpp:5:3: error: no matching function for call to 'TADD_IMPL'"


def test_an_error_is_not_the_simulators_for_an_include_or_a_later_error():
    includes, later = "In file included from /isa/pto/cpu/TLoad.hpp:9,\n", "/isa/pto/cpu/TAdd.hpp:7:1: error: another"
    assert runtime_failure(f"{includes}{ERROR}{later}").verdict is Verdict.CRASH


def test_another_error_of_the_runtime_is_a_failed_run():
    assert runtime_failure("error: code 507").symptom == "run failed: error code"


@pytest.mark.parametrize(
    ("emitted", "count"), [("pto.trandom ins(", 1), ("{dir_mask = 3, slot", 1), ("{dir_mask = 1, slot", 0)]
)
def test_random_numbers_and_two_way_pipes_differ_on_the_simulator(emitted, count):
    assert len(wrong_instructions(emitted)) == count
