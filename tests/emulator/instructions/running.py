"""Runs single instructions on arrays."""

from contextlib import contextmanager

import numpy as np
import pytest

from fuzzgen.emulator import Fault
from tests.emulator.snippets import Kernel, counting

X = counting() - 20.5
Y = counting()[::-1] / 4
N = counting(dtype=np.int32) - 30
M = counting(dtype=np.int32) % 5 + 1
NZ = {"outer": "col", "inner": "row_major"}
ZN = {"outer": "row", "inner": "col_major"}
ARCHITECTURES = ("a2a3", "a5")
_ROOM = 16384


def apply(folder, name, *operands, like=None, scratch=None, attributes="", arch="a2a3"):
    """Load each array into a tile of its own, run one instruction, and return what it wrote.

    A number becomes a scalar of the first array's type, and a pair gives its own type. `scratch` is a type.
    """
    arrays = [operand for operand in operands if isinstance(operand, np.ndarray)]
    out = np.zeros_like(arrays[0] if like is None else like)
    k = Kernel(*arrays, out, arch=arch)

    def tile(n):
        shape = k.tensors[n].shape
        return k.tile(_ROOM * n, *shape, dtype=k.dtypes[n], outer="col" if shape[1] == 1 else "row")

    tiles = [k.load(n, tile(n)) for n in range(len(arrays))]
    typed = [operand if isinstance(operand, tuple) else (operand, k.dtypes[0]) for operand in operands[len(arrays) :]]
    scalars = [k.constant(*operand) for operand in typed]
    temporary = [k.tile(8 * _ROOM, *arrays[0].shape, dtype=scratch)] if scratch else []
    k.store(k.op(name, tiles + scalars + temporary, tile(len(arrays)), attributes), len(arrays))
    k.run(folder)
    return out


@contextmanager
def fault(kind, text=None):
    with pytest.raises(Fault, match=text) as caught:
        yield caught
    assert caught.value.kind == kind


def without_data(arch="a2a3"):
    """A kernel for tests of where tiles lie, in which their values do not matter."""
    return Kernel(np.zeros((8, 8), np.float32), arch=arch)
