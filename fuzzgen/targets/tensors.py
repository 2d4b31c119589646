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


def tensors_of(arguments: Mapping[str, Argument]) -> Tensors:
    return {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}


def copied(arguments: Mapping[str, Argument]) -> Arguments:
    return {name: value.copy() if isinstance(value, np.ndarray) else value for name, value in arguments.items()}


def as_torch(argument: Argument) -> Any:
    """A tensor on the array's own memory, so that writes show in the array. A number stays as it is."""
    import torch  # Only now, because a driver sets the environment that the import reads.

    if not isinstance(argument, np.ndarray):
        return argument
    if argument.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(argument.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(argument)


def as_numpy(argument: Any) -> Argument:
    """The reverse of `as_torch`."""
    import torch

    if not isinstance(argument, torch.Tensor):
        number: int | float = argument
        return number
    if argument.dtype == torch.bfloat16:
        return np.asarray(argument.view(torch.int16).numpy().view(ml_dtypes.bfloat16))
    return np.asarray(argument.numpy())
