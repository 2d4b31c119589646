"""The record that defines an op."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Literal

import numpy as np

from fuzzgen.ir.limits import Form
from fuzzgen.ir.types import DType, Shape, require
from fuzzgen.ops.bounds import Function, Rounding, Spread, nothing
from fuzzgen.ops.numbers import FORMATS, Array, Bounded, Format

Category = Literal["basic", "function", "reduction", "broadcast", "implied", "precise", "arg", "bits"]
"""Features draw ops by category. Every case may use the basic ones of the elementwise forms."""


@dataclass(frozen=True)
class Domain:
    """What an operand must be, whatever its error, and the real ops that can make it so."""

    holds: Callable[[Bounded], object]
    repair: tuple[tuple[str, float | None], ...] = ()
    """Names of ops with their constants, applied in turn."""


# The margin keeps the result's bound near the operand's, and keeps reciprocals from overflowing.
POSITIVE = Domain(lambda x: (x.value - 8 * x.slack).min() > 1e-9, (("abs", None), ("adds", 1.0)))
NONZERO = Domain(lambda x: (np.abs(x.value) - 8 * x.slack).min() > 1e-9, POSITIVE.repair)


def within(limit: float) -> Domain:
    return Domain(lambda x: x.largest.max() <= limit, (("mins", limit / 2), ("maxs", -limit / 2)))


@dataclass(frozen=True)
class Site:
    """What an op's statement says besides its operands, with indices worked out."""

    shape: Shape
    """Of the result."""
    offsets: Shape
    format: Format


class Trait(Enum):
    """What sets some ops apart from the rest of their family."""

    RESTARTS = "It ignores its accumulator where its offset is 0"
    STAGED = "Its operands may be in the cube's own buffers"
    OF_A_ROW = "Its left operand is one row"
    MATRIX_FIRST = "It multiplies a matrix by a vector of one axis"
    VECTOR_FIRST = "It multiplies a vector of one axis by a matrix"
    COUNTS = "It gives consecutive numbers"
    ALONG_AN_AXIS = "It gathers along one axis"
    PARTIAL = "Where only one operand is valid, it copies that"
    REPEATS = "It takes only the shape of its first operand"


@dataclass(frozen=True)
class Op:
    name: str
    form: Form
    evaluate: Function
    """On float64 arrays: the tile operands and then the scalar."""
    torch: str
    """The same in PyTorch, with the placeholders of a spelling table."""
    spread: Spread
    rounding: Rounding = nothing
    domain: tuple[Domain | None, ...] = ()
    """For the operands in order."""
    category: Category = "basic"
    sited: bool = False
    """`evaluate` takes a `Site` first."""
    transposes: tuple[bool, bool] = (False, False)
    """Whether a matmul reads its left and its right operand transposed."""
    trait: Trait | None = None

    def apply(self, operands: Sequence[Bounded], dtype: DType, shape: Shape, offsets: Shape = ()) -> Bounded:
        """Returns the result with its bound. Raises `Invalid` outside the op's domain."""
        for domain, operand in zip(self.domain, operands, strict=False):
            require(domain is None or domain.holds(operand), "an operand is outside the op's domain")
        format = FORMATS[dtype]
        function = partial(self.evaluate, Site(shape, offsets, format)) if self.sited else self.evaluate
        value = function(*[each.value for each in operands])
        inherited = self._inherited_error(function, value, operands)
        own = self.rounding(Bounded(value, inherited), operands, format)
        result = Bounded(value, inherited).widened(own)
        require(result.largest.max() < format.limit, "a result is too large")
        return result

    def _inherited_error(self, function: Function, value: Array, operands: Sequence[Bounded]) -> Array | None:
        if all(each.error is None for each in operands):
            return None
        spread = self.spread(function, value, operands)
        if not np.count_nonzero(spread):
            return None
        if np.shape(spread) == value.shape:
            return np.asarray(spread)
        return np.broadcast_to(spread, value.shape)
