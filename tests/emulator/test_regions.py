"""The index of regions, against sets of byte positions."""

import numpy as np

from fuzzgen.emulator.regions import Region, RegionIndex


def random_region(rng):
    shape = tuple(rng.integers(1, 5, 2).tolist())
    strides = [(32, 4), (48, 4), (4, 32), (8, 4), (64, 4), (0, 4)][rng.integers(6)]
    picked = np.unique(rng.integers(0, shape[0] * shape[1], 2)).tobytes() if rng.random() < 0.2 else b""
    return Region(4 * int(rng.integers(64)), shape, strides, 4, picked)


def bytes_of(region):
    positions = np.frombuffer(region.picked, np.int64) if region.picked else range(np.prod(region.shape))
    cells = [divmod(int(position), region.shape[1]) for position in positions]
    starts = [region.start + row * region.strides[0] + col * region.strides[1] for row, col in cells]
    return {start + byte for start in starts for byte in range(4)}


def test_the_index_finds_exactly_the_regions_that_share_a_byte():
    rng = np.random.default_rng(0)
    index, added = RegionIndex(np.zeros(512, np.uint8)), []
    queries = [random_region(rng) for _ in range(40)]
    for _ in range(4):
        for region in [random_region(rng) for _ in range(10)]:
            index.add(region)
            added.append(region)
        for query in queries:
            assert index.overlapping(query) == [other for other in added if bytes_of(other) & bytes_of(query)]
