"""Finds what changed apart from speed: cases that now fail, cases that came or went, and latencies that are gone."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from fuzzgen.latency_judge.side import Side


@dataclass(frozen=True)
class Changes:
    newly_failing: Mapping[str, str] = field(default_factory=dict)
    """Cases that passed before, with their new verdicts."""
    only_old: Sequence[str] = ()
    only_new: Sequence[str] = ()
    lost_latency: Sequence[str] = ()
    """Cases that had a latency, and are still there and are not newly failing, but have none now."""
    unchecked: Mapping[str, str] = field(default_factory=dict)
    """Old results in which a regression cannot be seen, each with the reason."""
    nothing_compared: bool = False
    incomplete: str | None = None
    """Why too little was compared to say that there is no regression."""


def find_changes(old: Side, new: Side, strict: bool) -> Changes:
    """Unless `strict`, up to half of the old results may be gone."""
    newly_failing = _newly_failing(old, new)
    only_old, only_new = old.names - new.names, new.names - old.names - newly_failing.keys()
    explained = newly_failing if strict else new.failures
    lost_latency = (old.latencies.keys() & new.names) - new.latencies.keys() - explained.keys()
    missing = only_old & (old.passed | old.latencies.keys() | old.zero if strict else old.passed)
    may_have_failed = any(run.omits_failures for run in new.runs)
    reasons: dict[str, Set[str]] = {"no latency now": lost_latency}
    if strict:
        reasons |= _harder_to_see(old, new, missing, only_new)
    reasons["failed or not run" if may_have_failed else "missing now"] = missing

    unchecked: dict[str, str] = {}
    for reason, names in reasons.items():
        unchecked |= dict.fromkeys(sorted(names - unchecked.keys() - newly_failing.keys()), reason)
    if any(run.measured for run in [*old.runs, *new.runs]):
        nothing_compared = old.latencies.keys().isdisjoint(new.latencies)
    else:
        nothing_compared = old.passed.isdisjoint(new.names)
    return Changes(
        newly_failing=dict(sorted(newly_failing.items())),
        only_old=sorted(only_old),
        only_new=sorted(only_new),
        lost_latency=sorted(lost_latency),
        unchecked=unchecked,
        nothing_compared=nothing_compared,
        incomplete=_why_incomplete(old, new, len(unchecked), strict),
    )


def _newly_failing(old: Side, new: Side) -> dict[str, str]:
    failing = {name: status for name, status in new.failures.items() if name in old.passed}
    # TileLang keys a failure by an id of its own. If results went and failures came, they are the same cases.
    results_went = not old.passed <= new.names
    if results_went and all(run.passed is None for run in new.runs):
        failing |= {name: status for name, status in new.failures.items() if name not in old.names}
    return failing


def _harder_to_see(old: Side, new: Side, missing: Set[str], only_new: Set[str]) -> dict[str, Set[str]]:
    """Returns the other ways in which an old result can lose its match, by reason."""
    new_outlines = {_ascii_part(name) for name in only_new if not name.isascii()}
    garbled = {name for name in missing if not name.isascii() and _ascii_part(name) in new_outlines}
    launched = old.launches.keys() & new.launches.keys()
    return {
        "missing now, or read in another encoding on one side (save both files as UTF-8)": garbled,
        "0 before, so it has no speedup": (old.zero & new.names) - new.zero,
        "missing from some of the new runs": _in_fewer_runs(old, new),
        "launched another number of times (--average-repeats allows that)": {
            name for name in launched if old.launches[name] != new.launches[name]
        },
    }


def _ascii_part(name: str) -> bytes:
    return name.encode("ascii", errors="ignore")


def _in_fewer_runs(old: Side, new: Side) -> set[str]:
    """The files of a side may be shards of one run, so a case is measured against the one with the most latencies."""
    most_old, most_new = (max(map(len, side.latencies.values()), default=0) for side in (old, new))
    if most_new < 2:
        return set()
    shared = old.latencies.keys() & new.latencies.keys()
    return {name for name in shared if len(new.latencies[name]) / most_new < len(old.latencies[name]) / most_old}


def _why_incomplete(old: Side, new: Side, unchecked: int, strict: bool) -> str | None:
    if any(run.partial for run in new.runs):
        return "the new run was interrupted"
    if any(run.partial for run in old.runs) and not new.names <= old.names:
        return "the old run was interrupted"
    if not strict:
        most_are_gone = unchecked > len(old.passed) / 2
        return "most of the old run's cases have no result in the new run" if most_are_gone else None
    if unchecked:
        return f"{unchecked} of the old results could not be compared"
    return None if all(run.names for run in new.runs) else "one of the new runs has no case"
