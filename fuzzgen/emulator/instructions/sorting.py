"""Sorting in descending order. A sorted list is made of pairs of 8 bytes: a value, then an index of 32 bits."""

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind
from fuzzgen.emulator.instructions.operands import Operand, is_true, spoil
from fuzzgen.emulator.instructions.overlap import FIELD_LIMIT, apart
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import Marks, Window, merge
from fuzzgen.emulator.numeric import DTYPES, Array, DType
from fuzzgen.emulator.tiles import Tile

_PAIR = DTYPES["ui64"]
_RUN = 32
_WAYS = 4
LIST_UNIT = 64
"""The lists that lie in one tile are a multiple of this many elements long."""


def _pairs(tile: Tile, rows: int, count: int) -> Window:
    """Returns the first `count` pairs of each row."""
    width = _PAIR.itemsize // tile.dtype.itemsize
    tile.window((rows, count * width))  # checks the bounds
    return tile.storage.window(tile.start, _PAIR, (rows, count), (tile.layout.cols // width, 1))


def _spread(marks: Marks, length: int) -> Marks:
    """One unwritten value decides where all the others of its list go."""
    return None if marks is None else marks.reshape(-1, length).max(axis=1).repeat(length).reshape(marks.shape)


@instruction("tsort32", "TX>T")
def _sort_runs(core: Core, src: Tile, index: Tile, dst: Tile) -> None:
    """Each 32 values of a row are sorted on their own, and an incomplete run is left out (a2a3/TSort32.hpp:166)."""
    rows, cols = dst.valid[0], src.valid[1] - src.valid[1] % _RUN
    if not (rows and cols):
        return
    result = _pairs(dst, rows, cols)
    source, numbers = src.window((rows, cols)), index.window((1 if index.valid[0] == 1 else rows, cols))
    apart(result, source)
    apart(result, numbers, "the indices")
    (values, marks), (indices, index_marks) = core.read(source), core.read(numbers)
    indices = np.broadcast_to(indices, values.shape)
    pairs = values.view(f"u{src.dtype.itemsize}").astype(_PAIR) | indices.astype(_PAIR) << np.uint64(32)
    # Of equal values, the one with the smaller index comes first.
    order = np.lexsort((indices.reshape(-1, _RUN), -values.reshape(-1, _RUN)))
    marks = merge(marks, None if index_marks is None else np.broadcast_to(index_marks, values.shape))
    in_order = np.take_along_axis(pairs.reshape(-1, _RUN), order, axis=1)
    core.write(result, in_order.reshape(rows, cols), _spread(marks, _RUN))


def _merge_keys(pairs: Array, dtype: DType) -> Array:
    """A stable sort by these keys takes the largest head of the lists each time, even if a list is not sorted."""
    values = pairs.astype(f"u{dtype.itemsize}").view(dtype)
    return np.asarray(-np.minimum.accumulate(values, axis=-1))


@instruction("tmrgsort/runs", "Ti>T")
def _merge_runs(core: Core, src: Tile, length: int, dst: Tile) -> None:
    """Each four neighbouring lists of `length` elements become one (a2a3/TMrgSort.hpp:280)."""
    if length <= 0 or length % LIST_UNIT:
        raise Fault(FaultKind.BROKEN_RULE, f"lists of {length} elements, which is no multiple of {LIST_UNIT}")
    # The count of merges is a field of 8 bits, and what is left after the last one is not copied.
    merges = src.valid[1] // (_WAYS * length) % (FIELD_LIMIT + 1)
    if not merges:
        return
    count = length * src.dtype.itemsize // _PAIR.itemsize
    source, result = _pairs(src, 1, merges * _WAYS * count), _pairs(dst, 1, merges * _WAYS * count)
    apart(result, source)
    pairs, marks = core.read(source)
    keys = _merge_keys(pairs.reshape(-1, count), src.dtype).reshape(merges, -1)
    merged = np.take_along_axis(pairs.reshape(merges, -1), keys.argsort(axis=1, kind="stable"), axis=1)
    core.write(result, merged.reshape(1, -1), _spread(marks, _WAYS * count))


def _merged(lists: list[Operand], dtype: DType, stops_early: bool) -> Operand:
    order = np.concatenate([_merge_keys(pairs[0], dtype) for pairs, _ in lists]).argsort(kind="stable")
    if stops_early:
        last_pairs = np.cumsum([pairs.size for pairs, _ in lists]) - 1
        order = order[: np.flatnonzero(np.isin(order, last_pairs)).min(initial=len(order)) + 1]
    worst = [marks.max() for _, marks in lists if marks is not None]
    return np.concatenate([pairs[0] for pairs, _ in lists])[order], np.array(max(worst)) if worst else None


@instruction("tmrgsort/lists", "TTW>Tv", "TTTW>Tv", "TTTTW>Tv")
def _merge_lists(core: Core, *operands: Tile, exhausted: str = "false") -> None:
    """It merges into scratch, and copies from there as much as the destination has valid (a2a3/TMrgSort.hpp:74).

    With `exhausted` it stops when one list ends. The counts that it then reports are read by no operation.
    """
    *sources, scratch, dst, _ = operands
    width = _PAIR.itemsize // dst.dtype.itemsize
    windows = [_pairs(source, 1, source.valid[1] // width) for source in sources]
    pairs, marks = _merged([core.read(window) for window in windows], dst.dtype, is_true(exhausted, "exhausted"))
    spoil(core, _pairs(scratch, 1, max(len(pairs), dst.valid[1] // width)), *windows)
    core.write(_pairs(scratch, 1, len(pairs)), pairs, marks)
    core.write(dst.window((1, dst.valid[1])), *core.read(scratch.window((1, dst.valid[1]))))
