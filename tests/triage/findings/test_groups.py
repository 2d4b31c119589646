from dataclasses import replace

import pytest

from fuzzgen.triage.findings.finding import write_finding
from fuzzgen.triage.findings.groups import grouped, is_likely_duplicate
from tests.compilers import COMPILER, DIED, SEGFAULT, WRONG, failing_on, triaged
from tests.triage.test_triage import chain

BINDING = replace(DIED, place="", innermost="incompatible function arguments The following types are supported")


@pytest.fixture
def groups(tmp_path):
    def of(*bugs):
        evidence = [triaged(chain("abs", name), failing_on(**{name: outcome})) for name, outcome in bugs]
        return grouped(write_finding(tmp_path / each.id, each, COMPILER) for each in evidence)

    return of


@pytest.mark.parametrize(
    "bugs",
    [
        [("sin", DIED), ("cos", replace(DIED, stage="ThirdPass", symptom="other words"))],
        [("sin", BINDING), ("cos", replace(BINDING, stage="ThirdPass", symptom="Error in cos"))],
        [("sin", WRONG), ("sin", replace(WRONG, stage="ThirdPass"))],
    ],
)
def test_one_fault_in_shared_code_is_one_group_whatever_its_stage(groups, bugs):
    assert [len(group) for group in groups(*bugs)] == [2]


@pytest.mark.parametrize(
    "bugs",
    [
        [("sin", DIED), ("sin", replace(DIED, place="src/other.cpp:5"))],
        [("sin", WRONG), ("cos", WRONG)],
        [("sin", SEGFAULT), ("cos", SEGFAULT)],
    ],
)
def test_two_faults_with_one_symptom_stay_apart(groups, bugs):
    assert [len(group) for group in groups(*bugs)] == [1, 1]


def test_wrong_code_comes_first(groups):
    assert [group[0].outcome.verdict for group in groups(("sin", DIED), ("cos", WRONG))] == ["mismatch", "crash"]


def test_an_unreduced_case_is_a_likely_duplicate_by_its_place_or_by_its_stage_and_features(groups):
    (crash,), (wrong,) = (groups((name, outcome))[0] for name, outcome in (("cos", DIED), ("sin", WRONG)))
    wrong.trigger = ["for_loop", "pipeline"]
    assert is_likely_duplicate(replace(DIED, stage="ThirdPass"), [], crash)
    assert is_likely_duplicate(WRONG, ["pipeline", "tails"], wrong)
    assert not is_likely_duplicate(WRONG, ["for_loop", "tails"], wrong)
    assert not is_likely_duplicate(replace(WRONG, stage="ThirdPass"), ["pipeline"], wrong)
