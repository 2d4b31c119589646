"""Operations that make or change a handle on memory, and touch no data."""

from dataclasses import replace

from fuzzgen.emulator.errors import Fault, FaultKind, Malformed, Unsupported
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.numeric import dtype_named
from fuzzgen.emulator.pto.builder import Builder, Extent, attributes_in, form, pattern, read
from fuzzgen.emulator.tensors import Tensor
from fuzzgen.emulator.tiles import Shape, Tile, TileType, tile_type

_LIST = r"\[([^\[\]]*)\]"
POINTER = pattern(r"!pto\.ptr<([\w!.]+)>")
_VIEW, _PARTITION = (pattern(rf"!pto\.{kind}tensor_view<(?:[?\d]+x)+([\w!.]+)>") for kind in ("", "partition_"))


def valid_shape(type: TileType, rows: int, cols: int) -> Shape:
    """The extents that the type fixes, and otherwise the given ones. Below zero is as empty as zero."""
    fixed_rows, fixed_cols = type.valid
    rows, cols = rows if fixed_rows is None else fixed_rows, cols if fixed_cols is None else fixed_cols
    if rows > type.rows or cols > type.cols:
        raise Fault(FaultKind.OUT_OF_BOUNDS, f"{rows}x{cols} is valid in a {type.rows}x{type.cols} tile")
    return max(rows, 0), max(cols, 0)


@form("pto.alloc_tile", r"(?:addr = NAME )?(?:valid_row = NAME )?(?:valid_col = NAME )?: TYPE")
def _allocate(builder: Builder, address: str, rows: str, cols: str, type_text: str) -> None:
    if not address:
        raise Unsupported("a tile without an address, which the assembler's memory planner would choose")
    type = tile_type(type_text)
    slots = [
        builder.use(address, "i64"),
        builder.use(rows, "index") if rows else builder.new_slot(type.rows),
        builder.use(cols, "index") if cols else builder.new_slot(type.cols),
    ]
    result, space, size = builder.result(type_text), type.space, type.size

    def step(core: Core) -> None:
        start, valid_rows, valid_cols = core.known(slots)
        valid = valid_shape(type, valid_rows, valid_cols)
        core.values[result] = Tile(type, core.memory(space, start + size), start, valid, type)

    builder.emit(step)


def _view_type(source: str, result: str) -> TileType:
    parent, view = tile_type(source), tile_type(result)
    if parent.space != view.space:
        raise Fault(FaultKind.TYPE, f"a view in {view.space} of a tile in {parent.space}")
    return view


@form("pto.subview", rf"NAME\[NAME, NAME\] sizes {_LIST}(?: valid \[NAME, NAME\])? : TYPE -> TYPE")
def _subview(builder: Builder, name: str, *operands: str) -> None:
    row, col, _, valid_rows, valid_cols, source_type, result_type = operands
    type = _view_type(source_type, result_type)
    if type.dtype != tile_type(source_type).dtype:
        raise Fault(FaultKind.TYPE, "a subview has the element type of its source")
    source, slots = builder.use(name, source_type), builder.indices(f"{row} {col} {valid_rows} {valid_cols}")
    result = builder.result(result_type)

    def step(core: Core) -> None:
        parent: Tile = core.values[source]
        down, across, *given = core.known(slots)
        inherited = min(parent.valid[0] - down, type.rows), min(parent.valid[1] - across, type.cols)
        valid = valid_shape(type, *(given or inherited))
        core.values[result] = replace(parent, type=type, valid=valid, row=parent.row + down, col=parent.col + across)

    builder.emit(step)


@form("pto.treshape", "NAME : TYPE -> TYPE")
def _reshape(builder: Builder, name: str, source_type: str, result_type: str) -> None:
    type = _view_type(source_type, result_type)
    source, result = builder.use(name, source_type), builder.result(result_type)

    def step(core: Core) -> None:
        tile: Tile = core.values[source]
        core.memory(type.space, tile.start + type.size)
        core.values[result] = Tile(type, tile.storage, tile.start, valid_shape(type, type.rows, type.cols), type)

    builder.emit(step)


@form("pto.set_validshape", "NAME, NAME, NAME : TYPE")
def _set_valid_shape(builder: Builder, name: str, rows: str, cols: str, type_text: str) -> None:
    type = replace(tile_type(type_text), valid=(None, None))
    target, slots = builder.use(name, type_text), builder.indices(f"{rows} {cols}")

    def step(core: Core) -> None:
        core.values[target].valid = valid_shape(type, *core.known(slots))

    builder.emit(step)


@form("pto.make_tensor_view", rf"NAME, shape = {_LIST}, strides = {_LIST}(?: (\{{[^{{}}]*\}}))? ?: TYPE")
def _tensor_view(builder: Builder, name: str, shape: str, strides: str, attributes: str, type: str) -> None:
    layout = attributes_in(attributes).get("layout", "nd")
    if layout not in ("nd", "dn"):
        raise Unsupported(f"the tensor layout {layout}")
    (element,) = read(_VIEW, type)
    dtype_named(element)
    pointer = builder.use(name, f"!pto.ptr<{element}>")
    extents, steps = builder.indices(shape), builder.indices(strides)
    if not extents or len(extents) != len(steps):
        raise Malformed(f"{len(extents)} extents but {len(steps)} strides")
    builder.kernel.extents += [Extent(pointer, axis, slot) for axis, slot in enumerate(extents)]
    result = builder.result(type)

    def step(core: Core) -> None:
        core.values[result] = core.values[pointer].relaid(core.known(extents), core.known(steps))

    builder.emit(step)


@form("pto.partition_view", rf"NAME, offsets = {_LIST}, sizes = {_LIST} : TYPE -> TYPE")
def _partition(builder: Builder, name: str, offsets: str, sizes: str, source_type: str, type: str) -> None:
    if read(_VIEW, source_type) != read(_PARTITION, type):
        raise Fault(FaultKind.TYPE, "a partition has the element type of its tensor")
    source, starts, extents = builder.use(name, source_type), builder.indices(offsets), builder.indices(sizes)
    result = builder.result(type)

    def step(core: Core) -> None:
        view: Tensor = core.values[source]
        shape = [max(size, 0) for size in core.known(extents)]
        core.values[result] = view.part(core.known(starts), shape, folding=True)

    builder.emit(step)


@form("pto.addptr", r"NAME, NAME : <(\w+)> -> <\3>")
def _add_to_pointer(builder: Builder, name: str, offset: str, element: str) -> None:
    type = f"!pto.ptr<{element}>"
    source, slots, result = builder.use(name, type), builder.indices(offset), builder.result(type)

    def step(core: Core) -> None:
        core.values[result] = core.values[source].element(*core.known(slots))

    builder.emit(step)
