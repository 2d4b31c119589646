"""Contracts that split a total into parts: as counts, or as cumulative offsets."""

import math
from dataclasses import dataclass

import numpy as np

from fuzzgen.contracts.rules import Ints, Rule, Shape, forbid, require

# Below 1, a few parts take most of the total, as a few experts take most tokens in a real model.
CONCENTRATION = 0.5


@dataclass(frozen=True)
class Counts(Rule):
    """Positive values whose sum over the whole tensor is `total`. Draws are skewed."""

    total: int

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Ints:
        cells = math.prod(shape)
        require(cells > 0, "there is no cell to hold the total")
        require(cells <= self.total, f"{cells} positive counts sum to at least {cells}")
        return 1 + _split(rng, self.total - cells, cells)

    def _check(self, values: Ints) -> None:
        forbid(values, values <= 0, "not positive")
        # Summed as Python integers, because a sum that overflows could happen to equal the total.
        sums = np.cumsum(values, dtype=object)
        forbid(values, sums > self.total, f"which takes the sum past {self.total}")
        require(int(values.sum()) == self.total, f"the sum is {values.sum()}, not {self.total}")


@dataclass(frozen=True)
class Offsets(Rule):
    """Values that start at 0, never fall and end at `total`, in row-major order. A part may be empty."""

    total: int

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Ints:
        parts = self._parts(shape)
        require(self.total >= 0, "the total is negative")
        return np.concatenate([[0], np.cumsum(_split(rng, self.total, parts))])

    def _check(self, values: Ints) -> None:
        parts = self._parts(values.shape)
        flat = values.ravel()
        place = np.arange(flat.size)
        forbid(values, (place == 0) & (flat != 0), "but offsets start at 0")
        forbid(values, (place > 0) & (flat < np.roll(flat, 1)), "less than the offset before it")
        forbid(values, (place == parts) & (flat != self.total), f"but offsets end at {self.total}")

    @staticmethod
    def _parts(shape: Shape) -> int:
        require(math.prod(shape) >= 2, "a start and an end take two elements")
        return math.prod(shape) - 1


def _split(rng: np.random.Generator, total: int, parts: int) -> Ints:
    return rng.multinomial(total, rng.dirichlet(np.full(parts, CONCENTRATION)))
