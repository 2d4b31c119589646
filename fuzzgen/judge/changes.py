"""Finds what changed apart from speed: cases that now fail, cases that came or went, and latencies that are gone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fuzzgen.judge.side import Side


@dataclass(frozen=True)
class Changes:
    newly_failing: Mapping[str, str] = field(default_factory=dict)
    """Cases that passed before, with their new verdicts."""
    only_old: Sequence[str] = ()
    only_new: Sequence[str] = ()
    lost_latency: Sequence[str] = ()
    """Cases that had a latency, and are still there and have not failed, but have none now."""
    unchecked: Sequence[str] = ()
    """Cases that passed before, and are gone or lost their latency. A regression in them cannot be seen."""
    nothing_compared: bool = False
    incomplete: str | None = None
    """Why too little was compared to say that there is no regression."""


def find_changes(old: Side, new: Side) -> Changes:
    newly_failing = _newly_failing(old, new)
    only_old = old.names - new.names
    lost_latency = (old.latencies.keys() & new.names) - new.latencies.keys() - new.failures.keys()
    unchecked = (old.passed & only_old) | lost_latency
    if any(run.measured for run in [*old.runs, *new.runs]):
        nothing_compared = old.latencies.keys().isdisjoint(new.latencies)
    else:
        nothing_compared = old.passed.isdisjoint(new.names)
    return Changes(
        newly_failing=dict(sorted(newly_failing.items())),
        only_old=sorted(only_old),
        only_new=sorted(new.names - old.names - newly_failing.keys()),
        lost_latency=sorted(lost_latency),
        unchecked=sorted(unchecked),
        nothing_compared=nothing_compared,
        incomplete=_why_incomplete(old, new, len(unchecked)),
    )


def _newly_failing(old: Side, new: Side) -> dict[str, str]:
    failing = {name: status for name, status in new.failures.items() if name in old.passed}
    # TileLang keys a failure by an id of its own. If results went and failures came, they are the same cases.
    results_went = not old.passed <= new.names
    if results_went and all(run.passed is None for run in new.runs):
        failing |= {name: status for name, status in new.failures.items() if name not in old.names}
    return failing


def _why_incomplete(old: Side, new: Side, unchecked: int) -> str | None:
    if any(run.partial for run in new.runs):
        return "the new run was interrupted"
    if any(run.partial for run in old.runs) and not new.names <= old.names:
        return "the old run was interrupted"
    if unchecked > len(old.passed) / 2:
        return "most of the old run's cases have no result in the new run"
    return None
