"""Triggers of cann's known bugs that need Python code. The files in bugs/ refer to them by name."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product

from fuzzgen.analysis.facts import Facts, Maker, Value, without_aliases
from fuzzgen.features.syntax import OPEN_STARTS, OPEN_STOPS
from fuzzgen.ir.index import Index, variables
from fuzzgen.ir.nodes import Apply, Loop, Store
from fuzzgen.ir.walk import use_counts
from fuzzgen.targets.cann.cuts import (
    Axis,
    axes_of,
    has_several_tiles,
    is_from_another_graph,
    is_loaded,
    tiling_at,
    windows_of_computed,
    with_runtime_extents,
)


def constants_print_alike(facts: Facts) -> bool:
    """Two constants of one op are the same to six decimals."""
    constants: dict[tuple[str, str], set[float]] = defaultdict(set)
    for node in facts.body.of(Apply):
        if isinstance(node.scalar, float):
            constants[node.op, f"{node.scalar:f}"].add(node.scalar)
    return any(len(alike) > 1 for alike in constants.values())


def unrolling_changes_iterations(facts: Facts) -> bool:
    return any(loop.kind == "unroll" and _is_unrolled_wrongly(loop) for loop in facts.body.of(Loop))


def _is_unrolled_wrongly(loop: Loop) -> bool:
    start, stop, step = loop.start, loop.stop, loop.step
    if not (isinstance(start, int) and isinstance(stop, int)):
        return start != 0 or step != 1
    end_of_pairs = stop // (2 * step) * (2 * step)
    in_pairs = [index for first in range(start, end_of_pairs, 2 * step) for index in (first, first + step)]
    rest = range(end_of_pairs, stop, step)
    whole_steps = range(end_of_pairs, end_of_pairs + (stop - end_of_pairs) // step * step, step)
    # The wheel rounds the number of the remaining iterations up for some bounds, and down for others.
    return any([*in_pairs, *each] != list(range(start, stop, step)) for each in (rest, whole_steps))


def parameter_hides_a_tensor(facts: Facts) -> bool:
    """A parameter gets one tensor, and has the name of another that the entry uses."""
    used = use_counts(facts.case.main)
    pairs = (pair for call in facts.calls for pair in zip(facts.kernel.tensors, call.statement.tensors, strict=True))
    return any(parameter.name != argument and used[parameter.name] for parameter, argument in pairs)


def assembles_only_loads(facts: Facts) -> bool:
    """Or loads and reshapes."""
    return any(
        all(is_loaded(piece, facts) or piece.made_by == "reshape" for piece in facts.operands_of(local))
        for local in facts.made_by("stack")
    )


def _stored_by(store: Store, facts: Facts) -> Value:
    return without_aliases(facts.values[store.value], facts)


def _stored_windows(facts: Facts, *makers: Maker) -> Iterator[tuple[Value, list[Axis]]]:
    """The windows of computed values that are stored as they are, each with the axes of its source."""
    stored = {_stored_by(store, facts) for store in facts.body.of(Store)}
    for window, source in windows_of_computed(facts, *makers):
        if window in stored:
            yield window, axes_of(source, facts)


def stores_window_of_several_tiles(facts: Facts) -> bool:
    """A window of a computed value is stored as it is. It starts where a tile does, and ends inside another."""
    return any(_overruns(window, axes) for window, axes in _stored_windows(facts, "slice", "trim"))


def _overruns(window: Value, axes: list[Axis]) -> bool:
    if window.made_by == "trim":
        return any(axis.is_cut for axis in axes) or any(map(variables, window.tile.extent))
    sides = _sides(window, axes)
    has_several = any(length > axis.tile for _, length, axis in sides)
    ends_inside = any(length % axis.tile and length < axis.side for _, length, axis in sides)
    return _starts_at_a_tile(sides) and has_several and ends_inside


def stores_uneven_part_of_a_first_tile(facts: Facts) -> bool:
    """A slice of a computed value is stored as it is. It begins a cut axis, and its length does not divide a tile."""
    return any(_is_uneven(window, axes) for window, axes in _stored_windows(facts, "slice"))


def _is_uneven(window: Value, axes: list[Axis]) -> bool:
    sides = _sides(window, axes)
    in_first_tile = ((length, axis) for offset, length, axis in sides if offset == 0 and length < axis.tile)
    return _starts_at_a_tile(sides) and any(axis.is_cut and axis.tile % length for length, axis in in_first_tile)


def _sides(window: Value, axes: list[Axis]) -> list[tuple[Index, int, Axis]]:
    """A slice's offset and length along each axis of its source."""
    assert isinstance(window.statement, Apply)
    return list(zip(window.statement.offsets, window.tile.shape, axes, strict=True))


def _starts_at_a_tile(sides: list[tuple[Index, int, Axis]]) -> bool:
    return all(not isinstance(offset, int) or offset % axis.tile == 0 for offset, _, axis in sides)


def stores_window_of_a_reshape(facts: Facts) -> bool:
    stored = (_stored_by(store, facts) for store in facts.body.of(Store))
    return any(value.made_by == "slice" and facts.operands_of(value)[0].made_by == "reshape" for value in stored)


def stores_window_at_a_runtime_offset(facts: Facts) -> bool:
    """The window shows several tiles of a computed value."""
    moving = (store for store in facts.body.of(Store) if any(map(variables, store.offsets)))
    stored = {_stored_by(store, facts) for store in moving}
    return any(
        window in stored and has_several_tiles(window, facts) for window, _ in windows_of_computed(facts, "slice")
    )


def trims_tiles_unequally(facts: Facts) -> bool:
    """A valid shape leaves two tiles of a computed value partly valid, or not at all, and in different ways."""
    for window, source in windows_of_computed(facts, "trim"):
        valid = [length for length in window.tile.extent if isinstance(length, int)]
        if len(valid) < len(window.tile.shape):
            if has_several_tiles(source, facts):
                return True
            continue
        tiles = product(
            *(_tiles_along(axis, length) for axis, length in zip(axes_of(source, facts), valid, strict=True))
        )
        # The passes drop the view of a tile if they can tell that it changes nothing.
        keeps_all = source in with_runtime_extents(facts)
        if len({tile for tile in tiles if keeps_all or any(used < size for size, used in tile)}) > 1:
            return True
    return False


def _tiles_along(axis: Axis, valid: int) -> set[tuple[int, int]]:
    """The size of each, and how much of it is valid."""
    sizes = {start: min(axis.tile, axis.side - start) for start in range(0, axis.side, axis.tile)}
    return {(size, max(0, min(size, valid - start))) for start, size in sizes.items()}


def retiles_a_runtime_extent(facts: Facts) -> bool:
    """A value whose extent is worked out at run time is read in tiles that cross those in which it was made."""
    return any(
        not is_loaded(value, facts) and _is_read_across_tiles(value, facts) for value in with_runtime_extents(facts)
    )


def _is_read_across_tiles(value: Value, facts: Facts) -> bool:
    made = axes_of(without_aliases(value, facts), facts)
    for use in value.uses:
        if use.read_by not in ("store", "alias"):
            for axis, tile in zip(reversed(made), reversed(tiling_at(use.statement, value, facts)), strict=False):
                if axis.is_cut and tile < axis.side and tile % axis.tile and axis.tile % tile:
                    return True
    return False


def stores_with_only_a_stop(facts: Facts) -> bool:
    """`out[:8] = v`, where the tensor is longer than that."""
    if OPEN_STARTS.name not in facts.case.variants or OPEN_STOPS.name in facts.case.variants:
        return False
    shapes = {tensor.name: tensor.shape for tensor in facts.kernel.tensors}
    return any(
        offset == 0 and length != side
        for store in facts.body.of(Store)
        for offset, length, side in zip(
            store.offsets, facts.values[store.value].tile.shape, shapes[store.tensor], strict=True
        )
    )


def cumsum_has_a_tile_of_one_row(facts: Facts) -> bool:
    for value in facts.made_by("rowwise"):
        if value.op == "cumsum":
            rows, columns = axes_of(value, facts)[-2:]
            if columns.is_cut and 1 in (rows.tile, rows.side % rows.tile):
                return True
    return False


def selects_from_a_moving_window(facts: Facts) -> bool:
    for value in facts.made_by("gather"):
        if value.op in ("take_rows", "take_columns"):
            source = facts.operands_of(value)[0]
            if is_loaded(source, facts) and _moves(source, facts):
                return True
    return False


def _moves(window: Value, facts: Facts) -> bool:
    sources = facts.operands_of(window)
    return any(map(variables, window.statement.expressions)) or any(_moves(each, facts) for each in sources)


def stores_updated_rows_in_a_larger_tensor(facts: Facts) -> bool:
    shapes = {tensor.name: tensor.shape for tensor in facts.kernel.tensors}
    stored = ((_stored_by(each, facts), shapes[each.tensor]) for each in facts.body.of(Store))
    return any(value.op == "update_rows" and value.tile.shape != shape for value, shape in stored)


def computes_with_a_runtime_trim(facts: Facts) -> bool:
    """An op reads a computed value that was given a valid shape which is known only at run time."""
    return any(
        any(map(variables, window.tile.extent)) and any(use.read_by != "store" for use in window.uses)
        for window, _ in windows_of_computed(facts, "trim")
    )


def slices_on_chip_at_a_runtime_offset(facts: Facts) -> bool:
    return any(
        any(map(variables, window.statement.expressions)) and not is_from_another_graph(source, window, facts)
        for window, source in windows_of_computed(facts, "slice")
    )


def selects_from_a_triangle_of_another_graph(facts: Facts) -> bool:
    """The source of index_select comes from tril or triu of a value that an earlier graph made."""
    shapeless: set[Value] = set()
    for value in facts.values.values():
        operands = facts.operands_of(value) if value.op else []
        if value.op in ("take_rows", "take_columns", "look_up_rows") and operands[0] in shapeless:
            return True
        if (value.op in ("tril", "triu") and is_from_another_graph(operands[0], value, facts)) or (
            value.made_by in ("alias", "elementwise", "cast") and operands[0] in shapeless
        ):
            shapeless.add(value)
    return False


_ALL = (
    slices_on_chip_at_a_runtime_offset,
    computes_with_a_runtime_trim,
    selects_from_a_triangle_of_another_graph,
    stores_window_of_a_reshape,
    stores_window_at_a_runtime_offset,
    stores_updated_rows_in_a_larger_tensor,
    selects_from_a_moving_window,
    constants_print_alike,
    unrolling_changes_iterations,
    parameter_hides_a_tensor,
    assembles_only_loads,
    stores_window_of_several_tiles,
    stores_uneven_part_of_a_first_tile,
    trims_tiles_unequally,
    retiles_a_runtime_extent,
    stores_with_only_a_stop,
    cumsum_has_a_tile_of_one_row,
)
TRIGGERS: dict[str, Callable[[Facts], object]] = {test.__name__: test for test in _ALL}
