"""Measures where the fields of the wheel's C++ objects lie, by looking for known content in them.

The wheel ships no headers for these objects, and their layout changes between builds of one version. So the
interpreter runs `PROGRAM`, the tap shows the addresses of its objects, and we search each for what it must hold.
The search knows only how libstdc++ lays out a vector, a shared pointer and a hash map. It reads through a system
call, so a word that is no pointer does no harm.
"""

import ctypes
import os
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields

import numpy as np

from fuzzgen.targets.tensors import Arguments

SHAPE = (24, 40)
WINDOW = (16, 32)
WINDOW_START = (20, 16)
VALID_IN_WINDOW = (4, 24)
"""The window hangs over the tensor's edge, which tells a valid shape from a shape."""
SLICE_OFFSET = (3, 5)
"""tap_repairs.cpp slices a tensor there."""
STEPS = 2
PROGRAM = f"""\
import pypto


@pypto.frontend.jit(runtime_options={{"run_mode": pypto.RunMode.SIM}})
def main(x: pypto.Tensor({list(SHAPE)}, pypto.DT_FP32), out: pypto.Tensor({list(SHAPE)}, pypto.DT_FP32)):
    for _ in pypto.loop({STEPS}):
        pypto.set_vec_tile_shapes{WINDOW}
        window = pypto.view(x, {list(WINDOW)}, {list(WINDOW_START)})
        pypto.assemble(window + window, [0, 0], out)
"""
_X = np.arange(1, np.prod(SHAPE) + 1, dtype=np.float32).reshape(SHAPE)

_WORD = 8
_SEARCHED_BYTES = 512
_MOST_BYTES_READ = 4096
"""A pipe takes this much without blocking."""
_LIBC = ctypes.CDLL(None)


def program_arguments() -> Arguments:
    return {"x": _X.copy(), "out": np.zeros_like(_X)}


@dataclass(frozen=True)
class Layout:
    """Each is a field's distance from the start of its object, in bytes. tap.h has the same order."""

    view_buffer: int
    view_shape: int
    view_valid: int
    view_offset: int
    buffer_bytes: int
    bytes_are_shared: int
    """1 if the buffer holds a pointer to its vector of bytes, and 0 if it holds the vector itself."""
    buffer_shape: int
    call_operation: int
    call_in: int
    call_out: int
    operands_in: int
    operands_out: int
    captures: int
    tensor_offset: int


class UnknownLayout(Exception):
    """The objects do not hold what they must. The message names the field."""


class Measurer:
    """`observe` is called while the interpreter runs `PROGRAM`, and `layout` after it."""

    def __init__(self) -> None:
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        """For each field, the places at which its content was found, the nearest first."""
        self._parameters: list[int] = []
        self._window_call: tuple[int, ...] = ()

    def observe(self, kind: str, address: int, other: int) -> None:
        match kind:
            case "parameter":
                self._see_parameter(address)
            case "operands":
                self._see_operands(address)
            case "call" if not self._window_call:
                self._see_call(address)
            case "view op":
                self._places["call_operation"] += [_WORD * i for i, op in enumerate(self._window_call) if op == address]
                self._places["tensor_offset"] += _places_of_dims(other, SLICE_OFFSET)
            case "control flow":
                self._places["captures"] += _search(address, lambda place: _has_all_steps(place, other))

    def layout(self) -> Layout:
        """Raises `UnknownLayout`."""
        for field in fields(Layout):
            if not self._places[field.name]:
                raise UnknownLayout(f"the field `{field.name}` was not found in the interpreter's objects")
        # Zeros are weak evidence, so there must be no second place for them.
        if len(self._places["view_offset"]) > 1:
            raise UnknownLayout("the field `view_offset` was found twice in the interpreter's objects")
        return Layout(**{field.name: self._places[field.name][0] for field in fields(Layout)})

    def _see_parameter(self, shared_pointer: int) -> None:
        view, block = _words(shared_pointer, 2)
        self._parameters.append(view)
        if len(self._parameters) > 1:
            return
        size = block + _LIBC.malloc_usable_size(ctypes.c_void_p(block)) - view
        self._places["view_offset"] = [place for place in _places_of_dims(view, (0, 0)) if place < size]
        for place in range(0, min(size, _SEARCHED_BYTES), _WORD):
            self._see_buffer(place, _word(view + place))

    def _see_buffer(self, place_in_view: int, buffer: int) -> None:
        content = _X.tobytes()
        held = [(place, 0) for place in _search(buffer, lambda field: _vector(field) == content)]
        shared = [(place, 1) for place in _search(buffer, lambda field: _vector(_word(field)) == content)]
        if (held or shared) and not self._places["view_buffer"]:
            place, is_shared = min(held + shared)
            self._places.update(view_buffer=[place_in_view], buffer_bytes=[place], bytes_are_shared=[is_shared])
            self._places["buffer_shape"] = _places_of_dims(buffer, SHAPE)

    def _see_operands(self, operands: int) -> None:
        for name, view in zip(("operands_in", "operands_out"), self._parameters, strict=False):
            self._places[name] += _search(operands, lambda field, view=view: _views(field) == [view])  # type: ignore[misc]

    def _see_call(self, call: int) -> None:
        """Looks for the op that makes the window out of the whole tensor."""
        pointers = _words(call, 8)
        firsts = {_WORD * i: views[0] for i, pointer in enumerate(pointers) if (views := _views(pointer))}
        for place, view in firsts.items():
            shapes, valids = _places_of_dims(view, WINDOW), _places_of_dims(view, VALID_IN_WINDOW)
            if not (shapes and valids):
                continue
            wholes = [
                other for other in firsts if all(_dims(firsts[other] + at) == SHAPE for at in (shapes[0], valids[0]))
            ]
            if wholes:
                self._window_call = pointers
                self._places.update(call_in=wholes, call_out=[place], view_shape=shapes, view_valid=valids)
                return


def _has_all_steps(hash_map: int, function: int) -> bool:
    """Whether it maps just `function` to a shared pointer for each step."""
    _, _, node, count = _words(hash_map, 4)
    return count == 1 and _word(node + _WORD) == function and len(_views(node + 2 * _WORD)) == STEPS


def _places_of_dims(start: int, dims: Iterable[int]) -> list[int]:
    return _search(start, lambda field: _dims(field) == tuple(dims))


def _search(start: int, holds: Callable[[int], bool]) -> list[int]:
    return [place for place in range(0, _SEARCHED_BYTES, _WORD) if holds(start + place)]


def _views(vector: int) -> list[int]:
    """The objects of a vector of shared pointers."""
    return list(_dims(vector)[::2])


def _dims(vector: int) -> tuple[int, ...]:
    content = _vector(vector)
    return () if len(content) % _WORD else tuple(array("Q", content))


def _vector(address: int) -> bytes:
    begin, end, capacity = _words(address, 3)
    return _read(begin, end - begin) if begin < end <= capacity else b""


def _word(address: int) -> int:
    return _words(address, 1)[0]


def _words(address: int, count: int) -> tuple[int, ...]:
    """They are zeros if the memory cannot be read."""
    return tuple(array("Q", _read(address, count * _WORD))) or (0,) * count


def _read(address: int, size: int) -> bytes:
    """It is empty if the memory cannot be read."""
    if size > _MOST_BYTES_READ:
        return b""
    out, into = os.pipe()
    try:
        written = _LIBC.write(into, ctypes.c_void_p(address), ctypes.c_size_t(size))
        return os.read(out, size) if written == size else b""
    finally:
        os.close(out)
        os.close(into)
