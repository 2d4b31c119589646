"""Number formats, and values that carry a bound on their error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fuzzgen.ir.types import DType

Array: TypeAlias = NDArray[np.float64]


class Bounded(NamedTuple):
    """Any correct implementation gives a value within `error` of `value`. Only the valid part is held."""

    value: Array
    error: Array | None = None
    """None means exact."""

    @property
    def slack(self) -> Array | float:
        return 0.0 if self.error is None else self.error

    @property
    def low(self) -> Array:
        return self.value if self.error is None else self.value - self.error

    @property
    def high(self) -> Array:
        return self.value if self.error is None else self.value + self.error

    @property
    def largest(self) -> Array:
        """Returns the greatest magnitude that each element may have."""
        return np.abs(self.value) if self.error is None else np.abs(self.value) + self.error

    def widened(self, more: Array | None) -> "Bounded":
        if more is None:
            return self
        return Bounded(self.value, more if self.error is None else self.error + more)


@dataclass(frozen=True)
class Format:
    fraction_bits: int
    min_exponent: int
    epsilon: float
    """No ulp is a larger share of its value."""
    floor: float
    """The absolute error of a result too small to be normal. FP32 and BF16 ones may be flushed to zero."""
    limit: float
    """Values stay below this: far from overflow, and for integers within what FP32 holds exactly."""
    looseness: float
    """A generated value's bound is at most this share of its typical size, or it would hide wrong results."""

    def ulp(self, values: Array) -> Array:
        # `frexp` gives zero the exponent of a half.
        exponent = np.frexp(np.maximum(np.abs(values), 2.0**self.min_exponent))[1] - 1
        return np.asarray(np.ldexp(1.0, exponent - self.fraction_bits))

    def round(self, values: Array, to_integer: Callable[[Array], Array] = np.rint) -> Array:
        step = self.ulp(values)
        return np.asarray(to_integer(values / step) * step)

    def holds(self, values: Array) -> bool:
        """Says whether every value is representable."""
        # Nearly every inexact tensor is told by two elements, at a fraction of the cost.
        ends = np.array([values.flat[0], values.flat[-1]])
        return bool((self.round(ends) == ends).all() and (self.round(values) == values).all())


def _integers(limit: float) -> Format:
    return Format(fraction_bits=52, min_exponent=52, epsilon=0.0, floor=0.0, limit=limit, looseness=0.0)


_FP32 = Format(23, -126, 2.0**-23, 2.0**-126, 1e15, 1e-4)
FORMATS = {
    DType.FP32: _FP32,
    DType.FP16: Format(10, -14, 2.0**-10, 2.0**-24, 3e4, 0.02),
    DType.FP8: Format(3, -6, 2.0**-3, 2.0**-9, 400, 0.0),
    DType.SCALE: Format(0, -127, 1.0, 0.0, 1e15, 0.0),
    DType.BF16: Format(7, -126, 2.0**-7, 2.0**-126, 1e15, 0.08),
    DType.INT8: _integers(2.0**7),
    DType.INT16: _integers(2.0**15),
    DType.INT32: _integers(2.0**23),
    DType.INT64: _integers(2.0**23),
    DType.PAIRS: _FP32,
    DType.MASK: _integers(2.0),
}
