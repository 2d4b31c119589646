"""Casts in each rounding mode, and to and from the small float types."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn

from fuzzgen.emulator import Unsupported
from fuzzgen.emulator.numeric import FP4_PAIR
from tests.emulator.instructions.running import apply

SMALL = np.tile(np.array([[-2.5, -1.5, -0.5, 0.25, 0.5, 1.5, 2.5, 2.75]], np.float32), 4)
FP4 = [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6]


def rounded(folder, mode, dtype, base, arch="a2a3"):
    """From `base` on, neighbouring values of the type are 1 apart."""
    shift = np.sign(SMALL) * base
    attributes = f"{{rmode = #pto<round_mode {mode}>}}"
    result = apply(folder, "tcvt", SMALL + shift, like=SMALL.astype(dtype), attributes=attributes, arch=arch)
    return (result.astype(np.float32) - shift)[0, :8].tolist()


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("RINT", [-2, -2, 0, 0, 0, 2, 2, 3]),
        ("ROUND", [-3, -2, -1, 0, 1, 2, 3, 3]),
        ("FLOOR", [-3, -2, -1, 0, 0, 1, 2, 2]),
        ("CEIL", [-2, -1, 0, 1, 1, 2, 3, 3]),
        ("TRUNC", [-2, -1, 0, 0, 0, 1, 2, 2]),
    ],
)
@pytest.mark.parametrize(("dtype", "base"), [(np.int32, 0), (np.float16, 1024), (bfloat16, 128)])
def test_a_cast_rounds_in_its_mode(tmp_path, mode, expected, dtype, base):
    assert rounded(tmp_path, mode, dtype, base) == expected


def test_only_a_cast_to_fp16_rounds_to_odd_and_the_others_use_their_default(tmp_path):
    assert rounded(tmp_path, "ODD", np.float16, 1024) == [-3, -1, -1, 1, 1, 1, 3, 3]
    assert rounded(tmp_path, "ODD", np.int32, 0) == rounded(tmp_path, "TRUNC", np.int32, 0)
    assert rounded(tmp_path, "ODD", bfloat16, 128) == rounded(tmp_path, "RINT", bfloat16, 128)


def test_a_cast_to_fp8_rounds_to_even_in_any_mode(tmp_path):
    assert rounded(tmp_path, "FLOOR", float8_e4m3fn, 8, "a5") == [-2, -2, 0, 0, 0, 2, 2, 3]


def test_an_unknown_rounding_mode_is_unsupported(tmp_path):
    with pytest.raises(Unsupported, match="rounding mode 'HYBRID'"):
        rounded(tmp_path, "HYBRID", np.int32, 0)


def test_fp4_has_two_numbers_in_a_byte_with_the_first_in_the_low_bits(tmp_path):
    pairs = np.tile(np.arange(0x10, 0x100, 0x22, dtype=np.uint8), (2, 4)).view(FP4_PAIR)
    numbers = np.tile(np.array(FP4, bfloat16), (2, 4))
    np.testing.assert_array_equal(apply(tmp_path, "tcvt", pairs, like=numbers, arch="a5"), numbers)
    numbers[:, 7] = 100
    assert apply(tmp_path, "tcvt", numbers, like=pairs, arch="a5").tobytes() == pairs.tobytes()
