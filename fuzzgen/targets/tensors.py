"""An entry's arguments, as the runner holds them (NumPy) and as both compilers take them (torch)."""

from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Argument = NDArray[Any] | int | float
Arguments = dict[str, Argument]
"""By parameter name, in the entry's order. BF16 is `ml_dtypes.bfloat16`."""
Tensors = Mapping[str, NDArray[Any]]
_NOT_IN_NUMPY = ("bfloat16", "float8_e4m3fn", "float8_e8m0fnu")
"""torch and `ml_dtypes` have the same names for them."""


def tensors_of(arguments: Mapping[str, Argument]) -> Tensors:
    return {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}


def copied(arguments: Mapping[str, Argument]) -> Arguments:
    return {name: value.copy() if isinstance(value, np.ndarray) else value for name, value in arguments.items()}


def as_torch(argument: Argument) -> Any:
    """Returns a tensor on the array's own memory, so that writes show in the array. A number stays as it is."""
    import torch  # Only now, because a driver sets the environment that the import reads.

    if not isinstance(argument, np.ndarray):
        return argument
    if argument.dtype.name in _NOT_IN_NUMPY:
        return torch.from_numpy(argument.view(f"int{8 * argument.itemsize}")).view(getattr(torch, argument.dtype.name))
    return torch.from_numpy(argument)


def as_numpy(argument: Any) -> Argument:
    """It is the reverse of `as_torch`."""
    import torch

    if not isinstance(argument, torch.Tensor):
        number: int | float = argument
        return number
    if (name := str(argument.dtype).removeprefix("torch.")) in _NOT_IN_NUMPY:
        bits = argument.view(getattr(torch, f"int{8 * argument.element_size()}"))
        return np.asarray(bits.numpy().view(getattr(ml_dtypes, name)))
    return np.asarray(argument.numpy())


def numpy_dtype(torch_dtype: Any) -> np.dtype[Any]:
    name = str(torch_dtype).removeprefix("torch.")
    return np.dtype(getattr(ml_dtypes, name, name))
