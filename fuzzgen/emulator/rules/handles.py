"""Rules for the operations that make a tile or a view of a tensor."""

from fuzzgen.emulator.machine import CAPACITY_KIB
from fuzzgen.emulator.rules.table import Use, rule
from fuzzgen.emulator.tiles import BLOCK_BYTES, FRACTAL_LINES, TileType

_CUBE_ALIGNMENT = 512
_SCALE_FRACTAL_BYTES = 32


def _has_whole_blocks(tile: TileType) -> bool:
    return tile.is_fractal or (tile.cols if tile.row_major else tile.rows) % tile.block == 0


def _has_whole_fractals(tile: TileType) -> bool:
    if not tile.is_fractal:
        return True
    rows, cols = tile.fractal
    if tile.fractal_bytes == _SCALE_FRACTAL_BYTES:
        return tile.cols % 2 == 0
    any_rows = tile.space == "vec" or tile.rows == 1
    return (any_rows or tile.rows % rows == 0) and tile.cols % cols == 0


def _is_aligned(use: Use) -> bool:
    alignment = _CUBE_ALIGNMENT if use.dst.space in ("left", "right", "acc") else BLOCK_BYTES
    return all(address is None or (address >= 0 and address % alignment == 0) for _, address in use.scalars)


def _fit_their_memory(use: Use) -> bool:
    kibibytes = CAPACITY_KIB[use.arch].get(use.dst.space)
    return kibibytes is None or sum(tile.size for tile in use.tiles) <= kibibytes << 10


rule(
    "alloc_tile",
    "PTOPlanMemory.cpp:1129",
    "a tile may not be larger than its memory",
    lambda use: bool(use.scalars) or _fit_their_memory(use),
)
rule(
    "live_tiles",
    "PTOPlanMemory.cpp:1129",
    "the tiles that are live together must fit their memory",
    # The planner takes the bias memory for larger than it is.
    lambda use: use.dst.space == "bias" or _fit_their_memory(use),
)
rule("alloc_tile", "PTO.cpp:1746", "a tile may not be empty", lambda use: use.dst.size > 0)
rule(
    "alloc_tile tpop",
    "PTO.cpp:1746, common/pto_tile.hpp:1523",
    "each row of a row-major tile, or column of a column-major one, must be a multiple of 32 bytes",
    lambda use: _has_whole_blocks(use.dst),
)
rule(
    "alloc_tile", "PTO.cpp:1746", "a tile of fractals must be whole fractals", lambda use: _has_whole_fractals(use.dst)
)
rule(
    "alloc_tile",
    "PTO.cpp:3084",
    "an address must be aligned to 32 bytes, and to 512 in Left, Right and Acc",
    _is_aligned,
)
rule(
    "alloc_tile",
    "PTO.cpp:3117",
    "a valid extent must be given exactly where the type leaves it open",
    lambda use: [extent is None for extent in use.dst.valid] == [name in use.attributes for name in ("rows", "cols")],
)


def _configuration(tile: TileType) -> tuple[object, ...]:
    return tile.format, tile.fractal_bytes, tile.pad, tile.compact


def _covers_whole_fractals(use: Use) -> bool:
    if not use.src.is_fractal:
        return True
    (rows, cols), (row, col) = use.src.fractal, [scalar.constant or 0 for scalar in use.scalars[:2]]
    return not (row % rows or col % cols or use.dst.rows % rows or use.dst.cols % cols)


def _states_its_valid_shape(use: Use) -> bool:
    given = [scalar.constant for scalar in use.scalars[2:]]
    return list(use.dst.valid) == given if given else None not in use.dst.valid


rule(
    "subview",
    "PTO.cpp:13833",
    "a subview must keep the layout, pad value and compact mode of its source",
    lambda use: _configuration(use.src) == _configuration(use.dst),
)
rule(
    "subview set_validshape",
    "PTO.cpp:13833 and 11162",
    "an offset or a valid extent may not be negative",
    lambda use: all((scalar.constant or 0) >= 0 for scalar in use.scalars),
)
rule(
    "subview", "PTO.cpp:13833", "the type of a subview must state the valid shape that it gets", _states_its_valid_shape
)
rule("subview", "PTO.cpp:13833", "a subview of fractals must be whole fractals", _covers_whole_fractals)
rule(
    "unaddressed_subview",
    "PTOResolveBufferSelect.cpp:147",
    "its source may not be a reshape or come from a queue",
    lambda use: False,
)
rule("treshape", "PTO.cpp:11215", "it must keep the size in bytes", lambda use: use.src.size == use.dst.size)
rule(
    "treshape",
    "PTO.cpp:11215",
    "it cannot go between a plain tile and one of fractals",
    lambda use: use.src.is_fractal == use.dst.is_fractal,
)
rule(
    "set_validshape",
    "PTO.cpp:11162",
    "the type of the tile must leave its valid shape open",
    lambda use: None in use.dst.valid,
)
rule(
    "set_validshape",
    "PTO.cpp:11127",
    "the tile may not be a subview or come from a queue",
    lambda use: "allocated" in use.attributes,
)
rule(
    "partition_view",
    "PTO.cpp:2598",
    "a constant size must be positive",
    lambda use: all(extent is None or extent > 0 for extent in use.parts[0].shape),
)
rule(
    "partition_view",
    "PTO.cpp:2598",
    "a constant offset may not be negative",
    lambda use: all((scalar.constant or 0) >= 0 for scalar in use.scalars),
)


rule(
    "tprefetch_async",
    "PTO.cpp:3975",
    "it takes one row of a constant length",
    lambda use: use.parts[0].shape[-1] is not None and all(extent == 1 for extent in use.parts[0].shape[:-1]),
)


def _is_nz_only_if_taken_for_it(use: Use) -> bool:
    """The compiler writes the outer strides as products of the extents, which the assembler folds."""
    view, strides = use.parts[0], [scalar.constant for scalar in use.scalars]
    if view.layout not in ("nd", "dn", "nz") or len(strides) > 5 or None in (*view.shape, *strides[-2:]):
        return True
    *_, lines, length, last = (1, 1, *view.shape)
    is_taken = (lines, length, strides[-2:]) == (FRACTAL_LINES, BLOCK_BYTES // view.dtype.itemsize, [last, 1])
    return is_taken == (view.layout == "nz")


def _fits_its_strides(use: Use) -> bool:
    """The assembler works the layout out from the last two dimensions, if all the numbers are constants."""
    view, strides = use.parts[0], [scalar.constant for scalar in use.scalars]
    if view.layout not in ("nd", "dn") or len(strides) < 2 or None in (*view.shape, *strides):
        return True
    (rows, cols), (row_stride, col_stride) = view.shape[-2:], strides[-2:]
    fits_nd = (cols == 1 or col_stride == 1) and (rows == 1 or row_stride == cols)
    fits_dn = (rows == 1 or row_stride == 1) and (cols == 1 or col_stride == rows)
    return fits_dn if view.layout == "dn" else fits_nd or not fits_dn


rule(
    "make_tensor_view", "InferPTOLayout.cpp:155", "its layout must be the one that its strides give", _fits_its_strides
)
rule(
    "make_tensor_view",
    "InferPTOLayout.cpp:174",
    "a dense tensor of [..., 16, 32 bytes, n] is taken for NZ, and no other. Its layout must say the same",
    _is_nz_only_if_taken_for_it,
)
