"""Races between the blocks of a task and between the cores of a block, each next to a program that has none."""

import numpy as np
import pytest

from tests.emulator.cores import Core, launch, mixed, raises, zeros
from tests.emulator.snippets import Kernel, counting, run_entry, task


def copy_rows(step):
    """Each block copies 8 rows, and starts `step` rows after the one before."""
    k = Core(counting(16), zeros(16))
    row = k.index("muli", "%block", f"%c{step}")
    k.store(k.load(0, k.tile(0), k.index("muli", "%block", "%c8")), 1, row)
    return k


def test_blocks_may_write_rows_next_to_each_other(tmp_path):
    k = copy_rows(8)
    launch(tmp_path, k, blocks=2)
    np.testing.assert_array_equal(k.tensors[1], counting(16))


def test_blocks_that_write_one_row_race(tmp_path):
    with raises("race", r"(?s)writes elements of t1 that the other writes.*block 1 of k.*block 0 of k"):
        launch(tmp_path, copy_rows(7), blocks=2)


def test_blocks_may_write_the_same_values_to_one_place(tmp_path):
    k = Core(counting(), zeros())
    k.store(k.load(0, k.tile(0)), 1)
    launch(tmp_path, k, blocks=2)
    np.testing.assert_array_equal(k.tensors[1], counting())


def test_a_block_that_reads_what_another_writes_races(tmp_path):
    k = Core(counting(16), zeros(16))
    k.store(k.load(0, k.tile(0)), 1, k.index("muli", "%block", "%c8"))
    launch(tmp_path, k, blocks=2)
    k.load(1, k.tile(256))
    with raises("race", "reads elements of t1 that the other writes"):
        launch(tmp_path, k, blocks=2)


def test_atomic_adds_of_blocks_race_only_with_other_kinds_of_access(tmp_path):
    k = Core(counting(), zeros())
    k.store(k.load(0, k.tile(0)), 1, attributes="{atomicType = #pto<atomic_type atomic_add>}")
    launch(tmp_path, k, blocks=3)
    np.testing.assert_array_equal(k.tensors[1], 3 * counting())
    k.load(1, k.tile(256))
    with raises("race"):
        launch(tmp_path, k, blocks=3)


def test_a_race_names_the_loop_indices_of_both_sides(tmp_path):
    k = Kernel(counting(24), zeros(24))
    k.add("scf.for %row__idx_v0 = %c8 to %c24 step %c8 {")
    k.store(k.load(0, k.tile(0)), 1, "%row__idx_v0")
    k.add("}")
    k.write(tmp_path)
    body = f"for (int64_t step = 5; step < 7; step += 1) {task('k', 'add_input(t0)', 'add_output(t1)')}"
    side = r"writes: k \(orchestration/main.cpp:\d+, step = {}\) at kernels/aiv/k.pto:\d+, row = 8"
    with raises("race", side.format(6) + r"\s+" + side.format(5)):
        run_entry(tmp_path, body, *k.tensors)


def scalar_stores(stride, arch="a2a3"):
    k = Core(zeros(), arch=arch)
    k.set(0, k.index("muli", "%block", f"%c{stride}"))
    return k


def test_scalar_stores_of_two_blocks_may_not_share_a_cache_line_on_a2a3(tmp_path):
    launch(tmp_path, scalar_stores(16), blocks=2)
    launch(tmp_path, scalar_stores(15, "a5"), blocks=2)
    with raises("race", "64-byte cache line of t0"):
        launch(tmp_path, scalar_stores(15), blocks=2)


def test_a_scalar_store_that_changes_nothing_still_writes_back_its_line(tmp_path):
    k = scalar_stores(1)
    k.tensors[0][:] = 1
    with raises("race", "cache line"):
        launch(tmp_path, k, blocks=2)


def test_blocks_may_repeat_each_others_scalar_stores(tmp_path):
    k = Core(zeros())
    k.set(0, "%c0")
    k.set(0, "%c1")
    launch(tmp_path, k, blocks=2)
    assert k.tensors[0][0, :3].tolist() == [1, 1, 0]


@pytest.mark.parametrize(("position", "races"), [(15, True), (16, False)])
def test_a_scalar_store_can_undo_a_tile_store_to_its_line(tmp_path, position, races):
    k = Core(counting(), zeros())
    with k.only("%block", 0):
        k.set(1, f"%c{position}")
    with k.only("%block", 1):
        k.store(k.load(0, k.tile(0, 1, 8)), 1)
    if races:
        with raises("race", "cache line"):
            launch(tmp_path, k, blocks=2)
    else:
        launch(tmp_path, k, blocks=2)
        assert k.tensors[1][2, 0] == 1


@pytest.mark.parametrize(("second", "races"), [(8, False), (7, True)])
def test_scatters_race_only_where_their_positions_meet(tmp_path, second, races):
    positions = np.stack([np.arange(8), np.arange(8) + second]).astype(np.int32)
    k = Core(counting(2), positions, zeros())
    values, index = k.load(0, k.tile(0, 1, 8), "%block"), k.load(1, k.tile(256, 1, 8, dtype="i32"), "%block")
    k.op("mscatter", [values, index], k._part(2, k.tile(512), "%c0"))
    if races:
        with raises("race"):
            launch(tmp_path, k, blocks=2)
    else:
        launch(tmp_path, k, blocks=2)
        np.testing.assert_array_equal(k.tensors[2][:2], counting(2))


def test_the_cores_of_a_mixed_kernel_race_without_a_signal(tmp_path):
    cube, vector = mixed(counting(), zeros())
    cube.get(1, "%c0")
    launch(tmp_path, cube, vector)
    vector.store(vector.load(0, vector.tile(0)), 1)
    with raises("race", r"(?s)writes: vector core 0 of k.*reads: the cube core of k"):
        launch(tmp_path, cube, vector)
