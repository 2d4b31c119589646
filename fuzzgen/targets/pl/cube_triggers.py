"""Conditions of pl's known bugs in products and their accumulators."""

from fuzzgen.analysis.facts import Facts, Value, without_aliases
from fuzzgen.features.large_products import LARGE_MATMUL
from fuzzgen.ir.nodes import Apply, Block, If, Loop
from fuzzgen.ir.shapes import is_column
from fuzzgen.ir.types import Space, Tile
from fuzzgen.ir.walk import find
from fuzzgen.ops import FORMS
from fuzzgen.targets.pl.cube_rules import read_as_row_major, tiles_in_fractals
from fuzzgen.targets.pl.cube_spelling import MOVING_OPERANDS

_FRACTAL = 16
_SMALLEST_VECTOR_MEMORY = 184 * 1024


def is_read_transposed(operand: Value) -> bool:
    for node in ops_that_read(operand):
        ending = "_at" if node.args[-2:-1] == (operand.name,) else "_bt"
        if node.op.endswith((ending, "_abt")):
            return True
    return False


def ops_that_read(value: Value) -> list[Apply]:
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
        depth_axis = _depth_axis(product)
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
    readers = (
        node for value in facts.made_by("cube_view") if value.op == "matrix_slice" for node in ops_that_read(value)
    )
    moving = {*MOVING_OPERANDS, "to_left", "to_right"} if facts.kernel.style == "function" else set()
    return any(each.op in moving for each in readers)


def creates_a_tensor_larger_than_vec(facts: Facts) -> bool:
    return facts.kernel.style != "function" and any(
        each.tile.bytes > _SMALLEST_VECTOR_MEMORY for each in facts.made_by("empty")
    )


def slices_columns_of_an_accumulator(facts: Facts) -> bool:
    return any(node.op == "accumulator_slice" and node.offsets[1] for node in facts.body.of(Apply))


def restarts_an_accumulator_in_a_branch(facts: Facts) -> bool:
    """Unless both arms assign to the name that the loop carries, as they do for an empty accumulator."""
    started_empty = {
        use.statement for value in facts.made_by("empty") if value.op == "empty_accumulator" for use in value.uses
    }
    for restart in (value for value in facts.made_by("matmul") if value.is_read_by("yield")):
        if not restart.around:
            return True
        arms = restart.around[-1].blocks
        if all(map(_starts_a_sum, arms)) and isinstance(restart.around[-1], If):
            continue
        if started_empty.isdisjoint(restart.around[-2:]) or not all(arms):
            return True
    return False


def _starts_a_sum(block: Block) -> bool:
    return any(FORMS[node.op].family in ("matmul", "empty") for node in find(block, Apply))


def choices_between_sums(facts: Facts) -> Block:
    """The branches in which each arm starts an accumulator of its own."""
    merges = (each for each in facts.made_by("merge") if each.tile.space is Space.ACCUMULATOR)
    return tuple(each.statement for each in merges if all(map(_starts_a_sum, each.statement.blocks)))


def yields_a_sum_of_several_products(facts: Facts) -> bool:
    return any(FORMS[node.op].family == "matmul_acc" for node in find(choices_between_sums(facts), Apply))


def starts_a_large_product_in_the_second_arm(facts: Facts) -> bool:
    restarts = [value.statement for value in facts.made_by("matmul") if value.is_read_by("yield")]
    in_second_arms = (statement for branch in facts.body.of(If) for statement in branch.blocks[1])
    return any(each in restarts for each in in_second_arms) and bool(LARGE_MATMUL.recognise(facts))


def starts_a_large_product_in_a_pipeline_with_a_remainder(facts: Facts) -> bool:
    around = (each for value in facts.made_by("matmul") if value.is_read_by("yield") for each in value.around)
    pipelines = (each for each in around if isinstance(each, Loop) and each.kind == "pipeline")
    return any(map(has_a_remainder, pipelines)) and bool(LARGE_MATMUL.recognise(facts))


def has_a_remainder(pipeline: Loop) -> bool:
    return pipeline.iterations is None or pipeline.iterations % pipeline.stages > 0


def computes_on_a_carry_that_starts_on_the_cube(facts: Facts) -> bool:
    return any(value.op == "as_vector" and value.is_read_by("init", "next", "yield") for value in facts.made_by("move"))


def loads_one_tensor_for_both_units(facts: Facts) -> bool:
    moved = (without_aliases(value, facts) for value in facts.made_by("load", "alias") if value.is_read_by("move"))
    loads = (value for value in moved if value.made_by == "load" and value.tile.space is Space.VECTOR)
    return facts.kernel.style != "function" and any(len(value.uses) > 1 for value in loads)


def gives_a_tensor_product_to_a_row_major_op(facts: Facts) -> bool:
    """Or a value that vector ops made from it."""
    if facts.kernel.style == "function":
        return False
    return not read_as_row_major(facts.kernel).isdisjoint(tiles_in_fractals(facts.kernel, facts.types, ("to_vector",)))


def carries_a_column(facts: Facts) -> bool:
    return any(is_column(value.tile.shape) for value in facts.made_by("carry"))


def transposes_a_slice_of_mat(facts: Facts) -> bool:
    slices = (value for value in facts.made_by("cube_view") if value.op == "matrix_slice")
    return any(
        is_read_transposed(each) or any(node.op == "transpose_view" for node in ops_that_read(each)) for each in slices
    )


def accumulates_a_large_uneven_depth(facts: Facts) -> bool:
    """The compiler may cut such a depth into parts that leave a remainder."""
    depths = (_depth_of(facts, product) for product in facts.made_by("matmul_acc"))
    return any(depth.bit_count() > 1 for depth in depths) and bool(LARGE_MATMUL.recognise(facts))


def _depth_axis(product: Value) -> int:
    """Of its left operand."""
    return -2 if product.op and product.op.endswith(("_at", "_abt")) else -1


def _depth_of(facts: Facts, product: Value) -> int:
    left = facts.operands_of(product)[1].tile
    return left.shape[_depth_axis(product)]


def computes_a_large_left_operand(facts: Facts) -> bool:
    return bool(facts.ops & {"to_matrix", "as_matrix"} and LARGE_MATMUL.recognise(facts))


ON_THE_CUBE = (
    gives_a_tensor_product_to_a_row_major_op,
    operand_lacks_a_fractal,
    short_accumulator_crosses,
    multiplies_a_carried_tensor,
    moves_a_slice_of_mat,
    creates_a_tensor_larger_than_vec,
    slices_columns_of_an_accumulator,
    restarts_an_accumulator_in_a_branch,
    choices_between_sums,
    yields_a_sum_of_several_products,
    starts_a_large_product_in_the_second_arm,
    starts_a_large_product_in_a_pipeline_with_a_remainder,
    computes_on_a_carry_that_starts_on_the_cube,
    loads_one_tensor_for_both_units,
    carries_a_column,
    transposes_a_slice_of_mat,
    accumulates_a_large_uneven_depth,
    computes_a_large_left_operand,
)
