"""Conditions of pl's known bugs in cube work and in the split between lanes."""

from fuzzgen.analysis.facts import Facts, Value
from fuzzgen.features.large_products import LARGE_MATMUL
from fuzzgen.ir.nodes import Apply, Axis, Lanes, Loop, Store
from fuzzgen.ir.shapes import is_column
from fuzzgen.ir.types import Space, Tile
from fuzzgen.targets.pl.cube_spelling import MOVING_OPERANDS

_FRACTAL = 16
_RECEIVING = (Space.MATRIX, Space.VECTOR)
_SMALLEST_VECTOR_MEMORY = 184 * 1024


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
    return any(value.made_by == "alias" and (_needs_its_lane(value) or value.tile.valid) for value, _ in _halved(facts))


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
    for value, _ in _halved(facts):
        operands = [facts.values[name] for use in value.uses if use.read_by == "move" for name in use.statement.results]
        if any(
            each.op == "to_matrix" and (facts.kernel.style == "function" or _is_transposed(each)) for each in operands
        ):
            return True
    return False


def _is_transposed(operand: Value) -> bool:
    for node in _readers(operand):
        ending = "_at" if node.args[-2:-1] == (operand.name,) else "_bt"
        if node.op.endswith((ending, "_abt")):
            return True
    return False


def _readers(value: Value) -> list[Apply]:
    return [use.statement for use in value.uses if isinstance(use.statement, Apply)]


def _lacks_a_fractal(tile: Tile, axis: int, fractal: int = _FRACTAL) -> bool:
    valid, side = tile.extent[axis], tile.shape[axis]
    return side > fractal and (not isinstance(valid, int) or valid <= side - fractal)


def operand_lacks_a_fractal(facts: Facts) -> bool:
    """The valid part of a product's operand ends before its last fractal. On a2a3 that does no harm along M."""
    for product in facts.made_by("matmul", "matmul_acc"):
        if product.op and product.op.startswith("gemv"):
            if _lacks_a_fractal(product.tile, -1):
                return True
            continue
        left = next(each.tile for each in facts.operands_of(product) if each.tile.space.holds_operands)
        if product.tile.valid is None and left.valid is None:
            continue
        depth_axis = -2 if product.op and product.op.endswith(("_at", "_abt")) else -1
        along_m = facts.case.backend == "a5" and _lacks_a_fractal(product.tile, -2)
        if along_m or _lacks_a_fractal(product.tile, -1) or _lacks_a_fractal(left, depth_axis, 32 // left.dtype.size):
            return True
    return False


def short_accumulator_crosses(facts: Facts) -> bool:
    accumulators = (value for value in facts.values.values() if value.tile.space is Space.ACCUMULATOR)
    return any(
        each.tile.valid and _lacks_a_fractal(each.tile, -2) and each.is_read_by("move", "cast") for each in accumulators
    )


def multiplies_a_carried_tensor(facts: Facts) -> bool:
    moves = (value for value in facts.made_by("move") if value.op in ("to_matrix", "as_matrix"))
    is_implicit = facts.kernel.style != "function"
    return any(
        (is_implicit or each.op == "as_matrix") and facts.operands_of(each)[0].made_by == "carry" for each in moves
    )


def moves_a_slice_of_mat(facts: Facts) -> bool:
    readers = (node for value in facts.made_by("cube_view") if value.op == "matrix_slice" for node in _readers(value))
    moving = {*MOVING_OPERANDS, "to_left", "to_right"} if facts.kernel.style == "function" else set()
    return any(each.op in moving for each in readers)


def creates_a_tensor_larger_than_vec(facts: Facts) -> bool:
    return facts.kernel.style != "function" and any(
        each.tile.bytes > _SMALLEST_VECTOR_MEMORY for each in facts.made_by("empty")
    )


def is_only_cube_work_in_a_cluster(facts: Facts) -> bool:
    has_no_vector_work = all(
        value.op in ("to_vector", "as_vector") for value in facts.values.values() if value.tile.space is Space.VECTOR
    )
    return bool(facts.values) and has_no_vector_work and any(call.statement.launch.in_cluster for call in facts.calls)


def _crossings(facts: Facts, space: Space) -> list[Value]:
    """The tiles that come through the queue into this memory, in the order of the text."""
    arrivals = (value for value in facts.values.values() if value.tile.space is space)
    return [
        each
        for each in arrivals
        if (each.made_by == "move" and each.op != "narrow_to_matrix") or each.op == "narrow_to_vector"
    ]


def keeps_a_popped_tile(facts: Facts) -> bool:
    """A tile that came through a queue is read after so many others that one of them has taken its slot."""
    position = {id(placed.statement): number for number, placed in enumerate(facts.body.all)}
    for space in _RECEIVING:
        crossings = _crossings(facts, space)
        for kept in (each for each in crossings if each.made_by == "move"):
            for use in kept.uses:
                loops = {id(each) for each in use.around[len(kept.around) :] if isinstance(each, Loop)}
                start, end = position[id(kept.statement)], position[id(use.statement)]
                between = sum(start < position[id(each.statement)] < end for each in crossings)
                if between >= (facts.kernel.slots or 2) or any(
                    id(outer) in loops for each in crossings for outer in each.around
                ):
                    return True
    return False


def crosses_into_a_region_without_an_axis(facts: Facts) -> bool:
    return any(region.axis is None and region.links for region in facts.body.of(Lanes))


def slices_columns_of_an_accumulator(facts: Facts) -> bool:
    return any(node.op == "accumulator_slice" and node.offsets[1] for node in facts.body.of(Apply))


def restarts_an_accumulator_in_a_branch(facts: Facts) -> bool:
    """Unless both arms assign to the name that the loop carries, as they do for an empty accumulator."""
    started_empty = {use.statement for value in facts.made_by("empty") for use in value.uses}
    for restart in (value for value in facts.made_by("matmul") if value.is_read_by("yield")):
        if not restart.around:
            return True
        arms = restart.around[-1].blocks
        if started_empty.isdisjoint(restart.around[-2:]) or not all(arms):
            return True
    return False


def starts_a_large_product_in_the_second_arm(facts: Facts) -> bool:
    restarts = (value for value in facts.made_by("matmul") if value.is_read_by("yield"))
    return any(value.statement in value.around[-1].blocks[1] for value in restarts) and bool(
        LARGE_MATMUL.recognise(facts)
    )


def _pipelines_across_units(facts: Facts) -> list[tuple[Loop, list[Value]]]:
    """The pipelined loops with crossings in both directions, each with those crossings."""
    found = []
    for loop in (each for each in facts.body.of(Loop) if each.kind == "pipeline" and each.stages > 1):
        inside = [[each for each in _crossings(facts, space) if loop in each.around] for space in _RECEIVING]
        if all(inside):
            found.append((loop, [*inside[0], *inside[1]]))
    return found


def pipelines_a_nested_crossing(facts: Facts) -> bool:
    return any(len({each.around[-1] is loop for each in inside}) > 1 for loop, inside in _pipelines_across_units(facts))


def runs_further_ahead_than_its_queue(facts: Facts) -> bool:
    """One round trip is skewed, and the queue is shorter than the skew or has been used before."""
    everywhere = sum(len(_crossings(facts, space)) for space in _RECEIVING)
    for loop, inside in _pipelines_across_units(facts):
        is_short = (facts.kernel.slots or 2) < max(2, loop.stages - 1)
        is_shared = facts.case.backend == "a2a3" and (everywhere > 2 or len(inside[0].around) > 1)
        if len(inside) == 2 and (is_short or is_shared):
            return True
    return False


def shards_an_accumulator_that_started_empty(facts: Facts) -> bool:
    has_init_cond = any(op.startswith("matmul_init") for op in facts.ops)
    return has_init_cond and any(region.shards for region in facts.body.of(Lanes))


def computes_on_a_shard_that_lacks_a_row(facts: Facts) -> bool:
    shards = (facts.values[shard.name] for region in facts.body.of(Lanes) for shard in region.shards)
    return any(not isinstance(shard.tile.extent[0], int) and _readers(shard) for shard in shards)


def reads_back_in_a_pipeline(facts: Facts) -> bool:
    around = (each for store in facts.body.placed(Store) if store.statement.read_back for each in store.around)
    return any(isinstance(each, Loop) and each.kind == "pipeline" for each in around)


def carries_a_column(facts: Facts) -> bool:
    return any(is_column(value.tile.shape) for value in facts.made_by("carry"))


def has_a_region_that_the_compiler_halves(facts: Facts) -> bool:
    return any(region.is_automatic for region in facts.body.of(Lanes))


def transposes_a_slice_of_mat(facts: Facts) -> bool:
    slices = (value for value in facts.made_by("cube_view") if value.op == "matrix_slice")
    return any(_is_transposed(each) or any(node.op == "transpose_view" for node in _readers(each)) for each in slices)


def computes_a_large_left_operand(facts: Facts) -> bool:
    return bool(facts.ops & {"to_matrix", "as_matrix"} and LARGE_MATMUL.recognise(facts))


ON_THE_CUBE = (
    halves_a_second_name,
    halves_the_result_of_a_branch,
    halves_a_carry,
    halves_the_columns_beside_a_column,
    moves_halves_to_mat,
    operand_lacks_a_fractal,
    short_accumulator_crosses,
    multiplies_a_carried_tensor,
    moves_a_slice_of_mat,
    creates_a_tensor_larger_than_vec,
    is_only_cube_work_in_a_cluster,
    keeps_a_popped_tile,
    crosses_into_a_region_without_an_axis,
    slices_columns_of_an_accumulator,
    restarts_an_accumulator_in_a_branch,
    starts_a_large_product_in_the_second_arm,
    pipelines_a_nested_crossing,
    runs_further_ahead_than_its_queue,
    shards_an_accumulator_that_started_empty,
    computes_on_a_shard_that_lacks_a_row,
    reads_back_in_a_pipeline,
    carries_a_column,
    has_a_region_that_the_compiler_halves,
    transposes_a_slice_of_mat,
    computes_a_large_left_operand,
)
