"""Derives a bug's trigger and signature from a reduced case, to recognise duplicates."""

from collections.abc import Collection, Iterable, Iterator

from fuzzgen.analysis.facts import Facts, Maker, Reader, Value
from fuzzgen.analysis.loops import carrying_loops
from fuzzgen.campaign.reduce.order import PLAIN_OPS
from fuzzgen.features.registry import FEATURES
from fuzzgen.program import Program
from fuzzgen.targets.target import Target
from fuzzgen.triggers.patterns import LoopPattern, OptionPattern, ValuePattern
from fuzzgen.triggers.properties import OF_A_KERNEL, OF_A_LOOP
from fuzzgen.triggers.trigger import Condition

_ORDINARY: frozenset[Maker | Reader] = frozenset(
    {"load", "elementwise", "store", "init", "carry", "next", "result", "yield", "merge"}
)
"""A value that passes between two of these is in nearly every kernel that has a loop or a branch."""
_INCIDENTAL = frozenset(
    {"if_index", "if_data", "empty_branch", "runtime_scalars", "scalar_read", "scalar_arguments", "entry_scalars"}
    | {"index_arithmetic", "moving_load", "grid", "one_trip", "runtime_trips", "several_carries", "same_operands"}
    | {"partial_output", "several_kernels", "reads_scratch", "writes_scratch"}
)
"""A reduced case often keeps these without needing them: a branch must have some condition, and a loop some bounds."""
_NAMING_PROPERTIES = frozenset(
    {"if", "close_constants", "returns_reordered", "renamed_argument", "column_tile", "odd_tiling"}
    | {"shared_init", "shared_next", "shared_yield"}
)
"""The properties that a person would name a bug by, as they would by a feature."""
_IMPLIED = frozenset({"stored_view", "view_of_view"})
_GENERAL = frozenset({"for_loop", "if"})
_SURROUNDINGS = _GENERAL | (
    {"tensor_level", "tensor_functions", "inline", "tile_scopes", "call_loop", "call_branch", "several_outputs"}
    | {"copies", "carry_pass", "broadcasts", "column_tile", "matmul", "mixed_kernel"}
    | {"bf16", "fp16", "int8", "int16", "int32"}
)
"""A bug often needs one of these as a place to show in. They do not tell one bug from another."""
_SAME_CAUSE = {"rank4": "rank3", "valid_shape": "tails", "carry_rotate": "carry_swap", "init_reuse": "shared_init"}
"""Two ways to the same state of a program."""


def trigger_of(program: Program) -> list[Condition]:
    """It recognises further copies, and is narrow enough to leave other programs alone."""
    found = [(_telling_conditions(facts, program.target), facts) for facts in program.facts]
    telling, facts = max(found, key=lambda each: len(each[0]))
    if telling <= _GENERAL:
        # A bare loop or branch is in half of all programs, so there every detail has to count.
        telling |= {*_names(facts), *(pattern for value in facts.values.values() for pattern in _flows(value))}
    return sorted(telling, key=str)


def signature_words(trigger: Iterable[Condition]) -> list[str]:
    """The part of a trigger that variants of one bug share."""
    names = {each for each in trigger if isinstance(each, str) and (each in FEATURES or each in _NAMING_PROPERTIES)}
    return sorted(names - _IMPLIED - _INCIDENTAL)


def telling_words(trigger: Collection[Condition]) -> set[str]:
    """The part of a trigger that points to a cause."""
    planners = {each.planner for each in trigger if isinstance(each, OptionPattern) and each.planner}
    return planners | {_SAME_CAUSE.get(word, word) for word in signature_words(trigger) if word not in _SURROUNDINGS}


def explains(smaller: Iterable[Condition], larger: Iterable[Condition]) -> bool:
    """Whether a bug that needs the first conditions accounts for a reduced case that needs the second."""
    first, second = frozenset(smaller), frozenset(larger)
    return first <= second and not first <= _GENERAL


def widened(first: Collection[Condition], second: Collection[Condition]) -> list[Condition] | None:
    """What two reduced cases of one bug do not have in common, the bug does not need. None if too little is left."""
    common = sorted(set(first) & set(second), key=str)
    # A reduced case keeps an uncommon op only if it needs it. So two such cases show a bug in each of their ops.
    loses_the_ops = names_an_op(first) and names_an_op(second) and not _value_patterns(common)
    loses_the_cause = telling_words(first) and telling_words(second) and not telling_words(common)
    return common if explains(signature_words(common), second) and not (loses_the_ops or loses_the_cause) else None


def _value_patterns(trigger: Iterable[Condition]) -> list[ValuePattern]:
    return [each for each in trigger if isinstance(each, ValuePattern)]


def names_an_op(trigger: Iterable[Condition]) -> bool:
    return any(pattern.op for pattern in _value_patterns(trigger))


def _names(facts: Facts) -> set[str]:
    features = {name for name, feature in FEATURES.items() if feature.recognise(facts)}
    return features | {name for name, holds in OF_A_KERNEL.items() if holds(facts)}


def _telling_conditions(facts: Facts, target: Target) -> set[Condition]:
    conditions: set[Condition] = {*(_names(facts) - _INCIDENTAL), *_loop_patterns(facts)}
    for value in facts.values.values():
        if value.op is not None and value.op not in PLAIN_OPS:
            conditions.add(ValuePattern(op=value.op, tail=True if value.tile.valid else None))
        conditions.update(flow for flow in _flows(value) if not _ORDINARY.issuperset((flow.made_by, flow.read_by)))
    if facts.case.backend != target.default_backend:
        conditions.add(OptionPattern(backend=facts.case.backend))
    if facts.case.planner != target.default_planner:
        conditions.add(OptionPattern(planner=facts.case.planner))
    return conditions


def _flows(value: Value) -> Iterator[ValuePattern]:
    for use in value.uses:
        outside = True if value.comes_from_outside(use) else None
        yield ValuePattern(made_by=value.made_by, read_by=use.read_by, from_outside=outside)


def _loop_patterns(facts: Facts) -> Iterator[LoopPattern]:
    for loop in carrying_loops(facts):
        kind = loop.statement.kind
        if kind != "range":
            yield LoopPattern(loop=kind)
            yield from (
                LoopPattern(loop=kind, has=name) for name in OF_A_LOOP.keys() - _INCIDENTAL if OF_A_LOOP[name](loop)
            )
