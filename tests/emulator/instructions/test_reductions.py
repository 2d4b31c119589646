"""What reductions compute, and where they round."""

import numpy as np
import pytest

from tests.emulator.instructions.running import X, apply


@pytest.mark.parametrize(
    ("name", "scratch", "expected"),
    [
        ("tcolmax", None, X[-1:]),
        ("trowsum", "f32", X.sum(axis=1, keepdims=True)),
        ("trowargmin", "f32", np.zeros((8, 1), np.int32)),
        ("tcolargmax", "f32", np.full((1, 8), 7, np.int32)),
    ],
)
def test_a_reduction_gives_its_documented_result(tmp_path, name, scratch, expected):
    np.testing.assert_array_equal(apply(tmp_path, name, X, like=expected, scratch=scratch), expected)


def test_a_row_sum_is_rounded_once(tmp_path):
    rows = np.array([[2048] + [1] * 14 + [0]] * 16, np.float16)
    assert (apply(tmp_path, "trowsum", rows, like=rows[:, :1], scratch="f16") == 2062).all()


@pytest.mark.parametrize(
    ("arch", "binary", "expected"),
    [("a2a3", False, 2048), ("a5", False, 2052), ("a2a3", True, 2050), ("a5", True, 2052)],
)
def test_a_column_sum_rounds_after_each_addition_in_the_order_of_its_header(tmp_path, arch, binary, expected):
    # 2048 + 1 rounds back to 2048, and 2048 + 3 up to 2052.
    columns = np.array([[2048], [1], [1], [1], [1]], np.float16).repeat(16, axis=1)
    options = {"scratch": "f16", "attributes": "{isBinary = true}"} if binary else {}
    assert (apply(tmp_path, "tcolsum", columns, like=columns[:1], arch=arch, **options) == expected).all()
