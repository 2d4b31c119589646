"""Broadcasts of a column or a row, and the scratch that a2a3 uses for them."""

import numpy as np
import pytest

from tests.emulator.instructions.running import X, Y, apply, fault, without_data
from tests.emulator.snippets import Kernel


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("trowexpandsub", (X, Y[:, :1].copy()), X - Y[:, :1]),
        ("trowexpandsub", (Y[:, :1].copy(), X), Y[:, :1] - X),
        ("trowexpandmul", (np.tile(X, 2), Y), np.tile(X * Y, 2)),
        ("tcolexpandmul", (X, Y[:1]), X * Y[:1]),
        ("trowexpand", (Y[:, :1].copy(),), Y[:, :1].repeat(8, axis=1)),
        ("tcolexpand", (Y[:1],), Y[:1].repeat(8, axis=0)),
    ],
)
def test_a_broadcast_gives_its_documented_result(tmp_path, name, operands, expected):
    np.testing.assert_array_equal(apply(tmp_path, name, *operands, like=expected), expected)


def test_one_source_must_have_the_valid_shape_of_the_result(tmp_path):
    k = without_data()
    k.op("trowexpandmul", [k.tile(0), k.tile(256, 8, 1, outer="col")], k.tile(512, valid=(8, 4)))
    with fault("broken rule", "neither source"):
        k.run(tmp_path)


def test_only_a2a3_may_overwrite_the_column_that_it_broadcasts(tmp_path):
    column, out = Y[:, :1].copy(), np.zeros_like(X)
    k = Kernel(X, column, out)
    sources = [k.load(0, k.tile(256)), k.load(1, k.tile(0, 8, 1, outer="col"))]
    k.store(k.op("trowexpandmul", sources, k.tile(0)), 2)
    k.run(tmp_path)
    np.testing.assert_array_equal(out, X * column)
    k.arch = "a5"
    with fault("overlap", "the vector that it broadcasts"):
        k.run(tmp_path)


@pytest.mark.parametrize(("arch", "address"), [("a2a3", 184 * 1024 - 256), ("a5", 184 * 1024), ("a2a3", 184 * 1024)])
def test_a2a3_spreads_a_column_into_the_memory_from_184_kib_on(tmp_path, arch, address):
    out = np.zeros_like(X)
    k = Kernel(X, out, arch=arch)
    kept = k.load(0, k.tile(address))
    k.op("trowexpandmul", [k.tile(0), k.tile(256, 8, 1, outer="col")], k.tile(512))
    k.store(kept, 1)
    if (arch, address) == ("a2a3", 184 * 1024):
        with fault("unwritten value", "pto.tstore"):
            k.run(tmp_path)
    else:
        k.run(tmp_path)
        np.testing.assert_array_equal(out, X)
