"""What a reduced case says about its bug: the traits that it could not do without."""

import re
from collections.abc import Iterable

from fuzzgen.campaign.reduce.details import PLAIN_OPS
from fuzzgen.program import Program
from fuzzgen.traits.features import FEATURES

_EVERYWHERE = re.compile(
    r"(\b(load|elementwise|store|init|next|yield|result|merge|carry|reused)\b|[>:])+|(?!if@|loop@|store@if).*@.*"
    r"|range:(?!late).*|op:(neg|adds?):tail"
)
"""Traits that hold of nearly any kernel that has the features: plain values in plain places."""
_INCIDENTAL = frozenset(
    {"if_index", "if_data", "runtime_scalars", "scalar_read", "scalar_arguments", "entry_scalars", "same_operands"}
    | {"partial_output", "several_kernels", "reads_scratch", "writes_scratch", "one_trip", "runtime_trips"}
    | {
        "moving_load",
        "empty_branch",
        "several_carries",
        "call_loop:range",
        "grid",
        "if@grid",
        "loop@grid",
        "index_arithmetic",
    }
)
"""The reducer is often left with these as mere scaffolding: a branch needs some condition, a loop some bounds."""
_STRUCTURAL = frozenset(
    {"if", "close_constants", "returns_reordered", "column_tile", "shared_init", "shared_next", "shared_yield"}
)
_IMPLIED = frozenset({"stored_view", "view_of_view"})
_GENERAL = frozenset({"for_loop", "if"})


def notable(program: Program) -> list[frozenset[str]]:
    """For each kernel, its traits without those that are true of the plainest case."""
    target = program.target
    plain = {f"backend:{next(iter(target.limits))}", f"planner:{target.planners[0]}", *(f"op:{op}" for op in PLAIN_OPS)}
    return [frozenset(t for t in traits - plain if not _EVERYWHERE.fullmatch(t)) for traits in program.traits]


def trigger_of(program: Program) -> frozenset[str]:
    """Recognises further copies, and is narrow enough to leave other programs alone."""
    traits, everything = max(zip(notable(program), program.traits, strict=True), key=lambda each: len(each[0]))
    # A bare loop or branch is in half of all programs, so there every detail has to count.
    return everything if traits - _INCIDENTAL <= _GENERAL else traits - _INCIDENTAL


def outline(trigger: Iterable[str]) -> list[str]:
    """The part of a trigger that variants of one bug share, and a person would name it by."""
    return sorted(_STRUCTURAL.union(FEATURES).intersection(trigger) - _IMPLIED - _INCIDENTAL)


def explains(smaller: Iterable[str], larger: Iterable[str]) -> bool:
    """Whether a bug that needs the first outline accounts for a reduced case that needs the second."""
    first, second = frozenset(smaller), frozenset(larger)
    return first <= second and not first <= _GENERAL
