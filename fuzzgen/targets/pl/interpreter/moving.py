"""The ops that make, view, load and store values."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzgen.targets.pl.interpreter.table import Call, op
from fuzzgen.targets.pl.interpreter.values import InvalidProgram, NoMeaning, Shape, Value, box, is_float, wide

Extents = Sequence[int]


def _check_inside(what: str, offsets: Extents, extents: Extents, shape: Shape) -> None:
    for offset, extent, size in zip(offsets, extents, shape, strict=True):
        if all(extents) and not 0 <= offset <= size - extent:
            raise InvalidProgram(f"it {what} {list(extents)} at {list(offsets)} of {list(shape)}")


@op("tile.create tensor.create tensor.create_l1")
def _create(
    call: Call,
    shape: Extents,
    dtype: object,
    layout: object = "ND",
    init_value: float | None = None,
    manual_dep: bool = False,
    target_memory: object = None,
    transpose: bool = False,
) -> Value:
    if not str(layout).endswith("ND"):
        raise NoMeaning(f"it creates a tensor of layout {layout}")
    if init_value is None:
        return Value(call.arithmetic.undefined(shape, call.dtype), tuple(shape), in_memory=not call.in_kernel)
    return Value(np.full(shape, init_value).astype(call.dtype), tuple(shape), in_memory=not call.in_kernel)


@op("full")
def _full(call: Call, shape: Extents, value: float, dtype: object) -> Value:
    return Value(np.full(shape, value).astype(call.dtype), tuple(shape))


@op("expands")
def _fill(call: Call, x: Value, value: float) -> Value:
    return Value(np.full(x.valid, value).astype(call.dtype), x.shape)


@op("ci")
def _arange(call: Call, start: int, shape: Extents, dtype: object, descending: bool) -> Value:
    steps = np.arange(shape[-1]).reshape(shape)
    return Value((start - steps if descending else start + steps).astype(call.dtype), tuple(shape))


@op("tile.tri")
def _triangle(call: Call, diagonal: int, shape: Extents, valid: Extents = (), *, dtype: object, upper: bool) -> Value:
    rows, cols = np.indices(valid or shape)
    return Value((cols >= rows + diagonal if upper else cols <= rows + diagonal).astype(call.dtype), tuple(shape))


def _window(source: Value, shape: Extents, offsets: Extents, valid: Extents, clamp: bool) -> tuple[slice, ...]:
    extents = [max(extent, 0) for extent in valid or shape]
    if not clamp or min(offsets) < 0:
        _check_inside("reads", offsets, extents, source.shape)
    if any(extent > size for extent, size in zip(extents, shape, strict=True)):
        raise InvalidProgram(f"{extents} is valid in a tile of {list(shape)}")
    return box(offsets, extents)


@op("tile.load")
def _load(
    call: Call,
    source: Value,
    offsets: Extents,
    shape: Extents,
    valid: Extents = (),
    target_memory: object = None,
    clamp: bool = False,
) -> Value:
    return Value(call.load(source, _window(source, shape, offsets, valid, clamp)).copy(), tuple(shape))


@op("slice")
def _slice(
    call: Call,
    source: Value,
    shape: Extents,
    offsets: Extents,
    valid: Extents = (),
    dropped: Extents = (),
    clamp: bool = False,
) -> Value:
    # The orchestration cuts a view to its tensor. A kernel loads it.
    is_view = not call.in_kernel
    window = _window(source, shape, offsets, valid, clamp or is_view)
    data = source.data[window] if is_view else call.load(source, window)
    kept = [axis for axis in range(len(shape)) if axis not in dropped]
    data, shape = data.squeeze(tuple(dropped)), [shape[axis] for axis in kept]
    # A tile has at least two dimensions.
    while len(shape) < len(call.type.shape):
        data, shape = data[None], [1, *shape]
    return Value(data if is_view else data.copy(), tuple(shape), in_memory=is_view, is_slice=not is_view)


@op("tile.extract")
def _extract(call: Call, source: Value, row: int, col: int, shape: Extents, target_memory: object) -> Any:
    return _load(call, source, (row, col), shape)


@op("tile.move")
def _move(call: Call, x: Value, target_memory: object, blayout: object = None, slayout: object = None) -> Value:
    return Value(x.data, x.shape)


@op("reshape")
def _reshape(call: Call, x: Value, shape: Extents) -> Value:
    if x.valid == x.shape:
        data = x.data.reshape(shape)
    elif [extent for extent in shape if extent != 1] == [extent for extent in x.shape if extent != 1] and x.data.size:
        valid = iter(count for count, extent in zip(x.valid, x.shape, strict=True) if extent != 1)
        data = x.data.reshape([1 if extent == 1 else next(valid) for extent in shape])
    else:
        data = x.data.reshape(_valid_after_reshape(x, shape))
    if x.in_memory and data.size and not np.may_share_memory(data, x.data):
        raise InvalidProgram("it reshapes a tensor that is not contiguous")
    return replace(x, data=data, shape=tuple(shape))


def _valid_after_reshape(x: Value, shape: Extents) -> Extents:
    """The valid elements must be the first ones in memory, and fill a box in both shapes."""

    def box_of_the_first(shape: Extents) -> tuple[int, ...]:
        return tuple(min(side, -(-x.data.size // math.prod(shape[axis + 1 :]))) for axis, side in enumerate(shape))

    valid = box_of_the_first(shape)
    if x.data.size and (x.valid != box_of_the_first(x.shape) or math.prod(valid) != x.data.size):
        raise NoMeaning(f"it reshapes {list(x.shape)} with {list(x.valid)} valid to {list(shape)}")
    return valid


@op("tensor.view")
def _view(call: Call, x: Value, shape: Extents = (), layout: object = "ND") -> Any:
    if not str(layout).endswith("ND"):
        raise NoMeaning(f"it takes a view of layout {layout}")
    return _reshape(call, x, shape or x.shape)


@op("reinterpret_view")
def _reinterpret(call: Call, x: Value, shape: Extents = (), *, dtype: object) -> Value:
    if x.valid != x.shape or (x.shape[-1] == 1 and x.data.itemsize != call.dtype.itemsize):
        raise NoMeaning("it reinterprets a column, or a value that is only partly valid")
    data = x.data if x.in_memory else np.ascontiguousarray(x.data)
    return replace(x, data=data.view(call.dtype).reshape(call.shape), shape=call.shape)


@op("transpose tile.transpose_view")
def _transpose(call: Call, x: Value, first: int = -2, second: int = -1, scratch: object = None) -> Value:
    if isinstance(scratch, tuple):
        raise NoMeaning("a transpose has a valid shape of its own")
    shape = list(x.shape)
    shape[first], shape[second] = shape[second], shape[first]
    return replace(x, data=np.swapaxes(x.data, first, second), shape=tuple(shape))


@op("set_validshape")
def _set_valid_shape(call: Call, x: Value, rows: int, cols: int) -> Value:
    if rows > x.shape[0] or cols > x.shape[1]:
        raise InvalidProgram(f"{[rows, cols]} is valid in a tile of {list(x.shape)}")
    return Value(call.arithmetic.take(x, (max(rows, 0), max(cols, 0))), x.shape, x.in_memory and not call.in_kernel)


@op("fillpad fillpad_expand tile.fillpad_inplace")
def _fill_padding(call: Call, x: Value, shape: Extents = (), *, pad_value: Any) -> Value:
    dtype = x.data.dtype
    lowest, highest = (-np.inf, np.inf) if is_float(dtype) else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    data = np.full(shape or x.shape, {"zero": 0, "min": lowest, "max": highest}[pad_value.name], dtype)
    data[box([0] * data.ndim, x.valid)] = x.data
    return Value(data, data.shape)


@op("concat")
def _concat(call: Call, left: Value, right: Value) -> Value:
    if (left.valid, right.valid) != (left.shape, right.shape):
        raise NoMeaning("it joins tiles that are only partly valid")
    return Value(np.concatenate([left.data, right.data], axis=-1), call.shape)


@op("tensor.expand_clone")
def _expand_clone(call: Call, source: Value, target: Value) -> Any:
    return _assemble(
        call, target, Value(np.broadcast_to(source.data, target.shape), target.shape), [0] * len(target.shape)
    )


@op("assemble")
def _assemble(call: Call, target: Value, source: Value, offsets: Extents, atomic: int = 0) -> Value:
    # Leading axes of 1 are added or dropped.
    rank = len(target.shape)
    data = source.data.reshape(((1,) * rank + source.valid)[-rank:])
    _check_inside("writes", offsets, data.shape, target.shape)
    if not target.in_memory:
        if target.is_slice or target.valid != target.shape:
            raise NoMeaning("it assembles into a slice, or into a tile that is only partly valid")
        target = Value(target.data.copy(), target.shape)
    if data.size:
        where = box(offsets, data.shape)
        window = target.data[where]
        if data.dtype != window.dtype:
            data = call.arithmetic.round(wide(data), window.dtype)
        if atomic:
            # Cores add in any order.
            terms = wide(window), wide(data)
            data = call.arithmetic.round(terms[0] + terms[1], window.dtype, np.abs(terms[0]) + np.abs(terms[1]))
        call.store(target, where, data, adds=bool(atomic))
    return target


@op("tile.store")
def _store(call: Call, tile: Value, offsets: Extents, target: Value, shape: Extents = (), atomic: int = 0) -> Any:
    if shape and math.prod(shape) != tile.data.size:
        raise NoMeaning("a store has a shape that is not its tile's")
    return _assemble(call, target, _reshape(call, tile, shape) if shape else tile, offsets, atomic)


@op("read")
def _read(call: Call, source: Value, index: Extents) -> Any:
    _check_inside("reads", index, [1] * len(index), source.valid)
    return wide(np.asarray(call.load(source, tuple(index)))).item()


@op("write")
def _write(call: Call, target: Value, index: Extents, value: float) -> Value:
    _check_inside("writes", index, [1] * len(index), target.valid)
    if target.is_slice:
        raise NoMeaning("it writes an element of a slice")
    call.store(target, tuple(index), np.asarray(value).astype(target.data.dtype))
    return target


@op("tensor.dim")
def _dimension(call: Call, x: Value, axis: int) -> int:
    return x.shape[axis]


@op("array.create")
def _create_array(call: Call, length: int, dtype: object) -> list[Any]:
    return [0] * length


@op("array.get_element")
def _get_element(call: Call, array: list[Any], index: int) -> Any:
    _check_inside("reads", [index], [1], (len(array),))
    return array[index]


@op("array.update_element")
def _update_element(call: Call, array: list[Any], index: int, value: object) -> list[Any]:
    _check_inside("writes", [index], [1], (len(array),))
    return [*array[:index], value, *array[index + 1 :]]
