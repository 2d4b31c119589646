"""Windows on fractals reach the bytes that the ISA's layouts give."""

import itertools

import numpy as np
import pytest

from fuzzgen.emulator.tiles import tile_type, tile_with_own_memory
from tests.emulator import snippets

ROWS, COLS = 32, 48


def positions(outer, inner, size):
    """The place of each element, from nested loops over the fractals and inside each."""
    height, width = (16, 32 // size) if inner == "row_major" else (32 // size, 16)
    corners = list(itertools.product(range(0, ROWS, height), range(0, COLS, width)))
    cells = list(itertools.product(range(height), range(width)))
    if outer == "col":
        corners.sort(key=lambda corner: corner[::-1])
    if inner == "col_major":
        cells.sort(key=lambda cell: cell[::-1])
    places = np.zeros((ROWS, COLS), int)
    for place, ((top, left), (row, col)) in enumerate(itertools.product(corners, cells)):
        places[top + row, left + col] = place
    return places


@pytest.mark.parametrize("dtype", ["i16", "i32"])
@pytest.mark.parametrize(("outer", "inner"), list(itertools.product(["row", "col"], ["row_major", "col_major"])))
def test_any_rectangle_is_written_and_read_in_its_place_and_nowhere_else(outer, inner, dtype):
    type = tile_type(snippets.tile_type(ROWS, COLS, dtype, "mat", outer, inner))
    places, random = positions(outer, inner, type.dtype.itemsize), np.random.default_rng(1)
    rectangles = [(0, ROWS, 0, COLS), (16, ROWS, 16, 32)]
    for _ in range(30):
        rectangles.append((*sorted(random.choice(ROWS + 1, 2, False)), *sorted(random.choice(COLS + 1, 2, False))))
    for top, bottom, left, right in rectangles:
        tile = tile_with_own_memory(type, type.shape)
        values = random.integers(1, 1000, (bottom - top, right - left)).astype(type.dtype)
        window = tile.window(values.shape, top, left)
        window.put(values)
        expected = np.zeros(ROWS * COLS, type.dtype)
        expected[places[top:bottom, left:right]] = values
        np.testing.assert_array_equal(tile.flat.get(), expected)
        np.testing.assert_array_equal(window.get(), values)
        assert window.marks() is None
        marks = tile.flat.marks()
        np.testing.assert_array_equal(False if marks is None else marks > 0, expected == 0)
