"""Matches the caller's arguments with the entry's parameters."""

import ctypes
import json
import numbers
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fuzzgen.emulator.errors import Malformed, Place, Source, located
from fuzzgen.emulator.memory import Storage
from fuzzgen.emulator.numeric import (
    BF16,
    FP4_PAIR,
    FP8_E4M3,
    FP8_E5M2,
    FP8_E8M0,
    Array,
    DType,
    dtype_named,
    is_integer,
    to_bits,
    wrap,
)
from fuzzgen.emulator.tensors import THE_PROGRAM, Tensor, dense_strides

_META = "compiled_meta.json"
HOST_SIGNATURE = "distributed_meta.json"
_SPELLINGS = (("bfloat", "bf"), ("fp", "f"), ("uint", "ui"), ("int", "i"), ("bool", "i1"))
_SMALL_FLOATS = {"f8e4m3fn": FP8_E4M3, "f8e5m2": FP8_E5M2, "f8e8m0": FP8_E8M0, "f4": FP4_PAIR}
_NOT_IN_NUMPY = {
    "torch.bfloat16": BF16,
    "torch.float8_e4m3fn": FP8_E4M3,
    "torch.float8_e5m2": FP8_E5M2,
    "torch.float8_e8m0fnu": FP8_E8M0,
    "torch.float4_e2m1fn_x2": FP4_PAIR,
}


@dataclass(frozen=True)
class Parameter:
    name: str
    direction: str
    """`In`, `Out` or `InOut`."""
    dtype: DType
    shape: list[int] | None
    """None for a scalar. A dynamic extent is negative."""


@dataclass(frozen=True)
class Signature:
    parameters: list[Parameter]
    arch: str


@dataclass(frozen=True)
class BoundTensor:
    """`tensor` holds the bytes of `given` itself, or of a copy if `given` is not contiguous."""

    given: Array
    tensor: Tensor

    def copy_back(self) -> None:
        if not (self.given.flags.c_contiguous or self.tensor.input_of):
            self.given[...] = self.tensor.storage.data.view(self.given.dtype).reshape(self.given.shape)


def element_type(name: str) -> DType:
    """Returns the type for a dtype as the compiler's IR prints it, such as `bfloat16`."""
    for long, short in _SPELLINGS:
        name = name.replace(long, short)
    return _SMALL_FLOATS[name] if name in _SMALL_FLOATS else dtype_named(name)


def _parameter(entry: Any) -> Parameter:
    match entry:
        case {"name": str(name), "direction": str(direction), "dtype": str(dtype), "shape": None | list()}:
            shape = entry["shape"]
            if all(isinstance(extent, int) for extent in shape or ()):
                return Parameter(name, direction, element_type(dtype), shape)
    raise Malformed("a parameter needs a name, a direction, a dtype and a shape")


def read_signature(folder: Path, file: str = _META) -> Signature:
    """Reads it from the file in which some compilers list it. A caller that has the IR takes it from there."""
    source = Source.read(folder, file)
    with located(Place(source, 0)):
        try:
            meta = json.loads("\n".join(source.lines))
        except (ValueError, RecursionError) as error:
            raise Malformed(f"not valid JSON: {error}") from None
        if not isinstance(meta, dict) or not isinstance(meta.get("params"), list):
            raise Malformed("it has no list of `params`")
        arch = "a5" if meta.get("backend_type") == "Ascend950" else "a2a3"
        return Signature([_parameter(entry) for entry in meta["params"]], arch)


def _read_only(parameters: Sequence[Parameter], writable: Collection[str]) -> set[str]:
    names = [parameter.name for parameter in parameters]
    for name in writable:
        if name not in names:
            raise ValueError(f"`writable` has {name!r}, but the entry's parameters are {', '.join(names)}")
    inputs = {parameter.name for parameter in parameters if parameter.direction == "In"}
    # An entry that marks no output at all says nothing about which tensors it leaves alone.
    if len(inputs) == len(parameters):
        return set()
    return inputs - set(writable)


def _view_of_torch(name: str, tensor: Any) -> Array:
    """Returns a NumPy view of a torch tensor's memory. `Tensor.numpy` would refuse bfloat16 and the smaller floats."""
    if str(tensor.device) != "cpu":
        raise ValueError(f"{name} is on {tensor.device}. Move it to the CPU.")
    dtype = _NOT_IN_NUMPY.get(str(tensor.dtype))
    if dtype is None:
        return np.asarray(tensor.detach().numpy())
    shape, strides = tuple(tensor.shape), [stride * dtype.itemsize for stride in tensor.stride()]
    if 0 in shape:
        return np.empty(shape, dtype)
    size = dtype.itemsize + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    memory = memoryview((ctypes.c_char * size).from_address(tensor.data_ptr()))
    return np.ndarray(shape, dtype, memory, 0, strides)


def _bind_tensor(parameter: Parameter, shape: list[int], argument: object, read_only: bool) -> BoundTensor:
    name = parameter.name
    given = _view_of_torch(name, argument) if hasattr(argument, "data_ptr") else argument
    if not isinstance(given, np.ndarray):
        raise ValueError(f"{name} takes a NumPy array or a torch tensor, not {type(argument).__name__}")
    dtype = parameter.dtype
    # Signedness is let through, because torch has few operations on unsigned types.
    both_integers = given.dtype.kind in "iub" and is_integer(dtype) and given.dtype.isnative
    if given.dtype != dtype and not (both_integers and given.itemsize == dtype.itemsize):
        raise ValueError(f"{name} takes elements of {dtype}, not {given.dtype}")
    if given.ndim != len(shape) or any(0 <= want != got for want, got in zip(shape, given.shape, strict=True)):
        raise ValueError(f"{name} takes the shape {shape}, not {list(given.shape)}")
    if not (read_only or given.flags.writeable):
        raise ValueError(f"{name} is an output, but the array is read-only")
    storage = Storage(name, np.ascontiguousarray(given).reshape(-1).view(np.uint8), written=True)
    extents = list(given.shape)
    input_of = THE_PROGRAM if read_only else ""
    return BoundTensor(given, Tensor(storage, 0, dtype, extents, dense_strides(extents), input_of=input_of))


def _bind_scalar(parameter: Parameter, argument: Any) -> int:
    if isinstance(argument, numbers.Integral | np.bool_) and is_integer(parameter.dtype):
        return wrap(int(argument), 64, False)
    if isinstance(argument, numbers.Real) and not is_integer(parameter.dtype):
        return to_bits(float(argument), parameter.dtype)
    raise ValueError(f"{parameter.name} takes a number of {parameter.dtype}, not {type(argument).__name__}")


def bind(
    parameters: Sequence[Parameter], arguments: Sequence[object], writable: Collection[str]
) -> tuple[list[BoundTensor], list[int]]:
    """Returns the tensors, and the scalars as the 64 bits in which the runtime passes them."""
    if len(arguments) != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        raise ValueError(f"the entry takes {len(parameters)} arguments ({names}), not {len(arguments)}")
    read_only = _read_only(parameters, writable)
    tensors, scalars = [], []
    for parameter, argument in zip(parameters, arguments, strict=True):
        if parameter.shape is None:
            scalars.append(_bind_scalar(parameter, argument))
        else:
            tensors.append(_bind_tensor(parameter, parameter.shape, argument, parameter.name in read_only))
    return tensors, scalars
