import numpy as np
import pytest

from fuzzgen.emulator import Unsupported
from fuzzgen.emulator.memory import Storage
from fuzzgen.emulator.tensors import Tensor


def test_only_a_view_that_is_larger_than_its_memory_meets_the_limit(monkeypatch):
    monkeypatch.setattr("fuzzgen.emulator.tensors.ELEMENT_LIMIT", 16)
    weights = Storage("weights", np.zeros(256, np.uint8), written=True)
    assert Tensor(weights, 0, np.dtype("float32"), [8, 8], [8, 1]).window().values.shape == (8, 8)
    with pytest.raises(Unsupported, match="more than 16 elements"):
        Tensor(weights, 0, np.dtype("float32"), [9, 8], [0, 1]).window()
