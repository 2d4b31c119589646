"""The first values of a case's tensors, and the Python expressions that draw the same ones."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, get_args

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuzzgen.contracts import Contract, ContractError
from fuzzgen.ir.case import Fill, Tensor
from fuzzgen.ir.types import DType, Invalid, Shape, require
from fuzzgen.ops.numbers import FORMATS, Array

NUMPY_DTYPES: dict[DType, Any] = {
    DType.FP32: np.float32,
    DType.FP16: np.float16,
    DType.BF16: ml_dtypes.bfloat16,
    DType.INT32: np.int32,
    DType.INT16: np.int16,
    DType.INT8: np.int8,
    DType.INT64: np.int64,
    DType.FP8: ml_dtypes.float8_e4m3fn,
    DType.SCALE: ml_dtypes.float8_e8m0fnu,
}
INTEGER_POISON = {DType.INT8: -(2**7), DType.INT16: -(2**15), DType.INT32: -0x21524111, DType.INT64: -0x21524111}
"""What outputs start as: integers that no case computes. The last two are 0xDEADBEEF."""
CONTRACTS = {contract.__name__: contract for contract in get_args(Contract)}


class _Streams(threading.local):
    """One for each thread. Seeding a generator again is twenty times cheaper than making a new one."""

    def __init__(self) -> None:
        # NumPy has frozen this generator's stream, so a stored case draws the same values in every later version.
        self._stream = np.random.RandomState()

    def seeded(self, seed: int) -> np.random.RandomState:
        self._stream.seed(seed)
        return self._stream


_STREAMS = _Streams()


@dataclass(frozen=True)
class _Kind:
    draw: Callable[..., ArrayLike]
    source: str
    arity: int = 0


_SEEDED = "np.random.RandomState({seed})"
_KINDS = {
    "normal": _Kind(lambda stream, shape: stream.standard_normal(shape), _SEEDED + ".standard_normal({shape})"),
    "range": _Kind(lambda stream, shape: stream.random_sample(shape), _SEEDED + ".random_sample({shape})"),
    "positions": _Kind(lambda _, shape: np.indices(shape)[-1], "np.indices({shape})[-1]"),
    "halves": _Kind(lambda _, shape, count: np.full(shape, count / 2), "np.full({shape}, {0} / 2)", 1),
    "integers": _Kind(
        lambda stream, shape, low, high: stream.randint(low, high, shape), _SEEDED + ".randint({0}, {1}, {shape})", 2
    ),
}


def contract_fill(contract: Contract, seed: int) -> Fill:
    return Fill(type(contract).__name__, seed, tuple(getattr(contract, each.name) for each in fields(contract)))


def draw(tensor: Tensor) -> Array:
    """Returns the values as float64, already rounded to the tensor's dtype."""
    assert tensor.fill
    limit = min(FORMATS[tensor.dtype].limit, FORMATS[DType.INT32].limit)
    require(all(abs(each) < limit for each in tensor.fill.args), f"the first values of {tensor.name} are too large")
    values = _draw(tensor.fill, tensor.shape).astype(np.float32)
    require(np.abs(values).max() < limit, f"the first values of {tensor.name} are too large")
    return values.astype(NUMPY_DTYPES[tensor.dtype], copy=False).astype(np.float64)


def _draw(fill: Fill, shape: Shape) -> NDArray[Any]:
    require(fill.seed >= 0, "a seed is not negative")
    try:
        if fill.kind in CONTRACTS and fill.is_stacked:
            return np.stack([_draw(replace(fill, is_stacked=False), shape[1:])] * shape[0])
        if fill.kind in CONTRACTS:
            return np.asarray(CONTRACTS[fill.kind](*fill.args).draw(np.random.default_rng(fill.seed), shape))
        kind = _KINDS.get(fill.kind)
        if kind is None or len(fill.args) != kind.arity:
            raise Invalid(f"no such way to fill a tensor: {fill.kind!r:.40}")
        return np.asarray(kind.draw(_STREAMS.seeded(fill.seed), shape, *fill.args))
    except (ContractError, TypeError, ValueError) as error:
        raise Invalid(f"{fill.kind} cannot fill a tensor: {error}") from None


def source(tensor: Tensor) -> str:
    """Returns an expression for a NumPy array of the values before rounding. It needs nothing of fuzzgen."""
    fill = tensor.fill
    assert fill
    if fill.kind in CONTRACTS:
        return f"np.array({_draw(fill, tensor.shape).tolist()})"
    return _KINDS[fill.kind].source.format(*fill.args, seed=fill.seed, shape=tensor.shape)
