"""Checks on a kernel's tiles and constants, used to recognise features and known bugs."""

from itertools import pairwise

from fuzzgen.analysis.facts import Facts, Value
from fuzzgen.ir.index import variables
from fuzzgen.ir.nodes import Apply, If, Load, Retile, Store
from fuzzgen.ir.shapes import is_column
from fuzzgen.ops import FORMS

_CLOSE = 1e-6
"""Constants nearer than this print alike with six decimals."""


def has_close_constants(facts: Facts) -> bool:
    constants = sorted({node.scalar for node in facts.body.of(Apply) if isinstance(node.scalar, float)})
    return any(larger - smaller < _CLOSE for smaller, larger in pairwise(constants))


def has_column_tile(facts: Facts) -> bool:
    return any(is_column(tile.shape) for tile in facts.tiles)


def has_moving_load(facts: Facts) -> bool:
    return any(variables(offset) for load in facts.body.of(Load) for offset in load.offsets)


def stores_one_axis(facts: Facts) -> bool:
    return any(len(store.offsets) == 1 for store in facts.body.of(Store))


def is_part_of_computed(value: Value, facts: Facts) -> bool:
    """Says whether it is a slice or the valid part of a value that was not just loaded, or a view of such a part."""
    if value.op is None or not FORMS[value.op].view:
        return False
    source = facts.operands_of(value)[0]
    return (value.made_by in ("slice", "trim") and source.made_by != "load") or is_part_of_computed(source, facts)


def stores_part_of_computed(facts: Facts) -> bool:
    return any(is_part_of_computed(facts.values[store.value], facts) for store in facts.body.of(Store))


def tail_crosses_a_loop(facts: Facts) -> bool:
    """Says whether a loop begins between the making of a partly valid tile and a use of it."""
    tails = (value for value in facts.values.values() if value.tile.valid)
    return any(use.loops_begun > value.loops_begun for value in tails for use in value.uses)


def yields_one_value_twice(facts: Facts) -> bool:
    for branch in facts.body.of(If):
        for given in ({merge.then for merge in branch.merges}, {merge.orelse for merge in branch.merges}):
            if len(given) < len(branch.merges):
                return True
    return False


def has_odd_tiling(facts: Facts) -> bool:
    """Says whether a tile's width is no multiple of 16, so that half precision and FP32 need different widths."""
    return any(tiling.columns % 16 for tiling in facts.body.of(Retile))


def slices_across_tiles(facts: Facts) -> bool:
    """Says whether a slice of a computed value has an offset on an axis along which the compiler cuts that value."""
    tiling = None
    for placed in facts.body.all:
        node = placed.statement
        if isinstance(node, Retile):
            tiling = node
        elif tiling and isinstance(node, Apply) and node.op == "slice":
            source = facts.values[node.args[0]]
            axes = zip(reversed(node.offsets), reversed(source.tile.shape), (tiling.columns, tiling.rows), strict=False)
            if source.made_by != "load" and any(offset != 0 and side > tile for offset, side, tile in axes):
                return True
    return False
