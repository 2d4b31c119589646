"""The interpreter's tiles and tensors, and its rounding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]

_DTYPES: dict[str, Any] = {
    "fp32": np.float32,
    "fp16": np.float16,
    "bfloat16": ml_dtypes.bfloat16,
    "index": np.int64,
    "bool": np.bool_,
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}


class NoMeaning(Exception):
    """The interpreter cannot tell what the program computes. The argument says why."""


class InvalidProgram(NoMeaning):
    """The source itself goes wrong with these arguments."""


def dtype_of(pl_dtype: object) -> DType:
    if str(pl_dtype) not in _DTYPES:
        raise NoMeaning(f"it uses the type {pl_dtype}")
    dtype: DType = np.dtype(_DTYPES[str(pl_dtype)])
    return dtype


def is_float(dtype: DType) -> bool:
    return dtype.kind not in "iub"


def epsilon(dtype: DType) -> float:
    return float(ml_dtypes.finfo(dtype).eps)  # type: ignore[no-untyped-call]


def box(offsets: Sequence[int], extents: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(offset, offset + extent) for offset, extent in zip(offsets, extents, strict=True))


@dataclass(frozen=True)
class Value:
    """A tile or a tensor."""

    data: Array
    """Only the valid part."""
    shape: Shape
    in_memory: bool = False
    """It is a view of global memory, so a write to it shows in every other view. Anything else is a value."""
    is_slice: bool = False
    """The compiler may let it share memory with what it was cut from, so a write to it has no clear meaning."""

    @property
    def valid(self) -> Shape:
        return tuple(self.data.shape)


@dataclass(frozen=True)
class Mask:
    """The result of `tile.cmp`. Its bits are the target's own, so only `tile.sel` may use it."""

    bits: Array


class Arithmetic:
    """Rounds results, and makes up the values that a program leaves undefined.

    With a `sign` of 0 it rounds to nearest, and an undefined float is NaN. With 1 or -1 it first moves each inexact
    result by a few units in the last place, and undefined values are large. Two runs with one seed and opposite signs
    move every result both ways, so their outputs show how far a correct compiler's may be from the first run's.

    A compiler must round a cast to a narrow float as the source says. A golden may keep more bits, and `moves_casts`
    shows how far that takes it.
    """

    def __init__(self, seed: int = 0, sign: int = 0, moves_casts: bool = False) -> None:
        self.moves_casts = moves_casts
        self._random = np.random.default_rng(seed)
        self._sign = sign

    @property
    def is_moving(self) -> bool:
        return bool(self._sign)

    def round(self, exact: Array, dtype: DType, magnitude: Array | None = None) -> Array:
        """`magnitude` is the size of the terms, where the error of a result follows those and not the result."""
        if self._sign and is_float(dtype):
            if magnitude is None:
                magnitude = np.where(exact.astype(dtype) == exact, 0, np.abs(exact))
            exact = self.moved(exact, magnitude * epsilon(dtype))
        return np.asarray(exact.astype(dtype))

    def moved(self, exact: Array, unit: Array) -> Array:
        if not self._sign:
            return exact
        return np.asarray(np.where(np.isfinite(unit), exact + unit * self._draw(exact.shape), exact))

    def undefined(self, shape: Sequence[int], dtype: DType) -> Array:
        if not self._sign:
            return np.full(shape, np.nan if is_float(dtype) else 0, dtype)
        size = 10_000 if is_float(dtype) else 50
        return np.asarray((self._draw(shape) * size).astype(np.int64).astype(dtype))

    def take(self, value: Value, extents: Sequence[int]) -> Array:
        """Returns the first elements along each axis. Those outside the valid part are undefined."""
        common = box([0] * len(extents), [min(pair) for pair in zip(extents, value.valid, strict=True)])
        part = value.data[common]
        if part.shape == tuple(extents):
            return part
        whole = self.undefined(extents, value.data.dtype)
        whole[common] = part
        return whole

    def _draw(self, shape: Sequence[int]) -> Array:
        """It is between 1 and 2 in size, of either sign."""
        drawn = self._random.random(tuple(shape), np.float32) * 2 - 1
        return np.asarray(self._sign * (drawn + np.copysign(1, drawn)))


def wide(array: Array) -> Array:
    return array.astype(np.float64 if is_float(array.dtype) else np.int64)
