"""Queues between the cube and the vector cores: their bounds, their order and their memory."""

from contextlib import nullcontext

import numpy as np
import pytest

from fuzzgen.emulator import Unsupported
from tests.emulator.cores import launch, mixed, raises, zeros
from tests.emulator.snippets import Kernel, counting, run_entry, tile_type, write_module

MAT = {"loc": "mat", "outer": "col", "inner": "row_major"}
SLOT = 16 * 16 * 4


class Pipe:
    """Tiles of 16x16 go from the cube to the vector cores. Tensor 2 is the queue's buffer on a2a3."""

    def __init__(self, arch="a2a3", slots=2, reserved=None, slot_size=SLOT, extra="", buffer_rows=128):
        self.out = zeros(64, 16)
        self.cube, self.vector = mixed(counting(64, 16), self.out, zeros(buffer_rows, 16), arch=arch)
        self.lanes = 2 if arch == "a2a3" else 1
        self.vector.add(
            f'%b = pto.reserve_buffer {{name = "b", size = {reserved or slots * SLOT}, '
            "location = #pto.address_space<vec>, auto = false, base = 0} -> i32"
        )
        self.cube.add('%b = pto.import_reserved_buffer {name = "b", peer_func = @vector} -> i32')
        buffer = "\n(gm_slot_buffer = %arg2 : !pto.ptr<f32>, " if arch == "a2a3" else " ("
        for kernel, side in ((self.cube, "aic"), (self.vector, "aiv")):
            kernel.add(
                f"pto.{side}_initialize_pipe {{dir_mask = 1, slot_size = {slot_size}, slot_num = {slots}{extra}}}"
                f"{buffer}c2v_consumer_buf = %b : i32, v2c_consumer_buf = %b : i32)"
            )

    def push(self, number=0):
        """A loaded tile stands in for a matmul, so that its values are easy to follow."""
        tile = self.cube.load(0, self.cube.tile(0, 16, 16), f"%c{16 * number}")
        self.cube.add(f"pto.tpush_to_aiv({tile} : {self.cube.types[tile]}) {{split = 0}}")

    def pop(self):
        tile = self.vector._fresh(tile_type(16, 16), (16, 16))
        self.vector.add(f"{tile} = pto.tpop_from_aic {{split = 0}} -> {tile_type(16, 16)}")
        return tile

    def free(self):
        self.vector.add("pto.tfree_from_aic {split = 0}")

    def vector_waits_for_cube(self):
        self.cube.add("pto.sync.set <PIPE_FIX>, 5")
        self.vector.add("pto.sync.wait <PIPE_MTE2>, 5")

    def run(self, folder, **options):
        return launch(folder, self.cube, self.vector, **{"lanes": self.lanes, **options})


@pytest.mark.parametrize("arch", ["a2a3", "a5"])
def test_more_tiles_than_slots_pass_in_order(tmp_path, arch):
    pipe = Pipe(arch)
    for number in range(4):
        pipe.push(number)
        pipe.vector.store(pipe.pop(), 1, f"%c{16 * number}")
        pipe.free()
    pipe.run(tmp_path)
    np.testing.assert_array_equal(pipe.out, counting(64, 16))


def pushes_before_any_pop(count, slots):
    pipe = Pipe(slots=slots)
    for _ in range(count):
        pipe.push()
    pipe.vector_waits_for_cube()
    for _ in range(count):
        pipe.pop()
    return pipe


@pytest.mark.parametrize("slots", [1, 2, 4])
def test_a_push_into_a_full_queue_waits(tmp_path, slots):
    pushes_before_any_pop(slots, slots).run(tmp_path)
    with raises("endless loop", rf"(?s)deadlock.*free slot among the {slots}.*vector core 0 of k.*event 5"):
        pushes_before_any_pop(slots + 1, slots).run(tmp_path)


@pytest.mark.parametrize(("arch", "deadlock"), [("a2a3", False), ("a5", True)])
def test_only_a5_needs_tfree_to_make_room(tmp_path, arch, deadlock):
    pipe = Pipe(arch)
    for _ in range(3):
        pipe.push()
        pipe.pop()
    if deadlock:
        with raises("endless loop", "deadlock"):
            pipe.run(tmp_path)
    else:
        assert pipe.run(tmp_path).instructions == 12


def test_on_a2a3_the_cube_waits_for_both_vector_cores(tmp_path):
    pipe = Pipe()
    for _ in range(3):
        pipe.push()
        pipe.pop()
    with raises("endless loop", "free slot"):
        pipe.run(tmp_path, lanes=1)


@pytest.mark.parametrize(("arch", "stores"), [("a2a3", 2), ("a5", 1)])
def test_on_a5_the_second_vector_core_skips_a_kernel_whose_pipe_has_no_split(tmp_path, arch, stores):
    pipe = Pipe(arch)
    pipe.push()
    pipe.vector.store(pipe.pop(), 1, attributes="{atomicType = #pto<atomic_type atomic_add>}")
    pipe.run(tmp_path, lanes=2)
    np.testing.assert_array_equal(pipe.out[:16], stores * counting(16, 16))


def test_a_pop_needs_a_push_and_a_push_needs_a_pop(tmp_path):
    pipe = Pipe()
    pipe.pop()
    with raises("endless loop", "a tile from pipe 0"):
        pipe.run(tmp_path)
    pipe.push()
    pipe.run(tmp_path)
    pipe.push()
    with raises("broken rule", "never popped"):
        pipe.run(tmp_path)


def test_a_pipe_must_be_initialised_for_its_direction(tmp_path):
    pipe = Pipe()
    pipe.cube.add(f"%t = pto.tpop_from_aiv {{split = 0}} -> {tile_type(16, 16, **MAT)}")
    with raises("broken rule", "not initialised for tiles that go to the cube"):
        pipe.run(tmp_path)


def test_a_tile_has_no_value_after_tfree_on_a5(tmp_path):
    pipe = Pipe("a5")
    pipe.push()
    tile = pipe.pop()
    pipe.free()
    pipe.vector.store(tile, 1)
    with raises("unwritten value"):
        pipe.run(tmp_path)
    pipe.free()
    with raises("broken rule", "left to free"):
        pipe.run(tmp_path)


@pytest.mark.parametrize(("local_slots", "kept"), [(2, 0), (1, 1)])
def test_a_pop_overwrites_the_tile_in_its_local_slot(tmp_path, local_slots, kept):
    pipe = Pipe(extra=f", local_slot_num = {local_slots}")
    pipe.push(0)
    pipe.push(1)
    first, _ = pipe.pop(), pipe.pop()
    pipe.vector.store(first, 1)
    pipe.run(tmp_path)
    np.testing.assert_array_equal(pipe.out[:16], counting(64, 16)[16 * kept :][:16])


def test_a_tile_orders_what_its_producer_did_before(tmp_path):
    def program(read_first):
        pipe = Pipe()
        if read_first:
            pipe.cube.get(1, "%c0")
        pipe.push()
        if not read_first:
            pipe.cube.get(1, "%c0")
        pipe.vector.store(pipe.pop(), 1)
        return pipe

    program(read_first=True).run(tmp_path)
    with raises("race"):
        program(read_first=False).run(tmp_path)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"slot_size": SLOT - 32}, "a tile of 1024 bytes in a slot of 992"),
        ({"reserved": 2 * SLOT - 32}, "in a reserved buffer of 2016"),
        ({"reserved": 1 << 20}, "of the vec memory"),
        ({"buffer_rows": 31}, "bytes 0 to 2048 of t2"),
    ],
)
def test_tiles_must_fit_their_slots_and_slots_their_buffers(tmp_path, sizes, message):
    fitting, tight = Pipe(buffer_rows=32), Pipe(**sizes)
    for pipe in (fitting, fitting, tight, tight):
        pipe.push()
        pipe.pop()
    fitting.run(tmp_path)
    with raises("out of bounds", message):
        tight.run(tmp_path)


def test_no_tile_and_no_other_buffer_may_lie_in_a_reserved_buffer(tmp_path):
    pipe = Pipe()
    pipe.vector.load(0, pipe.vector.tile(2 * SLOT))
    assert pipe.run(tmp_path).peak_memory == 2 * SLOT + 256
    pipe.vector.load(0, pipe.vector.tile(2 * SLOT - 32))
    with raises("overlap", "address 2016"):
        pipe.run(tmp_path)
    pipe.vector.add(pipe.vector.lines[5].replace("%b =", "%second ="))
    with raises("overlap", "another buffer"):
        pipe.run(tmp_path)


def test_blocks_need_their_own_parts_of_the_buffer_in_global_memory(tmp_path):
    Pipe(buffer_rows=64).run(tmp_path, blocks=2)
    with raises("race", "passes tiles through"):
        pipe = Pipe(buffer_rows=90)
        pipe.run(tmp_path, blocks=3)


def test_an_unknown_attribute_of_a_pipe_is_not_dropped(tmp_path):
    with pytest.raises(Unsupported, match="nosplit"):
        Pipe(extra=", nosplit = true").run(tmp_path)


def test_two_vector_cores_each_get_their_half_from_the_cube_and_send_it_back(tmp_path):
    x, out = counting(16, 16), np.zeros((16, 16), np.float32)
    cube, vector = Kernel(x, out, name="g_aic", kind="cube"), Kernel(x, out, name="g_aiv")
    for kernel, side in ((cube, "aic"), (vector, "aiv")):
        none = kernel.constant(0, "i32")
        buffers = f"(c2v_consumer_buf = {none} : i32, v2c_consumer_buf = {none} : i32)"
        kernel.add(f"pto.{side}_initialize_pipe {{dir_mask = 3, slot_size = 1024}} {buffers}")
    whole, back = cube.load(0, cube.tile(0, 16, 16)), tile_type(16, 16, loc="mat")
    cube.add(f"pto.tpush_to_aiv({whole} : {cube.types[whole]}) {{split = 1}}")
    cube.add(f"%back = pto.tpop_from_aiv {{split = 1}} -> {back}")
    cube.types["%back"], cube.valid["%back"] = back, (16, 16)
    cube.store("%back", 1)
    half = vector.tile(0, 8, 16)
    vector.types["%half"] = vector.types[half]
    vector.add(f"%half = pto.tpop_from_aic {{split = 1}} -> {vector.types[half]}")
    vector.add(f"pto.tpush_to_aic({vector.op('tneg', ['%half'], half)} : {vector.types[half]}) {{split = 1}}")
    write_module(tmp_path / "kernels" / "g.pto", cube, vector)
    body = """// Group g: MixedKernels (AIC + AIV lanes)
        CoreTaskArgs p; p.add_input(t0); p.add_output(t1);
        MixedKernels m = {0, 1, 1}; rt_submit_task(m, p);"""
    run_entry(tmp_path, body, x, out)
    np.testing.assert_array_equal(out, -x)


@pytest.mark.parametrize(
    ("arch", "pushed", "is_right"),
    [("a2a3", {}, True), ("a5", {}, False), ("a5", {"outer": "col", "inner": "row_major"}, True)],
)
def test_a5_does_not_put_a_tile_in_fractals_on_its_way_to_the_cube(tmp_path, arch, pushed, is_right):
    cube, vector = mixed(counting(16, 16), arch=arch)
    for kernel, side in ((cube, "aic"), (vector, "aiv")):
        none = kernel.constant(0, "i32")
        buffers = f"(c2v_consumer_buf = {none} : i32, v2c_consumer_buf = {none} : i32)"
        kernel.add(f"pto.{side}_initialize_pipe {{dir_mask = 2, slot_size = {SLOT}}} {buffers}")
    tile = vector.tile(0, 16, 16, **pushed)
    vector.add(f"pto.tpush_to_aic({tile} : {vector.types[tile]}) {{split = 0}}")
    cube.add(f"%popped = pto.tpop_from_aiv {{split = 0}} -> {tile_type(16, 16, **MAT)}")
    cube.add("pto.tfree_from_aiv {split = 0}")

    with nullcontext() if is_right else raises("broken rule", "in fractals"):
        launch(tmp_path, cube, vector)
