"""Comparisons, and selection by their masks."""

import numpy as np
import pytest

from tests.emulator.instructions.running import X
from tests.emulator.snippets import Kernel


def test_select_follows_the_mask_and_ignores_unwritten_elements_that_it_does_not_choose(tmp_path):
    out = np.zeros_like(X)
    k = Kernel(X, out)
    x = k.load(0, k.tile(0))
    mask = k.op("tcmps", [x, k.constant(0.0)], k.tile(256, 8, 32, dtype="ui8"), "{cmpMode = #pto<cmp gt>}")
    k.op("texpands", [k.constant(7.0)], k.tile(512, valid=(3, 8)))
    k.store(k.op("tsel", [mask, x, k.tile(512), k.tile(768)], x), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(out, np.where(X > 0, X, 7))


def test_an_unwritten_element_does_not_spoil_its_neighbours_in_a_mask(tmp_path):
    out = np.zeros_like(X)
    k = Kernel(X, out)
    x = k.load(0, k.tile(0, valid=(8, 3)))
    mask = k.tile(256, 8, 32, dtype="ui8")
    k.op("tcmps", [k.tile(0), k.constant(0.0)], mask, "{cmpMode = #pto<cmp lt>}")
    k.store(k.op("tsels", [mask, x, k.tile(768), k.constant(0.0)], x), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(out[:, :3], np.minimum(X[:, :3], 0))


@pytest.mark.parametrize(("arch", "expected"), [("a5", 0b0011), ("a2a3", 0b0000)])
def test_a2a3_compares_16_bit_integers_as_though_they_were_fp16(tmp_path, arch, expected):
    """The bits of a small negative integer are a NaN."""
    values = np.array([[-2, -1] + [5] * 14], np.int16)
    out = np.zeros((1, 2), np.uint8)
    k = Kernel(values, out, arch=arch)
    operands = [k.load(0, k.tile(0, 1, 16, dtype="i16")), k.constant(1, "i16")]
    k.store(k.op("tcmps", operands, k.tile(32, 1, 32, (1, 2), dtype="ui8"), "{cmpMode = #pto<cmp lt>}"), 1)
    k.run(tmp_path)
    assert out.tolist() == [[expected, 0]]
