"""Tile types, and tiles: typed handles on on-chip addresses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NoReturn

import numpy as np

from fuzzgen.emulator.deferred import DeferredWrites, DeferringWindow
from fuzzgen.emulator.errors import Fault, FaultKind, Malformed, Unsupported
from fuzzgen.emulator.fractals import FractalWindow, Grid
from fuzzgen.emulator.memory import Storage, Window
from fuzzgen.emulator.numeric import DType, dtype_named

_TILE_TYPE = re.compile(r"!pto\.tile_buf<(\w+=[^,<>]+(?:, \w+=[^,<>]+)*)>")
_FIELDS = {
    "loc": re.compile(r"vec|mat|left|right|acc|bias|scaling"),
    "dtype": re.compile(r"[\w!.]+"),
    **dict.fromkeys(("rows", "cols"), re.compile(r"[0-9]{1,9}")),
    **dict.fromkeys(("v_row", "v_col"), re.compile(r"\?|[0-9]{1,9}")),
    "blayout": re.compile(r"row_major|col_major"),
    "slayout": re.compile(r"none_box|row_major|col_major"),
    "fractal": re.compile(r"[0-9]{1,9}"),
    "pad": re.compile(r"[0-3]"),
    "compact": re.compile(r"[01]"),
}
_SIZE_LIMIT = 1 << 24
# The ISA's names, by the order of the fractals and the order inside one.
_FORMATS = {
    (True, "none_box"): "ND",
    (False, "none_box"): "DN",
    (False, "row_major"): "NZ",
    (True, "col_major"): "ZN",
    (True, "row_major"): "ZZ",
    (False, "col_major"): "NN",
}

FRACTAL_LINES = 16
BLOCK_BYTES = 32
"""The unit in which vector memory is addressed and copied."""

Shape = tuple[int, int]


def smaller(a: Shape, b: Shape) -> Shape:
    return min(a[0], b[0]), min(a[1], b[1])


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@dataclass(frozen=True, eq=False)
class TileType:
    space: str
    dtype: DType
    rows: int
    cols: int
    valid: tuple[int | None, int | None]
    """None where the extent is only known at run time."""
    row_major: bool
    inner_layout: str
    fractal_bytes: int
    pad: int
    compact: bool
    """Its fractals lie as in a tile of its valid shape, for the instructions that look at this."""

    @cached_property
    def shape(self) -> Shape:
        return self.rows, self.cols

    @cached_property
    def size(self) -> int:
        return self.rows * self.cols * self.dtype.itemsize

    @cached_property
    def format(self) -> str:
        return _FORMATS[self.row_major, self.inner_layout]

    @cached_property
    def is_fractal(self) -> bool:
        return self.inner_layout != "none_box"

    @cached_property
    def block(self) -> int:
        """Returns the elements in one block of vector memory."""
        return BLOCK_BYTES // self.dtype.itemsize

    @cached_property
    def fractal(self) -> Shape:
        """Returns the rows and columns of one fractal."""
        run = max(self.fractal_bytes // (FRACTAL_LINES * self.dtype.itemsize), 1)
        return (FRACTAL_LINES, run) if self.inner_layout == "row_major" else (run, FRACTAL_LINES)

    @cached_property
    def grid(self) -> Grid:
        rows, cols = self.fractal
        # A tile that is no whole number of fractals, such as the one row of a GEMV, is a single fractal that way.
        rows = self.rows if self.rows % rows else rows
        cols = self.cols if self.cols % cols else cols
        size = rows * cols * self.dtype.itemsize
        down, right = (self.cols // cols * size, size) if self.row_major else (size, self.rows // rows * size)
        if self.inner_layout == "row_major":
            return Grid(rows, cols, down, right, lines_are_rows=True)
        return Grid(cols, rows, right, down, lines_are_rows=False)

    def offset(self, row: int, col: int) -> int:
        """Returns the bytes from the first element to the one at (`row`, `col`)."""
        if self.is_fractal:
            return self.grid.offset(row, col, self.dtype.itemsize)
        return (row * self.cols + col if self.row_major else col * self.rows + row) * self.dtype.itemsize


@lru_cache(maxsize=1024)
def tile_type(text: str, arch: str = "") -> TileType:
    """With `arch`, a Left tile gets that architecture's layout whatever its text says (PTOTypeDefs.cpp:174)."""
    match = _TILE_TYPE.fullmatch(text)
    if match is None:
        raise Malformed(f"not a tile type: {text[:200]}")
    fields = {"compact": "0"} | dict(field.split("=", 1) for field in match[1].split(", "))
    for name, value in fields.items():
        if name not in _FIELDS or not _FIELDS[name].fullmatch(value):
            raise Unsupported(f"a tile with {name[:80]}={value[:80]}")
    if len(fields) < len(_FIELDS):
        raise Malformed(f"not a tile type: {text[:200]}")
    space, dtype, rows, cols, valid_rows, valid_cols, outer, inner, fractal, pad, compact = map(
        fields.__getitem__, _FIELDS
    )
    parsed = TileType(
        space,
        dtype_named(dtype),
        int(rows),
        int(cols),
        valid=(None if valid_rows == "?" else int(valid_rows), None if valid_cols == "?" else int(valid_cols)),
        row_major=arch == "a2a3" if arch and space == "left" else outer == "row_major",
        inner_layout=inner,
        fractal_bytes=int(fractal),
        pad=int(pad),
        compact=compact == "1",
    )
    if parsed.size > _SIZE_LIMIT:
        raise Unsupported(f"a tile of more than {_SIZE_LIMIT >> 20} MiB")
    return parsed


class Tile:
    """The part at (`row`, `col`) of a tile of type `layout` at `address`. Only a subview is not all of it.

    A tile never changes. So it keeps the windows and views made from it, and a loop makes each only once.
    """

    def __init__(
        self, type: TileType, storage: Storage, address: int, valid: Shape, layout: TileType, row: int = 0, col: int = 0
    ) -> None:
        self.type = type
        self.dtype = type.dtype
        self.storage = storage
        self.address = address
        self.valid = valid
        self.layout = layout
        self.row = row
        self.col = col
        self._windows: dict[tuple[Shape, int, int], Window] = {}
        self._views: dict[tuple[TileType, Shape, int, int], Tile] = {}
        self._packed: dict[Shape, Tile] = {}
        self.remembered: dict[tuple[object, ...], Any] = {}
        """What instructions have worked out for it as their destination."""

    @cached_property
    def shape(self) -> Shape:
        """Returns the physical extents, as far as they lie inside the tile that this is a part of."""
        return (
            max(min(self.type.rows, self.layout.rows - self.row), 0),
            max(min(self.type.cols, self.layout.cols - self.col), 0),
        )

    @cached_property
    def start(self) -> int:
        """Returns the address of the first element."""
        if not (self.row or self.col):
            return self.address
        self._check_inside((1, 1), self.row, self.col)
        return self.address + self.layout.offset(self.row, self.col)

    @cached_property
    def region(self) -> Window:
        """Returns the valid elements."""
        return self.window(self.valid)

    @cached_property
    def flat(self) -> Window:
        """Returns the elements in address order, from the first one to the end of the underlying tile."""
        count = (self.address + self.layout.size - self.start) // self.dtype.itemsize
        return self.storage.window(self.start, self.dtype, (count,), (1,))

    def window(self, shape: Shape, row: int = 0, col: int = 0) -> Window:
        window = self._windows.get((shape, row, col))
        if window is None:
            window = self._windows[shape, row, col] = self._lay_out(shape, self.row + row, self.col + col)
        return window

    def view(self, type: TileType, valid: Shape, row: int = 0, col: int = 0) -> "Tile":
        """Returns a part of this tile, which keeps its strides."""
        key = (type, valid, row, col)
        if key not in self._views:
            self._views[key] = Tile(
                type, self.storage, self.address, valid, self.layout, self.row + row, self.col + col
            )
        return self._views[key]

    def packed(self, valid: Shape) -> "Tile":
        """Returns the smallest tile of whole fractals at this address that holds `valid`.

        The cube has no strides, so this is how it reads and writes its operands.
        """
        if valid not in self._packed:
            rows, cols = self.type.fractal
            type = replace(self.type, rows=round_up(valid[0], rows), cols=round_up(valid[1], cols))
            self._packed[valid] = Tile(type, self.storage, self.start, valid, type)
        return self._packed[valid]

    def compacted(self) -> "Tile":
        """This tile, as the instructions that follow `compact=` see it."""
        return self.packed(self.valid) if self.type.compact and self.type.is_fractal else self

    def _check_inside(self, shape: Shape, row: int, col: int) -> None:
        (rows, cols), layout = shape, self.layout
        if row < 0 or col < 0 or row + rows > layout.rows or col + cols > layout.cols:
            where = f"{rows}x{cols} at [{row}, {col}]"
            raise Fault(FaultKind.OUT_OF_BOUNDS, f"{where} of a {layout.rows}x{layout.cols} tile")

    def _lay_out(self, shape: Shape, row: int, col: int) -> Window:
        (rows, cols), layout = shape, self.layout
        if rows <= 0 or cols <= 0:
            return self.storage.window(0, layout.dtype, (max(rows, 0), max(cols, 0)), (0, 0))
        self._check_inside(shape, row, col)
        if self.start % BLOCK_BYTES:
            raise Fault(FaultKind.BROKEN_RULE, f"a tile at address {self.start}, which is no multiple of {BLOCK_BYTES}")
        if layout.is_fractal:
            lines = range(row, row + rows), range(col, col + cols)
            if isinstance(self.storage, CubeMemory):
                return DeferringWindow(
                    self.storage.deferred, self.storage, self.address, layout.dtype, layout.grid, *lines
                )
            return FractalWindow(self.storage, self.address, layout.dtype, layout.grid, *lines)
        strides = (layout.cols, 1) if layout.row_major else (1, layout.rows)
        return self.storage.window(self.address + layout.offset(row, col), layout.dtype, shape, strides)


class UnsizedTile(Tile):
    """A `treshape` whose type leaves the valid shape open. The device never sets it (PTOToEmitC.cpp:12605)."""

    def __init__(self, type: TileType, storage: Storage, address: int, valid: Shape, layout: TileType) -> None:
        super().__init__(type, storage, address, valid, layout)
        del self.valid

    def __getattr__(self, name: str) -> NoReturn:
        if name == "valid":
            raise Fault(FaultKind.BROKEN_RULE, "it needs the valid shape of a reshaped tile, which nothing has set")
        raise AttributeError(name)


class OnChipMemory(Storage):
    """One memory of a core. It serves kernel after kernel, with the tiles that they have made in it."""

    def __init__(self, space: str, size: int) -> None:
        # Marking all of it as unwritten at the start would touch more pages than a small kernel does.
        super().__init__(f"the {space} memory", np.zeros(size, np.uint8), written=True)
        self._reach = 0
        self._tiles: dict[tuple[TileType, int, Shape], Tile] = {}

    def tile(self, type: TileType, address: int, valid: Shape) -> Tile:
        key = (type, address, valid)
        if key not in self._tiles:
            end = address + type.size
            if end > self._reach:
                self.forget(self._reach, end)
                self._reach = end
            self._tiles[key] = Tile(type, self, address, valid, type)
        return self._tiles[key]

    def clear(self) -> None:
        """Leaves nothing of the last kernel's values for the next one."""
        self.forget(0, self._reach)


class CubeMemory(OnChipMemory):
    """A memory whose tiles are fractals, nearly always."""

    def __init__(self, space: str, size: int) -> None:
        super().__init__(space, size)
        self.deferred = DeferredWrites()

    def window(self, start: int, dtype: DType, shape: Sequence[int], strides: Sequence[int]) -> Window:
        """A plain window looks at the bytes themselves, now or later."""
        if 0 not in shape:
            self.deferred.stop()
        return super().window(start, dtype, shape, strides)

    def clear(self) -> None:
        self.deferred.values.clear()
        super().clear()


def tile_with_own_memory(type: TileType, valid: Shape) -> Tile:
    """Returns an unwritten tile that overlaps no other."""
    storage = Storage(f"a {type.rows}x{type.cols} tile", np.zeros(type.size, np.uint8), written=False)
    return Tile(type, storage, 0, valid, type)
