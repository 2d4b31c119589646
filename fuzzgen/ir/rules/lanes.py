"""The rules for regions that run on each vector lane."""

from dataclasses import replace

from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import LANES, Axis, Lanes
from fuzzgen.ir.rules.control import CheckBlock
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.shapes import resized
from fuzzgen.ir.types import Number, Shape, Space, Tile, require


def offsets_of_lane(axis: Axis | None, lane: Index, part: Shape) -> tuple[Index, ...]:
    """Returns where a lane's part of this shape lies in the whole tile."""
    return tuple(arith("*", lane, side) if position == axis else 0 for position, side in enumerate(part))


def enter_lanes(lanes: Lanes, scope: Scope) -> Scope:
    """Returns the scope of the body. Tiles get into it only as shards."""
    inner = scope.copy()
    inner.visible = {name for name in scope.visible if not isinstance(scope.types[name], Tile)}
    inner.owned.clear()
    inner.define(lanes.index, Number.INDEX)
    if lanes.is_automatic:
        inner.visible.remove(lanes.index)
    for shard in lanes.shards:
        inner.define(shard.name, _part_of(scope.tile(shard.value), lanes))
    return inner


def check_lanes(lanes: Lanes, scope: Scope, check_block: CheckBlock) -> None:
    inner = enter_lanes(lanes, scope)
    check_block(lanes.body, inner, None)
    for rejoin in lanes.rejoins:
        part = inner.tile(rejoin.value)
        require(part.space is Space.VECTOR and part.is_whole_matrix(), "the lanes join whole vector tiles")
        shape = part.shape if lanes.axis is None else resized(part.shape, lanes.axis, LANES * part.shape[lanes.axis])
        scope.define(rejoin.name, Tile(shape, part.dtype, space=Space.MATRIX))


def _part_of(whole: Tile, lanes: Lanes) -> Tile:
    is_sum = whole.space is Space.ACCUMULATOR and whole.dtype.size == 4
    require(is_sum and len(whole.shape) == 2, "only an accumulator is sharded")
    part = replace(whole, space=Space.VECTOR, marked=True)
    if lanes.axis is None:
        return part
    side = whole.shape[lanes.axis]
    require(all(isinstance(each, int) for each in whole.extent), "a shard's valid shape is constant")
    # The queue finds the second lane's part by that part's own extent, so it can be short by only one row.
    lacks_a_row = lanes.axis == 0 and whole.extent == (side - 1, whole.shape[1])
    require(whole.extent[lanes.axis] == side or lacks_a_row, "the lanes' parts differ by at most one row")
    shape, extent = resized(whole.shape, lanes.axis, side // LANES), list(whole.extent)
    extent[lanes.axis] = arith("-", side // LANES, lanes.index if lacks_a_row else 0)
    return replace(part, shape=shape, valid=None if tuple(extent) == shape else tuple(extent))
