"""Barriers and events order the cores that take part, and wait for ever if one is missing."""

import numpy as np
import pytest

from tests.emulator.cores import Core, launch, mixed, raises, zeros
from tests.emulator.snippets import counting

HARD = "pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<aiv_only>"
WRITE_BACK = "pto.cmo.cacheinvalid all #pto.address_space<gm>"


def soft(k, count, core_type="aiv_only"):
    """The counter is in tensor 0."""
    view = k._part(0, k.tile(4096, 2, 8, dtype="i32"), "%c0")
    k.add(
        f"pto.syncall({view}, {k.constant(count, 'i32')} : {k.types[view]}, i32) "
        f"mode = #pto.sync_all_mode<soft>, core_type = #pto.sync_core_type<{core_type}>"
    )


def counter(start=0):
    return np.full((2, 8), start, np.int32)


def exchange(blocks, barrier, start=0):
    """Each block writes its row, and then copies the next block's row."""
    k = Core(counter(start), counting(blocks), zeros(blocks), zeros(blocks))
    tile = k.tile(0, 1, 8)
    k.store(k.load(1, tile, "%block"), 2, "%block")
    barrier(k)
    k.store(k.load(2, tile, k.index("remsi", k.index("addi", "%block", "%c1"), f"%c{blocks}")), 3, "%block")
    return k


@pytest.mark.parametrize(
    ("blocks", "barrier"),
    [(3, lambda k: soft(k, 3)), (48, lambda k: k.add(HARD)), (48, lambda k: soft(k, 0))],
    ids=["soft", "hard", "soft with no count"],
)
def test_a_barrier_orders_the_blocks(tmp_path, blocks, barrier):
    k = exchange(blocks, barrier)
    launch(tmp_path, k, blocks=blocks, sync_start=True)
    np.testing.assert_array_equal(k.tensors[3], np.roll(counting(blocks), -1, 0))


@pytest.mark.parametrize("barrier", [lambda k: k.add("pto.barrier <PIPE_ALL>"), lambda k: soft(k, 3, "aic_only")])
def test_a_barrier_of_one_core_or_of_other_cores_does_not(tmp_path, barrier):
    with raises("race"):
        launch(tmp_path, exchange(3, barrier), blocks=3)


@pytest.mark.parametrize(
    ("blocks", "barrier", "message"),
    [
        (47, lambda k: k.add(HARD), "all 48 cores"),
        (3, lambda k: soft(k, 4), "other cores at syncall"),
    ],
)
def test_a_barrier_that_lacks_a_core_is_a_deadlock(tmp_path, blocks, barrier, message):
    with raises("endless loop", message):
        launch(tmp_path, exchange(blocks, barrier), blocks=blocks, sync_start=True)


def test_blocks_that_wait_keep_the_others_from_starting(tmp_path):
    launch(tmp_path, exchange(48, lambda k: soft(k, 48)), blocks=48)
    with raises("endless loop", "1 blocks cannot start"):
        launch(tmp_path, exchange(49, lambda k: soft(k, 49)), blocks=49)


def test_a_hard_barrier_needs_sync_start(tmp_path):
    with raises("broken rule", "sync_start"):
        launch(tmp_path, exchange(48, lambda k: k.add(HARD)), blocks=48)


def test_the_counter_of_a_soft_barrier_starts_at_a_multiple_of_its_cores(tmp_path):
    k = exchange(3, lambda k: soft(k, 3), start=6)
    launch(tmp_path, k, blocks=3)
    assert k.tensors[0][0, 0] == 9
    with raises("broken rule", "starts at 7"):
        launch(tmp_path, exchange(3, lambda k: soft(k, 3), start=7), blocks=3)


@pytest.mark.parametrize(("line_of_row", "published"), [(None, True), (1, True), (2, False)])
def test_a_barrier_orders_a_scalar_store_only_after_its_line_is_written_back(tmp_path, line_of_row, published):
    k = Core(counter(), zeros())
    with k.only("%block", 0):
        k.set(1, "%c0")
        view = k._part(1, k.tile(0, 1, 8), f"%c{line_of_row or 0}")
        k.add(f"pto.cmo.cacheinvalid {view} single_cache_line : {k.types[view]}" if line_of_row else WRITE_BACK)
    soft(k, 2)
    k.get(1, "%c0")
    if published:
        assert launch(tmp_path, k, blocks=2).instructions == 3
    else:
        with raises("race"):
            launch(tmp_path, k, blocks=2)


def hand_over(arch, waits):
    """Each vector core writes a row and sets event 3. Then the cube reads the second row."""
    cube, vector = mixed(counting(), zeros(), arch=arch)
    vector.store(vector.load(0, vector.tile(0, 1, 8), "%lane"), 1, "%lane")
    vector.add("pto.sync.set <PIPE_MTE3>, %c3")
    for event in waits:
        cube.add(f"pto.sync.wait <PIPE_MTE2>, {event}")
    cube.get(1, "%c8")
    return cube, vector


def test_on_a2a3_one_event_of_the_cube_stands_for_both_vector_cores(tmp_path):
    launch(tmp_path, *hand_over("a2a3", [3]))
    with raises("endless loop", "event 3"):
        launch(tmp_path, *hand_over("a2a3", [3]), lanes=1)
    with raises("endless loop", "event 3"):
        launch(tmp_path, *hand_over("a2a3", [3, 3]))


def test_on_a5_each_vector_core_has_its_own_events(tmp_path):
    launch(tmp_path, *hand_over("a5", [3, 19]))
    with raises("race"):
        launch(tmp_path, *hand_over("a5", [3]))


@pytest.mark.parametrize(("mode", "message"), [(1, None), (0, "event 2"), (2, "event 2")])
def test_the_mode_of_an_event_says_who_gets_it(tmp_path, mode, message):
    cube, vector = mixed(zeros())
    vector.add(f"pto.sync.set <PIPE_MTE3>, 2 {{ffts_mode = {mode} : i32}}\npto.sync.wait <PIPE_MTE2>, 2")
    vector.get(0, "%c0")
    if message is None:
        assert launch(tmp_path, cube, vector).instructions == 2
    else:
        with raises("endless loop", message):
            launch(tmp_path, cube, vector)


def test_an_event_of_mode_0_needs_every_vector_core(tmp_path):
    k = exchange(48, lambda k: k.add("pto.sync.set <PIPE_MTE3>, 2 {ffts_mode = 0 : i32}\npto.sync.wait <PIPE_S>, 2"))
    launch(tmp_path, k, blocks=48)
    np.testing.assert_array_equal(k.tensors[3], np.roll(counting(48), -1, 0))
