"""Element types, and conversion between them in each rounding mode."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from fuzzgen.emulator.errors import Fault, FaultKind, Unsupported

Array = NDArray[Any]
DType = np.dtype[Any]
Number = int | float

BF16: DType = np.dtype(ml_dtypes.bfloat16)
FP8_E4M3: DType = np.dtype(ml_dtypes.float8_e4m3fn)
FP8_E5M2: DType = np.dtype(ml_dtypes.float8_e5m2)
FP8_E8M0: DType = np.dtype(ml_dtypes.float8_e8m0fnu)
FP4_PAIR: DType = np.dtype([("pair", "u1")])
"""Two E2M1 numbers in one byte, the first in the low bits."""
DTYPES: dict[str, DType] = {
    "f16": np.dtype("f2"),
    "bf16": BF16,
    "f32": np.dtype("f4"),
    "f64": np.dtype("f8"),
    "f8E4M3FN": FP8_E4M3,
    "f8E5M2": FP8_E5M2,
    "!pto.f8E8M0": FP8_E8M0,
    "!pto.f4E2M1x2": FP4_PAIR,
    "i1": np.dtype("i1"),
    "index": np.dtype("i8"),
    **{f"i{8 * size}": np.dtype(f"i{size}") for size in (1, 2, 4, 8)},
    **{f"ui{8 * size}": np.dtype(f"u{size}") for size in (1, 2, 4, 8)},
}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def dtype_named(name: str) -> DType:
    if name not in DTYPES:
        raise Unsupported(f"the element type {name}")
    return DTYPES[name]


def name_of(dtype: DType) -> str:
    """It is the inverse of `dtype_named`."""
    return _NAMES[dtype]


def is_integer(dtype: DType) -> bool:
    return dtype.kind in "iu"


def is_integer_of(dtype: DType, *sizes: int) -> bool:
    return is_integer(dtype) and dtype.itemsize in sizes


def wrap(value: int, bits: int, signed: bool = True) -> int:
    half = 1 << (bits - 1) if signed else 0
    return ((value + half) & ((1 << bits) - 1)) - half


def truncated_quotient(a: int, b: int) -> int:
    """It is integer division as C and MLIR do it."""
    if b == 0:
        raise Fault(FaultKind.BROKEN_RULE, "an integer is divided by zero")
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def fit(value: Number, dtype: DType) -> Number:
    """Returns a scalar after a C cast to `dtype`."""
    if is_integer(dtype):
        whole = int(value) if isinstance(value, int) or math.isfinite(value) else 0
        return wrap(whole, 8 * dtype.itemsize, dtype.kind == "i")
    return float(convert(np.float64(value), dtype))


def to_bits(value: Number, dtype: DType) -> int:
    return int.from_bytes(np.array(fit(value, dtype), dtype).tobytes(), "little")


def from_bits(bits: int, dtype: DType) -> Number:
    """Returns the scalar that the low bytes of `bits` hold."""
    return item(np.frombuffer(wrap(bits, 64, False).to_bytes(8, "little"), dtype, 1))


def item(values: Array) -> Number:
    value = values.flat[0]
    return int(value) if is_integer(values.dtype) else float(value)


def _half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.asarray(np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole))


def _to_odd(x: Array) -> Array:
    below = np.floor(x)
    return np.asarray(np.where((below != x) & (below % 2 == 0), below + 1, below))


ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "RINT": np.rint,
    "CAST_RINT": np.rint,
    "ROUND": _half_away,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "TRUNC": np.trunc,
    "ODD": _to_odd,
}


def widened(values: Array) -> Array:
    """Returns `values` as float64."""
    if values.dtype == BF16:
        # A bfloat16 is the upper half of a float32, and this is faster than the cast of ml_dtypes.
        values = np.left_shift(values.view(np.uint16), 16, dtype=np.uint32).view(np.float32)
    return values.astype(np.float64)


def convert(source: Array | np.float64, dtype: DType, mode: str = "RINT") -> Array:
    """Returns `source` as `dtype`, rounded once."""
    values = np.asarray(source)
    if values.dtype == dtype:
        return values
    if is_integer(dtype):
        return values.astype(dtype) if is_integer(values.dtype) else _to_integer(values, dtype, mode)
    if values.itemsize < dtype.itemsize:
        return values.astype(dtype)
    # ml_dtypes goes to its own types through float32, which would round a wider value twice.
    if mode == "RINT" and (dtype.type.__module__ == "numpy" or values.dtype == np.float32):
        return values.astype(dtype)
    return _to_float(widened(values), dtype, mode)


def _to_integer(values: Array, dtype: DType, mode: str) -> Array:
    whole = np.asarray(ROUNDINGS[mode](widened(values)))
    whole[np.isnan(whole)] = 0
    # The device saturates at 32 and 64 bits, and by default wraps from there into narrower types.
    wide = dtype if dtype.itemsize >= 4 else DTYPES["i32"]
    return np.asarray(whole.clip(*_float_limits(wide)).astype(wide).astype(dtype, copy=False))


@cache
def _float_limits(dtype: DType) -> tuple[float, float]:
    """Returns the lowest and highest floats that truncate to a value of an integer type."""
    limits = np.iinfo(dtype)
    return float(limits.min), math.nextafter(float(limits.max) + 1, 0)


def _to_float(values: Array, dtype: DType, mode: str) -> Array:
    info = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    exponent = np.maximum(np.frexp(values)[1] - 1, info.minexp)
    spacing = np.ldexp(1.0, exponent - info.nmant)
    rounded = ROUNDINGS[mode](values / spacing) * spacing
    # A mode that rounds towards zero stops at the largest finite number.
    low = -float(info.max) if mode in ("CEIL", "TRUNC", "ODD") else -np.inf
    high = float(info.max) if mode in ("FLOOR", "TRUNC", "ODD") else np.inf
    return np.where(np.isfinite(values), np.clip(rounded, low, high), values).astype(dtype)


def unpack_fp4(pairs: Array) -> Array:
    """Returns rows of `FP4_PAIR` as rows of twice as many numbers."""
    bits = pairs["pair"]
    codes = np.stack([bits & 15, bits >> 4], axis=-1).reshape(len(bits), 2 * bits.shape[1])
    return np.asarray(codes.view(ml_dtypes.float4_e2m1fn), np.float32)


def pack_fp4(values: Array, mode: str) -> Array:
    """It is the inverse of `unpack_fp4`. FP4 has no infinity, so large values become its largest."""
    codes = _to_float(widened(values), np.dtype(ml_dtypes.float4_e2m1fn), mode).view(np.uint8)
    return np.asarray(codes[:, ::2] | codes[:, 1::2] << 4).view(FP4_PAIR)
