"""Ops that take a whole tensor: lookups in a table, other ways to read a window, and writes of a whole tensor."""

import math

from fuzzgen.contracts import Injection, InRange, Permutation
from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Group, OpGenerator, feature_of_ops
from fuzzgen.generate.builder.grow import grow_a_little
from fuzzgen.generate.builder.values import fresh, one_of, overwritable, require_running_once
from fuzzgen.generate.features.control_flow.indices import below
from fuzzgen.generate.features.kernels.kernel_styles import TENSOR_LEVEL
from fuzzgen.generate.features.vector.merging import index_tile, mix_in, whole
from fuzzgen.ir.index import Index
from fuzzgen.ir.shapes import origin, resized
from fuzzgen.ir.types import FLOATS, DType, Shape, Space, Tile
from fuzzgen.ops.lookups import BEYOND

_ROW_LOOKUPS = [f"look_up_rows{each.suffix}" for each in BEYOND]
_ELEMENT_LOOKUPS = [f"look_up_elements{each.suffix}" for each in BEYOND]
_ON_AN_AXIS = [f"gather_on_axis_{axis}" for axis in range(3)]
_PAGED = ("paged_gather", "paged_gather_matrix", "paged_gather_transposed")
_FOR_THE_CUBE = ("look_up_matrix", "fetch_matrix_by_rows", "fetch_matrix_by_columns")
_READS = ("read_page", "read_clamped", "read_view", "read_uncached", "read_padded", "fetch_row")
_WRITES = ("broadcast_to_tensor", "scatter_to_tensor", "mark_in_tensor")


def _table(b: Builder, shape: Shape, dtype: DType) -> str:
    return whole(b, b.tensors.input(shape, dtype))


def _indices(b: Builder, shape: Shape, limit: int) -> str:
    return whole(b, b.tensors.indices(shape, InRange(0, limit)))


def _offset(b: Builder, room: int) -> Index:
    """It is from 0 to `room`."""
    return below(b, room + 1) if room and b.chance(0.4) else b.rng.randint(0, room)


def look_up(b: Builder, x: str) -> str:
    tile = b.tile(x)
    rows, columns = tile.shape
    op = one_of(b, [*_ROW_LOOKUPS, *_ELEMENT_LOOKUPS, *_ON_AN_AXIS], tile.dtype)
    if op in _ON_AN_AXIS:
        return mix_in(b, x, _gathered_on_an_axis(b, op, tile))
    table_rows = b.rng.randint(4, 24)
    entries, index_shape = (table_rows, (1, rows)) if op in _ROW_LOOKUPS else (table_rows * columns, tile.shape)
    stays_inside = op in (_ROW_LOOKUPS[0], _ELEMENT_LOOKUPS[0])
    index = index_tile(b, index_shape, InRange(0, entries if stays_inside else entries * 3 // 2))
    return mix_in(b, x, b.apply(op, _table(b, (table_rows, columns), tile.dtype), index))


def _gathered_on_an_axis(b: Builder, op: str, like: Tile) -> str:
    axis = _ON_AN_AXIS.index(op)
    shape = (b.rng.randint(2, 3), b.rng.choice((2, 4, 8)), b.rng.choice((8, 16)))
    length = b.rng.choice((8, 16, 24)) if axis == 2 else b.rng.randint(2, 5)
    table = _table(b, resized(shape, axis, length), like.dtype)
    return grow_a_little(b, b.apply(op, table, _indices(b, shape, length)))


def _rows_through_pages(b: Builder, op: str, shape: Shape, dtype: DType) -> str:
    count, width = shape
    pages, page_rows, first_column = b.rng.randint(2, 5), b.rng.choice((4, 8, 16)), b.rng.choice((0, 0, 32))
    leading = b.rng.choice(((), (1,)))
    pool = _table(b, (pages * page_rows, first_column + width), dtype)
    index = _indices(b, (*leading, count), pages * page_rows)
    page_table = whole(b, b.tensors.indices((*leading, pages), Permutation()))
    return b.apply(op, pool, index, page_table, shape=shape, offsets=(page_rows, first_column))


def gather_rows_on_chip(b: Builder, x: str) -> str:
    """It is for the vector unit, or as the right operand of a matmul."""
    tile = b.tile(x)
    op = one_of(b, [*_PAGED, *_FOR_THE_CUBE])
    if op == "paged_gather":
        return mix_in(b, x, _rows_through_pages(b, op, tile.shape, tile.dtype))
    rows, columns = (side if side % b.limits.fractal == 0 else b.limits.fractal for side in tile.shape)
    depth, dtype = b.rng.choice((16, 32)), b.rng.choice(sorted(FLOATS))
    is_turned = op in ("paged_gather_transposed", "fetch_matrix_by_columns")
    count, width = (columns, depth) if is_turned else (depth, columns)
    if op in _PAGED:
        right = _rows_through_pages(b, op, (count, width), dtype)
    else:
        table_rows = b.rng.randint(8, 40)
        right = b.apply(op, _table(b, (table_rows, width), dtype), _indices(b, (1, count), table_rows))
    product = b.apply("matmul", fresh(b, Tile((rows, depth), dtype, space=Space.MATRIX)), right)
    return mix_in(b, x, b.apply("to_vector", product))


def read_window(b: Builder, x: str) -> str:
    tile = b.tile(x)
    rows, columns = tile.shape
    op = one_of(b, _READS, tile.dtype)
    spare_rows = b.rng.randint(0, 4)
    if op == "fetch_row":
        table = _table(b, (spare_rows + 1, columns + 16), tile.dtype)
        offsets = (_offset(b, rows - 1), _offset(b, spare_rows), b.rng.choice((0, 16)))
        return b.apply(op, overwritable(b, x), table, offsets=offsets)
    if op == "read_padded":
        smaller = _table(b, (b.rng.randint(1, rows), min(columns, 32 // tile.dtype.size)), tile.dtype)
        return mix_in(b, x, b.apply(op, smaller, shape=tile.shape))
    if op == "read_uncached":
        tensor_shape: Shape = (rows + spare_rows, columns)
        corner: tuple[Index, ...] = (_offset(b, spare_rows), 0)
    elif op == "read_page":
        leading = [b.rng.randint(1, 3) for _ in range(b.rng.randint(1, 2))]
        tensor_shape = (*leading, rows + spare_rows, columns)
        corner = (*(_offset(b, side - 1) for side in leading), _offset(b, spare_rows), 0)
    elif op == "read_view":
        pages = b.rng.randint(2, 3)
        tensor_shape = b.rng.choice(((pages, rows, columns), (rows, pages * columns), (pages * rows * columns,)))
        corner = (_offset(b, (pages - 1) * rows), 0)
    else:
        tensor_shape = (rows + spare_rows, columns + 8)
        corner = (b.rng.randrange(rows + spare_rows), b.rng.choice((0, 8, columns)))
    window = b.apply(op, _table(b, tensor_shape, tile.dtype), shape=tile.shape, offsets=corner)
    return mix_in(b, x, grow_a_little(b, window))


def write_tensor(b: Builder, x: str) -> str:
    require_running_once(b)
    tile, op = b.tile(x), one_of(b, _WRITES)
    if op == "scatter_to_tensor":
        written = b.apply(op, x, index_tile(b, tile.shape, Injection(math.prod(tile.shape), 0)))
    elif op == "mark_in_tensor":
        rows, columns = b.rng.choice((4, 8)), b.rng.choice((8, 32))
        written = b.apply(op, _indices(b, (rows,), columns), shape=(rows, columns))
    else:
        shape = (b.rng.randint(2, 3), 8, b.rng.choice((32, 64)))
        source_shape = b.rng.choice([shape, *(resized(shape, axis, 1) for axis in range(3))])
        written = b.apply(op, _table(b, source_shape, tile.dtype), shape=shape)
    result = b.tile(written)
    b.store(written, b.tensors.output(result.shape, result.dtype), origin(result.shape))
    return x


TABLE_LOOKUPS = feature_of_ops(
    "table_lookups",
    Group.ROUTING,
    "Rows or elements of a tensor, gathered by one op",
    [*_ROW_LOOKUPS, *_ELEMENT_LOOKUPS, *_ON_AN_AXIS],
    (OpGenerator(look_up, weight=1.5, fits=Tile.is_whole_matrix),),
    likes=(TENSOR_LEVEL,),
)
PAGED_GATHER = feature_of_ops(
    "paged_gather",
    Group.ROUTING,
    "Rows gathered through a page table, or straight into an operand of a matmul",
    [*_PAGED, *_FOR_THE_CUBE],
    (OpGenerator(gather_rows_on_chip, fits=Tile.is_whole_matrix),),
    likes=(TENSOR_LEVEL,),
)
TENSOR_WINDOWS = feature_of_ops(
    "tensor_windows",
    Group.VIEWS,
    "A window that drops axes, overhangs its tensor, or lies in a view of it",
    _READS,
    (OpGenerator(read_window, fits=Tile.is_whole_matrix),),
)
TENSOR_WRITES = feature_of_ops(
    "tensor_writes",
    Group.ROUTING,
    "A whole tensor written by a broadcast, a scatter, or a fill and single writes",
    _WRITES,
    (OpGenerator(write_tensor, fits=Tile.is_whole_matrix),),
    likes=(TENSOR_LEVEL,),
).as_rare()
