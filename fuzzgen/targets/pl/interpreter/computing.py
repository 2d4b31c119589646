"""The ops that compute new values."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fuzzgen.targets.pl.interpreter.table import Call, op
from fuzzgen.targets.pl.interpreter.values import (
    Array,
    DType,
    InvalidProgram,
    Mask,
    NoMeaning,
    Value,
    box,
    epsilon,
    is_float,
    wide,
)

Formula = Callable[..., Any]
Operand = Value | int | float

_UNARY: dict[str, Formula] = {
    "abs": np.abs,
    "neg": np.negative,
    "not": np.invert,
    "relu": lambda x: np.maximum(x, 0),
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "recip": lambda x: 1 / x,
}
_BINARY: dict[str, Formula] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "fmod": np.fmod,
    "rem": np.remainder,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl": np.left_shift,
    "shr": np.right_shift,
}
_EXPANDING: dict[str, Formula] = {
    **{name: _BINARY[name] for name in ("add", "sub", "mul", "div")},
    "max": np.maximum,
    "min": np.minimum,
}
_REDUCING: dict[str, Formula] = {
    "sum": np.sum,
    "prod": np.prod,
    "max": np.max,
    "min": np.min,
    "argmax": np.argmax,
    "argmin": np.argmin,
}
_AXES = {"row": -1, "col": -2}
# In the order of `cmp_type`.
_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
# By the number of `mode`. 0 leaves the choice to the hardware, which rounds to nearest.
_TO_WHOLE: dict[int, Formula] = {
    0: np.rint,
    1: np.rint,
    2: lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    3: np.floor,
    4: np.ceil,
    5: np.trunc,
}
_BLOCK_BYTES = 32
_FP32_EPSILON = epsilon(np.dtype(np.float32))


def _beside(call: Call, first: Value, operand: Operand) -> Array:
    """Returns `operand` over the valid part of `first`. A number takes the type of `first`."""
    if not isinstance(operand, Value):
        return wide(np.asarray(operand).astype(first.data.dtype))
    shape = (1,) * (len(first.shape) - len(operand.shape)) + operand.shape
    if any(own not in (1, other) for own, other in zip(shape, first.shape, strict=True)):
        raise NoMeaning("the first operand of an op is broadcast")
    extents = [1 if own != other else valid for own, other, valid in zip(shape, first.shape, first.valid, strict=True)]
    return wide(call.arithmetic.take(operand, extents[-len(operand.shape) :]))


def _result(call: Call, like: Value, exact: Array, magnitude: Array | None = None) -> Value:
    if is_float(exact.dtype) and not is_float(call.dtype) and not np.isfinite(exact).all():
        raise InvalidProgram("it divides an integer by zero")
    return Value(call.arithmetic.round(exact, call.dtype, magnitude), like.shape)


def _unary(formula: Formula, call: Call, x: Value, _scratch: object = None, high_precision: bool = False) -> Value:
    return _result(call, x, formula(wide(x.data)))


def _binary(
    formula: Formula, call: Call, x: Value, y: Operand, _scratch: object = None, high_precision: bool = False
) -> Value:
    if (
        isinstance(y, Value)
        and len(x.shape) == len(y.shape)
        and x.shape != (shape := tuple(map(max, x.shape, y.shape)))
    ):
        valid = [y.valid[axis] if extent != shape[axis] else x.valid[axis] for axis, extent in enumerate(x.shape)]
        x = Value(np.broadcast_to(x.data, valid), shape)
    return _result(call, x, formula(wide(x.data), _beside(call, x, y)))


def _expanding(formula: Formula, axis: int, call: Call, x: Value, vector: Value, _scratch: object = None) -> Value:
    if axis == -1 and vector.shape[-1] * vector.data.itemsize == _BLOCK_BYTES:
        # Each row of such a vector is one block, which is repeated along the row.
        block = call.arithmetic.take(vector, (x.valid[0], vector.shape[-1]))
        vector = Value(block[:, np.arange(x.valid[-1]) % vector.shape[-1]], x.shape)
    elif vector.shape[axis] != 1:
        raise NoMeaning("the vector of an expand op has several values for each line")
    return _binary(formula, call, x, vector)


def _partial(formula: Formula, call: Call, x: Value, y: Value) -> Value:
    """Where only `x` is valid, the result is `x`."""
    exact, both = wide(x.data), box([0] * len(y.valid), y.valid)
    exact[both] = formula(exact[both], wide(y.data))
    return _result(call, x, exact)


def _exp_of_difference(axis: int, call: Call, x: Value, vector: Value) -> Value:
    return _unary(np.exp, call, _expanding(np.subtract, axis, call, x, vector))


def _expand(axis: int, call: Call, target: Value, vector: Value) -> Value:
    return _expanding(lambda x, y: np.broadcast_to(y, x.shape), axis, call, target, vector)


def _reduce(name: str, axis: int, call: Call, x: Value, _scratch: object = None) -> Value:
    values, shape = wide(x.data), list(x.shape)
    shape[axis] = 1
    if not values.size:
        raise NoMeaning("it reduces a tile with no valid element")
    exact, magnitude = _REDUCING[name](values, axis=axis, keepdims=True), None
    if name == "sum":
        magnitude = np.abs(values).sum(axis=axis, keepdims=True)
    elif name == "prod":
        magnitude = np.abs(exact) * values.shape[axis]
    return Value(call.arithmetic.round(exact, call.dtype, magnitude), tuple(shape))


for _name, _formula in _UNARY.items():
    op(_name)(partial(_unary, _formula))
for _name, _formula in _BINARY.items():
    op(f"{_name} {_name}s")(partial(_binary, _formula))
for _line, _axis in _AXES.items():
    op(f"{_line}_expand")(partial(_expand, _axis))
    op(f"{_line}_expand_expdif")(partial(_exp_of_difference, _axis))
    for _name, _formula in _EXPANDING.items():
        op(f"{_line}_expand_{_name}")(partial(_expanding, _formula, _axis))
    for _name in _REDUCING:
        op(f"{_line}_{_name}")(partial(_reduce, _name, _axis))
for _name in ("add", "mul", "max", "min"):
    op(f"part_{_name}")(partial(_partial, _EXPANDING[_name]))
op("tile.lrelu tile.prelu")(partial(_binary, lambda x, slope: np.where(x > 0, x, x * slope)))


def _periodic(formula: Formula, call: Call, x: Value) -> Value:
    """The compiler writes a polynomial, whose error follows the argument."""
    values = wide(x.data)
    return _result(call, x, formula(values), 4 * (1 + np.abs(values)))


op("sin")(partial(_periodic, np.sin))
op("cos")(partial(_periodic, np.cos))


def _spacing(values: Array, dtype: DType) -> Array:
    """Returns the distance between the two numbers of `dtype` next to each value."""
    spacing = np.ldexp(epsilon(dtype), np.frexp(values)[1] - 1)
    return np.asarray(spacing.clip(min=2.0**-24 if dtype == np.float16 else 0))


@op("cast")
def _cast(call: Call, x: Value, target_type: object, mode: int) -> Value:
    values, dtype = wide(x.data), call.dtype
    if mode not in _TO_WHOLE:
        raise NoMeaning("a cast rounds to odd")
    if is_float(dtype):
        values = values.astype(np.float64)
        # The compiler may cast in two steps, or while it stores. Either can change the result next to a tie.
        unit = _spacing(values, dtype) / 2 if call.arithmetic.moves_casts else np.abs(values) * _FP32_EPSILON
        values = call.arithmetic.moved(values, np.where(values.astype(dtype) == values, 0, unit))
        spacing = _spacing(values, dtype)
        return Value((_TO_WHOLE[mode](values / spacing) * spacing).astype(dtype), x.shape)
    whole, limits = _TO_WHOLE[mode](values) if is_float(values.dtype) else values, np.iinfo(dtype)
    # Whether a value out of range saturates or wraps depends on the types and the back end.
    fits = (whole >= limits.min) & (whole <= limits.max)
    return Value(np.where(fits, whole, call.arithmetic.undefined(whole.shape, dtype)).astype(dtype), x.shape)


@op("tile.cmp tile.cmps")
def _compare_tiles(call: Call, x: Value, y: Operand, cmp_type: int) -> Mask:
    return Mask(_COMPARISONS[cmp_type](wide(x.data), _beside(call, x, y)))


@op("tensor.cmp")
def _compare_tensors(call: Call, x: Value, y: Operand, cmp_type: int) -> Value:
    return Value(_compare_tiles(call, x, y, cmp_type).bits.astype(call.dtype), x.shape)


@op("tile.sel")
def _select(call: Call, mask: Mask | Value, yes: Value, no: Operand, _scratch: object) -> Value:
    if isinstance(mask, Value):
        packed = np.ascontiguousarray(mask.data).view(np.uint8)
        mask = Mask(np.unpackbits(packed, axis=-1, bitorder="little")[box((0, 0), yes.valid)])
    if mask.bits.shape != yes.valid:
        raise NoMeaning("a mask does not come from a comparison of the same valid shape")
    return _result(call, yes, np.where(mask.bits, wide(yes.data), _beside(call, yes, no)))


@op("tile.sels")
def _select_scalar(call: Call, mask: Mask, yes: Value, scratch: object, no: float) -> Any:
    return _select(call, mask, yes, no, scratch)


def _turned(value: Value, turn: bool) -> Value:
    *batch, rows, cols = value.shape
    return Value(np.swapaxes(value.data, -1, -2), (*batch, cols, rows)) if turn else value


def _product(call: Call, left: Value, right: Value, start: Value | None) -> Value:
    a = left.data.astype(np.float64)
    b = call.arithmetic.take(right, (*right.valid[:-2], left.valid[-1], right.valid[-1])).astype(np.float64)
    exact, magnitude = a @ b, np.abs(a) @ np.abs(b) if call.arithmetic.is_moving else None
    if start is not None:
        first = _beside(call, Value(exact, call.shape), start)
        exact, magnitude = exact + first, None if magnitude is None else magnitude + np.abs(first)
    if not is_float(left.data.dtype):
        return Value(exact.astype(call.dtype), call.shape)
    # The accumulator is FP32, whatever type the result is given.
    return Value(call.arithmetic.round(exact, np.dtype(np.float32), magnitude).astype(call.dtype), call.shape)


@op("matmul tile.batch_matmul tile.matmul_bias tile.gemv tile.gemv_bias")
def _matmul(
    call: Call,
    left: Value,
    right: Value,
    bias: Value | None = None,
    a_trans: bool = False,
    b_trans: bool = False,
    c_matrix_nz: bool = False,
    out_dtype: object = None,
    acc_phase: object = None,
) -> Value:
    if c_matrix_nz:
        raise NoMeaning("a product is stored in NZ layout")
    return _product(call, _turned(left, a_trans), _turned(right, b_trans), bias)


@op("matmul_acc tile.batch_matmul_acc tile.gemv_acc")
def _matmul_acc(
    call: Call,
    total: Value,
    left: Value,
    right: Value,
    starts_anew: bool = False,
    a_trans: bool = False,
    b_trans: bool = False,
    acc_phase: object = None,
) -> Value:
    if total.is_slice:
        raise NoMeaning("it accumulates into a slice of a tile")
    return _product(call, _turned(left, a_trans), _turned(right, b_trans), None if starts_anew else total)
