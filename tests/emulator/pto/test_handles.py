"""Tiles are handles: what two of them share, and what tiles without an address do not."""

import numpy as np
import pytest

from fuzzgen.emulator import Unsupported
from tests.emulator.instructions.running import X, Y, fault, without_data
from tests.emulator.snippets import Kernel, counting, run_entry, task, tile_type


def test_a_second_handle_on_an_address_sees_the_same_bytes(tmp_path):
    out = np.zeros((4, 16), np.float32)
    k = Kernel(X, out)
    k.load(0, k.tile(64))
    k.store(k.tile(64, 4, 16), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(out, X.reshape(4, 16))


def test_a_subview_keeps_the_row_stride_of_its_parent(tmp_path):
    wide, out = counting(8, 16), np.zeros((4, 8), np.float32)
    k = Kernel(wide, out)
    k.store(k.subview(k.load(0, k.tile(0, 8, 16)), 2, 8, 4, 8), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(out, wide[2:6, 8:])


def test_a_subview_must_start_on_a_block_to_be_used(tmp_path):
    k = Kernel(counting(8, 16), np.zeros((4, 8), np.float32))
    part = k.subview(k.load(0, k.tile(0, 8, 16)), 2, 3, 4, 8)
    k.run(tmp_path)
    k.store(part, 1)
    with fault("broken rule", "address 140"):
        k.run(tmp_path)


def test_a_tile_without_an_address_shares_its_memory_with_no_other(tmp_path):
    out = np.zeros_like(X)
    k = Kernel(X, Y, out)
    first, second = k.load(0, k.tile(None)), k.load(1, k.tile(None))
    k.store(k.op("tsub", [first, second], first), 2)
    assert k.run(tmp_path).peak_memory == 0
    np.testing.assert_array_equal(out, X - Y)
    k.store(k.tile(None), 2)
    with fault("unwritten value"):
        k.run(tmp_path)


def test_each_slot_of_a_buffer_keeps_its_own_values(tmp_path):
    out = np.zeros_like(X)
    k = Kernel(X, Y, out)
    type = f"!pto.multi_tile_buf<{tile_type()}, count=2>"
    k.add(f"%slots = pto.alloc_multi_tile valid_row = %c8 valid_col = %c8 : {type}")

    def slot(number):
        name = k._fresh(tile_type(), (8, 8))
        k.add(f"{name} = pto.multi_tile_get %slots[%c{number}] : {type} -> {tile_type()}")
        return name

    k.load(0, slot(0))
    k.load(1, slot(1))
    k.store(slot(0), 2)
    k.run(tmp_path)
    np.testing.assert_array_equal(out, X)
    slot(2)
    with fault("out of bounds", "slot 2 of 2"):
        k.run(tmp_path)


def test_a_reshape_to_an_open_valid_shape_has_none_until_one_is_set(tmp_path):
    def run(sets):
        k = Kernel(X, np.zeros((4, 16), np.float32))
        source, name = k.load(0, k.tile(0)), k._fresh(tile_type(4, 16), (4, 16))
        k.add(f"{name} = pto.treshape {source} : {k.types[source]} -> {k.types[name]}")
        if sets:
            k.add(f"pto.set_validshape {name}, %c4, %c16 : {k.types[name]}")
        k.store(name, 1)
        k.run(tmp_path)
        return k.tensors[1]

    np.testing.assert_array_equal(run(sets=True), X.reshape(4, 16))
    with fault("broken rule", "which nothing has set"):
        run(sets=False)


def test_a_kernel_finds_nothing_of_the_one_before_it_on_chip(tmp_path):
    first, second = Kernel(X, X.copy(), name="first"), Kernel(X, X.copy(), name="second")
    first.store(first.load(0, first.tile(0)), 1)
    second.store(second.tile(0), 1)
    first.write(tmp_path)
    second.write(tmp_path)
    body = "".join(task(name, "add_input(t0)", "add_inout(t1)") for name in ("first", "second"))
    with fault("unwritten value", "second.pto"):
        run_entry(tmp_path, body.replace("task(0", "task(1", 1), X, X.copy())


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("pad=0>", "pad=0, compact=2>", "compact=2"),
        ("<nd>}", "<nd>, swizzle = 2}", "swizzle"),
        ("<nd>}", "<nd>, transposed}", "transposed"),
    ],
)
def test_no_attribute_is_dropped(tmp_path, monkeypatch, old, new, name):
    k = without_data()
    k.tile(0)
    text = k.function().replace(old, new)
    monkeypatch.setattr(k, "function", lambda: text)
    with pytest.raises(Unsupported, match=name):
        k.run(tmp_path)
