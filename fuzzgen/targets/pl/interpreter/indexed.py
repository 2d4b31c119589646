"""The ops that gather, scatter and sort."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fuzzgen.targets.pl.interpreter.table import OPS, Call, op
from fuzzgen.targets.pl.interpreter.values import Array, InvalidProgram, NoMeaning, Value, box, wide

Extents = Sequence[int]
# The columns that each `MaskPattern` selects.
_PATTERNS = {
    number: (..., slice(first, None, step))
    for number, (first, step) in enumerate([(0, 2), (1, 2), (0, 4), (1, 4), (2, 4), (3, 4), (0, 1)], 1)
}
# The values of `coalesce` and of `gather_oob`.
_ROWS = 0
_WRAP, _ZERO = 2, 3
_BLOCK_BYTES = 32
_SORTED_RUN = 32
_MERGED_RUNS = 4


def _positions(index: Array, count: int) -> Array:
    if index.size and not 0 <= index.min() <= index.max() < count:
        raise InvalidProgram(f"its indices go from {index.min()} to {index.max()}, and there are {count} places")
    return wide(index)


def _whole(call: Call, value: Value) -> Array:
    return call.arithmetic.take(value, value.shape)


def _to_change(call: Call, target: Value) -> Value:
    """A tile is a value, so an op changes a copy of it. So does an op on a tensor that a kernel loads whole."""
    return Value(_whole(call, target).copy(), target.shape)


@op("tensor.gather")
def _gather_along(call: Call, source: Value, index: Value, dim: int) -> Value:
    axis = dim % len(source.shape)
    table = call.arithmetic.take(source, [source.shape[n] if n == axis else size for n, size in enumerate(index.valid)])
    return Value(np.take_along_axis(table, _positions(index.data, table.shape[axis]), axis), index.shape)


@op("tile.gather")
def _gather_flat(call: Call, source: Value, index: Value, _scratch: object) -> Value:
    table = _whole(call, source).ravel()
    return Value(table[_positions(index.data, table.size)], index.shape)


@op("gather_mask")
def _gather_by_pattern(call: Call, x: Value, mask_pattern: int, output_dtype: object = None) -> Value:
    return Value(x.data[_PATTERNS[mask_pattern]].copy().view(call.dtype), call.shape)


@op("tile.gatherb")
def _gather_blocks(call: Call, source: Value, offsets: Value, output_dtype: object = None) -> Value:
    table = _whole(call, source).ravel().view(np.uint8)
    places = _positions(wide(offsets.data)[..., None] + np.arange(_BLOCK_BYTES), table.size)
    return Value(table[places].reshape(len(places), -1).view(call.dtype), call.shape)


@op("tile.mgather")
def _gather_from_memory(
    call: Call, source: Value, index: Value, *rest: Any, coalesce: int, gather_oob: int = 0, target_memory: Any = None
) -> Value:
    """`rest` may have a scratch tensor, and a valid shape."""
    valid = next((each for each in rest if isinstance(each, tuple)), call.shape)
    by_rows = coalesce == _ROWS
    table_shape = source.valid[:-1] if by_rows else source.valid
    count = int(np.prod(table_shape))
    # The instruction reads its indices as unsigned.
    asked = wide(index.data.ravel()[: valid[0]] if by_rows else index.data[box((0, 0), valid)]) % (1 << 32)
    places = asked % count if gather_oob == _WRAP else asked.clip(max=count - 1) if gather_oob else asked
    data = call.load(source, np.unravel_index(_positions(places, count), table_shape))
    if gather_oob == _ZERO:
        data[asked >= count] = 0
    return Value(data[:, : valid[1]], call.shape)


@op("gather_row")
def _gather_row(
    call: Call,
    target: Value,
    source: Value,
    to: Extents,
    start: Extents,
    shape: Extents,
    valid: Extents = (),
    transpose: bool = False,
) -> Any:
    window = OPS["tile.load"](call, source, start, shape, valid)
    return OPS["tile.assemble"](call, target, OPS["tile.transpose"](call, window) if transpose else window, to)


@op("tensor.paged_gather")
def _gather_pages(
    call: Call,
    pool: Value,
    index: Value,
    pages: Value,
    block_size: int,
    size: int,
    max_indices: int,
    col_off: int = 0,
    is_trans: bool = False,
    **_placement: object,
) -> Value:
    page, row = np.divmod(wide(index.data).ravel(), block_size)
    rows = wide(pages.data).ravel()[_positions(page, pages.data.size)] * block_size + row
    found = call.load(pool, (_positions(rows, pool.shape[0]), slice(col_off, col_off + size)))
    data = call.arithmetic.take(Value(found, (max_indices, size)), (max_indices, size))
    return Value(data.T if is_trans else data, call.shape)


@op("tensor.scatter")
def _scatter_along(call: Call, target: Value, index: Value, source: Value, dim: int) -> Value:
    result = _to_change(call, target)
    places = _positions(index.data, target.shape[dim])
    np.put_along_axis(result.data[: len(places)], places, call.arithmetic.take(source, index.valid), dim)
    return result


@op("tile.scatter")
def _scatter_flat(call: Call, target: Value, source: Value, index: Value) -> Value:
    """The manual keeps the other elements and the instruction clears them, so they count as undefined."""
    data = call.arithmetic.undefined(target.shape, call.dtype)
    data.flat[_positions(index.data, data.size)] = call.arithmetic.take(source, index.valid)
    return Value(data, target.shape)


@op("tensor.scatter_mask")
def _scatter_by_pattern(call: Call, source: Value, target: Value, mask_pattern: int) -> Value:
    result = _to_change(call, target)
    result.data[_PATTERNS[mask_pattern]] = _whole(call, source)
    return result


@op("tile.scatter_mask")
def _scatter_tile_by_pattern(call: Call, target: Value, source: Value, mask_pattern: int) -> Any:
    cleared = Value(call.arithmetic.undefined(target.shape, call.dtype), target.shape)
    return _scatter_by_pattern(call, source, cleared, mask_pattern)


@op("scatter_update")
def _scatter_rows(call: Call, target: Value, index: Value, source: Value, dim: int) -> Value:
    result = _to_change(call, target)
    rows = result.data.reshape(-1, target.shape[-1])
    rows[_positions(index.data.ravel(), len(rows))] = _whole(call, source).reshape(-1, target.shape[-1])
    return result


@op("tile.mscatter")
def _scatter_to_memory(call: Call, source: Value, index: Value, target: Value) -> Value:
    places = _positions(call.arithmetic.take(index, source.valid), target.data.size)
    call.store(target, np.unravel_index(places, target.valid), source.data)
    return target


def _sorted(pairs: Array, run: int) -> Array:
    """Sorts each run of this many pairs of a value and an index, the largest first. Equal values keep their order."""
    if pairs.dtype != np.float32 or pairs.shape[-1] % (2 * run):
        raise NoMeaning("it sorts an incomplete run, or values that are not FP32")
    runs = pairs.reshape(-1, run, 2)
    order = np.argsort(-runs[..., :1], axis=1, kind="stable")
    return np.take_along_axis(runs, order, axis=1).reshape(pairs.shape)


@op("sort32")
def _sort(call: Call, values: Value, index: Value) -> Value:
    rows, cols = values.valid
    numbers = call.arithmetic.take(index, (min(rows, index.shape[0]), cols)).view(np.float32)
    pairs = np.stack(np.broadcast_arrays(values.data, numbers), axis=-1).reshape(rows, 2 * cols)
    return Value(_sorted(pairs, _SORTED_RUN), call.shape)


def _require_sorted(pairs: Array, length: int) -> None:
    if (np.diff(pairs.reshape(-1, length)[:, ::2]) > 0).any():
        raise InvalidProgram(f"it merges runs of {length} elements that are not sorted")


@op("mrgsort_format1")
def _merge_runs(call: Call, pairs: Value, length: int) -> Value:
    _require_sorted(pairs.data, length)
    return Value(_sorted(pairs.data, _MERGED_RUNS * length // 2), pairs.shape)


@op("tensor.mrgsort_format2")
def _merge_lists(call: Call, *lists: Value, exhausted: bool = False) -> Value:
    if exhausted:
        raise NoMeaning("a merge stops at the end of its first list")
    for each in lists:
        _require_sorted(each.data, each.valid[-1])
    pairs = np.concatenate([each.data for each in lists], axis=-1)
    return Value(_sorted(pairs, pairs.shape[-1] // 2), call.shape)


@op("tile.mrgsort_format2")
def _merge_tiles(call: Call, *lists_and_scratch: Value, exhausted: bool = False) -> Any:
    return _merge_lists(call, *lists_and_scratch[:-1], exhausted=exhausted)
