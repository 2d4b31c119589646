import math

import pytest

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.rules import judge
from fuzzgen.latency_judge.run import Metric
from tests.latency_judge.samples import CYCLES, run

STEADY = {"a": 90.0, "b": 90.0, "c": 90.0}


def changed(rule="auto", metric=None, min_count=None, **changes):
    old, new = (run(latencies, metric=metric or Metric()) for latencies in [STEADY, STEADY | changes])
    return judge([old], [new], rule, min_count=min_count)


def test_tilelang_takes_one_slow_case_for_noise_and_two_for_a_regression():
    assert not changed("tilelang", a=900).regression
    assert changed("tilelang", a=101, b=101).regression


def test_a_speedup_equal_to_the_threshold_is_not_slow():
    assert changed("tilelang", a=100, b=100).slow == []


@pytest.mark.parametrize("latency", [0, -1, math.nan, math.inf])
def test_a_latency_that_is_not_finite_and_positive_is_dropped(latency):
    judgement = changed(a=latency)
    assert [row.name for row in judgement.rows] == ["b", "c"]
    assert judgement.new.dropped == {"a"}


def test_one_slow_case_of_a_deterministic_metric_is_a_regression():
    judgement = changed(metric=CYCLES, a=101)
    assert (judgement.rule, judgement.regression) == ("exact", True)
    assert not changed("tilelang", metric=CYCLES, a=101).regression
    assert not changed(metric=CYCLES, min_count=2, a=101).regression


@pytest.mark.parametrize(("old", "new", "rule"), [(1, 1, "coarse"), (2, 5, "coarse"), (3, 3, "noise")])
def test_auto_chooses_by_the_number_of_runs(old, new, rule):
    assert judge([run(STEADY)] * old, [run(STEADY)] * new).rule == rule


def test_shards_of_one_run_are_not_repeats():
    shards = [run({name: 1.0}) for name in "abc"]
    assert judge(shards, shards).rule == "coarse"
    with pytest.raises(InputError, match="needs 3 runs"):
        judge(shards, shards, "noise")


def test_several_runs_count_by_their_median_outside_noise():
    new = [run({"a": latency}) for latency in [1.0, 50.0, 2.0, 4.0]]
    assert judge([run({"a": 6.0})], new).rows[0].speedup.value == 2


@pytest.mark.parametrize("status", ["mismatch", "crash", "known", "inconclusive"])
def test_a_case_that_passed_and_no_longer_does_is_a_regression_except_under_tilelang(status):
    old, new = [run(STEADY)], [run({"a": 90.0, "b": 90.0}, failures={"c": status})]
    assert judge(old, new).changes.newly_failing == {"c": status}
    assert judge(old, new).regression
    assert not judge(old, new, "tilelang").regression


def test_a_case_that_failed_before_or_is_new_may_fail():
    old = run(STEADY, failures={"d": "crash"})
    judgement = judge([old], [run(STEADY, failures={"d": "crash", "e": "crash"})])
    assert (judgement.regression, judgement.changes.only_new) == (False, ["e"])


def test_a_failure_id_that_is_no_result_name_counts_only_in_a_file_that_lists_no_cases():
    facts = {"failures": {"tests/gemm.py::case": "error"}}
    assert judge([run(STEADY)], [run({"a": 90.0}, **facts)]).regression
    assert not judge([run(STEADY)], [run({"a": 90.0}, passed=frozenset("a"), **facts)]).regression


def test_cases_on_one_side_are_listed_and_not_compared():
    judgement = judge([run({"a": 1.0, "b": 1.0})], [run({"b": 1.0, "c": 9.0})])
    assert (judgement.changes.only_old, judgement.changes.only_new, len(judgement.rows)) == (["a"], ["c"], 1)


@pytest.mark.parametrize("other", [Metric("compile_time", "cycles"), Metric("modelled_cycles", "kcycles")])
def test_different_metrics_or_units_are_refused(other):
    with pytest.raises(InputError, match="Different metrics"):
        judge([run(STEADY, metric=CYCLES)], [run(STEADY, metric=other)])


def test_a_metric_is_exact_only_if_both_sides_say_so():
    assert judge([run(STEADY, is_tilelangs=True)], [run(STEADY, metric=CYCLES)]).rule == "coarse"


def test_the_geometric_mean_lets_a_halving_cancel_a_doubling():
    assert changed(a=180, b=45).geomean.value == pytest.approx(1)


def test_cases_that_lost_their_latency_are_named():
    new = run({"a": 90.0, "b": math.nan}, passed=frozenset(STEADY))
    assert judge([run(STEADY)], [new]).changes.lost_latency == ["b", "c"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (run(STEADY), run(STEADY, partial=True), "the new run was interrupted"),
        (run({"a": 90.0}, partial=True), run(STEADY), "the old run was interrupted"),
        (run(STEADY), run({"a": 90.0}), "2 of the old results could not be compared"),
        (run(STEADY, partial=True), run(STEADY), None),
        (run({"a": 90.0}), run(STEADY), None),
    ],
)
def test_a_comparison_that_leaves_out_too_much_is_incomplete_except_under_tilelang(old, new, cause):
    assert judge([old], [new]).changes.incomplete == cause
    assert judge([old], [new], "tilelang").changes.incomplete is None
