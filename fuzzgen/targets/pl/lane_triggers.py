"""Conditions of pl's known bugs in the split of vector work between the two lanes."""

from fuzzgen.analysis.facts import Facts, Value
from fuzzgen.ir.nodes import Axis, Lanes
from fuzzgen.ir.shapes import is_column
from fuzzgen.ir.types import Space
from fuzzgen.targets.pl.cube_triggers import computes_a_large_left_operand, is_read_transposed, ops_that_read
from fuzzgen.targets.pl.returned import ReturnedTensors


def _halved(facts: Facts) -> list[tuple[Value, Axis]]:
    """The vector tiles that the compiler halves, each with its axis."""
    is_mixed = any(tile.space is Space.ACCUMULATOR for tile in facts.tiles)
    found = []
    for value in facts.values.values():
        axes = [each.axis for each in value.around if isinstance(each, Lanes) and each.is_automatic]
        axis = axes[0] if axes else facts.kernel.split if is_mixed else None
        if axis is not None and value.tile.space is Space.VECTOR:
            found.append((value, axis))
    return found


def _needs_its_lane(value: Value) -> bool:
    """Other ops halve their result whatever the compiler knows of their operands."""
    return value.is_read_by("store", "move", "slice", "reshape", "alias", "init", "next", "yield")


def halves_a_second_name(facts: Facts) -> bool:
    return any(value.made_by == "alias" for value, _ in _halved(facts))


def halves_the_result_of_a_branch(facts: Facts) -> bool:
    return any(value.made_by == "merge" for value, _ in _halved(facts))


def halves_a_carry(facts: Facts) -> bool:
    return not facts.kernel.pair and any(
        value.made_by in ("carry", "result") and _needs_its_lane(value) for value, _ in _halved(facts)
    )


def halves_the_columns_beside_a_column(facts: Facts) -> bool:
    """It computes on a tile of one column, which each lane needs whole."""
    return any(axis == 1 and is_column(value.tile.shape) and value.op for value, axis in _halved(facts))


def moves_halves_to_mat(facts: Facts) -> bool:
    """The program says so, or a transposed or large operand makes the compiler do it."""
    if facts.kernel.pair:
        return False
    if _halved(facts) and computes_a_large_left_operand(facts):
        return True
    for value, _ in _halved(facts):
        operands = [facts.values[name] for use in value.uses if use.read_by == "move" for name in use.statement.results]
        if any(
            each.op == "to_matrix" and (facts.kernel.style == "function" or is_read_transposed(each))
            for each in operands
        ):
            return True
    return False


def crosses_into_a_region_without_an_axis(facts: Facts) -> bool:
    return any(region.axis is None and region.links for region in facts.body.of(Lanes))


def shards_an_accumulator_that_started_empty(facts: Facts) -> bool:
    return "empty_accumulator" in facts.ops and any(region.shards for region in facts.body.of(Lanes))


def renames_a_half_in_a_region(facts: Facts) -> bool:
    around = (each for value in facts.made_by("alias") for each in value.around)
    return any(isinstance(each, Lanes) and each.axis is not None and each.links for each in around)


def computes_on_a_shard_that_lacks_a_row(facts: Facts) -> bool:
    shards = (facts.values[shard.name] for region in facts.body.of(Lanes) for shard in region.shards)
    return any(not isinstance(shard.tile.extent[0], int) and ops_that_read(shard) for shard in shards)


def halves_a_tensor_that_it_returns(facts: Facts) -> bool:
    made = ReturnedTensors(facts.case, facts.types).of(facts.kernel)
    return bool(_halved(facts)) and "value" in made.values()


def has_a_region_that_the_compiler_halves(facts: Facts) -> bool:
    return any(region.is_automatic for region in facts.body.of(Lanes))


ON_THE_LANES = (
    renames_a_half_in_a_region,
    halves_a_second_name,
    halves_the_result_of_a_branch,
    halves_a_carry,
    halves_a_tensor_that_it_returns,
    halves_the_columns_beside_a_column,
    moves_halves_to_mat,
    crosses_into_a_region_without_an_axis,
    shards_an_accumulator_that_started_empty,
    computes_on_a_shard_that_lacks_a_row,
    has_a_region_that_the_compiler_halves,
)
