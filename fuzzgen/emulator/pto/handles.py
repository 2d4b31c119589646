"""Operations that make or change a handle on memory, and touch no data."""

from dataclasses import replace
from operator import itemgetter

from fuzzgen.emulator.errors import Fault, FaultKind, Malformed
from fuzzgen.emulator.instructions.matmul import SCALE_ADDRESS_SHIFT
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.pto.builder import Builder, form, pattern, read
from fuzzgen.emulator.rules import Use, check
from fuzzgen.emulator.tiles import OnChipMemory, Shape, Tile, TileType, UnsizedTile

_VALID_EXTENTS = r"(?:valid_row = NAME )?(?:valid_col = NAME )?"
_SLOTS_TYPE = r"(!pto\.multi_tile_buf<[^<>]*<[^<>]*>, count=\d{1,3}>)"
_SLOTS = pattern(r"!pto\.multi_tile_buf<TYPE, count=(\d+)>")
_KEPT_SUBVIEWS = 1024


def valid_shape(type: TileType, rows: int, cols: int) -> Shape:
    """Returns the extents that the type fixes, and otherwise the given ones. Below zero is as empty as zero."""
    fixed_rows, fixed_cols = type.valid
    return _checked(type, rows if fixed_rows is None else fixed_rows, cols if fixed_cols is None else fixed_cols)


def _checked(type: TileType, rows: int, cols: int) -> Shape:
    if rows > type.rows or cols > type.cols:
        raise Fault(FaultKind.OUT_OF_BOUNDS, f"{rows}x{cols} is valid in a {type.rows}x{type.cols} tile")
    return max(rows, 0), max(cols, 0)


def _memory_name(type: TileType) -> str:
    """The scales of the left and the right operand have a memory each, and their layouts tell which."""
    if type.space == "scaling" and type.is_fractal:
        return "left scale" if type.row_major else "right scale"
    return type.space


def _allocation(builder: Builder, type: TileType, address: list[int], rows: str, cols: str) -> list[int]:
    """Checks it, and returns the slots of its valid extents."""
    given = {axis: name for axis, name in (("rows", rows), ("cols", cols)) if name}
    check(Use(builder.kernel.arch, "alloc_tile", [type], scalars=builder.scalars(address), attributes=given))
    return [
        builder.use(rows, "index") if rows else builder.new_slot(type.rows),
        builder.use(cols, "index") if cols else builder.new_slot(type.cols),
    ]


@form("pto.alloc_tile", rf'(?:addr = NAME )?{_VALID_EXTENTS}(\{{pto.view_semantics = "subview"\}} )?: TYPE')
def _allocate(builder: Builder, address: str, rows: str, cols: str, is_subview: str, type_text: str) -> None:
    type = builder.tile_type(type_text)
    start = [builder.use(address, "i64")] if address else []
    extents = _allocation(builder, type, start, rows, cols)
    result, space, size = builder.result(type_text), _memory_name(type), type.size
    builder.allocated.add(result)
    if is_subview:
        builder.kernel.lowered_subviews.add(result)
    slots = [*start, *extents]
    constants = [builder.kernel.initial[slot] for slot in slots]

    def without_address(core: Core) -> None:
        """The assembler's planner would choose one. Any right choice acts like a memory of its own."""
        core.values[result] = core.tile_with_own_memory(type, valid_shape(type, *core.known(extents)))

    def anywhere(core: Core) -> None:
        first, valid_rows, valid_cols = core.known(slots)
        valid = valid_shape(type, valid_rows, valid_cols)
        core.values[result] = core.memory(space, first + size).tile(type, first, valid)

    made: dict[OnChipMemory, Tile] = {}

    def fixed(core: Core) -> None:
        memory = core.memory(space, constants[0] + size)
        if memory not in made:
            anywhere(core)
            made[memory] = core.values[result]
        core.values[result] = made[memory]

    if not address:
        builder.unplaced[result] = type
        builder.emit(without_address)
    else:
        builder.emit(anywhere if None in constants else fixed)


def check_subviews(builder: Builder) -> None:
    """After a kernel, since the assembler drops a subview that nothing uses."""
    for slot, place in builder.unaddressed.items():
        if place is not None and slot in builder.kernel.used:
            builder.place = place
            check(Use(builder.kernel.arch, "unaddressed_subview"))


def check_room(builder: Builder) -> None:
    """After a kernel: a tile without an address is live at least from its first instruction to its last."""
    kernel, live = builder.kernel, dict[int, TileType]()
    used = {at: builder.unplaced.keys() & each.slots for at, each in kernel.operations.items()}
    last_use = {slot: at for at, slots in used.items() for slot in slots}
    for at, slots in used.items():
        live |= {slot: builder.unplaced[slot] for slot in slots}
        live = {slot: type for slot, type in live.items() if last_use[slot] > at}
        builder.place = kernel.places[at]
        for space in sorted({live[slot].space for slot in slots & live.keys()}):
            check(Use(kernel.arch, "live_tiles", [type for type in live.values() if type.space == space]))


@form("pto.alloc_multi_tile", rf"{_VALID_EXTENTS}: {_SLOTS_TYPE}")
def _allocate_slots(builder: Builder, rows: str, cols: str, type_text: str) -> None:
    slot_type, count = read(_SLOTS, type_text)
    type = builder.tile_type(slot_type)
    extents, result = _allocation(builder, type, [], rows, cols), builder.result(type_text)

    def step(core: Core) -> None:
        valid = valid_shape(type, *core.known(extents))
        core.values[result] = [core.tile_with_own_memory(type, valid, slot) for slot in range(int(count))]

    builder.emit(step)


@form("pto.multi_tile_get", rf"NAME\[NAME\] : {_SLOTS_TYPE} -> TYPE")
def _get_slot(builder: Builder, name: str, index: str, source_type: str, type_text: str) -> None:
    if read(_SLOTS, source_type)[0] != type_text:
        raise Fault(FaultKind.TYPE, "a slot has the type that its buffer names")
    source, slots, result = builder.use(name, source_type), builder.indices(index), builder.result(type_text)
    builder.allocated.add(result)

    def step(core: Core) -> None:
        tiles, (number,) = core.values[source], core.known(slots)
        if not 0 <= number < len(tiles):
            raise Fault(FaultKind.OUT_OF_BOUNDS, f"slot {number} of {len(tiles)}")
        core.values[result] = tiles[number]

    builder.emit(step)


def _view_types(builder: Builder, source: str, result: str) -> tuple[TileType, TileType]:
    parent, view = builder.tile_type(source), builder.tile_type(result)
    if parent.space != view.space:
        raise Fault(FaultKind.TYPE, f"a view in {view.space} of a tile in {parent.space}")
    return parent, view


@form("pto.subview", r"NAME\[NAME, NAME\] sizes \[([^\[\]]*)\](?: valid \[NAME, NAME\])? : TYPE -> TYPE")
def _subview(builder: Builder, name: str, *operands: str) -> None:
    row, col, sizes, valid_rows, valid_cols, source_type, result_type = operands
    parent, type = _view_types(builder, source_type, result_type)
    if type.dtype != parent.dtype or sizes != f"{type.rows}, {type.cols}":
        raise Fault(FaultKind.TYPE, "a subview has the element type of its source, and the sizes that it names")
    source, slots = builder.use(name, source_type), builder.indices(f"{row} {col} {valid_rows} {valid_cols}")
    check(Use(builder.kernel.arch, "subview", [parent, type], scalars=builder.scalars(slots)))
    result = builder.result(result_type)
    if source in builder.unaddressed:
        builder.unaddressed[result] = builder.place
    # The assembler gives it its parent's shape, unless its own has the same strides (PTOResolveBufferSelect.cpp:179).
    parent = builder.resolved.get(source, parent)
    if (parent.cols != type.cols) if parent.row_major else (parent.rows != type.rows):
        builder.resolved[result] = replace(type, rows=parent.rows, cols=parent.cols)

    operands_in = itemgetter(source, *slots)
    made: dict[tuple[object, ...], Tile] = {}

    def step(core: Core) -> None:
        key = operands_in(core.values)
        if key not in made:
            if len(made) == _KEPT_SUBVIEWS:
                made.clear()
            down, across, *given = core.known(slots)
            made[key] = core.values[source].view(type, valid_shape(type, *(given or type.shape)), down, across)
        core.values[result] = made[key]

    builder.emit(step)


@form("pto.treshape", "NAME : TYPE -> TYPE")
def _reshape(builder: Builder, name: str, source_type: str, result_type: str) -> None:
    parent, type = _view_types(builder, source_type, result_type)
    source = builder.use(name, source_type)
    use, late = Use(builder.kernel.arch, "treshape", [parent, type]), None
    if source in builder.resolved:
        late = replace(use, tiles=[builder.resolved[source], type], subviews_resolved=True)
    check(use, late)
    result = builder.result(result_type)
    builder.unaddressed[result] = None
    if source in builder.allocated:
        builder.allocated.add(result)
    make = UnsizedTile if None in type.valid else Tile

    def step(core: Core) -> None:
        tile: Tile = core.values[source]
        core.values[result] = make(type, tile.storage, tile.start, valid_shape(type, *type.shape), type)

    builder.emit(step)


@form("pto.set_validshape", "NAME, NAME, NAME : TYPE")
def _set_valid_shape(builder: Builder, name: str, rows: str, cols: str, type_text: str) -> None:
    type = builder.tile_type(type_text)
    target, slots = builder.use(name, type_text), builder.indices(f"{rows} {cols}")
    origin = {"allocated": name} if target in builder.allocated else {}
    check(Use(builder.kernel.arch, "set_validshape", [type], scalars=builder.scalars(slots), attributes=origin))

    def step(core: Core) -> None:
        core.values[target] = core.values[target].view(type, _checked(type, *core.known(slots)))

    builder.emit(step)


@form("pto.get_validshape", "NAME : TYPE")
def _get_valid_shape(builder: Builder, name: str, type_text: str) -> None:
    if len(builder.results) != 2:
        raise Malformed(f"it has two results, not {len(builder.results)}")
    source = builder.use(name, type_text)
    rows, cols = (builder.define(result, "index") for result in builder.results)
    builder.results = ()

    def step(core: Core) -> None:
        core.values[rows], core.values[cols] = core.values[source].valid

    builder.emit(step)


@form("pto.tget_scale_addr", r"ins\(NAME : TYPE\) outs\(NAME : TYPE\)")
def _bind_scales(builder: Builder, name: str, type_text: str, scales: str, scales_type: str) -> None:
    """It moves the handle of an MX operand's scales to where the cube will look for them."""
    type = builder.tile_type(scales_type)
    check(Use(builder.kernel.arch, "tget_scale_addr", [builder.tile_type(type_text)], [type]))
    last_user = builder.last_user.get(builder.find(scales).slot)
    operand, target = builder.use(name, type_text), builder.use(scales, scales_type)

    def step(core: Core) -> None:
        tile: Tile | None = core.values[operand]
        if tile is None:
            raise Fault(FaultKind.SCOPE, f"{name} is defined only after its scales are moved")
        if isinstance(tile.storage, OnChipMemory):
            start = tile.start >> SCALE_ADDRESS_SHIFT
            memory = core.memory(_memory_name(type), start + type.size)
            core.values[target] = memory.tile(type, start, core.values[target].valid)

    # The assembler does it before the move that fills the scales (PTOA5NormalizeTMovPass.cpp:88).
    if last_user is not None and last_user.operation == "pto.tmov":
        builder.emit_before(last_user.position, step)
    else:
        builder.emit(step)
