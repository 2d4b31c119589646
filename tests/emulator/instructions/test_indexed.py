"""Gather and scatter between tiles."""

import numpy as np
import pytest

from fuzzgen.emulator import Unsupported
from tests.emulator.instructions.running import M, X, apply, fault, without_data
from tests.emulator.snippets import Kernel, counting, run_entry, task

ODD_COLUMNS = "{maskPattern = #pto.mask_pattern<P1010>}"


def test_gather_and_scatter_take_flat_indices(tmp_path):
    np.testing.assert_array_equal(apply(tmp_path, "tgather", X, M, scratch="i32"), X.ravel()[M])
    np.testing.assert_array_equal(apply(tmp_path, "tscatter", X, 64 - counting(dtype=np.int32)), X[::-1, ::-1])


def test_a_pattern_gathers_columns_and_scatters_them_between_zeros(tmp_path):
    wide = counting(8, 16)
    odd = apply(tmp_path, "tgather", wide, like=X, attributes=ODD_COLUMNS)
    np.testing.assert_array_equal(odd, wide[:, 1::2])
    np.testing.assert_array_equal(
        apply(tmp_path, "tscatter", odd, like=wide, attributes=ODD_COLUMNS), wide * (1 - wide % 2)
    )


def test_a_pattern_packs_the_rows_of_a_source_that_is_partly_valid(tmp_path):
    wide, out = counting(8, 16), np.zeros((4, 8), np.float32)
    k = Kernel(wide, out)
    k.op("tgather", [k.load(0, k.tile(0, 8, 16, (8, 8)))], k.tile(512, valid=(8, 4)), ODD_COLUMNS)
    k.store(k.tile(512, 4, 8), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(out.ravel(), wide[:, 1:8:2].ravel())


def test_the_axis_of_a_pattern_is_not_ignored(tmp_path):
    k = without_data()
    source, result = k.tile(0, 8, 16), k.tile(512)
    k.add(f'pto.tgather ins({source}, {ODD_COLUMNS} : {k.types[source]}, "col") outs({result} : {k.types[result]})')
    with pytest.raises(Unsupported, match="the axis 'col'"):
        k.run(tmp_path)


def test_a_block_gather_takes_offsets_in_bytes_of_whole_blocks(tmp_path):
    blocks = np.array([[7, 0, 3, 3, 1, 6, 2, 5]], np.uint32)
    like = np.zeros((1, 64), np.float32)
    np.testing.assert_array_equal(apply(tmp_path, "tgatherb", X, 32 * blocks, like=like).ravel(), X[blocks].ravel())
    with fault("broken rule", "no multiple of 32"):
        apply(tmp_path, "tgatherb", X, 16 * blocks, like=like)


@pytest.mark.parametrize(("arch", "first_of_second_row"), [("a5", 16), ("a2a3", 8)])
def test_a2a3_reads_the_offsets_of_short_rows_8_apart(tmp_path, arch, first_of_second_row):
    table, offsets = counting(32, 8), 32 * np.arange(32, dtype=np.uint32).reshape(2, 16)
    result = apply(tmp_path, "tgatherb", table, offsets, like=np.zeros((2, 8), np.float32), arch=arch)
    np.testing.assert_array_equal(result, table[[0, first_of_second_row]])


def test_a_gather_by_comparison_gives_positions_and_their_count(tmp_path):
    x = np.array([[1, 9, 1, 9, 9, 1, 1, 1], [9, 1, 1, 1, 1, 1, 9, 1]], np.float32)
    positions, counts = np.zeros((2, 2), np.int32), np.zeros((1, 2), np.int32)
    k = Kernel(x, positions, counts)
    ins = [k.load(0, k.tile(0, 2, 8)), k.constant(5.0), k.tile(256, 2, 32, dtype="ui8")]
    outs = [k.tile(512, 2, 8, (2, 2), dtype="i32"), k.tile(768, 1, 8, (1, 2), dtype="i32")]
    clauses = [f"{', '.join(names)} : {', '.join(k.types[name] for name in names)}" for names in (ins, outs)]
    k.add(f"pto.tgather ins({clauses[0]}) outs({clauses[1]}) {{cmpMode = #pto<cmp gt>, offset = 100 : i32}}")
    k.store(outs[0], 1)
    k.store(outs[1], 2)
    k.write(tmp_path)
    run_entry(tmp_path, task("k", "add_input(t0)", "add_output(t1)", "add_output(t2)"), *k.tensors, outputs=2)
    assert (positions.tolist(), counts.tolist()) == ([[101, 103], [108, 114]], [[3, 2]])
