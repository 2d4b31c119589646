"""The flags and barriers that order the pipes of one core."""

from contextlib import nullcontext

import pytest

from fuzzgen.emulator import Fault
from tests.emulator.cores import mixed, zeros
from tests.emulator.pipelines.kernels import Flagged, fault_of, timeline_of
from tests.emulator.pto.test_pipes import Pipe


def load_negate_store(k, left_out=None, row="%c0"):
    a = k.load(0, k.buffer(0), row)
    if left_out != "MTE2 to V":
        k.flag("MTE2", "V")
    b = k.op("tneg", [a], k.buffer(1))
    if left_out != "V to MTE3":
        k.flag("V", "MTE3")
    k.store(b, 1, row)
    return k


def test_a_flag_between_each_two_pipes_is_enough(tmp_path):
    assert fault_of(tmp_path, load_negate_store(Flagged())) is None


@pytest.mark.parametrize("flag", ["MTE2 to V", "V to MTE3"])
def test_a_read_after_a_write_needs_a_flag(tmp_path, flag):
    assert f"no flag from {flag}" in fault_of(tmp_path, load_negate_store(Flagged(), left_out=flag))


def test_a_flag_does_not_cover_what_comes_after_it_is_set(tmp_path):
    k = Flagged()
    k.set_flag("MTE2", "MTE3")
    a = k.load(0, k.buffer(0))
    k.wait_flag("MTE2", "MTE3")
    k.store(a, 1)
    assert "no flag from MTE2 to MTE3" in fault_of(tmp_path, k)


def test_the_next_iteration_may_not_overwrite_what_is_still_read(tmp_path):
    k = Flagged()
    k.add("scf.for %row = %c0 to %c16 step %c8 {")
    load_negate_store(k, row="%row").add("}")
    with pytest.raises(Fault) as caught:
        timeline_of(tmp_path, k, assembled=True)
    cause, earlier, later, memory = caught.value.detail.split("\n")
    assert cause == "no flag from V to MTE2 orders two instructions that use the same bytes"
    assert earlier.startswith("  reads bytes 0 to 256: pto.tneg on V at kernels/k.mlir:") and earlier.endswith(
        "row = 0"
    )
    assert later.startswith("  writes bytes 0 to 256: pto.tload on MTE2") and later.endswith("row = 8")
    assert memory == "  in the vec memory"


def test_order_passes_through_a_third_pipe(tmp_path):
    k = Flagged()
    a = k.load(0, k.buffer(0))
    k.flag("MTE2", "V")
    k.flag("V", "MTE3")
    k.store(a, 1)
    assert fault_of(tmp_path, k) is None


@pytest.mark.parametrize(("target", "races"), [("S", False), ("V", True)])
def test_only_a_wait_of_the_scalar_pipe_holds_up_the_others(tmp_path, target, races):
    k = Flagged()
    a = k.load(0, k.buffer(0))
    k.flag("MTE2", target)
    k.store(a, 1)
    assert bool(fault_of(tmp_path, k)) == races


@pytest.mark.parametrize(("pipe", "races"), [("ALL", False), ("MTE2", True)])
def test_only_a_barrier_of_all_pipes_orders_two_pipes(tmp_path, pipe, races):
    k = Flagged()
    a = k.load(0, k.buffer(0))
    k.barrier(pipe)
    k.store(a, 1)
    assert bool(fault_of(tmp_path, k)) == races


@pytest.mark.parametrize(
    ("arch", "rows", "barrier", "races"),
    [("a2a3", 15, False, True), ("a2a3", 15, True, False), ("a2a3", 16, False, False), ("a5", 1, False, False)],
)
def test_short_vector_instructions_of_a2a3_need_a_barrier(tmp_path, arch, rows, barrier, races):
    k = Flagged(rows, 64, arch=arch)
    a = k.op("texpands", [k.constant(1.0)], k.buffer(0))
    if barrier:
        k.barrier("V")
    k.op("tneg", [a], k.buffer(1))
    assert fault_of(tmp_path, k) == (
        "no barrier of V lies between two instructions that use the same bytes" if races else None
    )


def test_two_stores_to_one_place_need_a_barrier_and_two_loads_do_not(tmp_path):
    k = Flagged()
    a = k.load(0, k.load(0, k.buffer(0)))
    k.flag("MTE2", "MTE3")
    k.store(a, 1)
    k.store(a, 1, "%c8")
    assert fault_of(tmp_path, k) is None
    k.store(a, 1, "%c4")
    assert "no barrier of MTE3" in fault_of(tmp_path, k)


@pytest.mark.parametrize(("column", "races"), [(8, False), (0, True)])
def test_parts_of_one_tile_conflict_only_where_they_share_bytes(tmp_path, column, races):
    k = Flagged()
    wide = k.tile(0, 8, 16)
    k.load(0, k.subview(wide, 0, 0, 8, 8))
    k.op("texpands", [k.constant(1.0)], k.subview(wide, 0, column, 8, 8))
    assert bool(fault_of(tmp_path, k)) == races


def test_a_scratch_tile_is_written(tmp_path):
    k = Flagged()
    a, stored = k.load(0, k.buffer(0)), k.load(0, k.buffer(1))
    k.barrier("ALL")
    k.store(stored, 1)
    k.op("ttrans", [a, stored], k.buffer(2))
    assert "no flag from MTE3 to V" in fault_of(tmp_path, k)


def test_a_scalar_load_of_what_was_stored_needs_a_flag(tmp_path):
    k = load_negate_store(Flagged())
    k.get(1, "%c64")
    assert fault_of(tmp_path, k) is None
    k.get(1, "%c63")
    assert "no flag from MTE3 to S" in fault_of(tmp_path, k)


@pytest.mark.parametrize(("arch", "pipe"), [("a2a3", "S"), ("a5", "V")])
def test_the_pipe_of_a_scatter_depends_on_the_architecture(tmp_path, arch, pipe):
    k = Flagged(1, 8, arch=arch)
    indices = k.op("tci", [k.constant(0, "i32")], k.tile(64, 1, 8, dtype="i32"))
    k.barrier("ALL")
    k.op("tscatter", [k.load(0, k.buffer(0)), indices], k.buffer(1))
    assert f"no flag from MTE2 to {pipe}" in fault_of(tmp_path, k)


@pytest.mark.parametrize(
    ("operations", "words"),
    [
        (["wait_flag"], "deadlock: it waits for a flag that nothing has set: event 0 from V to MTE2"),
        (["set_flag", "wait_flag", "wait_flag"], "deadlock"),
        (["set_flag"], "a flag is still set when the kernel ends: event 0 from V to MTE2"),
        (["set_flag", "set_flag", "wait_flag", "wait_flag"], "a flag is set twice with no wait between"),
    ],
)
def test_each_flag_is_set_once_and_then_awaited_once(tmp_path, operations, words):
    k = Flagged()
    for operation in operations:
        getattr(k, operation)("V", "MTE2")
    assert words in fault_of(tmp_path, k)


@pytest.mark.parametrize(("event", "words"), [(3, None), (2, "deadlock"), (8, "no such flag: event 8 from V to MTE2")])
def test_an_event_id_may_be_computed(tmp_path, event, words):
    k = Flagged()
    k.add(f"pto.set_flag_dyn[<PIPE_V>, <PIPE_MTE2>, {k.index('addi', '%block', f'%c{event}')}]")
    k.wait_flag("V", "MTE2", 3)
    fault = fault_of(tmp_path, k)
    assert words in fault if words else fault is None


def flag_between(kernel, source, target):
    for verb in ("set", "wait"):
        kernel.add(f"pto.{verb}_flag[<PIPE_{source}>, <PIPE_{target}>, <EVENT_ID0>]")


@pytest.mark.parametrize("waits", [True, False])
def test_a_pop_may_not_refill_a_slot_that_is_still_read(tmp_path, waits):
    pipe = Pipe(slots=1)
    tile = pipe.cube.load(0, pipe.cube.tile(0, 16, 16))
    flag_between(pipe.cube, "MTE2", "FIX")
    pipe.cube.add(f"pto.tpush_to_aiv({tile} : {pipe.cube.types[tile]}) {{split = 0}}\n" * 2)
    popped = pipe.pop()
    flag_between(pipe.vector, "MTE2", "V")
    pipe.vector.op("tneg", [popped], pipe.vector.tile(4096, 16, 16))
    if waits:
        flag_between(pipe.vector, "V", "MTE2")
    pipe.pop()
    with nullcontext() if waits else pytest.raises(Fault, match="refills its slot too early: no flag from V to MTE2"):
        timeline_of(tmp_path, pipe.cube, pipe.vector, assembled=True)


@pytest.mark.parametrize("pipe", ["MTE2", "MTE3"])
def test_a_signal_that_comes_back_from_another_core_orders_the_pipe_that_sent_it(tmp_path, pipe):
    cube, vector = mixed(zeros())
    tile = vector.load(0, vector.tile(0))
    vector.add(f"pto.sync.set <PIPE_{pipe}>, 5")
    cube.add("pto.sync.wait <PIPE_MTE2>, 5\npto.sync.set <PIPE_FIX>, 6")
    vector.add("pto.sync.wait <PIPE_V>, 6")
    vector.op("tneg", [tile], vector.tile(256))
    with nullcontext() if pipe == "MTE2" else pytest.raises(Fault, match="no flag from MTE2 to V"):
        timeline_of(tmp_path, cube, vector, assembled=True)
