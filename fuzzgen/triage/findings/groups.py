"""Guesses which findings have one root cause. The guess orders a page and the reductions, and decides nothing else."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from fuzzgen.run.outcome import Outcome
from fuzzgen.triage.needs import ORDINARY
from fuzzgen.triage.patterns.trigger import Pattern

if TYPE_CHECKING:
    from fuzzgen.triage.findings.finding import Finding

_COMMON = frozenset(
    {"for_loop", "tensor_level", "tensor_functions", "inline", "tile_scopes", "call_loop", "call_branch", "copies"}
    | {"several_outputs", "carry_pass", "broadcasts", "reductions", "functions", "matmul", "mixed_kernel", "casts"}
    | {"bf16", "fp16", "int8", "int16", "int32", "stored_view", "view_of_view", "inout", "explicit_yield", "one_trip"}
)
"""A bug often needs one of these as a place to show in. They do not tell one bug from another."""
_SAME_STATE = {"rank4": "rank3", "valid_shape": "tails", "carry_rotate": "carry_swap"}
_WORDS_OF_A_CLEAR_MESSAGE = 4


def rare_features(trigger: Iterable[Pattern]) -> set[str]:
    return {_SAME_STATE.get(each, each) for each in trigger if isinstance(each, str) and each not in _COMMON}


def is_likely_duplicate(outcome: Outcome, features: Iterable[str], of: "Finding") -> bool:
    """It is for a case that is not reduced yet, and so has many features that it does not need."""
    theirs, needed = of.outcome, rare_features(of.trigger)
    if outcome.place and outcome.place == theirs.place:
        return True
    is_alike = outcome.stage == theirs.stage or (outcome.names_cause and outcome.failure == theirs.failure)
    return is_alike and bool(needed) and needed <= rare_features(features)


def grouped(findings: Iterable["Finding"]) -> list[list["Finding"]]:
    """Each group starts with its simplest finding, and the most harmful group comes first.

    A finding joins a group only through that first finding, so no chain of likenesses joins two bugs.
    """
    by_origin: dict[Hashable, list[Finding]] = {}
    by_program: list[tuple[set[Hashable], list[Finding]]] = []
    for finding in sorted(findings, key=lambda each: (len(_marks(each.trigger)), each.statements, each.found_after)):
        if origin := _origin(finding):
            by_origin.setdefault(origin, []).append(finding)
            continue
        marks = _marks(finding.trigger)
        group = next((group for theirs, group in by_program if _are_alike(group[0], theirs, finding, marks)), None)
        if group is None:
            by_program.append((marks, group := []))
        group.append(finding)
    groups = [*by_origin.values(), *(group for _, group in by_program)]
    return sorted(groups, key=lambda group: min(each.rank for each in group))


def _origin(finding: "Finding") -> Hashable:
    """Returns what the compiler itself says of the cause, or None if only the program can tell."""
    outcome = finding.outcome
    if finding.known_bug:
        return "known bug", finding.known_bug
    if finding.raised_in:
        # The error only shows what an earlier pass has broken.
        return None
    if outcome.place:
        return "place", outcome.place
    if len(outcome.innermost.split()) >= _WORDS_OF_A_CLEAR_MESSAGE:
        return "message", outcome.innermost
    return None


def _are_alike(first: "Finding", its_marks: set[Hashable], other: "Finding", marks: set[Hashable]) -> bool:
    """One wrong shape or address fails in many ways, and a fault in shared code shows in many passes."""
    same_stage = first.outcome.stage is not None and first.outcome.stage == other.outcome.stage
    same_failure = first.outcome.failure == other.outcome.failure
    if not first.trigger:
        # Nothing is known of what a hand-written program needs.
        return same_failure and same_stage and not marks
    if not its_marks:
        # If a plain program has this very failure, what another one has besides is probably not the cause.
        return same_failure and (same_stage or not marks)
    if its_marks <= marks:
        return same_stage or same_failure or (len(its_marks) > 1 and first.outcome.harm is other.outcome.harm)
    return same_stage and same_failure and not its_marks.isdisjoint(marks)


def _marks(trigger: Sequence[Pattern]) -> set[Hashable]:
    """Returns the parts of a trigger that point to a cause: rare features, the planner, ops and flows."""
    marks: set[Hashable] = {*rare_features(trigger)}
    for pattern in (each for each in trigger if isinstance(each, dict)):
        marks.update(("planner", pattern[key]) for key in ("planner",) if isinstance(pattern.get(key), str))
        if isinstance(tile := pattern.get("tile"), dict):
            marks.update(_marks_of_tile(tile))
    return marks


def _marks_of_tile(tile: dict[str, Any]) -> Iterator[Hashable]:
    if isinstance(op := tile.get("op"), str):
        yield "op", op
    if isinstance(maker := tile.get("made_by"), str) and maker not in ORDINARY:
        yield "made_by", maker
    reads = tile.get("read_by", [])
    for read in reads if isinstance(reads, list) else [reads]:
        role = read.get("role") if isinstance(read, dict) else read
        if role in ("init", "next", "yield"):
            yield "read_by", role
