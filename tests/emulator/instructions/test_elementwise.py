"""What arithmetic computes, and on which elements."""

import numpy as np
import pytest

from tests.emulator.instructions.running import M, N, X, Y, apply, fault, without_data
from tests.emulator.snippets import Kernel


@pytest.mark.parametrize(
    ("name", "operands", "scratch", "expected"),
    [
        ("tsub", (X, Y), None, X - Y),
        ("tdiv", (X, Y), None, X / Y),
        ("tmaxs", (X, 2.5), None, np.maximum(X, 2.5)),
        ("tlrelu", (X, 0.25), None, np.maximum(X, X / 4)),
        ("tsubc", (X, Y, X), None, 2 * X - Y),
        ("tfmod", (X, Y), None, X - np.trunc(X / Y) * Y),
        ("tsqrt", (Y,), None, np.sqrt(Y)),
        ("texp", (Y,), None, np.exp(Y.astype(np.float64))),
        ("tdivs", (N, 4), None, np.trunc(N / 4)),
        ("tshr", (N, M), None, N // 2**M),
        ("tands", (N.view(np.int16), 6), None, N.view(np.int16) & 6),
        ("tpartadd", (X, Y[:3]), None, np.vstack([X[:3] + Y[:3], X[3:]])),
        ("trem", (N, M), "i32", N - N // M * M),
        ("txor", (N, M), "i32", N ^ M),
    ],
)
def test_an_instruction_gives_its_documented_result(tmp_path, name, operands, scratch, expected):
    np.testing.assert_array_equal(apply(tmp_path, name, *operands, scratch=scratch), expected.astype(operands[0].dtype))


def test_a_source_must_be_valid_as_far_as_the_result(tmp_path):
    k = without_data()
    k.op("tneg", [k.tile(0, valid=(8, 6))], k.tile(256, valid=(8, 5)))
    k.run(tmp_path)
    k.op("tneg", [k.tile(0, valid=(8, 4))], k.tile(256, valid=(8, 5)))
    with fault("broken rule", "reads 8x5 of a source that has 8x4 valid"):
        k.run(tmp_path)


def test_a_partial_sum_needs_one_source_that_covers_the_result(tmp_path):
    k = without_data()
    k.op("tpartadd", [k.tile(0, valid=(4, 8)), k.tile(256)], k.tile(512))
    k.run(tmp_path)
    k.op("tpartadd", [k.tile(0, valid=(4, 8)), k.tile(256, valid=(8, 4))], k.tile(512))
    with fault("broken rule", "one source must be valid"):
        k.run(tmp_path)


def test_a_partial_sum_is_unwritten_only_where_its_narrow_source_is(tmp_path):
    out = np.zeros((4, 8), np.float32)
    k = Kernel(X, out)
    total = k.op("tpartadd", [k.load(0, k.tile(0)), k.tile(256, valid=(4, 8))], k.tile(512))
    k.store(k.subview(total, 4, 0, 4, 8), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(out, X[4:])
    k.store(k.subview(total, 3, 0, 4, 8), 1)
    with fault("unwritten value", "pto.tpartadd"):
        k.run(tmp_path)
