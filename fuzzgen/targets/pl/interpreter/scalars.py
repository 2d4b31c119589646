"""The operators on scalars."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from pypto import ir

from fuzzgen.targets.pl.interpreter.values import InvalidProgram, dtype_of, wide

BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **{name: getattr(operator, name.lower()) for name in ("Add", "Sub", "Mul", "FloorDiv", "Pow")},
    **{name: getattr(operator, name.lower()) for name in ("Eq", "Ne", "Lt", "Le", "Gt", "Ge")},
    "FloorMod": operator.mod,
    "FloatDiv": operator.truediv,
    "Min": min,
    "Max": max,
    "BitAnd": operator.and_,
    "BitOr": operator.or_,
    "BitXor": operator.xor,
    "BitShiftLeft": operator.lshift,
    "BitShiftRight": operator.rshift,
}
UNARY: dict[str, Callable[[Any], Any]] = {
    "Neg": operator.neg,
    "Abs": abs,
    "Not": operator.not_,
    "BitNot": operator.invert,
    "Cast": lambda value: value,
}


def as_scalar(value: Any, pl_dtype: object) -> Any:
    dtype = dtype_of(pl_dtype)
    if type(value) is int and dtype == np.int64:
        return value
    if isinstance(value, float) and not math.isfinite(value) and dtype.kind in "iu":
        raise InvalidProgram("it casts a value that is no number to an integer")
    return wide(np.asarray(value).astype(dtype)).item()


def extent_of(expression: Any, sizes: Mapping[str, int]) -> int:
    """Computes one extent of a parameter's shape from the sizes of the dynamic dimensions, which are given by name."""
    if isinstance(expression, ir.ConstInt):
        return int(expression.value)
    if isinstance(expression, ir.Var):
        return sizes[expression.name_hint]
    operands = extent_of(expression.left, sizes), extent_of(expression.right, sizes)
    return int(BINARY[type(expression).__name__](*operands))
