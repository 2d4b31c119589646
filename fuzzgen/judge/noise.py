"""Speedups with intervals, from the noise between repeated runs.

The model is: log latency = the case's level on that side + the run's drift + the case's own noise.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, polygamma, stdtrit

_Array = NDArray[np.float64]

# A coarse timer can repeat its reading exactly. That is no proof that a case has no noise.
_LEAST_VARIANCE = 1e-3**2
# However alike the other cases are, they count for no more than this many degrees of freedom,
# because the one case under test may be of a noisier kind.
_MOST_BORROWED = 30.0


@dataclass(frozen=True)
class Estimates:
    """Latencies are geometric means. The intervals are those of speedups."""

    old: list[float]
    new: list[float]
    intervals: list[tuple[float, float]]
    overall: tuple[float, float]


def estimate(old: list[list[float]], new: list[list[float]], confidence: float) -> Estimates:
    """Each side has a row for each run and a column for each case, with NaN for a missing latency.

    Every case needs two latencies a side. The cases' intervals hold all at once with `confidence`.
    """
    sides = [logs[~np.isnan(logs).all(axis=1)] for logs in (np.log(old), np.log(new))]
    levels = [np.nanmean(logs, axis=0) for logs in sides]
    counts = [np.count_nonzero(~np.isnan(logs), axis=0) for logs in sides]
    scatter = np.vstack([logs - level for logs, level in zip(sides, levels, strict=True)])
    change = levels[0] - levels[1]

    drift = np.nanmean(scatter, axis=1)
    drift_freedom = len(drift) - 2
    drift_variance = float(drift @ drift) / drift_freedom
    own_freedom = counts[0] + counts[1] - 2.0
    own_variance = np.nansum((scatter - drift[:, None]) ** 2, axis=0) / own_freedom
    noise_variance, noise_freedom = _steadied(np.maximum(own_variance, _LEAST_VARIANCE), own_freedom)

    # Drift does not cancel between the sides, so it widens every interval (Welch-Satterthwaite).
    variance = drift_variance + noise_variance
    freedom = variance**2 / (drift_variance**2 / drift_freedom + noise_variance**2 / noise_freedom)
    weight = 1 / counts[0] + 1 / counts[1]
    tail = (1 - confidence) / 2
    reach = -stdtrit(freedom, tail / len(change)) * np.sqrt(variance * weight)
    # More cases do not average drift away: for the geometric mean, each run is one observation.
    overall_reach = -stdtrit(drift_freedom, tail) * np.sqrt(drift_variance * weight.mean())

    with np.errstate(over="ignore"):
        low, high = np.exp([change - reach, change + reach]).tolist()
        overall_low, overall_high = np.exp(change.mean() + np.array([-1, 1]) * overall_reach).tolist()
        old_levels, new_levels = np.exp(levels).tolist()
    return Estimates(old_levels, new_levels, list(zip(low, high, strict=True)), (overall_low, overall_high))


def _steadied(variance: _Array, freedom: _Array) -> tuple[_Array, _Array]:
    """Variances that borrow from the other cases as far as those are alike, and their degrees of freedom.

    A few runs say little about one case's noise. This is the empirical Bayes moderation of a t-test,
    except that it never lowers a variance: a spike in one run must not pass for a shift.
    """
    if len(variance) < 3:
        return variance, freedom
    half = freedom / 2
    unbiased = np.log(variance) - digamma(half) + np.log(half)
    unlikeness = float(unbiased.var(ddof=1) - polygamma(1, half).mean())
    # Solves trigamma(borrowed / 2) = unlikeness, with trigamma(x) close to 1 / (x - 1/2).
    borrowed = 2 / unlikeness + 1 if unlikeness > 0 else np.inf
    borrowed = min(borrowed, _MOST_BORROWED, float(freedom.mean()) * (len(variance) - 2))
    typical = np.exp(unbiased.mean() + digamma(borrowed / 2) - np.log(borrowed / 2))
    blended = (borrowed * typical + freedom * variance) / (borrowed + freedom)
    return np.maximum(variance, blended), freedom + borrowed
