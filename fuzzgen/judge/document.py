"""A judgement, or a first run, as JSON for scripts."""

import json
import math

from fuzzgen.judge.rules import Judgement, Speedup
from fuzzgen.judge.run import Metric
from fuzzgen.judge.side import Side, shared_metric

_FORMAT = 1


def judgement_json(judgement: Judgement) -> str:
    outcome = "nothing_compared" if judgement.nothing_compared else "no_regression"
    return _document(
        "regression" if judgement.regression else outcome,
        judgement.metric,
        rule=judgement.rule,
        why=judgement.why,
        threshold=judgement.threshold,
        min_count=judgement.min_count,
        old=_paths(judgement.old),
        new=_paths(judgement.new),
        geomean=judgement.geomean and _speedup(judgement.geomean),
        slow=[row.name for row in judgement.slow],
        newly_failing=judgement.newly_failing,
        only_old=judgement.only_old,
        only_new=judgement.only_new,
        dropped=sorted(judgement.old.dropped | judgement.new.dropped),
        cases=[{"name": row.name, "old": row.old, "new": row.new, **_speedup(row.speedup)} for row in judgement.rows],
    )


def baseline_json(side: Side) -> str:
    cases = [{"name": name, "new": side.middle(name)} for name in sorted(side.latencies)]
    return _document("baseline", shared_metric(side.runs), new=_paths(side), cases=cases)


def _document(verdict: str, metric: Metric, **rest: object) -> str:
    head = {"format": _FORMAT, "verdict": verdict, "regression": verdict == "regression"}
    return json.dumps({**head, "metric": metric.name, "unit": metric.unit, **rest}, indent=1)


def _paths(side: Side) -> list[str]:
    return [str(run.path) for run in side.runs]


def _speedup(speedup: Speedup) -> dict[str, object]:
    interval = speedup.interval and [_finite(end) for end in speedup.interval]
    return {"speedup": _finite(speedup.value), "interval": interval, "slow": speedup.slow}


def _finite(value: float) -> float | None:
    """JSON has no infinity, and the ratio of two finite latencies can overflow."""
    return value if math.isfinite(value) else None
