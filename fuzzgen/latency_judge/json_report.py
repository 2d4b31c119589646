"""A judgement, or a first run, as JSON for scripts."""

import json
import math
from collections.abc import Sequence

from fuzzgen.latency_judge.rules import Judgement, Speedup
from fuzzgen.latency_judge.run import Metric
from fuzzgen.latency_judge.side import Side, shared_metric

_FORMAT = 1


def judgement_json(judgement: Judgement) -> str:
    changes = judgement.changes
    return _document(
        _verdict(judgement),
        judgement.metric,
        rule=judgement.rule,
        why=judgement.why,
        threshold=judgement.threshold,
        min_count=judgement.min_count,
        old=_paths(judgement.old),
        new=_paths(judgement.new),
        notes=judgement.notes,
        incomplete=changes.incomplete,
        geomean=_speedup(judgement.geomean) if judgement.geomean else None,
        slow=[row.name for row in judgement.slow],
        newly_failing=changes.newly_failing,
        only_old=changes.only_old,
        only_new=changes.only_new,
        lost_latency=changes.lost_latency,
        dropped=sorted(judgement.old.dropped | judgement.new.dropped),
        cases=[{"name": row.name, "old": row.old, "new": row.new, **_speedup(row.speedup)} for row in judgement.rows],
        **({"much_slower": judgement.much_slower, "unchecked": changes.unchecked} if judgement.strict else {}),
    )


def baseline_json(side: Side, notes: Sequence[str]) -> str:
    cases = [{"name": name, "new": side.median(name)} for name in sorted(side.latencies)]
    return _document("baseline", shared_metric(side.runs), new=_paths(side), notes=notes, cases=cases)


def _verdict(judgement: Judgement) -> str:
    if judgement.regression:
        return "regression"
    if judgement.changes.nothing_compared:
        return "nothing_compared"
    if judgement.changes.incomplete:
        return "incomplete"
    return "no_regression"


def _document(verdict: str, metric: Metric, **details: object) -> str:
    head = {"format": _FORMAT, "verdict": verdict, "regression": verdict == "regression"}
    return json.dumps({**head, "metric": metric.name, "unit": metric.unit, **details}, indent=1)


def _paths(side: Side) -> list[str]:
    return [str(run.path) for run in side.runs]


def _speedup(speedup: Speedup) -> dict[str, object]:
    interval = [_finite(end) for end in speedup.interval] if speedup.interval else None
    return {"speedup": _finite(speedup.value), "interval": interval, "slow": speedup.slow}


def _finite(value: float) -> float | None:
    """JSON has no infinity, and the ratio of two finite latencies can overflow."""
    return value if math.isfinite(value) else None
