"""Scalars, loops and branches, in kernels and in orchestration code."""

import numpy as np
import pytest

from tests.emulator.snippets import Kernel, counting, run_entry, task


def kernel_result(folder, lines):
    """The index `%r` after `lines`."""
    out = np.zeros((1, 1), np.int64)
    k = Kernel(out)
    k.add(lines)
    k.add("%wide = arith.index_cast %r : index to i64")
    k.add("pto.store_scalar %wide, %arg0[%c0] : !pto.ptr<i64>, i64")
    k.run(folder)
    return out.item()


def entry_result(folder, body):
    """The variable `r` after `body`."""
    out = np.zeros(1, np.int64)
    run_entry(folder, f"{body}\nuint32_t at[1] = {{0}}; set_tensor_data<int64_t>(t0, 1, at, r);", out)
    return out.item()


def test_a_variable_hides_a_type_of_its_name(tmp_path):
    assert entry_result(tmp_path, "int64_t half = 2; half += 1; int64_t r = (half * 24) + (int32_t)1.5;") == 73


@pytest.mark.parametrize(("name", "expected"), [("divsi", -3), ("remsi", -1), ("shrsi", -2), ("minui", 2)])
def test_integer_arithmetic_on_a_negative_number_is_mlirs(tmp_path, name, expected):
    lines = f"%n = arith.constant -7 : index\n%r = arith.{name} %n, %c2 : index"
    assert kernel_result(tmp_path, lines) == expected


def test_an_integer_wraps_at_its_width(tmp_path):
    lines = """%top = arith.constant 2147483647 : i32
        %sum = arith.addi %top, %top : i32
        %r = arith.index_cast %sum : i32 to index"""
    assert kernel_result(tmp_path, lines) == -2


@pytest.mark.parametrize(("trips", "expected"), [(0, 5), (1, 9), (2, 5), (3, 9)])
def test_carried_values_swap_all_at_once(tmp_path, trips, expected):
    carried = "iter_args(%p = %c5, %q = %c9) -> (index, index)"
    lines = f"""%r, %s = scf.for %i = %c0 to %c{trips} step %c1 {carried} {{
        scf.yield %q, %p : index, index
        }}"""
    assert kernel_result(tmp_path, lines) == expected


def test_a_while_with_a_branch_counts_the_collatz_steps_of_six(tmp_path):
    lines = """%last, %r = scf.while (%n = %c6, %k = %c0) : (index, index) -> (index, index) {
        %more = arith.cmpi sgt, %n, %c1 : index
        scf.condition(%more) %n, %k : index, index
        } do {
        ^bb0(%m : index, %j : index):
        %rest = arith.remsi %m, %c2 : index
        %even = arith.cmpi eq, %rest, %c0 : index
        %next = scf.if %even -> (index) {
        %half = arith.divsi %m, %c2 : index
        scf.yield %half : index
        } else {
        %triple = arith.muli %m, %c3 : index
        %up = arith.addi %triple, %c1 : index
        scf.yield %up : index
        }
        %count = arith.addi %j, %c1 : index
        scf.yield %next, %count : index, index
        }"""
    assert kernel_result(tmp_path, lines) == 8


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("int64_t r = (-7 / 2) * 10 + -7 % 2;", -31),
        ("int64_t r = static_cast<uint32_t>(-1);", 2**32 - 1),
        ("int64_t r = 0 && 1 / 0 ? 1 : std::min<int64_t>(4, (int64_t)3.9f);", 3),
        ("int64_t r = 1; { int64_t r = 2; r += 1; }", 1),
        ("int64_t a = 1; const int64_t& r = a; a = 2;", 2),
        ("int64_t r = 0; for (int64_t i = 9; i > 0; i += -2) { if (i == 5) continue; r += i; }", 20),
        ("int64_t r = 0; while (true) { PTO2_SCOPE() { if (r++ == 3) { break; } } }", 4),
        ("ChipTensor copy = t0; copy.shapes[0] = 7; int64_t r = t0.shapes[0];", 1),
    ],
)
def test_orchestration_code_means_what_it_does_in_cpp(tmp_path, body, expected):
    assert entry_result(tmp_path, body) == expected


def test_a_kernel_gets_only_the_start_of_a_view_and_uses_its_own_strides(tmp_path):
    wide, out = counting(8, 16), np.zeros((8, 8), np.float32)
    k = Kernel(out, out)
    k.store(k.load(0, k.tile(0)), 1)
    k.write(tmp_path)
    view = "uint32_t shape[2] = {8, 8}; uint32_t at[2] = {0, 8}; ChipTensor v = t0.view(shape, at);\n"
    run_entry(tmp_path, view + task("k", "add_input(v)", "add_output(t1)"), wide, out)
    np.testing.assert_array_equal(out.ravel(), wide.ravel()[8:72])


def test_a_float_argument_reaches_the_kernel_as_its_bits(tmp_path):
    out = np.zeros((1, 1), np.float32)
    k = Kernel(out, scalars=["f32"])
    k.add("pto.store_scalar %arg1, %arg0[%c0] : !pto.ptr<f32>, f32")
    k.write(tmp_path)
    run_entry(tmp_path, task("k", "add_output(t0)", "add_scalar(to_u64(2.5f))"), out)
    assert out.item() == 2.5
