"""Tiles that are made from scalars."""

import numpy as np
import pytest

from fuzzgen.emulator import Unsupported
from tests.emulator.instructions.running import X, apply
from tests.emulator.snippets import Kernel


def random(folder, key, counter, shape):
    out = np.zeros(shape, np.uint32)
    seeds = [(word - (word >> 31 << 32), "i32") for word in (*key, *counter)]
    return apply(folder, "trandom", *seeds, like=out, arch="a5")


@pytest.mark.parametrize(
    ("key", "counter", "expected"),
    [
        ([0, 0], [0] * 4, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        ([0xFFFFFFFF] * 2, [0xFFFFFFFF] * 4, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    ],
)
def test_random_numbers_are_those_of_philox(tmp_path, key, counter, expected):
    assert random(tmp_path, key, counter, (1, 8))[0, :4].tolist() == expected


def test_the_counter_carries_through_128_bits_and_moves_on_from_row_to_row(tmp_path):
    wrapped = random(tmp_path, [1, 2], [0xFFFFFFFF] * 4, (2, 8))
    np.testing.assert_array_equal(wrapped[0, 4:], random(tmp_path, [1, 2], [0] * 4, (1, 8))[0, :4])
    np.testing.assert_array_equal(wrapped[1], random(tmp_path, [1, 2], [7, 0, 0, 0], (1, 8))[0])


def test_counting_goes_up_or_down(tmp_path):
    like = np.zeros((1, 8), np.int32)
    assert apply(tmp_path, "tci", 3, like=like).tolist() == [list(range(3, 11))]
    assert apply(tmp_path, "tci", 3, like=like, attributes="{descending = true}").tolist() == [list(range(3, -5, -1))]
    with pytest.raises(Unsupported, match="descending"):
        apply(tmp_path, "tci", 3, like=like, attributes="{descending = sometimes}")


def test_a_triangle_in_the_generic_form_keeps_its_attribute(tmp_path):
    out = np.zeros_like(X)
    k = Kernel(out)
    diagonal, tile = k.constant(1, "i32"), k.tile(0)
    k.add(f'"pto.ttri"({diagonal}, {tile}) {{upperOrLower = 1 : i32}} : (i32, {k.types[tile]}) -> ()')
    k.store(tile, 0)
    k.run(tmp_path)
    np.testing.assert_array_equal(out, np.triu(np.ones_like(X), 1))
