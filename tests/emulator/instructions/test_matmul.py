"""Matrix products, and the pitch at which the cube reads and writes."""

import numpy as np
import pytest
from ml_dtypes import float8_e4m3fn, float8_e8m0fnu

from tests.emulator.instructions.running import ARCHITECTURES, NZ, ZN, fault
from tests.emulator.snippets import Kernel, counting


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


A, B = counting(32, 32) % 7, counting(32, 32) % 5


def operand(k, n, space, valid=(32, 32), compact=False, dtype="f32"):
    source = k.load(n, k.tile(8192 * n, 32, 32, valid, loc="mat", dtype=dtype, **NZ))
    layout = NZ if space == "left" else ZN
    return k.op("tmov", [source], k.tile(0, 32, 32, valid, loc=space, dtype=dtype, compact=compact, **layout))


def accumulator(k, address=0, valid=(32, 32), **options):
    return k.tile(address, 32, 32, valid, loc="acc", **NZ, **options)


def short_product(arch="a2a3", compact=True):
    """A kernel, and an accumulator in which 16 of 32 rows are valid."""
    k = Kernel(A, B, np.zeros((16, 32), np.float32), arch=arch, kind="cube")
    factors = [operand(k, 0, "left", (16, 32), compact=True), operand(k, 1, "right")]
    return k, k.op("tmatmul", factors, accumulator(k, valid=(16, 32), compact=compact))


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_product_of_short_rows_is_found_only_by_a_store_that_knows_it_is_compact(tmp_path, arch):
    k, product = short_product(arch)
    k.store(product, 2)
    k.run(tmp_path)
    np.testing.assert_array_equal(k.tensors[2], A[:16] @ B)
    k, product = short_product(arch, compact=False)
    k.store(product, 2)
    with fault("unwritten value", r"first \[0, 16\]"):
        k.run(tmp_path)


def test_a_compact_accumulator_is_lost_when_its_valid_rows_change(tmp_path):
    k, product = short_product()
    k.add(f"pto.set_validshape {product}, %c17, %c32 : {k.types[product]}")
    k.tensors = (A, B, np.zeros((17, 32), np.float32))
    k.lines[2] = k.lines[2].replace("%c16", "%c17")
    k.valid[product] = (17, 32)
    k.store(product, 2)
    with fault("unwritten value", r"first \[0, 16\]"):
        k.run(tmp_path)


@pytest.mark.parametrize(
    ("arch", "left", "right", "right_without_compact"),
    [
        ("a2a3", (32, 16), (16, 32), False),
        ("a5", (32, 16), (16, 32), True),
        ("a2a3", (16, 32), (32, 32), True),
        ("a5", (16, 32), (32, 32), False),
        ("a2a3", (32, 32), (32, 16), False),
        ("a2a3", (32, 30), (30, 20), True),
    ],
)
def test_an_operand_that_is_a_fractal_short_must_be_moved_the_compact_way(
    tmp_path, arch, left, right, right_without_compact
):
    expected = A[: left[0], : left[1]] @ B[: right[0], : right[1]]

    def run(compact):
        k = Kernel(A, B, np.zeros_like(expected), arch=arch, kind="cube")
        factors = [operand(k, 0, "left", left, compact), operand(k, 1, "right", right, compact)]
        k.store(k.op("tmatmul", factors, accumulator(k, valid=expected.shape, compact=True)), 2)
        k.run(tmp_path)
        np.testing.assert_array_equal(k.tensors[2], expected)

    run(compact=True)
    if right_without_compact:
        run(compact=False)
    else:
        with fault("unwritten value"):
            run(compact=False)


def test_the_right_operand_must_be_valid_as_deep_as_the_left(tmp_path):
    k = Kernel(A, B, kind="cube")
    k.op("tmatmul", [operand(k, 0, "left"), operand(k, 1, "right", (31, 32))], accumulator(k))
    with fault("broken rule", "31x32 valid"):
        k.run(tmp_path)


def test_accumulation_adds_to_the_destination_and_ignores_its_first_operand(tmp_path):
    k = Kernel(A, B, np.zeros_like(A), kind="cube")
    factors = [operand(k, 0, "left"), operand(k, 1, "right")]
    total = k.op("tmatmul", factors, accumulator(k))
    k.store(k.op("tmatmul.acc", [total, *factors], accumulator(k, 4096)), 2)
    with fault("unwritten value", "pto.tmatmul.acc"):
        k.run(tmp_path)


def test_a_product_of_bytes_is_exact(tmp_path):
    a, b = (counting(32, 32, np.int32) % 251 - 128).astype(np.int8), np.full((32, 32), -128, np.int8)
    k = Kernel(a, b, np.zeros((32, 32), np.int32), kind="cube")
    factors = [operand(k, 0, "left", dtype="i8"), operand(k, 1, "right", dtype="i8")]
    k.store(k.op("tmatmul", factors, accumulator(k, dtype="i32")), 2)
    k.run(tmp_path)
    np.testing.assert_array_equal(k.tensors[2], a.astype(np.int32) @ b)


def mx_product(bind):
    """The left operand lies at 1024, so the cube reads its scales at 64, and not at 0 where they are allocated."""
    a, b = (counting(32, 64) % 5 - 2).astype(float8_e4m3fn), (counting(64, 16) % 3).astype(float8_e4m3fn)
    a_scales, b_scales = 2.0 ** (counting(32, 2) % 3), 2.0 ** -(counting(2, 16) % 3)
    # With two groups along K, a fractal of scales is 16 rows of the left ones, or 16 columns of the right ones.
    stored = [a_scales.astype(float8_e8m0fnu), b_scales.T.reshape(2, 16).astype(float8_e8m0fnu)]
    out = np.zeros((32, 16), np.float32)
    k = Kernel(a, stored[0], b, stored[1], out, arch="a5", kind="cube", layouts={1: "mx_a_zz", 3: "mx_b_nn"})
    zz, nn = {"outer": "row", "inner": "row_major"}, {"outer": "col", "inner": "col_major"}
    places = [(1024, "left", NZ, NZ), (0, "scaling", zz, zz), (0, "right", NZ, ZN), (0, "scaling", nn, nn)]
    tiles = []
    for n, (address, space, in_mat, layout) in enumerate(places):
        shape, dtype = k.tensors[n].shape, k.dtypes[n]
        if space == "right":
            source = k.load(n, k.tile(4096 * n, 64, 32, shape, dtype=dtype, loc="mat", **in_mat))
            tiles.append(k.op("textract", [source, "%c0", "%c0"], k.tile(0, *shape, dtype=dtype, loc=space, **layout)))
        else:
            source = k.load(n, k.tile(4096 * n, *shape, dtype=dtype, loc="mat", **in_mat))
            tiles.append(k.op("tmov", [source], k.tile(address, *shape, dtype=dtype, loc=space, **layout)))
    if bind:
        k.op("tget_scale_addr", [tiles[0]], tiles[1])
    k.store(k.op("tmatmul.mx", tiles, k.tile(0, 32, 16, loc="acc", **NZ)), 4)
    scaled = a.astype(float) * a_scales.repeat(32, axis=1), b.astype(float) * b_scales.repeat(32, axis=0)
    return k, scaled[0] @ scaled[1]


def test_an_mx_product_scales_each_32_along_k(tmp_path):
    k, expected = mx_product(bind=True)
    k.run(tmp_path)
    np.testing.assert_array_equal(k.tensors[4], expected)


def test_mx_scales_must_be_bound_to_the_address_of_their_operand(tmp_path):
    with fault("broken rule", "the scales of the left operand"):
        mx_product(bind=False)[0].run(tmp_path)
