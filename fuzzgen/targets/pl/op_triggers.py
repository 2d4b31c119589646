"""Conditions of known bugs in the way that pl lowers single ops."""

from fuzzgen.analysis.facts import Facts
from fuzzgen.ir.shapes import is_column

_BLOCK_BYTES = 32


def compares_two_tiles(facts: Facts) -> bool:
    """Unless their rows have as many elements as the mask's have bytes."""
    pairs = (facts.operands_of(each) for each in facts.made_by("compare"))
    return any(len(operands) == 2 and operands[0].tile.shape[-1] != _BLOCK_BYTES for operands in pairs)


def scatters_an_odd_number_of_rows(facts: Facts) -> bool:
    """One index for each row is then no whole number of blocks."""
    indices = (facts.operands_of(each)[-1].tile for each in facts.made_by("scatter") if each.op == "scatter")
    return any(index.shape[0] > 1 and index.shape[0] * index.dtype.size % _BLOCK_BYTES for index in indices)


def loads_a_batch_of_columns(facts: Facts) -> bool:
    """Also in the lowering of `expand_clone`."""
    tiles = (each.tile for each in facts.made_by("load"))
    return any(len(tile.shape) > 2 and tile.shape[-1] == 1 for tile in tiles)


def loses_a_tail_on_tensors(facts: Facts) -> bool:
    xors = (each for each in facts.made_by("elementwise") if each.op in ("xor", "xors"))
    results = (*facts.made_by("row_expand", "column_expand", "compare"), *xors)
    return facts.kernel.style != "function" and any(each.tile.valid for each in results)


def clamps_a_tile_load(facts: Facts) -> bool:
    clamped = (each for each in facts.made_by("read") if each.op == "read_clamped")
    return facts.kernel.style == "function" and any(each.tile.valid for each in clamped)


def computes_on_a_gathered_batch(facts: Facts) -> bool:
    gathered = (each for each in facts.made_by("lookup") if len(each.tile.shape) == 3)
    return any(use.read_by != "store" for each in gathered for use in each.uses)


def slices_a_column_off_its_blocks(facts: Facts) -> bool:
    for value in facts.made_by("slice"):
        row = value.statement.expressions[0]
        is_aligned = isinstance(row, int) and row * value.tile.dtype.size % _BLOCK_BYTES == 0
        if is_column(value.tile.shape) and not is_aligned:
            return True
    return False


def computes_on_a_column_with_a_runtime_tail(facts: Facts) -> bool:
    tiles = (each.tile for each in facts.values.values() if each.is_read_by("elementwise", "cast"))
    return any(is_column(tile.shape) and not isinstance(tile.extent[0], int) for tile in tiles)


def searches_rows_of_an_odd_length(facts: Facts) -> bool:
    """A byte for each element is then no whole number of blocks."""
    return any(facts.operands_of(each)[0].tile.shape[-1] % _BLOCK_BYTES for each in facts.made_by("search"))


def fills_a_column(facts: Facts) -> bool:
    """Of any number of axes."""
    return any(value.tile.shape[-1] == 1 for value in facts.made_by("full"))


def transposes_to_a_column(facts: Facts) -> bool:
    """Of any number of axes."""
    return any(value.tile.shape[-1] == 1 for value in facts.made_by("transpose"))


OF_OPS = (
    fills_a_column,
    transposes_to_a_column,
    searches_rows_of_an_odd_length,
    computes_on_a_column_with_a_runtime_tail,
    slices_a_column_off_its_blocks,
    clamps_a_tile_load,
    compares_two_tiles,
    computes_on_a_gathered_batch,
    loses_a_tail_on_tensors,
    loads_a_batch_of_columns,
    scatters_an_odd_number_of_rows,
)
