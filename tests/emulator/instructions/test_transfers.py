"""Loads and stores."""

import numpy as np
import pytest

from tests.emulator.instructions.running import ARCHITECTURES, NZ, X, fault
from tests.emulator.snippets import Kernel, counting, run_entry, task


def test_atomic_stores_of_unordered_tasks_add_up(tmp_path):
    out = np.ones_like(X)
    k = Kernel(X, out)
    k.store(k.load(0, k.tile(0)), 1, attributes="{atomicType = #pto<atomic_type atomic_add>}")
    k.write(tmp_path)
    run_entry(tmp_path, 2 * task("k", "add_input(t0)", "add_output(t1)"), X, out)
    np.testing.assert_array_equal(out, 1 + 2 * X)


def test_the_part_of_the_tensor_must_have_the_valid_shape_of_the_tile(tmp_path):
    k = Kernel(X, np.zeros_like(X))
    tile = k.tile(0, valid=(8, 4))
    k.valid[tile] = (8, 8)
    k.load(0, tile)
    with fault("broken rule", r"\(8, 4\) of the tile is valid"):
        k.run(tmp_path)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_column_cannot_be_stored_into_a_wider_tensor(tmp_path, arch):
    k = Kernel(X[:, :1].copy(), np.zeros_like(X), arch=arch)
    k.store(k.load(0, k.tile(0, 8, 1, outer="col")), 1)
    with fault("broken rule", "the elements lie 8 apart"):
        k.run(tmp_path)


@pytest.mark.parametrize(("arch", "stride"), [("a2a3", 65535), ("a5", 65536), ("a2a3", 65536)])
def test_a2a3_has_16_bits_for_the_stride_of_a_load_into_mat(tmp_path, arch, stride):
    k = Kernel(np.zeros((2, stride), np.int8), arch=arch, kind="cube")
    k.load(0, k.tile(0, 16, 32, (2, 32), dtype="i8", loc="mat", **NZ))
    if (arch, stride) == ("a2a3", 65536):
        with fault("broken rule", "a stride of 65536"):
            k.run(tmp_path)
    else:
        assert k.run(tmp_path).bytes_moved == 2 * 64


def test_a_load_writes_the_rest_of_its_last_block_with_the_pad_value_or_with_no_value(tmp_path):
    out = np.zeros_like(X)
    k = Kernel(X, out)
    k.load(0, k.tile(0))
    k.load(0, k.tile(0, valid=(8, 3), pad=3))
    k.store(k.tile(0), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(out, np.pad(X[:, :3], ((0, 0), (0, 5)), constant_values=-np.inf))
    k.load(0, k.tile(0, valid=(8, 3)))
    k.store(k.tile(0), 1)
    with fault("unwritten value", "40 elements"):
        k.run(tmp_path)


def test_a_prefetch_changes_nothing_and_its_workspace_is_no_argument_of_the_task(tmp_path):
    x, out = counting(1, 8), np.zeros((1, 8), np.float32)
    k = Kernel(x, out, scalars=["!pto.ptr<i8>"])
    tile = k.load(0, k.tile(0, 1, 8))
    part = k._part(0, tile, "%c0")
    context, event, session = "!pto.prefetch_async_context", "!pto.async_event", "!pto.async_session"
    k.add(f"""%context = pto.make_prefetch_async_context(%arg2 : !pto.ptr<i8>) -> {context}
        %event = pto.tprefetch_async({part}, %context : {k.types[part]}, {context}) -> {event}
        %session = pto.get_prefetch_async_session %context : {context} -> {session}
        %done = pto.comm.wait_async_event(%event, %session : {event}, {session}) -> i1
        scf.if %done {{""")
    k.store(tile, 1)
    k.add("}")
    k.run(tmp_path)
    np.testing.assert_array_equal(out, x)
