"""Which known bugs a hand-written failure is like."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from fuzzgen.handwritten.resemblance import constructs, similar_bugs
from fuzzgen.known.entries import LOCAL_FILE, add_entry, load_known
from fuzzgen.runner.outcome import Outcome
from fuzzgen.targets.driver import Verdict
from tests.handwritten.programs import DOUBLE, RUNNING_MAXIMUM, program

WRONG = Outcome(Verdict.MISMATCH, "wrong values", stage="InitMemRef", names_cause=False)


def similar_ids(outcome, body, reproducers_give=WRONG):
    runner = SimpleNamespace(check=lambda job, options: reproducers_give)
    return [bug.id for bug in similar_bugs(outcome, program(body), runner)]


def test_constructs_leave_out_plain_arithmetic():
    assert constructs(program()) == set()
    assert constructs(program(RUNNING_MAXIMUM)) == {"for_loop", "second name in a loop"}


def test_only_second_names_in_a_ring_are_like_a_permutation():
    swap = "z = pl.neg(t)\nfor i in pl.range(3):\n    old = z\n    z = t\n    t = old"
    assert similar_ids(WRONG, swap) == ["carry-permutation"]
    assert similar_ids(WRONG, RUNNING_MAXIMUM) == ["second-name-of-carry"]


def test_a_planner_or_back_end_counts_unless_it_is_the_default():
    assert constructs(program(rest='BACKEND = "a2a3"\nPLANNER = "PTOAS"')) == {"the PTOAS planner"}


def test_a_bug_is_similar_only_with_its_failure_and_its_constructs():
    assert similar_ids(WRONG, DOUBLE) == []
    assert similar_ids(Outcome(Verdict.CRASH, "a new error", stage=WRONG.stage), RUNNING_MAXIMUM) == []


def test_a_bug_that_is_fixed_or_fails_in_another_stage_is_not_similar():
    assert similar_ids(WRONG, RUNNING_MAXIMUM, replace(WRONG, stage="MemoryReuse")) == []
    assert similar_ids(replace(WRONG, stage=None), RUNNING_MAXIMUM, Outcome(Verdict.PASS)) == []


@pytest.mark.parametrize(
    ("change", "names"), [({"title": "Ours"}, 1), ({"enabled": False}, 0), ({"case": "missing.json"}, 0)]
)
def test_a_local_entry_takes_the_place_of_the_shipped_one(tmp_path, monkeypatch, change, names):
    (shipped,) = (each for each in load_known("pl").entries if each.id == "second-name-of-carry")
    monkeypatch.chdir(tmp_path)
    add_entry(LOCAL_FILE, shipped.model_copy(update=change))
    assert similar_ids(WRONG, RUNNING_MAXIMUM).count(shipped.id) == names
