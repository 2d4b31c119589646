"""Ops that take a whole tensor as a table, and bring some of its rows or elements on chip."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fuzzgen.ir.limits import Form, Takes
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.shapes import resized, transposed
from fuzzgen.ir.types import DType, Shape, Space, Tile, require
from fuzzgen.ops.bounds import Function, alike, steered
from fuzzgen.ops.indexed import positions
from fuzzgen.ops.numbers import Array, Bounded
from fuzzgen.ops.record import Op, Site, Trait
from fuzzgen.ops.views import window


def require_tensor(tile: Tile, *ranks: int) -> None:
    require(tile.is_a_tensor() and len(tile.shape) in ranks, "this op takes a whole tensor of another rank")


def _require_indices(tile: Tile, space: Space, *ranks: int) -> None:
    fits = tile.space is space and len(tile.shape) in ranks and tile.is_whole() and not tile.marked
    require(tile.dtype is DType.INT32 and fits, "this op takes other indices")


def _count_in_a_row(index: Tile) -> int:
    require(index.shape[:-1] in ((), (1,)), "the indices of rows lie in one row")
    return index.shape[-1]


# By a tile of indices, which may lie beyond the table


class _Beyond(NamedTuple):
    """What becomes of an index that is too large."""

    suffix: str
    inside: Callable[[Array, int], Array]
    torch: str
    gives_zeros: bool = False


_CLAMPED = "{tmp}_at.clamp(max=len({tmp}) - 1)"
BEYOND = (
    _Beyond("", lambda index, count: index, "{tmp}_at"),
    _Beyond("_clamped", lambda index, count: np.minimum(index, count - 1), _CLAMPED),
    _Beyond("_wrapped", lambda index, count: np.fmod(index, count), "{tmp}_at % len({tmp})"),
    _Beyond("_or_zero", lambda index, count: np.minimum(index, count - 1), _CLAMPED, gives_zeros=True),
)


def _rows_of_table(index_space: Space, space: Space, turned: bool = False) -> Form:
    def rule(_: Apply, tiles: Sequence[Tile]) -> Tile:
        table, index = tiles
        require_tensor(table, 2)
        _require_indices(index, index_space, 2)
        shape: Shape = (_count_in_a_row(index), table.shape[1])
        return Tile(transposed(shape) if turned else shape, table.dtype, space=space)

    return Form("lookup", 2, rule)


def _elements_of_table(_: Apply, tiles: Sequence[Tile]) -> Tile:
    table, index = tiles
    require_tensor(table, 1, 2)
    _require_indices(index, Space.VECTOR, 2)
    return Tile(index.shape, table.dtype)


def _lookup(name: str, form: Form, beyond: _Beyond, entries: Function, entries_torch: str) -> Op:
    """`entries` gives the table as a matrix with one entry in each row."""

    def evaluate(site: Site, table: Array, index: Array) -> Array:
        rows, wanted = entries(table), index.ravel()
        found = rows[positions(beyond.inside(wanted, len(rows)), len(rows))]
        if beyond.gives_zeros:
            found[wanted >= len(rows)] = 0
        return found.reshape(site.shape)

    found = f"{{tmp}}[{beyond.torch}]"
    if beyond.gives_zeros:
        found = f"({found} * ({{tmp}}_at < len({{tmp}}))[:, None])"
    text = f"{{tmp}}, {{tmp}}_at = {entries_torch}, {{y}}.long().flatten()\n{found}.reshape({{shape}})"
    return Op(name + beyond.suffix, form, evaluate, text, steered, sited=True)


def _lookups() -> Iterator[Op]:
    rows, elements = _rows_of_table(Space.VECTOR, Space.VECTOR), Form("lookup", 2, _elements_of_table)
    for beyond in BEYOND:
        yield _lookup("look_up_rows", rows, beyond, np.asarray, "{x}")
        yield _lookup("look_up_elements", elements, beyond, lambda table: table.reshape(-1, 1), "{x}.reshape(-1, 1)")
    for_the_cube = _lookup("look_up_matrix", _rows_of_table(Space.GLOBAL, Space.MATRIX), BEYOND[0], np.asarray, "{x}")
    yield for_the_cube
    yield _lookup("fetch_matrix_by_rows", for_the_cube.form, BEYOND[0], np.asarray, "{x}")
    yield Op(
        "fetch_matrix_by_columns",
        _rows_of_table(Space.GLOBAL, Space.MATRIX, turned=True),
        lambda table, index: table[positions(index.ravel(), len(table))].T,
        "{x}[{y}.long().flatten()].T",
        steered,
    )


# Through a table of pages


def _paged(name: str, space: Space, turned: bool = False) -> Op:
    """Its offsets are the rows of a page and the first column. Its shape is that of the rows before they are turned."""

    def rule(node: Apply, tiles: Sequence[Tile]) -> Tile:
        pool, index, pages = tiles
        require_tensor(pool, 2)
        for each in (index, pages):
            _require_indices(each, Space.GLOBAL, 1, 2)
            _count_in_a_row(each)
        require(len(node.shape) == 2 and node.shape[0] == index.shape[-1], "one row for each index")
        require(len(node.offsets) == 2 and all(isinstance(each, int) for each in node.offsets), "two constants")
        return Tile(transposed(node.shape) if turned else node.shape, pool.dtype, space=space)

    def evaluate(site: Site, pool: Array, index: Array, pages: Array) -> Array:
        page_rows, first_column = site.offsets
        require(page_rows > 0, "a page has rows")
        page, row = np.divmod(index.ravel(), page_rows)
        rows = pool[positions(pages.ravel()[positions(page, pages.size)] * page_rows + row, len(pool))]
        found = rows[window((0, first_column), transposed(site.shape) if turned else site.shape, rows.shape)]
        return found.T if turned else found

    def spread(function: Function, result: Array, operands: Sequence[Bounded]) -> Array:
        pool, index, pages = operands
        return alike(lambda error: function(error, index.value, pages.value), result, [pool])

    text = (
        "{tmp} = {y}.long().flatten()\n"
        "{tmp}_rows = {z}.long().flatten()[{tmp} // {offset[0]}] * {offset[0]} + {tmp} % {offset[0]}\n"
        "{x}[{tmp}_rows].narrow(1, {offset[1]}, {given_shape[1]})"
    )
    form = Form("lookup", 3, rule, Takes(shape=True, offsets=True))
    return Op(name, form, evaluate, f"{text}.T" if turned else text, spread, sited=True)


# Along one of three axes


def _along(axis: int) -> Op:
    def rule(_: Apply, tiles: Sequence[Tile]) -> Tile:
        table, index = tiles
        require_tensor(table, 3)
        _require_indices(index, Space.GLOBAL, 3)
        require(resized(index.shape, axis, 1) == resized(table.shape, axis, 1), "the index does not span the table")
        return Tile(index.shape, table.dtype)

    def evaluate(table: Array, index: Array) -> Array:
        return np.take_along_axis(table, positions(index, table.shape[axis]), axis)

    text = f"torch.gather({{x}}, {axis}, {{y}}.long())"
    return Op(f"gather_on_axis_{axis}", Form("lookup", 2, rule), evaluate, text, steered, trait=Trait.ALONG_AN_AXIS)


OPS = [
    *_lookups(),
    _paged("paged_gather", Space.VECTOR),
    _paged("paged_gather_matrix", Space.MATRIX),
    _paged("paged_gather_transposed", Space.MATRIX, turned=True),
    *map(_along, range(3)),
]
