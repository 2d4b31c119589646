from dataclasses import replace

from fuzzgen.campaign.attribution import Failing, cause_of, take_out_known_bugs
from fuzzgen.campaign.checking import Checker
from fuzzgen.campaign.evidence import Evidence
from fuzzgen.campaign.signature import explains
from fuzzgen.campaign.triage import triage, with_resemblance
from fuzzgen.campaign.worker import Copy, Request, run_case
from fuzzgen.config.model import Entry
from fuzzgen.known.entries import Known
from fuzzgen.runner.outcome import Outcome
from fuzzgen.runner.runner import Options
from fuzzgen.targets.driver import Verdict
from tests.campaign.compilers import (
    DIED,
    PASS,
    WRONG,
    entry_for,
    failing_on,
    has,
    mock_compiler,
    one_alias_and_a_concat,
    program_with,
    triaged,
)

ALIAS = entry_for("alias")
KNOWN = Known((ALIAS,))
HANG = Outcome(Verdict.TIMEOUT, "no answer", stage="SlowPass")


def test_a_failure_that_does_not_repeat_is_kept_whole_and_marked_flaky():
    evidence = triaged(program_with("transpose"), lambda _: PASS, WRONG)
    assert evidence.files["reduced.json"] == evidence.files["original.json"]
    assert evidence.signature.startswith("flaky mismatch") and evidence.title.startswith("Flaky")
    assert not evidence.trigger


def test_a_case_that_passes_without_the_trigger_is_a_copy_and_is_not_reduced():
    runs = []

    def check(program):
        runs.append(program)
        return failing_on(alias=WRONG)(program)

    assert cause_of(Failing(one_alias_and_a_concat(), WRONG), check, KNOWN) is ALIAS
    assert len(runs) == 1


def test_a_second_bug_in_a_case_is_found_behind_the_known_one():
    rest = take_out_known_bugs(Failing(one_alias_and_a_concat(), WRONG), failing_on(alias=WRONG, concat=DIED), KNOWN)
    assert rest.outcome == DIED
    assert has(rest.program, "concat") and not has(rest.program, "alias")


def test_a_trigger_that_is_merely_present_excuses_nothing():
    assert cause_of(Failing(one_alias_and_a_concat(), WRONG), failing_on(concat=WRONG), KNOWN) is None


def test_different_cases_of_one_bug_get_one_id_whatever_their_logs_say():
    first = triaged(program_with("transpose", "slice"), failing_on(transpose=WRONG))
    other_log = replace(WRONG, message="out7 at [3, 4] is off")
    assert triaged(program_with("transpose", "for_loop"), failing_on(transpose=other_log)).id == first.id
    assert triaged(one_alias_and_a_concat(), failing_on(concat=WRONG)).id != first.id


def test_a_title_is_the_compilers_message_or_says_what_the_program_needs():
    program = program_with("transpose")
    assert triaged(program, failing_on(transpose=DIED)).title == "OtherPass: a check failed"
    title = triaged(program, failing_on(transpose=WRONG)).title
    assert title.startswith("SomePass: wrong values (the last two axes swapped")


def test_a_finding_names_the_entry_that_it_resembles():
    evidence = triaged(one_alias_and_a_concat(), failing_on(alias=WRONG))
    assert with_resemblance(evidence, KNOWN).resembles == "alias"
    assert with_resemblance(evidence, Known((entry_for("concat"),))).resembles is None


def test_a_golden_that_disagrees_with_the_oracle_makes_the_finding_our_error():
    golden = Outcome(Verdict.ERROR, "goldens differ")
    evidence = triaged(program_with("transpose"), failing_on(transpose=WRONG), golden=golden)
    assert (evidence.outcome, evidence.trigger) == (golden, ())


def test_a_hang_is_reduced_with_a_short_limit_and_confirmed_once_with_the_whole():
    program = program_with("transpose")
    with mock_compiler(failing_on(transpose=HANG)) as runner:
        checker = Checker.for_failure(runner, program, HANG, Options(timeout=120))
        evidence = triage(program, Failing(program, HANG), checker, Known())
    limits = [options.timeout for options in runner.calls]
    assert evidence.statements <= 4 and set(limits) == {2, 120} and limits.count(120) == 1


def test_a_second_hang_in_the_same_pass_is_a_copy_without_another_run():
    request = Request(0, Entry(name="t", shape=(16, 16), num_kernels=1), 0, "pl", 120)
    with mock_compiler(lambda _: HANG) as runner:
        finding = entry_for("concat").model_copy(update={"id": run_case(request).conclusion.id})
        runner.calls.clear()
        assert run_case(replace(request, instance=1, known=Known((finding,)))).conclusion == Copy(finding.id)
    assert len(runner.calls) == 1


def test_a_bug_that_needs_only_a_loop_does_not_swallow_every_loop_bug():
    assert explains(["for_loop", "carry_swap"], ["for_loop", "carry_swap", "unroll"])
    assert not explains(["for_loop"], ["for_loop", "carry_swap"])
    assert not explains([], ["slice"])


def test_a_reduction_that_ran_out_of_time_excuses_nothing():
    check = failing_on(alias=WRONG)
    assert triaged(one_alias_and_a_concat(), check, known=KNOWN) is ALIAS
    assert isinstance(triaged(one_alias_and_a_concat(), check, known=KNOWN, seconds=0), Evidence)


def test_a_title_that_quotes_a_rule_ends_with_the_rule():
    fault = Outcome(Verdict.MISMATCH, "assembler rule in pto.tadd: its tiles must be in Vec", "k.pto:9", "SomePass")
    title = triaged(program_with("transpose"), failing_on(transpose=fault)).title
    assert title == "SomePass: assembler rule in pto.tadd: its tiles must be in Vec"
