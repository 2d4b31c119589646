import numpy as np
import pytest
from scipy import stats

from fuzzgen.latency_judge.rules import CONFIDENCE, judge
from tests.latency_judge.samples import run

CASES = 40


def logs(rng, cases=CASES, noise=0.03, drift=0.01):
    return rng.normal(0, drift, (5, 1)) + rng.normal(0, noise, (5, cases))


def judged(old, new):
    sides = (
        [run({f"c{at:02}": value for at, value in enumerate(row)}) for row in np.exp(side).tolist()]
        for side in (old, new)
    )
    return judge(*sides)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_one_much_slower_case_is_caught_and_its_interval_holds_the_truth(rng):
    old, new = logs(rng), logs(rng)
    new[:, 7] += np.log(1.5)
    (row,) = judged(old, new).slow
    assert row.name == "c07"
    assert row.speedup.interval[0] < 1 / 1.5 < row.speedup.interval[1] < 1


def test_everything_a_little_slower_is_caught_by_the_geometric_mean(rng):
    judgement = judged(logs(rng, noise=0.005), logs(rng, noise=0.005) + np.log(1.06))
    assert (judgement.slow, judgement.geomean_slow, judgement.regression) == ([], True, True)


def test_a_significant_change_that_is_small_is_no_regression():
    judgement = judged(np.zeros((5, CASES)), np.full((5, CASES), 0.01))
    assert judgement.geomean.interval[1] < 1
    assert not judgement.regression


def test_a_spike_in_one_run_is_no_regression(rng):
    old, new = logs(rng), logs(rng)
    new[2, 7] += np.log(10)
    judgement = judged(old, new)
    assert judgement.rows[7].speedup.value < 0.9
    assert not judgement.regression


@pytest.mark.parametrize("cases", [1, 2, 3, 200])
def test_drift_and_noise_alone_rarely_alarm(rng, cases):
    alarms = [judged(*(logs(rng, cases, 0.05, 0.1) for _ in "ab")).regression for _ in range(200)]
    assert sum(alarms) <= 2


def test_the_geometric_means_interval_is_that_of_a_t_test_on_whole_runs(rng):
    old, new = logs(rng), logs(rng)
    difference = old.mean() - new.mean()
    standard_error = difference / stats.ttest_ind(old.mean(axis=1), new.mean(axis=1)).statistic
    expected = stats.t.interval(CONFIDENCE, len(old) + len(new) - 2, difference, standard_error)
    assert judged(old, new).geomean.interval == pytest.approx(np.exp(expected))


def test_intervals_widen_with_the_number_of_cases(rng):
    old, new = logs(rng, 5), logs(rng, 5)
    few, many = (judged(np.tile(old, n), np.tile(new, n)).rows[0].speedup.interval for n in (2, 100))
    assert many[0] < few[0] < few[1] < many[1]


@pytest.mark.filterwarnings("error")
def test_a_case_is_tested_on_the_runs_that_have_it_if_they_are_two_or_more(rng):
    old, new = logs(rng), logs(rng)
    new[:, :2] += 1
    new[:3, 0] = new[:4, 1] = old[0] = np.nan
    judgement = judged(old, new)
    assert [row.name for row in judgement.slow] == ["c00", "c01"]
    assert judgement.rows[1].speedup.interval is None
