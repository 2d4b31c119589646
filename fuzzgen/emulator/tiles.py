"""Tiles: typed handles on on-chip addresses, in dense or fractal layout."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Malformed, Unsupported
from fuzzgen.emulator.memory import ScatteredWindow, Storage, Window
from fuzzgen.emulator.numeric import Array, DType, dtype_named

_TILE_TYPE = re.compile(
    r"!pto\.tile_buf<loc=(\w+), dtype=([\w!.]+), rows=(\d{1,9}), cols=(\d{1,9}), "
    r"v_row=(\?|\d{1,9}), v_col=(\?|\d{1,9}), blayout=(row|col)_major, "
    r"slayout=(none_box|row_major|col_major), fractal=(\d{1,9}), pad=([0-3])(?:, compact=\d)?>"
)
_FRACTAL_LINES = 16
_SIZE_LIMIT = 1 << 24

Shape = tuple[int, int]


def smaller(a: Shape, b: Shape) -> Shape:
    return min(a[0], b[0]), min(a[1], b[1])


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

    @property
    def size(self) -> int:
        return self.rows * self.cols * self.dtype.itemsize


@lru_cache(maxsize=1024)
def tile_type(text: str) -> TileType:
    match = _TILE_TYPE.fullmatch(text)
    if match is None:
        raise Malformed(f"not a tile type: {text[:200]}")
    space, dtype, rows, cols, valid_rows, valid_cols, outer, inner, fractal, pad = match.groups()
    valid = (None if valid_rows == "?" else int(valid_rows), None if valid_cols == "?" else int(valid_cols))
    parsed = TileType(
        space, dtype_named(dtype), int(rows), int(cols), valid, outer == "row", inner, int(fractal), int(pad)
    )
    if parsed.size > _SIZE_LIMIT:
        raise Unsupported(f"a tile of more than {_SIZE_LIMIT >> 20} MiB")
    return parsed


@lru_cache(maxsize=64)
def _fractal_positions(layout: TileType) -> Array:
    """For each element, how many elements after the tile's address it lies."""
    width = max(layout.fractal_bytes // (_FRACTAL_LINES * layout.dtype.itemsize), 1)
    inner_rows = layout.inner_layout == "row_major"
    box_rows, box_cols = (_FRACTAL_LINES, width) if inner_rows else (width, _FRACTAL_LINES)
    # A tile that is no whole number of fractals, such as the one row of a GEMV, is a single box that way.
    box_rows = layout.rows if layout.rows % box_rows else box_rows
    box_cols = layout.cols if layout.cols % box_cols else box_cols
    row, row_in_box = np.divmod(np.arange(layout.rows)[:, None], box_rows)
    col, col_in_box = np.divmod(np.arange(layout.cols), box_cols)
    box = row * (layout.cols // box_cols) + col if layout.row_major else col * (layout.rows // box_rows) + row
    inside = row_in_box * box_cols + col_in_box if inner_rows else col_in_box * box_rows + row_in_box
    return np.asarray(box * (box_rows * box_cols) + inside)


@dataclass(slots=True)
class Tile:
    """The part at (`row`, `col`) of a tile of type `layout` at `address`. Only a subview is not all of it."""

    type: TileType
    storage: Storage
    address: int
    valid: Shape
    layout: TileType
    row: int = 0
    col: int = 0
    _whole: Window | None = None

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def shape(self) -> Shape:
        """The physical extents, as far as they lie inside the tile that this is a part of."""
        return (
            max(min(self.type.rows, self.layout.rows - self.row), 0),
            max(min(self.type.cols, self.layout.cols - self.col), 0),
        )

    @property
    def start(self) -> int:
        """The address of the first element."""
        layout = self.layout
        if not (self.row or self.col):
            return self.address
        self.window((1, 1))
        if layout.inner_layout != "none_box":
            offset = int(_fractal_positions(layout)[self.row, self.col])
        elif layout.row_major:
            offset = self.row * layout.cols + self.col
        else:
            offset = self.col * layout.rows + self.row
        return self.address + offset * layout.dtype.itemsize

    def window(self, shape: Shape, row: int = 0, col: int = 0) -> Window:
        layout = self.layout
        whole = self._whole
        if whole is None:
            whole = self._whole = self._lay_out()
        rows, cols = shape
        row += self.row
        col += self.col
        if rows == layout.rows and cols == layout.cols and not (row or col):
            return whole
        if rows <= 0 or cols <= 0:
            return self.storage.window(0, layout.dtype, (max(rows, 0), max(cols, 0)), (0, 0))
        if row < 0 or col < 0 or row + rows > layout.rows or col + cols > layout.cols:
            raise Fault(
                FaultKind.OUT_OF_BOUNDS,
                f"{rows}x{cols} at [{row}, {col}] of a {layout.rows}x{layout.cols} tile",
            )
        return whole[row : row + rows, col : col + cols]

    def flat(self) -> Window:
        """The elements in address order from the first one to the end of the underlying tile."""
        start = self.start
        count = (self.address + self.layout.size - start) // self.dtype.itemsize
        return self.storage.window(start, self.dtype, (count,), (1,))

    def _lay_out(self) -> Window:
        layout = self.layout
        if layout.inner_layout == "none_box" or not layout.size:
            strides = (layout.cols, 1) if layout.row_major else (1, layout.rows)
            return self.storage.window(self.address, layout.dtype, (layout.rows, layout.cols), strides)
        flat = self.storage.window(self.address, layout.dtype, (layout.rows * layout.cols,), (1,))
        return ScatteredWindow(flat, _fractal_positions(layout))
