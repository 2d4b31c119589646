"""Contracts for tensors of indices: in range, distinct, and the maps of MoE routing."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fuzzgen.contracts.rules import INT32, Ints, Rule, Shape, forbid, require

DROPPED = -1


@dataclass(frozen=True)
class InRange(Rule):
    """Any values in [low, high)."""

    low: int
    high: int

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Ints:
        require(self.low < self.high, "the range is empty")
        return rng.integers(self.low, self.high, size=shape)

    def _check(self, values: Ints) -> None:
        forbid(values, (values < self.low) | (values >= self.high), f"outside [{self.low}, {self.high})")


@dataclass(frozen=True)
class Distinct(Rule):
    """Values in [0, limit), none twice in a row of the last axis."""

    limit: int

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Ints:
        width = _width(shape)
        require(width <= self.limit, f"a row needs {width} distinct values, and only {self.limit} exist")
        rows = math.prod(shape[:-1])
        return np.array([rng.choice(self.limit, width, replace=False) for _ in range(rows)])

    def _check(self, values: Ints) -> None:
        InRange(0, self.limit)._check(values)
        forbid(values, _repeats(np.atleast_1d(values)), "which came earlier in its row")


@dataclass(frozen=True)
class Permutation(Rule):
    """Each row of the last axis holds each of its own positions once."""

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Ints:
        return Distinct(_width(shape))._draw(rng, shape)

    def _check(self, values: Ints) -> None:
        Distinct(_width(values.shape))._check(values)


@dataclass(frozen=True)
class Injection(Rule):
    """-1 in exactly `dropped` places. The rest are in [0, limit) and distinct over the whole tensor."""

    limit: int
    dropped: int

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Ints:
        size = math.prod(shape)
        live = size - self.dropped
        require(0 <= live <= size, f"{self.dropped} of {size} entries cannot be dropped")
        require(live <= self.limit, f"{live} live entries need distinct values, and only {self.limit} exist")
        values = np.full(size, DROPPED)
        values[rng.permutation(size)[:live]] = rng.choice(self.limit, live, replace=False)
        return values

    def _check(self, values: Ints) -> None:
        flat = values.ravel()
        live = flat != DROPPED
        forbid(values, live & ((flat < 0) | (flat >= self.limit)), f"neither -1 nor in [0, {self.limit})")
        forbid(values, live & _repeats(flat), "which came earlier")
        forbid(values, np.cumsum(~live) > self.dropped, f"but only {self.dropped} may be dropped")
        found = np.count_nonzero(~live)
        require(bool(found == self.dropped), f"{found} entries are -1, not {self.dropped}")


@dataclass(frozen=True)
class ExpertSlots(Rule):
    """The map of finalize routing in modes 1 and 3. A live entry's expert is `value // capacity`."""

    experts: int
    capacity: int
    dropped: int

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Ints:
        return self._injection()._draw(rng, shape)

    def _check(self, values: Ints) -> None:
        self._injection()._check(values)

    def _injection(self) -> Injection:
        require(self.experts > 0 and self.capacity > 0, "experts and capacity must be positive")
        require(self.experts * self.capacity <= INT32.max, "experts * capacity does not fit 32 bits")
        return Injection(self.experts * self.capacity, self.dropped)


@dataclass(frozen=True)
class ExpertsOf(Rule):
    """The expert ids for the map that `ExpertSlots` draws from an equally seeded generator.

    In shape (R, K), id [i, k] belongs to entry `i*K + k` of the map, or to entry `k*R + i` if `transposed`.
    A dropped entry gets any valid id. `check` does not see the map, so it only tests that some map fits the ids.
    """

    experts: int
    capacity: int
    dropped: int
    transposed: int = 0

    def _draw(self, rng: np.random.Generator, shape: Shape) -> Ints:
        require(self.transposed in (0, 1), "transposed must be 0 or 1")
        require(not self.transposed or len(shape) == 2, "the transposed order needs a shape (R, K)")
        # The map comes first, so that it sees the same state of the generator as it does on its own.
        slots = ExpertSlots(self.experts, self.capacity, self.dropped)._draw(rng, shape)
        ids = np.where(slots == DROPPED, rng.integers(self.experts, size=slots.size), slots // self.capacity)
        if not self.transposed:
            return ids
        rows, top_k = shape
        return ids.reshape(top_k, rows).T

    def _check(self, values: Ints) -> None:
        """Without the map, all that can be checked is that some map fits these ids."""
        InRange(0, self.experts)._check(values)
        over_capacity = _equal_values_before(values.ravel()) >= self.capacity
        forbid(
            values,
            np.cumsum(over_capacity) > self.dropped,
            f"an expert whose {self.capacity} slots are taken, and only {self.dropped} may be dropped",
        )


def _width(shape: Shape) -> int:
    return shape[-1] if shape else 1


def _equal_values_before(flat: Ints) -> NDArray[np.int64]:
    """Says, for each element, how many earlier elements have the same value."""
    order = np.argsort(flat, kind="stable")
    in_order = flat[order]
    first_of_its_value = np.searchsorted(in_order, in_order)
    counts = np.empty(flat.size, np.int64)
    counts[order] = np.arange(flat.size) - first_of_its_value
    return counts


def _repeats(values: Ints) -> NDArray[np.bool_]:
    """Marks each element that equals an earlier one along the last axis."""
    order = np.argsort(values, axis=-1, kind="stable")
    ranked = np.take_along_axis(values, order, axis=-1)
    marks = np.zeros(values.shape, np.bool_)
    np.put_along_axis(marks, order[..., 1:], ranked[..., 1:] == ranked[..., :-1], axis=-1)
    return marks
