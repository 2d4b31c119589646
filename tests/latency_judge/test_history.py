"""Which runs are compared when the user names one side, or none."""

import os
import shutil
from functools import partial
from pathlib import Path

import pytest

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.history import select
from fuzzgen.latency_judge.results import read_run
from fuzzgen.latency_judge.rules import judge
from tests.latency_judge.samples import ours, save, untimed

FULL = ours({"a": 100, "b": 100, "c": 100})
SLOWER = ours({"a": 200, "b": 200, "c": 200})
ALL_CRASHED = untimed([], dict.fromkeys("abc", "crash"))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def store(*documents):
    """One run an hour, from 10:00."""
    return [
        save(f"runs/20261225-{hour}0000-000000/results.json", document | {"created": f"2026-12-25T{hour}:00:00+00:00"})
        for hour, document in enumerate(documents, 10)
    ]


def chosen(old=(), new=(), metric=None):
    runs = select(old, new, partial(read_run, metric=metric))
    return [run.path for run in runs.old], [run.path for run in runs.new]


@pytest.mark.parametrize(
    ("between", "note"),
    [
        (ours({"a": 100}), "it has 1 of the 3 new cases"),
        (FULL | {"partial": True}, "it was interrupted"),
        (ALL_CRASHED, "no case passed in it"),
        (ours({"a": 100}, {"b": "crash", "c": "crash"}), "most cases that pass now failed in it"),
        ({"format": 2, "results": {}}, "format 2 is newer"),
    ],
)
def test_a_run_that_could_hide_a_regression_is_passed_over_and_named(between, note):
    first, second, last = store(FULL, between, SLOWER)
    assert chosen() == ([first], [last])
    (written,) = select([], []).notes
    assert written.startswith(f"passed over {second}: {note}")


def test_if_no_run_has_all_the_new_cases_the_newest_with_most_is_the_baseline():
    paths = store(ours({"a": 1, "b": 1}), ours({"a": 1, "c": 1}), ours({"a": 1}), FULL)
    assert chosen() == ([paths[1]], [paths[3]])


def test_a_run_in_which_most_cases_failed_is_better_than_no_baseline():
    store(ours({"a": 1}, {"b": "crash", "c": "crash"}), ours({"b": 1, "c": 1}, {"a": "crash"}))
    runs = select([], [])
    assert judge(runs.old, runs.new).changes.newly_failing == {"a": "crash"}


@pytest.mark.parametrize("metric", [None, "compile_time"])
def test_a_run_in_which_every_case_crashed_is_a_regression_every_time(metric):
    store(FULL, ALL_CRASHED, ALL_CRASHED)
    runs = select([], [], partial(read_run, metric=metric))
    assert judge(runs.old, runs.new).changes.newly_failing == dict.fromkeys("abc", "crash")


def test_a_run_without_latencies_is_compared_with_another_such_run_if_there_is_one():
    paths = store(FULL, untimed("abc"), FULL, untimed("abc"))
    assert chosen() == ([paths[1]], [paths[3]])
    assert chosen(new=[paths[1]]) == ([paths[0]], [paths[1]])


def test_runs_are_ordered_by_when_they_were_made_and_not_by_name():
    (new,) = store(SLOWER)
    old = save("runs/baseline/results.json", FULL | {"created": "2026-12-25T17:00:00+08:00"})
    assert chosen() == ([old], [new])


def test_a_file_that_states_no_time_is_ordered_by_its_modification():
    old, new = save("runs/z/results.json", FULL), save("runs/a/results.json", SLOWER)
    os.utime(old, (1, 1))
    assert chosen() == ([old], [new])


def test_a_later_run_is_never_the_baseline():
    first, second, _ = store(FULL, FULL, FULL)
    assert chosen(new=[second]) == ([first], [second])
    assert chosen(new=[first]) == ([], [first])


def test_a_copy_of_the_new_run_is_not_its_baseline():
    first, last = store(FULL, SLOWER)
    shutil.copytree(last.parent, "runs/baseline")
    assert chosen()[0] == [first]


def test_old_may_not_name_the_newest_run_or_its_copy_unless_new_is_named():
    _, last = store(FULL, SLOWER)
    for old in (last, last.parent, Path("runs"), shutil.copy(last, Path("copy.json"))):
        with pytest.raises(InputError, match="would be compared with itself"):
            select([old], [])
    assert select([last], [last]).notes == [f"{last} is on both sides"]


def test_sides_that_look_swapped_are_pointed_out():
    first, last = store(FULL, SLOWER)
    assert select([last], [first]).notes == ["the old side was made after the new side"]
    assert select([first], [last]).notes == []


def test_the_logs_of_a_folder_count_only_if_it_has_no_other_results():
    Path("side").mkdir()
    Path("side/1.log").write_text('__TILELANG_PERF_RESULTS_JSON__={"a": 1}')
    assert chosen([Path("side")], [save("new.json", FULL)])[0] == [Path("side/1.log")]
    results = save("side/1.json", FULL)
    assert chosen([Path("side")], [Path("new.json")])[0] == [results]
