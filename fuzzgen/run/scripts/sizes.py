"""Chooses the sizes at which a program with dynamic dimensions is tried."""

import math
from collections.abc import Collection, Mapping, Sequence

_SMALLEST = 4
"""Drawn integers are from 0 to 3, and may be used as indices."""
_LARGEST_TILE = 1024
"""A larger divisor is no tile size."""
_WITHOUT_TILES = 32


def sizes_for(tile_sizes: Collection[int]) -> list[int]:
    """The first is a whole number of every tile. Then come a tail of one, a tile that is one short, and more tiles."""
    tiles = {size for size in tile_sizes if 1 < size <= _LARGEST_TILE} or {_WITHOUT_TILES}
    whole = math.lcm(*tiles)
    if whole > _LARGEST_TILE:
        whole = max(tiles)
    whole *= math.ceil(_SMALLEST / whole)
    sizes = [whole, 2 * whole + 1, whole - 1, min(tiles) - 1, 3 * whole]
    return [size for size in dict.fromkeys(sizes) if size >= _SMALLEST]


def trials(sizes: Mapping[str, Sequence[int]]) -> list[dict[str, int]]:
    """Every dimension has its first size in the first trial. Each later one changes one, so a failure points to it."""
    first = {name: choices[0] for name, choices in sizes.items()}
    return [first, *(first | {name: size} for name, choices in sizes.items() for size in choices[1:])]
