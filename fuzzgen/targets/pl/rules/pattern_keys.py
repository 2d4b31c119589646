"""Facts on how a program is written for pl and how pl treats it, as keys of the pattern language."""

from typing import Any

from fuzzgen.ir.nodes import If, Lanes, Loop, Statement
from fuzzgen.ir.types import Space
from fuzzgen.kernel_facts.facts import Facts, Placed, Value
from fuzzgen.kernel_facts.keys import Key, Vocabulary
from fuzzgen.targets.pl.rules.cube import slots_of
from fuzzgen.targets.pl.writing.control import rebinds
from fuzzgen.targets.pl.writing.placement import is_written_in_place
from fuzzgen.targets.pl.writing.returned import ReturnedTensors, whole_loads


def _yields(placed: Placed[Statement], facts: Facts) -> bool:
    return isinstance(placed.statement, Loop | If) and not rebinds(placed.statement, facts.case)


def _halved_axis(value: Value, facts: Facts) -> int | None:
    if value.tile.space is not Space.VECTOR:
        return None
    for region in value.around:
        if isinstance(region, Lanes) and region.is_automatic:
            return region.axis
    is_mixed = facts.kernel.split is not None and any(tile.space is Space.ACCUMULATOR for tile in facts.tiles)
    return facts.kernel.split if is_mixed else None


def _is_popped(value: Value, _: Facts) -> bool:
    crosses = (value.made_by == "move" and value.op != "narrow_to_matrix") or value.op == "narrow_to_vector"
    return crosses and value.tile.space in (Space.MATRIX, Space.VECTOR)


def _is_used_by_name(value: Value, facts: Facts) -> bool:
    return "returned_tensors" in facts.case.variants and value.name in whole_loads(facts.kernel)


def _how_it_is_made(tensor: Any, facts: Facts) -> str | None:
    if "returned_tensors" not in facts.case.variants or tensor.parameter is None:
        return None
    return ReturnedTensors(facts.case, facts.types).of(facts.kernel).get(tensor.parameter.name)


PATTERN_KEYS: Vocabulary = {
    "kernel": {
        "slots": Key("How many tiles each queue between its units holds", lambda facts, _: slots_of(facts.kernel), int),
        "in_place": Key(
            "It is written as a `pl.at` scope", lambda facts, _: is_written_in_place(facts.kernel, facts.case), bool
        ),
    },
    "statement": {"yields": Key("The loop or branch is written with `pl.yield_`", _yields, bool)},
    "tile": {
        "halved": Key("The axis along which the compiler splits it between the two lanes", _halved_axis, int),
        "popped": Key("It comes through the queue between the cube and the vector unit", _is_popped, bool),
        "by_name": Key("It is a whole tensor, which is used by its name without a slice", _is_used_by_name, bool),
    },
    "tensor": {
        "made_as": Key("How the kernel makes it, if it is no parameter", _how_it_is_made, ("value", "assembled")),
    },
}
