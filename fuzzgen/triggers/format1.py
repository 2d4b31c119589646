"""Supports the trigger names of known-bugs format 1, such as `slice>reshape`."""

from collections.abc import Iterator
from functools import cache, partial
from typing import get_args

from fuzzgen.analysis import calls, values
from fuzzgen.analysis.facts import Facts, Maker, Place, Reader, place_of
from fuzzgen.features.indices import operators_on_negatives
from fuzzgen.features.moe import FINALIZE_PATTERNS
from fuzzgen.ir.index import Operator
from fuzzgen.ir.limits import Family
from fuzzgen.ir.nodes import Apply, Loop, LoopKind, Store
from fuzzgen.ops import OPS
from fuzzgen.targets.target import Target
from fuzzgen.triggers.patterns import LoopPattern, OptionPattern, ValuePattern
from fuzzgen.triggers.properties import OF_A_LOOP, Test

_Words = Iterator[tuple[str, Test]]
_MAKERS: tuple[Maker, ...] = (*get_args(Family), "load", "carry", "result", "merge")
_READERS: tuple[Reader, ...] = (*get_args(Family), "store", "init", "next", "yield")


def released_word(word: str, target: Target) -> Test | None:
    options = {f"backend:{name}": OptionPattern(backend=name).holds for name in target.limits}
    options |= {f"planner:{name}": OptionPattern(planner=name).holds for name in target.planners}
    return options.get(word) or words_of_all_targets().get(word)


@cache
def words_of_all_targets() -> dict[str, Test]:
    return dict([*_on_values(), *_on_statements(), *_on_loops()])


def _on_values() -> _Words:
    for maker in _MAKERS:
        yield f"{maker}:tail", ValuePattern(made_by=maker, tail=True).holds
        yield f"{maker}:reused", ValuePattern(made_by=maker, reused=True).holds
        yield from ((f"{maker}@{place}", ValuePattern(made_by=maker, inside=place).holds) for place in get_args(Place))
        yield from ((f"{maker}>{reader}", ValuePattern(made_by=maker, read_by=reader).holds) for reader in _READERS)
    for reader in _READERS:
        yield f"outer>{reader}", ValuePattern(read_by=reader, from_outside=True).holds
    for op in OPS:
        yield f"op:{op}", ValuePattern(op=op).holds
        yield f"op:{op}:tail", ValuePattern(op=op, tail=True).holds
    for family in get_args(Family):
        yield f"computed>{family}", partial(_makes_part_of_computed, family)
    yield "computed>view>store", values.stores_part_of_computed


def _on_statements() -> _Words:
    for place in get_args(Place):
        yield f"store@{place}", partial(_stores_inside, place)
        yield from ((f"{inner}@{place}", partial(_opens_inside, inner, place)) for inner in get_args(Place))
    for op in ("slice", "assemble"):
        yield from ((f"{op}:offset{axis}", partial(_has_offset, op, axis)) for axis in range(3))
    for operator in get_args(Operator):
        yield f"negative_index:{operator}", partial(_takes_a_negative, operator)
    for pattern in FINALIZE_PATTERNS:
        yield pattern, partial(_has_pattern, pattern)


def _on_loops() -> _Words:
    for kind in get_args(LoopKind):
        yield f"{kind}:for_loop", LoopPattern(loop=kind).holds
        yield from ((f"{kind}:{name}", LoopPattern(loop=kind, has=name).holds) for name in OF_A_LOOP)
        yield f"{kind}:late_start", partial(_starts_late, kind)
        yield f"call_loop:{kind}", partial(_is_called_in, kind)


def _makes_part_of_computed(family: Family, facts: Facts) -> bool:
    return any(values.is_part_of_computed(value, facts) for value in facts.made_by(family))


def _stores_inside(place: Place, facts: Facts) -> bool:
    return any(place in store.places for store in facts.body.placed(Store))


def _opens_inside(inner: Place, outer: Place, facts: Facts) -> bool:
    return any(place_of(placed.statement) == inner and outer in placed.places for placed in facts.body.all)


def _has_offset(op: str, axis: int, facts: Facts) -> bool:
    return any(node.op == op and node.offsets[axis : axis + 1] not in ((), (0,)) for node in facts.body.of(Apply))


def _takes_a_negative(operator: str, facts: Facts) -> bool:
    return operator in operators_on_negatives(facts)


def _has_pattern(pattern: str, facts: Facts) -> bool:
    return facts.kernel.pattern == pattern


def _starts_late(kind: LoopKind, facts: Facts) -> bool:
    return any(loop.kind == kind and loop.start != 0 for loop in facts.body.of(Loop))


def _is_called_in(kind: LoopKind, facts: Facts) -> bool:
    return kind in calls.loops_around_calls(facts)
