"""What each family of instructions computes, and where in memory."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.emulator.snippets import Kernel, counting, run_entry, task, write_module

X = counting() - 20.5
Y = counting()[::-1] / 4
N = counting(dtype=np.int32) - 30
M = counting(dtype=np.int32) % 5 + 1
NZ = {"outer": "col", "inner": "row_major"}
ZN = {"outer": "row", "inner": "col_major"}


def apply(folder, name, *operands, like=None, scratch=False, attributes=""):
    """Load each array into a tile of its own, run one instruction, and return what it wrote."""
    arrays = [operand for operand in operands if isinstance(operand, np.ndarray)]
    out = np.zeros_like(arrays[0] if like is None else like)
    k = Kernel(*arrays, out)

    def tile(n):
        shape = k.tensors[n].shape
        return k.tile(1024 * n, *shape, dtype=k.dtypes[n], outer="col" if shape[1] == 1 else "row")

    tiles = [k.load(n, tile(n)) for n in range(len(arrays))]
    scalars = [k.constant(operand, k.dtypes[0]) for operand in operands[len(arrays) :]]
    temporary = [k.tile(8192, dtype=k.dtypes[0])] if scratch else []
    k.store(k.op(name, tiles + scalars + temporary, tile(len(arrays)), attributes), len(arrays))
    k.run(folder)
    return out


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("tsub", (X, Y), X - Y),
        ("tdiv", (X, Y), X / Y),
        ("tmaxs", (X, 2.5), np.maximum(X, 2.5)),
        ("tlrelu", (X, 0.25), np.maximum(X, X / 4)),
        ("tsubc", (X, Y, X), 2 * X - Y),
        ("tfmod", (X, Y), X - np.trunc(X / Y) * Y),
        ("tsqrt", (Y,), np.sqrt(Y)),
        ("texp", (Y,), np.exp(Y.astype(np.float64)).astype(np.float32)),
        ("tdivs", (N, 4), np.trunc(N / 4)),
        ("tshr", (N, M), N // 2**M),
        ("tands", (N, 6), N & 6),
        ("trowexpandsub", (X, Y[:, :1]), X - Y[:, :1]),
        ("tcolexpandmul", (X, Y[:1]), X * Y[:1]),
        ("tpartadd", (X, Y[:3]), np.vstack([X[:3] + Y[:3], X[3:]])),
        ("tcolmax", (X,), X[-1:]),
        ("tconcat", (X, Y), np.hstack([X, Y])),
        ("tscatter", (X, 64 - counting(dtype=np.int32)), X[::-1, ::-1]),
    ],
)
def test_an_instruction_gives_its_documented_result(tmp_path, name, operands, expected):
    like = expected.astype(operands[0].dtype)
    np.testing.assert_array_equal(apply(tmp_path, name, *operands, like=like), expected)


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("trem", (N, M), N - N // M * M),
        ("txor", (N, M), N ^ M),
        ("trowsum", (X,), X.sum(axis=1, keepdims=True)),
        ("ttrans", (X,), X.T),
        ("tgather", (X, M), X.ravel()[M]),
    ],
)
def test_an_instruction_with_scratch_gives_its_documented_result(tmp_path, name, operands, expected):
    np.testing.assert_array_equal(apply(tmp_path, name, *operands, like=expected, scratch=True), expected)


def test_a_sum_is_rounded_once(tmp_path):
    row = np.array([[2048] + [1] * 14 + [0]], np.float16)
    assert apply(tmp_path, "trowsum", row, like=row[:, :1], scratch=True) == 2062


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("RINT", [-2, -2, 0, 0, 0, 2, 2, 3]),
        ("ROUND", [-3, -2, -1, 0, 1, 2, 3, 3]),
        ("FLOOR", [-3, -2, -1, 0, 0, 1, 2, 2]),
        ("CEIL", [-2, -1, 0, 1, 1, 2, 3, 3]),
        ("TRUNC", [-2, -1, 0, 0, 0, 1, 2, 2]),
        ("ODD", [-3, -1, -1, 1, 1, 1, 3, 3]),
    ],
)
@pytest.mark.parametrize(("dtype", "base"), [(np.int32, 0), (np.float16, 1024), (bfloat16, 128)])
def test_a_cast_rounds_in_its_mode(tmp_path, mode, expected, dtype, base):
    # From `base` on, neighbouring values of the type are 1 apart.
    small = np.array([[-2.5, -1.5, -0.5, 0.25, 0.5, 1.5, 2.5, 2.75]], np.float32)
    shift = np.sign(small) * base
    attributes = f"{{rmode = #pto<round_mode {mode}>}}"
    result = apply(tmp_path, "tcvt", small + shift, like=small.astype(dtype), attributes=attributes)
    assert (result.astype(np.float32) - shift).tolist() == [expected]


def test_select_follows_the_mask_and_ignores_unwritten_elements_that_it_does_not_choose(tmp_path):
    out = np.zeros_like(X)
    k = Kernel(X, out)
    x = k.load(0, k.tile(0))
    mask = k.op("tcmps", [x, k.constant(0.0)], k.tile(256, 8, 32, dtype="ui8"), "{cmpMode = #pto<cmp gt>}")
    k.op("texpands", [k.constant(7.0)], k.tile(512, valid=(3, 8)))
    k.store(k.op("tsel", [mask, x, k.tile(512), k.tile(768)], x), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(out, np.where(X > 0, X, 7))


def test_an_unwritten_element_does_not_spoil_its_neighbours_in_a_mask(tmp_path):
    out = np.zeros_like(X)
    k = Kernel(X, out)
    x = k.load(0, k.tile(0, valid=(8, 3)))
    mask = k.tile(256, 8, 32, dtype="ui8")
    k.op("tcmps", [k.tile(0), k.constant(0.0)], mask, "{cmpMode = #pto<cmp lt>}")
    k.store(k.op("tsels", [mask, x, k.tile(768), k.constant(0.0)], x), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(out[:, :3], np.minimum(X[:, :3], 0))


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


@pytest.mark.parametrize(("pad", "value"), [(1, 0), (2, np.inf), (3, -np.inf)])
def test_fillpad_writes_all_that_lies_outside_the_valid_region(tmp_path, pad, value):
    out = np.ones_like(X)
    k = Kernel(X, out)
    k.store(k.op("tfillpad", [k.load(0, k.tile(0, valid=(5, 3)))], k.tile(0, pad=pad)), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(out, np.pad(X[:5, :3], ((0, 3), (0, 5)), constant_values=value))


def test_matmul_accumulates_and_takes_a_transposed_view_of_a_fractal_tile(tmp_path):
    a, b, out = counting(16, 32) % 7, counting(48, 32) % 5, np.zeros((16, 48), np.float32)
    k = Kernel(a, b, out, kind="cube")
    left = k.op("tmov", [k.load(0, k.tile(0, 16, 32, loc="mat", **NZ))], k.tile(0, 16, 32, loc="left", **NZ))
    k.load(1, k.tile(4096, 48, 32, loc="mat", **NZ))
    right = k.op("tmov", [k.tile(4096, 32, 48, loc="mat", **ZN)], k.tile(0, 32, 48, loc="right", **ZN))
    total = k.op("tmatmul", [left, right], k.tile(0, 16, 48, loc="acc", **NZ))
    k.store(k.op("tmatmul.acc", [total, left, right], total), 2)
    k.run(tmp_path)
    np.testing.assert_array_equal(out, 2 * a @ b.T)


def test_atomic_stores_of_unordered_tasks_add_up(tmp_path):
    out = np.ones_like(X)
    k = Kernel(X, out)
    k.store(k.load(0, k.tile(0)), 1, attributes="{atomicType = #pto<atomic_type atomic_add>}")
    k.write(tmp_path)
    run_entry(tmp_path, 2 * task("k", "add_input(t0)", "add_output(t1)"), X, out)
    np.testing.assert_array_equal(out, 1 + 2 * X)


def test_two_vector_cores_each_get_their_half_from_the_cube_and_send_it_back(tmp_path):
    x, out = counting(16, 16), np.zeros((16, 16), np.float32)
    cube, vector = Kernel(x, out, name="g_aic", kind="cube"), Kernel(x, out, name="g_aiv")
    for kernel, side in ((cube, "aic"), (vector, "aiv")):
        none = kernel.constant(0, "i32")
        buffers = f"(c2v_consumer_buf = {none} : i32, v2c_consumer_buf = {none} : i32)"
        kernel.add(f"pto.{side}_initialize_pipe {{dir_mask = 3, slot_size = 1024}} {buffers}")
    whole = cube.load(0, cube.tile(0, 16, 16, loc="mat", **NZ))
    cube.add(f"pto.tpush_to_aiv({whole} : {cube.types[whole]}) {{split = 1}}")
    cube.add(f"%back = pto.tpop_from_aiv {{split = 1}} -> {cube.types[whole]}")
    cube.types["%back"], cube.valid["%back"] = cube.types[whole], (16, 16)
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


def test_cost_counts_instructions_bytes_and_the_highest_address(tmp_path):
    k = Kernel(X, np.zeros_like(X))
    k.store(k.op("tneg", [k.load(0, k.tile(0))], k.tile(1024)), 1)
    cost = k.run(tmp_path)
    assert (cost.instructions, cost.bytes_moved, cost.peak_memory, cost.total) == (3, 6 * 256, 1280, 9)
