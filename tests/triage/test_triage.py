from dataclasses import replace
from itertools import count

import pytest

from fuzzgen.generate.program import validate
from fuzzgen.ir.nodes import Apply, Carry, Loop
from fuzzgen.run.outcome import Check, Outcome
from fuzzgen.targets.driver import Verdict
from fuzzgen.triage.attribution import without_known_bugs
from fuzzgen.triage.findings.evidence import Evidence
from fuzzgen.triage.known.entries import Known
from fuzzgen.triage.triage import triage
from tests.cases import LOAD, case_of, store
from tests.compilers import (
    DIED,
    PASS,
    SEGFAULT,
    WRONG,
    checking,
    entry_for,
    failing_on,
    has,
    one_alias_and_a_concat,
    op,
    program_with,
    triaged,
    trigger,
)

ALIAS = entry_for("alias", {"tile": "alias"})
HANG = Outcome(Verdict.TIMEOUT, "no answer", stage="SlowPass")
STARTS_A_LOOP_AND_IS_READ_IN_IT = {"tile": {"read_by": ["init", {"op": True, "from_outside": True}]}}


def chain(*ops):
    applied = [Apply(f"v{number + 1}", name, (f"v{number}",)) for number, name in enumerate(ops)]
    return validate(case_of(LOAD, *applied, store(applied[-1].name)))


def loop_over(init, read):
    loop = Loop("i0", 0, 3, 1, (Apply("v2", "add", ("c0", read)),), (Carry("c0", init, "v2", "r0"),))
    return validate(case_of(LOAD, Apply("v1", "abs", ("v0",)), loop, Apply("v3", "sub", ("r0", "v1")), store("v3")))


def overwrites_its_initial_value(program):
    return WRONG if has(program, STARTS_A_LOOP_AND_IS_READ_IN_IT) else PASS


def test_a_failure_that_does_not_repeat_is_kept_whole_and_marked_flaky():
    evidence = triaged(program_with("transpose"), lambda _: PASS, WRONG)
    assert evidence.files["reduced.json"] == evidence.files["original.json"]
    assert evidence.title.startswith("Flaky") and not evidence.trigger


def test_a_reduction_by_the_checks_of_one_stage_starts_again_if_it_brings_in_an_earlier_failure():
    late, early = (Outcome(Verdict.CRASH, name, stage=name, check=Check.FULL) for name in ("Late", "Early"))

    with checking(chain("abs", "sin", "neg"), lambda each: late if "abs" in each.ops else early) as (failing, checker):
        whole = checker.runner.check
        checker.runner.check = lambda job, options: late if options.suspect == "Late" else whole(job, options)
        evidence = triage(failing, checker, Known())
    assert checker.suspect == "Late"
    assert (evidence.outcome.symptom, evidence.program.ops) == ("Late", ["abs"])


def test_a_failure_that_shows_in_every_third_compile_is_reduced():
    runs = count()
    evidence = triaged(
        chain("abs", "sin", "neg"), lambda each: failing_on(sin=DIED)(each) if next(runs) % 3 == 2 else PASS, DIED
    )
    assert (
        evidence.flaky
        and evidence.is_reduced
        and evidence.trigger == triaged(chain("sin"), failing_on(sin=DIED)).trigger
    )


def test_a_case_that_passes_without_the_trigger_is_a_copy_and_is_not_reduced():
    with checking(one_alias_and_a_concat(), failing_on(alias=WRONG)) as (failing, checker):
        assert without_known_bugs(failing, checker, Known((ALIAS,))) is ALIAS
        assert len(checker.runner.calls) == 2


def test_of_two_known_bugs_in_a_case_the_one_whose_failure_showed_is_named():
    behind = entry_for("sin", op("sin"), failure="^crash")
    first = entry_for("cos", op("cos"))
    with checking(chain("sin", "cos"), failing_on(cos=WRONG, sin=DIED)) as (failing, checker):
        assert without_known_bugs(failing, checker, Known((behind, first))) is first


def test_a_second_bug_in_a_case_is_found_behind_the_known_one():
    evidence = triaged(one_alias_and_a_concat(), failing_on(alias=WRONG, concat=DIED), known=[ALIAS])
    assert evidence.outcome.failure == DIED.failure and "concat" in evidence.trigger


def test_a_trigger_that_is_merely_present_suppresses_nothing():
    assert isinstance(triaged(one_alias_and_a_concat(), failing_on(concat=WRONG), known=[ALIAS]), Evidence)


@pytest.mark.parametrize(("stage", "is_copy"), [("SomePass", True), ("AnotherPass", False)])
def test_an_entry_suppresses_only_a_failure_in_its_own_stage(stage, is_copy):
    entry = ALIAS.changed(stages=[stage])
    assert (triaged(one_alias_and_a_concat(), failing_on(alias=WRONG), known=[entry]) is entry) is is_copy


def test_a_reduction_that_ran_out_of_time_suppresses_nothing():
    concat, check = entry_for("concat"), failing_on(concat=WRONG)
    assert triaged(one_alias_and_a_concat(), check, known=[concat]) is concat
    assert isinstance(triaged(one_alias_and_a_concat(), check, known=[concat], seconds=0), Evidence)


def test_different_cases_of_one_bug_get_one_id_whatever_their_logs_say():
    first = triaged(chain("abs", "sin"), failing_on(sin=WRONG))
    other_log = replace(WRONG, message="out7 at [3, 4] is off")
    assert triaged(chain("sin", "cos", "neg"), failing_on(sin=other_log)).id == first.id


@pytest.mark.parametrize(
    "other",
    [
        {"cos": DIED},
        {"sin": replace(DIED, stage="ThirdPass")},
        {"sin": replace(DIED, place="src/other.cpp:81")},
    ],
)
def test_another_cure_stage_or_file_is_another_finding(other):
    program = chain("sin", "cos")
    assert triaged(program, failing_on(**other)).id != triaged(program, failing_on(sin=DIED)).id


def test_a_segfault_on_one_op_does_not_hide_one_on_another():
    filed = entry_for("exp", op("exp"), "died of SIGSEGV")
    evidence = triaged(chain("abs", "exp", "sqrt"), failing_on(exp=SEGFAULT, sqrt=SEGFAULT), known=[filed])
    assert op("sqrt") in evidence.trigger and op("exp") not in evidence.trigger


def test_a_trigger_has_the_flow_whose_copy_cures_the_failure_and_no_other():
    evidence = triaged(loop_over("v0", "v0"), overwrites_its_initial_value)
    found = trigger(*evidence.trigger)
    assert found.matches(loop_over("v1", "v1").facts) and not found.matches(loop_over("v0", "v1").facts)
    assert evidence.title == "SomePass: the results are wrong when a tile starts a loop and is read again"
    assert evidence.workaround == "Copy a tile, by multiplying it by 1, before it starts a loop."


def test_a_failure_of_the_plainest_program_still_has_a_trigger():
    assert triaged(program_with("transpose"), lambda _: WRONG).trigger


def test_a_title_is_the_compilers_message_or_a_sentence_on_what_goes_wrong():
    program = chain("abs", "sin")
    assert triaged(program, failing_on(sin=DIED)).title == "OtherPass: a check failed for `sin`"
    quoted = replace(DIED, innermost="a check failed")
    assert triaged(program, failing_on(sin=quoted)).title == "OtherPass: a check failed"
    assert triaged(program, failing_on(sin=WRONG)).title == "SomePass: the results are wrong for `sin`"
    message = "k.pto:2: assembler rule: pto.tsin: a row must have 32 bytes (a5)"
    rule = Outcome(Verdict.MISMATCH, "assembler rule in pto.tsin: row must have bytes", message)
    assert triaged(program, failing_on(sin=rule)).title == "Assembler rule: pto.tsin: a row must have 32 bytes"
    assert triaged(program, failing_on(sin=SEGFAULT)).title == "codegen: The compiler died of SIGSEGV for `sin`"
    fault = Outcome(Verdict.MISMATCH, "assembler rule in pto.tadd: its tiles must be in Vec", "k.pto:9", "SomePass")
    assert triaged(program, failing_on(sin=fault)).title == f"SomePass: {fault.symptom}"


def test_a_finding_names_an_entry_only_if_that_is_its_cause():
    program, check = one_alias_and_a_concat(), failing_on(alias=WRONG)
    assert triaged(program, check, only_named=[ALIAS]).known_bug == "alias"
    assert triaged(program, check, only_named=[entry_for("concat")]).known_bug is None


def test_a_golden_that_disagrees_with_the_oracle_makes_the_finding_our_error():
    golden = Outcome(Verdict.ERROR, "goldens differ")
    evidence = triaged(program_with("transpose"), failing_on(transpose=WRONG), golden=golden)
    assert (evidence.outcome, evidence.trigger) == (golden, ())


def test_a_hang_is_reduced_with_a_short_limit_and_confirmed_once_with_the_whole():
    with checking(program_with("transpose"), failing_on(transpose=HANG), HANG) as (failing, checker):
        evidence = triage(failing, checker, Known())
    limits = [options.timeout for options in checker.runner.calls]
    assert evidence.statements <= 4 and set(limits) == {2, 120} and limits.count(120) == 1
