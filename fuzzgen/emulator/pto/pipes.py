"""Operations that set up the queues of a mixed kernel, and push, pop and free their tiles."""

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Malformed, Unsupported
from fuzzgen.emulator.instructions.operands import same_width
from fuzzgen.emulator.machine import VECTOR_LANES, Core
from fuzzgen.emulator.memory import Marks
from fuzzgen.emulator.numeric import DTYPES, Array
from fuzzgen.emulator.pto.builder import Builder, attributes_in, form
from fuzzgen.emulator.pto.handles import valid_shape
from fuzzgen.emulator.pto.queues import Pushed, QueueEnd, Reservation
from fuzzgen.emulator.rules import Use, check
from fuzzgen.emulator.signals import CUBE, CoreId
from fuzzgen.emulator.tensors import Tensor
from fuzzgen.emulator.tiles import Tile, TileType, tile_type

_ATTRIBUTES = r"(\{[^{}]*\})"
# For each split code, how far the second vector core's part lies from the first one's: in extents of the
# second part (rows, columns), and in single lines on top of that for an odd split.
_SPLITS = {0: (0, 0, 0), 1: (1, 0, 0), 2: (0, 1, 0), 3: (1, 0, 1), 4: (0, 1, 1)}
# For each `dir_mask`, whether the tiles of each of its queues go to the cube.
_DIRECTIONS = {1: [False], 2: [True], 3: [False, True]}
# The slots of each queue of a pipe that has no `slot_num` (PTOAS, PTOLowerFrontendPipeOpsPass.cpp).
_DEFAULT_SLOTS = {1: 8, 2: 8, 3: 4}
_SLOT_SIZE_LIMIT = 1 << 20


def _numbers(text: str, *known: str) -> dict[str, int]:
    attributes = attributes_in(text, known)
    for name, value in attributes.items():
        if not (value.isdecimal() and len(value) < 10):
            raise Malformed(f"{name} is no count")
    return {name: int(value) for name, value in attributes.items()}


@form(
    "pto.reserve_buffer",
    r'\{name = "[^"]*", size = (\d{1,9}), location = #pto.address_space<(\w+)>, '
    r"auto = (?:true|false, base = (\d{1,9}))\} -> i32",
)
def _reserve(builder: Builder, size: str, space: str, base: str) -> None:
    handle, start, length = builder.result("i32", builder.new_slot(0)), int(base or 0), int(size)

    def step(core: Core) -> None:
        storage = core.memory(space, start + length) if base else None
        if storage is not None:
            storage.view(start, DTYPES["ui8"], [length], [1])
        if any(other.overlaps(storage, start, length) for other in core.reservations.values()):
            raise Fault(FaultKind.OVERLAP, "another buffer is reserved at these addresses")
        core.reservations[handle] = Reservation(storage, start, length, core.place)

    builder.emit(step)


@form("pto.import_reserved_buffer", r'\{name = "[^"]*", peer_func = @[\w$.]+\} -> i32')
def _import(builder: Builder) -> None:
    builder.result("i32", builder.new_slot(0))


@form(
    "pto.aic_initialize_pipe pto.aiv_initialize_pipe",
    rf"{_ATTRIBUTES} \((?:gm_slot_buffer = NAME : TYPE, )?"
    r"c2v_consumer_buf = NAME : i32, v2c_consumer_buf = NAME : i32\)",
)
def _initialize(builder: Builder, attributes: str, buffer: str, buffer_type: str, to_vector: str, to_cube: str) -> None:
    given = _numbers(attributes, "id", "dir_mask", "slot_size", "slot_num", "local_slot_num")
    mask, slot_size = given.get("dir_mask", 0), given.get("slot_size", 0)
    if (
        mask not in _DIRECTIONS
        or not 0 < slot_size <= _SLOT_SIZE_LIMIT
        or 0 in (given.get("slot_num"), given.get("local_slot_num"))
    ):
        raise Malformed("a pipe needs a dir_mask from 1 to 3, a slot_size of up to 1 MiB and at least one slot")
    pipe, slots = given.get("id", 0), given.get("slot_num", _DEFAULT_SLOTS[mask])
    stated = {name: str(number) for name, number in given.items()} | {"slot_num": str(slots)}
    builder.pipes[pipe] = stated | ({"gm_slot_buffer": buffer} if buffer else {})
    check(Use(builder.kernel.arch, "initialize_pipe", attributes=stated))
    is_cube = builder.kernel.is_cube
    local_slots = given.get("local_slot_num", slots) if builder.kernel.arch == "a2a3" else slots
    own_buffer = builder.use(to_cube if is_cube else to_vector, "i32")
    shared_buffer = builder.use(buffer, buffer_type) if buffer else None

    def step(core: Core) -> None:
        for to_the_cube in _DIRECTIONS[mask]:
            core.queues[pipe, to_the_cube] = QueueEnd(slot_size, slots, local_slots, core.reservations.get(own_buffer))
        if is_cube and shared_buffer is not None:
            _occupy(core, core.values[shared_buffer], len(_DIRECTIONS[mask]) * slots * slot_size)

    builder.emit(step)


def _occupy(core: Core, buffer: Tensor, size: int) -> None:
    """On a2a3 the slots lie in global memory, where no other block or task may use them at the same time."""
    running, byte = core.running, DTYPES["ui8"]
    share = buffer.storage.data.size // running.blocks * core.id.block if running.sharded else 0
    core.access("passes tiles through", Tensor(buffer.storage, buffer.start + share, byte, [size], [1]))


def _pipe(builder: Builder, form: str, text: str, *tiles: TileType) -> tuple[int, int]:
    """Check a line that uses a pipe, and return the pipe's id and the split."""
    given = _numbers(text, "id", "split")
    if given.get("split", 0) not in _SPLITS:
        raise Unsupported(f"split = {given['split']}")
    # PTOAS, PTOToEmitC.cpp, needsA5NoSplitVectorGuard
    builder.kernel.first_lane_only |= builder.kernel.arch == "a5" and not given.get("split")
    pipe, split = given.get("id", 0), given.get("split", 0)
    of_pipe = builder.pipes.get(pipe, {})
    of_pipe.setdefault("first_split", str(split))
    check(Use(builder.kernel.arch, form, tiles, attributes={**of_pipe, "split": str(split)}))
    return pipe, split


def _end(core: Core, pipe: int, to_the_cube: bool) -> QueueEnd:
    if (pipe, to_the_cube) not in core.queues:
        receiver = "the cube" if to_the_cube else "the vector cores"
        raise Fault(FaultKind.BROKEN_RULE, f"pipe {pipe} is not initialised for tiles that go to {receiver}")
    end: QueueEnd = core.queues[pipe, to_the_cube]
    return end


def _peers(core: Core, split: int) -> list[CoreId]:
    """The cube signals both vector cores and waits for both. Only a5 can leave out the second (`TILE_NO_SPLIT`)."""
    if core.id.lane != CUBE:
        return [CoreId(core.id.block, CUBE)]
    lanes = VECTOR_LANES[:1] if core.arch == "a5" and not split else VECTOR_LANES
    return [CoreId(core.id.block, lane) for lane in lanes]


def _check_fits(size: int, end: QueueEnd) -> None:
    if size > end.slot_size:
        raise Fault(FaultKind.OUT_OF_BOUNDS, f"a tile of {size} bytes in a slot of {end.slot_size}")


@form("pto.tpush_to_aiv pto.tpush_to_aic", rf"\(NAME : TYPE\) {_ATTRIBUTES}")
def _push(builder: Builder, name: str, type: str, attributes: str) -> None:
    source, (pipe, split) = builder.use(name, type), _pipe(builder, "tpush", attributes, tile_type(type))
    to_the_cube = builder.place.instruction.endswith("aic")

    def step(core: Core) -> None:
        end, peers, signals = _end(core, pipe, to_the_cube), _peers(core, split), core.running.signals
        if end.must_wait_for_room:
            awaited = f"a free slot among the {end.slots} of pipe {pipe}"
            signals.receive(core.id, [("room", pipe, peer) for peer in peers], awaited)
        tile: Tile = core.values[source]
        core.machine.instructions += 1
        # a2a3 pushes with a store, which follows `compact=`, and a5 with a move, which does not (a5/TPush.hpp:214).
        values, marks = core.read((tile.compacted() if core.arch == "a2a3" else tile).region)
        _check_fits(values.nbytes, end)
        pushed = Pushed(values.copy(), marks, core.place, tile.type.is_fractal)
        signals.send(core.id, peers, ("tile", pipe, core.id), pushed)
        end.count += 1

    builder.emit_on_pipes(step, "tpush", [source])


def _offset(split: int, lane: int, shape: tuple[int, ...]) -> tuple[int, int]:
    down, across, odd = _SPLITS[split]
    return lane * down * (shape[0] + odd), lane * across * (shape[1] + odd)


def _place(core: Core, tile: Tile, values: Array, marks: Marks, row: int, col: int) -> None:
    """Copies the part that fits, with the corner of `values` at (`row`, `col`), which may be negative."""
    same_width(values.dtype, tile.dtype)
    part = np.s_[max(-row, 0) : max(tile.type.rows - row, 0), max(-col, 0) : max(tile.type.cols - col, 0)]
    values = values[part]
    window = tile.window((values.shape[0], values.shape[1]), max(row, 0), max(col, 0))
    core.write(window, values.view(tile.dtype), None if marks is None else marks[part])


def _fill(core: Core, tile: Tile, split: int, parts: list[Pushed]) -> None:
    if core.id.lane != CUBE:
        row, col = _offset(split, core.id.lane, tile.valid)
        _place(core, tile, parts[0].values, parts[0].marks, -row, -col)
        return
    # a5 copies the bytes into Mat as they lie (a5/TPush.hpp:252, a5/TInsert.hpp:620). a2a3 converts them as it loads.
    layout_matters = core.arch == "a5" and tile.type.rows > 1 and tile.type.cols > tile.type.block
    if layout_matters and any(part.is_fractal != tile.type.is_fractal for part in parts):
        raise Fault(FaultKind.BROKEN_RULE, "only one end of the pipe has the tile in fractals, and a5 converts nothing")
    # In reverse, because without a split the first vector core is the one that has the data.
    for lane, part in reversed(list(enumerate(parts))):
        _place(core, tile, part.values, part.marks, *_offset(split, lane, part.values.shape))


@form("pto.tpop_from_aic pto.tpop_from_aiv", rf"(?:\(NAME, NAME\) )?{_ATTRIBUTES} -> TYPE")
def _pop(builder: Builder, rows: str, cols: str, attributes: str, type_text: str) -> None:
    type = tile_type(type_text)
    pipe, split = _pipe(builder, "tpop", attributes, type)
    slots, result = builder.indices(f"{rows} {cols}"), builder.result(type_text)
    to_the_cube = builder.place.instruction.endswith("aiv")
    builder.unaddressed[result] = None

    def step(core: Core) -> None:
        end = _end(core, pipe, to_the_cube)
        channels = [("tile", pipe, peer) for peer in _peers(core, split)]
        parts = core.running.signals.receive(core.id, channels, f"a tile from pipe {pipe}")
        core.machine.instructions += 1
        _check_fits(type.size, end)
        valid = valid_shape(type, *(core.known(slots) or (type.rows, type.cols)))
        core.values[result] = tile = Tile(type, end.next_slot(type.size), 0, valid, type)
        _fill(core, tile, split, parts)
        end.count += 1
        # On a2a3 the pop copies the tile out of the queue, and `tfree` does nothing (a2a3/TPop.hpp, TFree.hpp).
        if core.arch == "a2a3":
            _give_room_back(core, end, pipe, split)
        else:
            end.held.append(tile.storage)

    builder.emit_on_pipes(step, "tpop", [result])


@form("pto.tfree_from_aic pto.tfree_from_aiv", _ATTRIBUTES)
def _free(builder: Builder, attributes: str) -> None:
    pipe, split = _pipe(builder, "tfree", attributes)
    to_the_cube = builder.place.instruction.endswith("aiv")

    def step(core: Core) -> None:
        end = _end(core, pipe, to_the_cube)
        if not end.held:
            raise Fault(FaultKind.BROKEN_RULE, f"no tile of pipe {pipe} is left to free")
        # The producer writes straight into this slot, so its tile has no value from now on (a5/TFree.hpp).
        slot = end.held.popleft()
        slot.forget(0, slot.data.size)
        _give_room_back(core, end, pipe, split)

    if builder.kernel.arch != "a2a3":
        builder.emit_on_pipes(step, "tfree")


def _give_room_back(core: Core, end: QueueEnd, pipe: int, split: int) -> None:
    if end.gives_room_back:
        core.running.signals.send(core.id, _peers(core, split), ("room", pipe, core.id))
