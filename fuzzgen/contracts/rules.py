"""What all contracts share: int32 in and out, and errors that name the contract and the element."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuzzgen.errors import InputError

Ints = NDArray[np.integer[Any]]
Shape = tuple[int, ...]

INT32 = np.iinfo(np.int32)


class ContractError(InputError):
    """A contract cannot be met, or a tensor breaks it."""


class Broken(Exception):
    """Why a rule does not hold. `Rule` adds which contract it was."""


@dataclass(frozen=True)
class Rule(ABC):
    """The base of every contract. A subclass has int fields, `_draw` and `_check`."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, int | np.integer) or not INT32.min <= int(value) <= INT32.max:
                raise ContractError(f"{self!r}: {field.name} must be an integer that fits 32 bits")
            # The repr of a NumPy integer would need NumPy to be read back.
            object.__setattr__(self, field.name, int(value))

    def draw(self, rng: np.random.Generator, shape: Sequence[int]) -> NDArray[np.int32]:
        """Returns a tensor that keeps the contract. It depends on nothing but the state of `rng`."""
        try:
            require(all(extent >= 0 for extent in shape), "an extent is negative")
            return np.asarray(self._draw(rng, tuple(shape)), dtype=np.int32, order="C").reshape(shape)
        except Broken as reason:
            raise ContractError(f"{self!r} cannot be met for shape {list(shape)}: {reason}") from None

    def check(self, values: ArrayLike) -> None:
        """Raises `ContractError` at the first element that breaks the contract."""
        array = np.asarray(values)
        try:
            require(array.dtype.kind in "iu", f"the values are {array.dtype}, not integers")
            self._check(array)
        except Broken as reason:
            raise ContractError(f"{self!r} is broken: {reason}") from None

    @abstractmethod
    def _draw(self, rng: np.random.Generator, shape: Shape) -> Ints:
        """Returns the elements in row-major order, in any shape."""

    @abstractmethod
    def _check(self, values: Ints) -> None:
        """Raises `Broken`."""


def require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise Broken(otherwise)


def forbid(values: Ints, bad: ArrayLike, why: str) -> None:
    """Raises `Broken` for the first element that `bad` marks. `bad` is in row-major order, and may have any shape."""
    places = np.flatnonzero(bad)
    if places.size:
        index = [int(i) for i in np.unravel_index(places[0], values.shape)]
        raise Broken(f"element {index} is {values.flat[places[0]]}, {why}")
