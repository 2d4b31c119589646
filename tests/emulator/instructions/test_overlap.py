"""Whether operands may overlap depends on the order in which each architecture works."""

import numpy as np
import pytest

from tests.emulator.instructions.running import fault, without_data
from tests.emulator.snippets import Kernel, counting


def only_a5_can(folder, write):
    """`write` adds the instruction to a kernel."""
    k = without_data("a5")
    write(k)
    assert k.run(folder).instructions == 1
    k.arch = "a2a3"
    with fault("overlap"):
        k.run(folder)


@pytest.mark.parametrize(("rows", "cols"), [(1, 96), (8, 64), (8, 128), (8, 48)])
def test_a_narrowing_cast_in_place_is_right_unless_rows_have_both_repeats_and_a_tail(tmp_path, rows, cols):
    x, out = counting(rows, cols), np.zeros((rows, cols), np.float16)
    k = Kernel(x, out)
    k.store(k.op("tcvt", [k.load(0, k.tile(0, rows, cols))], k.tile(0, rows, cols, dtype="f16")), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(out, x)


def test_a2a3_casts_the_tails_of_all_rows_last(tmp_path):
    only_a5_can(tmp_path, lambda k: k.op("tcvt", [k.tile(0, 8, 96)], k.tile(0, 8, 96, dtype="f16")))


def test_a2a3_copies_the_wider_source_of_a_partial_sum_before_it_reads_the_narrower(tmp_path):
    narrow = {"rows": 8, "cols": 16, "valid": (8, 8)}
    only_a5_can(tmp_path, lambda k: k.op("tpartadd", [k.tile(512, 8, 16), k.tile(0, **narrow)], k.tile(0, 8, 16)))


def test_a_partial_sum_may_replace_a_source_that_has_fewer_rows_or_the_wider_one(tmp_path):
    k = without_data()
    k.op("tpartadd", [k.tile(512, 8, 16), k.tile(0, 8, 16, (4, 16))], k.tile(0, 8, 16))
    k.op("tpartadd", [k.tile(512, 8, 16), k.tile(0, 8, 16, (8, 8))], k.tile(512, 8, 16))
    assert k.run(tmp_path).instructions == 2


@pytest.mark.parametrize("name", ["tabs", "tneg", "tadd", "trowexpandadd"])
def test_a2a3_goes_strip_by_strip_so_a_result_may_not_start_a_strip_below_its_source(tmp_path, name):
    """The first strip of each row of the result lies on the second strip of the source's row before it."""

    def write(k):
        others = {"tadd": [k.tile(8192, 8, 128, (8, 120))], "trowexpandadd": [k.tile(8192, 8, 1, outer="col")]}
        k.op(name, [k.tile(256, 8, 128, (8, 120)), *others.get(name, [])], k.tile(0, 8, 128, (8, 120)))

    only_a5_can(tmp_path, write)


def test_whole_rows_are_one_piece_of_work_on_a2a3_unless_the_instruction_takes_a_scalar(tmp_path):
    k = without_data()
    k.op("tabs", [k.tile(256, 8, 128)], k.tile(0, 8, 128))
    k.run(tmp_path)
    only_a5_can(tmp_path, lambda k: k.op("tadds", [k.tile(256, 8, 128), k.constant(1.0)], k.tile(0, 8, 128)))


def test_a2a3_cannot_divide_a_scalar_by_a_tile_in_place(tmp_path):
    only_a5_can(tmp_path, lambda k: k.op("tdivs", [k.constant(1.0), k.tile(0)], k.tile(0)))


def test_a_column_sum_may_replace_only_the_first_row_of_its_source(tmp_path):
    k = without_data()
    k.op("tcolsum", [k.tile(0)], k.tile(0, 1, 8))
    k.run(tmp_path)
    k.op("tcolsum", [k.tile(0)], k.tile(32, 1, 8))
    with fault("overlap"):
        k.run(tmp_path)
