"""What device memory holds before anything writes to it. No test should be able to count on these values."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

# The length is a prime, so that no column of a tensor gets one value throughout.
_PERIOD = 251
_random = np.random.default_rng(0)
# Each byte fills one element. In every float type 0xFF makes NaN, and 0x7A and 0xFA make huge numbers.
# NaN alone would pass `not (y > 1).any()`, and numbers alone would pass `y.isfinite().all()`.
_FLOATS = np.array([0xFF, 0x7A, 0xFF, 0xFA, *_random.choice([0xFF, 0xFF, 0x7A, 0xFA], _PERIOD - 4)], np.uint8)
_INTEGERS = _random.choice([*range(0x41, 0x7B), *range(0x85, 0xBF)], _PERIOD).astype(np.uint8)


def fill_with_garbage(tensor: torch.Tensor) -> None:
    _bits_of(tensor)[...] = _pattern(tensor)


def fresh_memory(size: int) -> torch.Tensor:
    """Its type is not known yet, so it comes in words of four bytes, which read as garbage in any type."""
    words = torch.empty(-(-size // 4), dtype=torch.float32)
    fill_with_garbage(words)
    return words.view(torch.uint8)[:size]


def count_garbage(tensor: torch.Tensor) -> int:
    """Counts the elements that still hold garbage. It is 0 if chance could explain that many."""
    count = int(np.count_nonzero(_bits_of(tensor) == _pattern(tensor)))
    by_chance = 4 * tensor.numel() ** 0.5 + tensor.numel() / 64 if tensor.element_size() == 1 else 0
    return count if count > by_chance else 0


def _bits_of(tensor: torch.Tensor) -> NDArray[Any]:
    return np.asarray(tensor.view(-1).view(torch.uint8).numpy()).view(f"u{tensor.element_size()}")


def _pattern(tensor: torch.Tensor) -> NDArray[Any]:
    period, size = _FLOATS if tensor.is_floating_point() else _INTEGERS, tensor.element_size()
    return np.tile(period.repeat(size).view(f"u{size}"), -(-tensor.numel() // _PERIOD))[: tensor.numel()]
