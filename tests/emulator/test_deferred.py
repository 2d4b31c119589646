"""A memory that defers its writes cannot be told from one that does not."""

import numpy as np
import pytest

from fuzzgen.emulator.tiles import CubeMemory, OnChipMemory, tile_type
from tests.emulator import snippets

NZ, ZN, ZZ = ("col", "row_major"), ("row", "col_major"), ("row", "row_major")
# Transposes of each other, other layouts and types at the same address, and tiles that overlap in part.
TILES = [
    (tile_type(snippets.tile_type(rows, cols, dtype, "mat", *layout)), address)
    for rows, cols, dtype, layout in [
        (32, 48, "i16", NZ),
        (48, 32, "i16", ZN),
        (32, 48, "i16", ZZ),
        (16, 16, "i16", NZ),
        (32, 48, "i32", NZ),
    ]
    for address in (0, 1024, 8192)
]


def same(first, second):
    for a, b in zip(first.read(), second.read(), strict=True):
        np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize("seed", range(8))
def test_any_reads_and_writes_give_the_same_values_and_marks(seed):
    random, memories = np.random.default_rng(seed), [CubeMemory("mat", 1 << 14), OnChipMemory("mat", 1 << 14)]
    for _ in range(150):
        type, address = TILES[random.integers(len(TILES))]
        (top, bottom), (left, right) = [
            (0, side) if random.random() < 0.7 else sorted(random.choice(side + 1, 2, False)) for side in type.shape
        ]
        shape = (bottom - top, right - left)
        windows = [memory.tile(type, address, type.shape).window(shape, top, left) for memory in memories]
        action = random.choice(["read", "write", "fill", "write with marks"], p=[0.5, 0.4, 0.05, 0.05])
        if action == "read":
            same(*windows)
            continue
        values = 7 if action == "fill" else random.integers(1, 1000, shape).astype(type.dtype)
        marks = random.integers(0, 3, shape, np.uint8) if action == "write with marks" else None
        for window in windows:
            window.put(values, marks)
        # The writer may use its array again.
        values *= 0
    same(*[memory.window(0, np.dtype("u1"), (1 << 14,), (1,)) for memory in memories])


def test_the_next_kernel_finds_no_value_that_was_deferred():
    (type, address), memory = TILES[0], CubeMemory("mat", 1 << 14)
    window = memory.tile(type, address, type.shape).region
    window.put(np.ones(type.shape, type.dtype))
    assert window.marks() is None and not memory.data.any()
    memory.clear()
    assert window.marks().all()
