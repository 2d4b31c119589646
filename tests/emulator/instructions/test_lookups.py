"""Gathers from a tensor."""

from contextlib import nullcontext

import numpy as np
import pytest

from tests.emulator.instructions.running import NZ, X, fault
from tests.emulator.snippets import Kernel, counting, run_entry, task

ROWS = np.array([[7, 0, 8, -1, 2, 2, 11, 5]], np.int32)


def gather_rows(folder, mode):
    out = np.zeros_like(X)
    k = Kernel(X, ROWS, out)
    result = k.tile(256)
    operands = [k._part(0, result, "%c0"), k.load(1, k.tile(0, 1, 8, dtype="i32"))]
    attributes = f"{{coalesce = #pto<coalesce row>, gatherOob = #pto<gather_oob {mode}>}}"
    k.store(k.op("mgather", operands, result, attributes), 2)
    k.run(folder)
    return out


@pytest.mark.parametrize(
    ("mode", "rows"),
    [("clamp", [7, 0, 7, 7, 2, 2, 7, 5]), ("wrap", [7, 0, 0, 7, 2, 2, 3, 5]), ("zero", [7, 0, 8, 8, 2, 2, 8, 5])],
)
def test_an_index_out_of_range_follows_the_mode_and_a_negative_one_is_large(tmp_path, mode, rows):
    np.testing.assert_array_equal(gather_rows(tmp_path, mode), np.pad(X, ((0, 1), (0, 0)))[rows])


def test_without_a_mode_a_row_out_of_range_has_no_value(tmp_path):
    with fault("unwritten value", "24 elements"):
        gather_rows(tmp_path, "undefined")


def test_a_gather_of_elements_into_mat_goes_through_its_scratch_tensor(tmp_path):
    table, index = counting(16, 16), (255 - np.arange(256, dtype=np.int32)).reshape(16, 16)
    scratch = np.zeros_like(table)
    k = Kernel(table, index, scratch, kind="cube")
    result = k.tile(0, 16, 16, loc="mat", **NZ)
    k.op("mgather", [k._part(n, result, "%c0") for n in range(3)], result, "{coalesce = #pto<coalesce elem>}")
    k.run(tmp_path)
    np.testing.assert_array_equal(scratch.ravel(), np.vstack(np.hsplit(table[::-1, ::-1], 2)).ravel())


@pytest.mark.parametrize("writable", [True, False])
def test_that_scratch_may_be_an_input_of_the_task_but_not_of_the_program(tmp_path, writable):
    table, index = counting(16, 16), np.zeros((16, 16), np.int32)
    k = Kernel(table, index, np.zeros_like(table), np.zeros_like(table), kind="cube")
    result = k.tile(0, 16, 16, loc="mat", **NZ)
    k.op("mgather", [k._part(n, result, "%c0") for n in range(3)], result, "{coalesce = #pto<coalesce elem>}")
    k.write(tmp_path)
    body = task(k.name, "add_input(t0)", "add_input(t1)", "add_input(t2)", "add_output(t3)")
    with nullcontext() if writable else fault("write to input", "of the program"):
        run_entry(tmp_path, body, *k.tensors, outputs=1 + writable)
