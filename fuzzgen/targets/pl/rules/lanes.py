"""Which vector work pl can share between two lanes, by docs/en/dev/passes/20-lower_auto_vector_split.md."""

from collections.abc import Mapping

from fuzzgen.ir.case import Kernel
from fuzzgen.ir.index import variables
from fuzzgen.ir.limits import Family
from fuzzgen.ir.nodes import LANES, Apply, Axis, Block, Lanes, Load, Store, Write
from fuzzgen.ir.shapes import is_column
from fuzzgen.ir.types import Space, Tile, Type, require
from fuzzgen.ir.walk import defined_names, find, tensors_read, tensors_written, walk
from fuzzgen.ops import FORMS
from fuzzgen.ops.matrices import TO_THE_CUBE
from fuzzgen.targets.pl.rules.cube import tiles_in
from fuzzgen.targets.pl.writing.spelling import TILE

_ROW_BYTES = 32
_ELEMENT_BY_ELEMENT: tuple[Family, ...] = (
    "elementwise",
    "row_expand",
    "column_expand",
    "cast",
    "full",
    "alias",
    "move",
)
_ALONG_ONE_AXIS: dict[Family, Axis] = {"row_reduce": 1, "column_reduce": 0, "concat": 1}
_REDUCING: dict[Axis, Family] = {0: "column_reduce", 1: "row_reduce"}
_WINDOWS: tuple[Family, ...] = ("slice", "assemble")
_WITH_SCRATCH = frozenset(op for op, row in TILE.items() if "pl.create_tile" in row.text)
_WITH_NARROW_SCRATCH = frozenset(op for op in _WITH_SCRATCH if f"{_ROW_BYTES}], dtype=pl.UINT8" in TILE[op].text)
"""The compiler halves a scratch tile too, and half of such a row is not aligned."""


def lanes_can_share(kernel: Kernel, types: Mapping[str, Type]) -> None:
    regions = find(kernel.body, Lanes)
    if kernel.split is None and not regions:
        return
    require(tensors_read(kernel.body).isdisjoint(tensors_written(kernel.body)), "nothing orders the two lanes")
    families = {FORMS[node.op].family for node in find(kernel.body, Apply)}
    require("write" not in families, "both lanes would write the whole tensor")
    if kernel.split is not None:
        require(not regions, "a kernel has `pl.split` or regions, not both")
        _check_can_be_halved(kernel.body, kernel.split, types)
        return
    require(kernel.style in ("scope", "inline"), "a region stands in a scope")
    inside = {name for region in regions for name in defined_names((region,))}
    require(inside.issuperset(tiles_in(kernel.body, types, Space.VECTOR)), "all vector work stands in regions")
    for region in regions:
        require(not find(region.body, Lanes), "regions do not nest")
        tiles = [tile for name in defined_names(region.body) if isinstance(tile := types[name], Tile)]
        require(all(tile.space is Space.VECTOR for tile in tiles), "cube work stands outside regions")
        require(not find(region.body, Write), "the lanes' scalar writes may share a cache line")
        if region.axis is not None and region.is_automatic:
            _check_can_be_halved(region.body, region.axis, types)
        elif region.axis is not None:
            _check_is_halved(region, region.axis, types)


def _check_can_be_halved(block: Block, axis: Axis, types: Mapping[str, Type]) -> None:
    """No element of a result may depend on the other half."""
    tiles = tiles_in(block, types, Space.VECTOR)
    for tile in tiles.values():
        require(
            len(tile.shape) == 2 and (tile.shape[axis] % LANES == 0 or tile.shape[axis] == 1), "a tile has no halves"
        )
        contiguous = 0 if is_column(tile.shape) else 1
        half_bytes = tile.shape[axis] // LANES * tile.dtype.size
        require(axis != contiguous or half_bytes % _ROW_BYTES == 0, "the rows of a half are not aligned")
    require(not find(block, Write), "both lanes would write the scalar")
    for store in find(block, Store):
        require(store.value not in tiles or tiles[store.value].shape[axis] > 1, "both lanes would store the tile")
    for node in find(block, Apply):
        used = [tiles[name] for name in (node.name, *node.args) if name in tiles]
        require(not used or _keeps_halves_apart(node, used, axis), "an op reads across the lanes' halves")
    _check_tails_can_be_halved(block, axis, tiles)


def _keeps_halves_apart(node: Apply, tiles: list[Tile], axis: Axis) -> bool:
    family = FORMS[node.op].family
    if family in _WINDOWS:
        return len({tile.shape[axis] for tile in tiles}) == 1
    if family == "reshape":
        # The compiler follows the halves from a column into a row, but what may then be done with the row is open.
        return axis == 0 and len({tile.shape[0] for tile in tiles}) == 1
    if node.op in _WITH_NARROW_SCRATCH and axis == 1:
        return False
    return family in _ELEMENT_BY_ELEMENT or _ALONG_ONE_AXIS.get(family, axis) != axis


def _check_tails_can_be_halved(block: Block, axis: Axis, tiles: Mapping[str, Tile]) -> None:
    tails = [tile for tile in tiles.values() if tile.valid]
    require(all(isinstance(side, int) for tile in tails for side in tile.extent), "a split tail is constant")
    short = {(tile.shape[axis], tile.extent[axis]) for tile in tails if tile.extent[axis] != tile.shape[axis]}
    if short:
        require(axis == 0 and len(short) == 1, "only one tail of rows is split")
        require(all(tile.extent[1] == tile.shape[1] for tile in tails), "a split tail is short along one axis")
        require(all(tile.valid for tile in tiles.values()), "whole tiles are not split beside a tail")
        nodes = find(block, Apply)
        require(not any(node.op in TO_THE_CUBE for node in nodes), "a tail's halves are not joined")
        # The compiler shares out the valid rows evenly only if every vector tile comes from the cube.
        loads_a_tile = any(load.name in tiles for load in find(block, Load))
        has_other_source = loads_a_tile or any(node.op in _WITH_SCRATCH for node in nodes)
        side, rows = short.pop()
        require(rows == side - 1 or (not has_other_source and rows != 1), "the halves differ by more than a row")


def _check_is_halved(region: Lanes, axis: Axis, types: Mapping[str, Type]) -> None:
    """The compiler must be able to see that each op works on its own lane's half."""
    halves = {shard.name for shard in region.shards}
    shards_a_tail = any(isinstance(tile := types[name], Tile) and tile.valid for name in halves)
    for statement in walk(region.body):
        require(not shards_a_tail or isinstance(statement, Apply | Store), "a lane's tail only passes through ops")
        if isinstance(statement, Load):
            by_lane = any(region.index in variables(offset) for offset in statement.offsets)
            require(by_lane, "both lanes would load the same tile")
            halves.add(statement.name)
        elif isinstance(statement, Apply) and statement.args:
            family = FORMS[statement.op].family
            require(not halves.isdisjoint(statement.args), "an op does not work on a lane's half")
            require(statement.op != "sort_runs", "the positions for a sort are no lane's half")
            require(family != "transpose", "a transpose would swap the split axis")
            require(family != _REDUCING[axis], "a reduction runs along the split axis")
            require(not shards_a_tail or family in ("elementwise", "cast"), "a lane's tail only passes through ops")
            halves.add(statement.name)
