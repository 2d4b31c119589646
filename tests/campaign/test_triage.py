from dataclasses import replace

from fuzzgen.campaign.signature import explains
from fuzzgen.campaign.triage import Copy, triage
from fuzzgen.known.entries import Known
from tests.campaign.compilers import DIED, PASS, WRONG, entry_for, failing_on, has, one_alias_and_a_concat, program_with

KNOWN = Known((entry_for("alias"),))


def test_a_failure_that_does_not_repeat_is_kept_whole_and_marked_flaky():
    program = program_with("transpose")
    evidence = triage(program, WRONG, lambda _: PASS, Known())
    assert evidence.flaky
    assert evidence.reduced == program.case
    assert evidence.signature.startswith("flaky mismatch")
    assert evidence.trigger == []


def test_a_case_that_passes_without_the_trigger_is_a_copy_and_is_not_reduced():
    runs = []

    def check(program):
        runs.append(program)
        return failing_on(alias=WRONG)(program)

    assert triage(one_alias_and_a_concat(), WRONG, check, KNOWN) == Copy("alias")
    assert len(runs) == 2


def test_a_second_bug_in_a_case_is_found_behind_the_known_one():
    evidence = triage(one_alias_and_a_concat(), WRONG, failing_on(alias=WRONG, concat=DIED), KNOWN)
    assert evidence.outcome == DIED
    assert has(evidence.reduced_program, "concat")
    assert not has(evidence.reduced_program, "alias")


def test_a_trigger_that_is_merely_present_excuses_nothing():
    evidence = triage(one_alias_and_a_concat(), WRONG, failing_on(concat=WRONG), KNOWN)
    assert "concat" in evidence.trigger


def test_different_cases_of_one_bug_get_one_id_whatever_their_logs_say():
    programs = program_with("transpose", "slice"), program_with("transpose", "for_loop")
    outcomes = WRONG, replace(WRONG, message="out7 at [3, 4] is off")
    ids = {triage(p, o, failing_on(transpose=o), Known()).id for p, o in zip(programs, outcomes, strict=True)}
    assert len(ids) == 1
    assert triage(one_alias_and_a_concat(), WRONG, failing_on(concat=WRONG), Known()).id not in ids


def test_a_bug_that_needs_only_a_loop_does_not_swallow_every_loop_bug():
    assert explains(["for_loop", "carry_swap"], ["for_loop", "carry_swap", "unroll"])
    assert not explains(["for_loop"], ["for_loop", "carry_swap"])
    assert not explains([], ["slice"])


def test_a_reduction_that_ran_out_of_time_excuses_nothing(monkeypatch):
    monkeypatch.setattr("fuzzgen.campaign.triage.without", lambda *_: iter(()))
    check = failing_on(alias=WRONG)
    assert triage(one_alias_and_a_concat(), WRONG, check, KNOWN) == Copy("alias")
    assert not isinstance(triage(one_alias_and_a_concat(), WRONG, check, KNOWN, seconds=0), Copy)
