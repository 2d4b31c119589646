"""Estimates an interval for each speedup from the noise between repeated runs.

The model is: log latency = the case's level on that side + the run's drift + the case's own noise.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, polygamma, stdtrit

_Array = NDArray[np.float64]

_LEAST_VARIANCE = 1e-3**2
"""A coarse timer can give the same reading twice. That does not prove that a case has no noise."""
_MOST_BORROWED_FREEDOM = 30.0
"""The other cases count for at most this many degrees of freedom, because the case under test may be noisier."""


@dataclass(frozen=True)
class Estimates:
    old: list[float]
    """Each case's geometric mean latency."""
    new: list[float]
    intervals: list[tuple[float, float]]
    """Of each case's speedup."""
    overall: tuple[float, float]
    """The interval of the geometric mean of the speedups."""


def estimate(old: list[list[float]], new: list[list[float]], confidence: float) -> Estimates:
    """Each side has a row for each run and a column for each case, with NaN for a missing latency.

    Every case needs two latencies a side. The cases' intervals hold all at once with `confidence`.
    """
    old_logs, new_logs = _logs(old), _logs(new)
    old_level, new_level = np.nanmean(old_logs, axis=0), np.nanmean(new_logs, axis=0)
    old_count, new_count = _latencies_of_each_case(old_logs), _latencies_of_each_case(new_logs)
    residuals = np.vstack([old_logs - old_level, new_logs - new_level])
    log_speedup = old_level - new_level

    # Each side's level takes one degree of freedom.
    drift = np.nanmean(residuals, axis=1)
    drift_freedom = len(drift) - 2
    drift_variance = float(drift @ drift) / drift_freedom
    own_freedom = old_count + new_count - 2
    own_variance = np.nansum((residuals - drift[:, None]) ** 2, axis=0) / own_freedom
    noise_variance, noise_freedom = _moderated(np.maximum(own_variance, _LEAST_VARIANCE), own_freedom)

    # Drift does not cancel between the sides, so it widens every interval (Welch-Satterthwaite).
    variance = drift_variance + noise_variance
    freedom = variance**2 / (drift_variance**2 / drift_freedom + noise_variance**2 / noise_freedom)
    weight = 1 / old_count + 1 / new_count
    tail = (1 - confidence) / 2
    tail_of_one_case = tail / len(log_speedup)  # Bonferroni
    margin = -stdtrit(freedom, tail_of_one_case) * np.sqrt(variance * weight)
    # More cases do not average drift away: for the geometric mean, each run is one observation.
    overall_margin = -stdtrit(drift_freedom, tail) * np.sqrt(drift_variance * weight.mean())

    with np.errstate(over="ignore"):
        lows, highs = np.exp(log_speedup - margin).tolist(), np.exp(log_speedup + margin).tolist()
        overall_low = float(np.exp(log_speedup.mean() - overall_margin))
        overall_high = float(np.exp(log_speedup.mean() + overall_margin))
        return Estimates(
            old=np.exp(old_level).tolist(),
            new=np.exp(new_level).tolist(),
            intervals=list(zip(lows, highs, strict=True)),
            overall=(overall_low, overall_high),
        )


def _logs(latencies: list[list[float]]) -> _Array:
    """Returns them without the runs that have none of the cases."""
    logs: _Array = np.log(latencies)
    is_empty = np.isnan(logs).all(axis=1)
    return logs[~is_empty]


def _latencies_of_each_case(logs: _Array) -> _Array:
    return np.asarray(np.count_nonzero(~np.isnan(logs), axis=0), np.float64)


def _moderated(variance: _Array, freedom: _Array) -> tuple[_Array, _Array]:
    """Returns each case's variance moved towards that of the other cases, and its new degrees of freedom.

    A few runs say little about one case's noise, so it borrows from the others, the more the more alike they are.
    This is the empirical Bayes moderation of a t-test, except that it never lowers a variance:
    a spike in one run must not be taken for a real change.
    """
    if len(variance) < 3:
        return variance, freedom
    half = freedom / 2
    unbiased_logs = np.log(variance) - digamma(half) + np.log(half)
    # How much more the cases' variances differ than sampling alone would make them.
    excess_spread = float(unbiased_logs.var(ddof=1) - polygamma(1, half).mean())
    # Solves trigamma(borrowed / 2) = excess_spread, with trigamma(x) close to 1 / (x - 1/2).
    borrowed = 2 / excess_spread + 1 if excess_spread > 0 else np.inf
    borrowed = min(borrowed, _MOST_BORROWED_FREEDOM, float(freedom.mean()) * (len(variance) - 2))
    typical = np.exp(unbiased_logs.mean() + digamma(borrowed / 2) - np.log(borrowed / 2))
    blended = (borrowed * typical + freedom * variance) / (borrowed + freedom)
    return np.maximum(variance, blended), freedom + borrowed
