"""The sizes at which dynamic dimensions are tried."""

import pytest

from fuzzgen.run.scripts.sizes import sizes_for, trials


@pytest.mark.parametrize("tiles", [{32}, {16, 128}, {48, 64}, {1, 8}, {16, 50_000}])
def test_each_tile_size_meets_a_whole_number_a_tail_and_less_than_one_tile(tiles):
    sizes = sizes_for(tiles)
    for tile in tiles - {1, 50_000}:
        assert sizes[0] % tile == 0
        assert any(size > tile and size % tile for size in sizes)
        assert any(size < tile for size in sizes)
    assert max(sizes) < 1000


@pytest.mark.parametrize("tiles", [set(), {1}, {2}, {3, 1021}])
def test_every_size_can_take_the_drawn_indices(tiles):
    assert len(sizes_for(tiles)) >= 3 and min(sizes_for(tiles)) >= 4


def test_one_dimension_changes_at_a_time():
    found = trials({"M": [8, 17], "N": [16, 5, 33]})
    assert [(each["M"], each["N"]) for each in found] == [(8, 16), (17, 16), (8, 5), (8, 33)]
    assert trials({}) == [{}]
