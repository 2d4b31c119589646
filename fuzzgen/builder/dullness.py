"""Refuses values in which a wrong result would not show."""

from collections.abc import Sequence

import numpy as np

from fuzzgen.builder.refusals import require_telling
from fuzzgen.ops.bounds import nothing
from fuzzgen.ops.numbers import Bounded, Format
from fuzzgen.ops.record import Op

_FEW = 0.1
"""A share of a tile's elements. Cancellation leaves a few elements of any result with a wide relative bound."""


def require_tight_bound(result: Bounded, format: Format, looseness: float) -> None:
    value, error = result
    if error is not None:
        loose = np.count_nonzero(error > looseness * np.abs(value) + format.floor)
        require_telling(loose <= _FEW * value.size, "the bound is too wide to show a wrong result")


def require_a_change(op: Op, result: Bounded, operands: Sequence[Bounded]) -> None:
    value = result.value
    require_telling(value.flat[0] != value.flat[-1] or value.size == 1 or np.ptp(value), "the result is constant")
    exact = result.error is None or op.rounding is nothing
    for operand in operands:
        if operand.value.shape == value.shape:
            changed = value != operand.value if exact else np.abs(value - operand.value) > 8 * result.slack
            require_telling(np.count_nonzero(changed) > _FEW * value.size, "the op changes next to nothing")
