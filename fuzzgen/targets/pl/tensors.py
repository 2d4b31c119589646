"""An entry's arguments, as PyPTO takes them (torch) and as the runner takes them back (NumPy)."""

from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray

from fuzzgen.targets.driver import Tensors

Arguments = dict[str, NDArray[Any] | int | float]


def as_torch(argument: NDArray[Any] | int | float) -> torch.Tensor | int | float:
    """A tensor on the array's own memory, so that writes show in the array. A number stays as it is."""
    if not isinstance(argument, np.ndarray):
        return argument
    if argument.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(argument.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(argument)


def tensors_of(arguments: Arguments) -> Tensors:
    return {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}
