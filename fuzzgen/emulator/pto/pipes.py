"""Queues of tiles between the cube and the vector cores of a mixed kernel, and barriers.

A queue has no bound and its slots take no on-chip memory, so only the values that pass through are modelled.
"""

import numpy as np

from fuzzgen.emulator.errors import Unsupported
from fuzzgen.emulator.instructions.rules import same_width
from fuzzgen.emulator.machine import Blocked, Core
from fuzzgen.emulator.memory import Marks, Storage
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.pto.builder import Builder, attributes_in, form
from fuzzgen.emulator.pto.handles import valid_shape
from fuzzgen.emulator.tiles import Tile, tile_type

# For each split code, how far the second vector core's part lies from the first one's: in extents of the
# second part (rows, columns), and in single lines on top of that for an odd split.
_SPLITS = {"0": (0, 0, 0), "1": (1, 0, 0), "2": (0, 1, 0), "3": (1, 0, 1), "4": (0, 1, 1)}


def _pipe(text: str) -> tuple[str, str]:
    attributes = attributes_in(text)
    split = attributes.get("split", "0")
    if split not in _SPLITS:
        raise Unsupported(f"split = {split}")
    return attributes.get("id", "0"), split


def _offset(split: str, lane: int, shape: tuple[int, ...]) -> tuple[int, int]:
    down, across, odd = _SPLITS[split]
    return lane * down * (shape[0] + odd), lane * across * (shape[1] + odd)


def _lanes(core: Core, is_cube: bool) -> range:
    """The cube talks to every vector core, and each of those only to the cube."""
    return range(core.cluster.vector_cores) if is_cube else range(core.lane, core.lane + 1)


@form("pto.tpush_to_aiv pto.tpush_to_aic", r"\(NAME : TYPE\) (\{[^{}]*\})")
def _push(builder: Builder, name: str, type: str, attributes: str) -> None:
    tile_type(type)
    source, (pipe, _) = builder.use(name, type), _pipe(attributes)
    receiver = builder.place.instruction[-3:]

    def step(core: Core) -> None:
        tile: Tile = core.values[source]
        core.machine.instructions += 1
        values, marks = core.read(tile.window(tile.valid))
        for lane in _lanes(core, receiver == "aiv"):
            core.cluster.pipes[receiver, pipe, lane].append((values.copy(), marks))

    builder.emit(step)


def _place(core: Core, tile: Tile, values: Array, marks: Marks, row: int, col: int) -> None:
    """Copy the part that fits, with the corner of `values` at (`row`, `col`), which may be negative."""
    same_width(values.dtype, tile.dtype)
    part = np.s_[max(-row, 0) : max(tile.type.rows - row, 0), max(-col, 0) : max(tile.type.cols - col, 0)]
    values = values[part]
    window = tile.window((values.shape[0], values.shape[1]), max(row, 0), max(col, 0))
    core.write(window, values.view(tile.dtype), None if marks is None else marks[part])


@form("pto.tpop_from_aic pto.tpop_from_aiv", r"(?:\(NAME, NAME\) )?(\{[^{}]*\}) -> TYPE")
def _pop(builder: Builder, rows: str, cols: str, attributes: str, type_text: str) -> None:
    type, (pipe, split) = tile_type(type_text), _pipe(attributes)
    slots, result = builder.indices(f"{rows} {cols}"), builder.result(type_text)
    is_cube = builder.place.instruction.endswith("aiv")

    def step(core: Core) -> None:
        lanes = _lanes(core, is_cube)
        queues = [core.cluster.pipes["aic" if is_cube else "aiv", pipe, lane] for lane in lanes]
        if not (queues and all(queues)):
            raise Blocked
        core.machine.instructions += 1
        valid = valid_shape(type, *(core.known(slots) or (type.rows, type.cols)))
        tile = Tile(type, Storage("a queue slot", np.zeros(type.size, np.uint8), False), 0, valid, type)
        # In reverse, because without a split the first vector core is the one that has the data.
        for lane, queue in reversed(list(zip(lanes, queues, strict=True))):
            values, marks = queue.popleft()
            row, col = _offset(split, lane, values.shape if is_cube else valid)
            _place(core, tile, values, marks, *((row, col) if is_cube else (-row, -col)))
        core.values[result] = tile

    builder.emit(step)


@form("pto.reserve_buffer pto.import_reserved_buffer", r"\{[^{}]*\} -> i32")
def _reserve(builder: Builder) -> None:
    builder.result("i32", builder.new_slot(0))


@form(
    "pto.aic_initialize_pipe pto.aiv_initialize_pipe pto.tfree_from_aic pto.tfree_from_aiv "
    "pto.barrier pto.fence.barrier_all pto.cmo.cacheinvalid",
    ".*",
)
def _no_effect(builder: Builder) -> None:
    """Instructions run in order here, and there are no caches."""
