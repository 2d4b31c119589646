"""Which known bugs a hand-written failure is like."""

import pytest

from fuzzgen.handwritten.resemblance import constructs, similar_bugs
from fuzzgen.known.entries import LOCAL_FILE, add_entry
from fuzzgen.runner.outcome import Outcome
from fuzzgen.targets.driver import Verdict
from tests.handwritten.programs import RUNNING_MAXIMUM, program

WRONG = Outcome(Verdict.MISMATCH, "wrong values", names_cause=False)


def test_constructs_leave_out_plain_arithmetic():
    assert constructs(program()) == set()
    assert constructs(program(RUNNING_MAXIMUM)) == {"for_loop", "second name in a loop"}


def test_only_second_names_in_a_ring_are_like_a_permutation():
    swap = "z = pl.neg(t)\nfor i in pl.range(3):\n    old = z\n    z = t\n    t = old"
    assert [bug.id for bug in similar_bugs(WRONG, program(swap))] == ["carry-permutation"]
    assert [bug.id for bug in similar_bugs(WRONG, program(RUNNING_MAXIMUM))] == ["second-name-of-carry"]


def test_a_planner_or_back_end_counts_unless_it_is_the_default():
    assert constructs(program(rest='BACKEND = "a2a3"\nPLANNER = "PTOAS"')) == {"the PTOAS planner"}


def test_a_bug_is_similar_only_with_its_failure_and_its_constructs():
    assert any(bug.id == "second-name-of-carry" for bug in similar_bugs(WRONG, program(RUNNING_MAXIMUM)))
    assert similar_bugs(WRONG, program()) == []
    assert similar_bugs(Outcome(Verdict.CRASH, "a new error"), program(RUNNING_MAXIMUM)) == []


@pytest.mark.parametrize(
    ("change", "names"), [({"title": "Ours"}, 1), ({"enabled": False}, 0), ({"case": "missing.json"}, 0)]
)
def test_a_local_entry_takes_the_place_of_the_shipped_one(tmp_path, monkeypatch, change, names):
    (shipped,) = similar_bugs(WRONG, program(RUNNING_MAXIMUM))
    monkeypatch.chdir(tmp_path)
    add_entry(LOCAL_FILE, shipped.model_copy(update=change))
    assert [bug.id for bug in similar_bugs(WRONG, program(RUNNING_MAXIMUM))].count(shipped.id) == names
