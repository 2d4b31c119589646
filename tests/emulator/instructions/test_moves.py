"""Copies between tiles, and padding."""

import numpy as np
import pytest

from tests.emulator.instructions.running import ARCHITECTURES, NZ, X, Y, apply, fault, without_data
from tests.emulator.snippets import Kernel, counting


@pytest.mark.parametrize(("pad", "value"), [(1, 0), (2, np.inf), (3, -np.inf)])
def test_fillpad_writes_all_that_lies_outside_the_valid_region(tmp_path, pad, value):
    out = np.ones_like(X)
    k = Kernel(X, out)
    k.store(k.op("tfillpad", [k.load(0, k.tile(0, valid=(5, 3)))], k.tile(0, pad=pad)), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(out, np.pad(X[:5, :3], ((0, 3), (0, 5)), constant_values=value))


def test_transpose_and_concatenation_give_their_documented_results(tmp_path):
    np.testing.assert_array_equal(apply(tmp_path, "ttrans", X, scratch="f32"), X.T)
    np.testing.assert_array_equal(apply(tmp_path, "tconcat", X, Y, like=np.hstack([X, Y])), np.hstack([X, Y]))


@pytest.mark.parametrize(("arch", "padded_from"), [("a5", 3), ("a2a3", 8)])
def test_a2a3_does_not_pad_the_last_block_of_a_source_that_names_the_same_pad_value(tmp_path, arch, padded_from):
    x, out = counting(8, 16), np.ones((8, 16), np.float32)
    k = Kernel(x, out, arch=arch)
    k.load(0, k.tile(0, 8, 16))
    k.store(k.op("tfillpad", [k.tile(0, 8, 16, (8, 3), pad=1)], k.tile(512, 8, 16, pad=1)), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(out, np.where(np.arange(16) < padded_from, x, 0))


def test_fillpad_stops_at_the_valid_rows_of_its_result(tmp_path):
    k = Kernel(X, np.ones_like(X))
    k.op("tfillpad", [k.load(0, k.tile(0, valid=(5, 8)))], k.tile(256, valid=(6, 8), pad=1))
    k.store(k.tile(256), 1)
    with fault("unwritten value", r"16 elements of the output t1, first \[6, 0\]"):
        k.run(tmp_path)


@pytest.mark.parametrize(("arch", "copied"), [("a5", 3), ("a2a3", 8)])
def test_a2a3_moves_whole_blocks(tmp_path, arch, copied):
    x, out = counting(8, 16), np.zeros((8, 16), np.float32)
    k = Kernel(x, out, arch=arch)
    k.load(0, k.tile(0, 8, 16))
    target = k.op("texpands", [k.constant(0.0)], k.tile(512, 8, 16))
    k.op("tmov", [k.tile(0, 8, 16, (8, 3))], target)
    k.store(target, 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(out, np.where(np.arange(16) < copied, x, 0))


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_only_a5_makes_fractals_when_it_moves_a_vec_tile(tmp_path, arch):
    x, out = counting(16, 16), np.zeros((16, 16), np.float32)
    k = Kernel(x, out, arch=arch)
    k.op("tmov", [k.load(0, k.tile(0, 16, 16))], k.tile(1024, 16, 16, **NZ))
    k.store(k.tile(1024, 16, 16), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(out.ravel(), x.ravel() if arch == "a2a3" else np.vstack(np.hsplit(x, 2)).ravel())


def test_a5_cannot_move_a_vec_tile_out_of_fractals(tmp_path):
    k = without_data("a5")
    k.op("tmov", [k.tile(0, 16, 16, **NZ)], k.tile(1024, 16, 16))
    with fault("broken rule", "from NZ to ND"):
        k.run(tmp_path)


@pytest.mark.parametrize(("arch", "col"), [("a2a3", 8), ("a5", 3), ("a2a3", 3)])
def test_a2a3_extracts_only_from_the_start_of_a_block(tmp_path, arch, col):
    x, out = counting(8, 16), np.zeros((4, 8), np.float32)
    k = Kernel(x, out, arch=arch)
    k.store(k.op("textract", [k.load(0, k.tile(0, 8, 16)), "%c2", f"%c{col}"], k.tile(512, 4, 8)), 1)
    if (arch, col) == ("a2a3", 3):
        with fault("broken rule", "column 3"):
            k.run(tmp_path)
    else:
        k.run(tmp_path)
        np.testing.assert_array_equal(out, x[2:6, col : col + 8])


def test_an_extract_for_the_cube_starts_at_a_fractal(tmp_path):
    k = without_data()
    source, left = k.tile(0, 32, 16, loc="mat", **NZ), k.tile(0, 16, 16, loc="left", **NZ)
    k.op("textract", [source, "%c16", "%c0"], left)
    k.run(tmp_path)
    k.op("textract", [source, "%c8", "%c0"], left)
    with fault("broken rule", "not the corner"):
        k.run(tmp_path)
