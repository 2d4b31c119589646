"""Finds out what a reduced case needs in order to fail, and writes that as a trigger.

The reducer has already tried a plain op, type, loop and option in the place of each other one, so those that are left
are needed. Whether one tile must go straight into the op that reads it is tried here, by putting a copy between them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.program import Program
from fuzzgen.generate.steering.repairs import with_copy_for, with_copy_of
from fuzzgen.ir.case import Case
from fuzzgen.ir.nodes import If, Loop, Write
from fuzzgen.ir.shapes import is_column
from fuzzgen.kernel_facts.calls import reorders_its_returns
from fuzzgen.kernel_facts.facts import Facts, Maker, Reader, Use, Value
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.patterns.trigger import Pattern
from fuzzgen.triage.reduce.cases.cleanup import if_valid
from fuzzgen.triage.reduce.cases.order import PLAIN_OPS

Cures = Callable[[Case], bool | None]
"""It says whether the failure is gone in an edited case, and gives None if that case is not valid."""

ORDINARY: frozenset[Maker | Reader] = frozenset(
    {"load", "elementwise", "store", "init", "carry", "next", "result", "yield", "merge"}
)
"""A tile that passes between two of these is in nearly every kernel that has a loop or a branch."""
_INCIDENTAL = frozenset(
    {"if_index", "if_data", "runtime_scalars", "scalar_arguments", "index_arithmetic", "partial_output"}
)
"""A reduced case often keeps these without needing them: a branch must have some condition, and a loop some bounds."""
_STATEMENTS: dict[type[Any], str] = {If: "if", Loop: "loop", Write: "scalar_write"}
_MOST_READS = 40


@dataclass(frozen=True)
class Flow:
    """A tile, and what must be true of it."""

    tile: Value
    needs_maker: bool
    reads: list[Use]
    """These must get the tile itself."""
    is_tried: bool
    """A copy was seen to cure the failure."""


@dataclass(frozen=True)
class Needs:
    trigger: list[Pattern]
    flows: list[Flow]


def needs_of(program: Program, still_fails: Callable[[Program], bool]) -> Needs:
    """A trigger is about one kernel, so it takes the one of which most can be said."""
    is_small = sum(len(value.uses) for facts in program.facts for value in facts.values.values()) <= _MOST_READS
    found = (_of_kernel(facts, still_fails if is_small else None) for facts in program.facts)
    return max(found, key=lambda each: len(each.trigger))


def _of_kernel(facts: Facts, still_fails: Callable[[Program], bool] | None) -> Needs:
    failing = [facts]

    def cures(case: Case) -> bool | None:
        if still_fails is None or (edited := if_valid(case)) is None:
            return None
        if not still_fails(edited):
            return True
        failing.extend(each for each in edited.facts if each.kernel.name == facts.kernel.name)
        return False

    flows = [_flow_of(value, facts, cures) for value in facts.values.values()]
    features = [
        name
        for name, feature in FEATURES.items()
        if name not in _INCIDENTAL and all(each.passes(feature.recognise) for each in failing)
    ]
    particulars: list[Pattern] = [*_options(facts), *({"tile": each} for each in map(_tile_pattern, flows) if each)]
    if not particulars and set(features) <= {"for_loop"}:
        # A bare loop or branch is in half of all programs, so there every detail has to count.
        details = (Flow(value, True, value.uses, is_tried=False) for value in facts.values.values())
        particulars = [{"tile": _tile_pattern(each) | _any_op(each.tile)} for each in details]
    kinds = [word for kind, word in _STATEMENTS.items() if facts.body.of(kind)]
    patterns = [*features, *({"statement": word} for word in kinds), *particulars]
    return Needs(sorted({str(each): each for each in patterns}.values(), key=str), flows)


def _flow_of(value: Value, facts: Facts, cures: Cures) -> Flow:
    """Where no copy can be made, what is out of the ordinary counts as needed."""
    answers = [cures(with_copy_for(read, facts)) for read in value.uses]
    of_maker = answers[0] if len(answers) == 1 else cures(with_copy_of(value, facts))
    is_odd = value.made_by not in ORDINARY
    reads = [
        read
        for read, answer in zip(value.uses, answers, strict=True)
        if answer or (answer is None and (is_odd or read.read_by not in ORDINARY))
    ]
    return Flow(value, bool(of_maker) or is_odd, reads, is_tried=bool(of_maker) or any(answers))


def _tile_pattern(flow: Flow) -> dict[str, Any]:
    value, pattern = flow.tile, dict[str, Any]()
    if value.op not in (None, *PLAIN_OPS):
        pattern["op"] = value.op
    elif flow.needs_maker:
        pattern["made_by"] = value.made_by
    reads = [
        {"role": each.read_by, "from_outside": True} if value.comes_from_outside(each) else each.read_by
        for each in flow.reads
    ]
    if reads := list({str(each): each for each in reads}.values()):
        pattern["read_by"] = reads if len(reads) > 1 else reads[0]
    if flow.is_tried and len(value.uses) > max(len(reads), 1):
        pattern["uses"] = {">": 1}
    if is_column(value.tile.shape):
        pattern["columns"] = 1
    return pattern | {"tail": True} if pattern and value.tile.valid else pattern


def _any_op(value: Value) -> dict[str, str]:
    return {"op": value.op} if value.op else {}


def _options(facts: Facts) -> Iterator[Pattern]:
    case, target = facts.case, TARGETS[facts.case.target]
    if case.backend != target.default_backend:
        yield {"backend": case.backend}
    if case.planner != target.default_planner:
        yield {"planner": case.planner}
    if reorders_its_returns(facts):
        yield {"returns_reordered": True}
