"""Each op's two definitions against each other, and the error rules."""

from itertools import product

import numpy as np
import pytest

from benchmarks.oracle import run_golden
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.case import Role, Tensor
from fuzzgen.ir.nodes import Apply, Load, Store
from fuzzgen.ir.types import DType, Invalid, Space, Tile
from fuzzgen.ops import OPS, index_vectors, microscaling
from fuzzgen.ops.numbers import FORMATS, Bounded
from fuzzgen.oracle.evaluator import Evaluator
from fuzzgen.oracle.inputs import NUMPY_DTYPES
from fuzzgen.oracle.memory import Memory
from fuzzgen.run.generated import oracle_arguments
from fuzzgen.targets.registry import TARGETS
from tests.cases import case_of

SQUARE = (16, 16)
TILES = [
    Tile(SQUARE, DType.FP32),
    Tile((16, 1), DType.FP32),
    Tile((1, 16), DType.FP32),
    Tile(SQUARE, DType.FP32, (5, 16)),
    Tile(SQUARE, DType.INT32),
    Tile(SQUARE, DType.MASK),
    Tile(SQUARE, DType.FP32, space=Space.MATRIX),
    Tile(SQUARE, DType.FP32, space=Space.ACCUMULATOR),
    Tile((1, 16), DType.FP32, space=Space.MATRIX),
    Tile((16,), DType.FP32, space=Space.MATRIX),
    Tile(SQUARE, DType.FP32, (1, 16), Space.ACCUMULATOR),
]
BITWISE = ("and", "or", "xor", "shl", "shr", "not", "gcd")
SPECIAL_FAMILIES = (
    "sort",
    "lookup",
    "read",
    "write",
    "sequence",
    "search",
    "update",
    "element",
    "pattern",
    "reinterpret",
)
SPECIAL_OPS = (
    "div_by_fp16",
    "gather_blocks",
    "fillpad_larger",
    "slice_of_tail",
    "from_int",
    "mask_and",
    "mask_not",
    *(op.name for op in (*index_vectors.OPS, *microscaling.OPS)),
)
"""These take operands that only the generator makes."""
PLAIN = {name: op for name, op in OPS.items() if op.form.family not in SPECIAL_FAMILIES and name not in SPECIAL_OPS}
FIELDS = {
    "slice": {"shape": (8, 8), "offsets": (3, 8)},
    "extract": {"shape": (8, 8), "offsets": (3, 8)},
    "tril": {"offsets": (-2,)},
    "triu": {"offsets": (3,)},
    "reshape": {"shape": (8, 32)},
    "assemble": {"offsets": (0, 3)},
    "trim": {"offsets": (5, 8)},
    "full": {"shape": SQUARE, "dtype": DType.FP32},
    **{name: {"shape": SQUARE, "dtype": DType.FP32} for name in ("empty_accumulator", "zero_accumulator")},
    **{name: {"offsets": (len(name) % 3,)} for name in OPS if name.startswith("matmul_init")},
    **{name: {"shape": SQUARE, "offsets": (0, 0)} for name in OPS if name.endswith(("_slice", "ct_left", "ct_right"))},
}


def statement_for(op):
    """A well-typed use of the op: the statement, and the types of its operands and result."""
    names = tuple(f"v{n}" for n in range(op.form.arity))
    scalar = {"scalar": 2 if op.name.startswith(BITWISE) else 0.5} if op.form.takes.scalar else {}
    dtypes = [DType.FP32, DType.FP16, DType.INT32] if op.form.takes.dtype else [None]
    for tiles, dtype in product(product(TILES, repeat=op.form.arity), dtypes):
        node = Apply("v9", op.name, names, **{"dtype": dtype, **scalar, **FIELDS.get(op.name, {})})
        try:
            return node, dict(zip(names, tiles, strict=True)) | {"v9": op.form.rule(node, tiles)}
        except Invalid:
            continue
    raise AssertionError(f"add operands for {op.name} to TILES or FIELDS")


def values_for(op, tile, rng):
    if tile.dtype is DType.MASK:
        return rng.integers(0, 2, tile.extent).astype(float)
    if tile.dtype is DType.INT32:
        order = rng.permutation(256).reshape(SQUARE) if op.name.endswith("flat") else rng.random(SQUARE).argsort()
        return order.astype(float)
    if op.name.startswith(BITWISE):
        return rng.integers(0, 8, tile.extent).astype(float)
    if op.name.endswith("prod"):
        return rng.uniform(0.75, 1.25, tile.extent)
    if op.category == "arg" or op.name.startswith(("fmod", "rem")):
        return rng.uniform(0.1, 3, tile.extent).astype(np.float32).astype(float)
    # Every other column holds halves, which are ties for comparisons and for rounding.
    values = rng.uniform(-3, 3, tile.extent).astype(np.float32).astype(float)
    values[..., ::2] = np.floor(values[..., ::2]) + 0.5
    return np.abs(values) if any(each and not each.holds(Bounded(values)) for each in op.domain) else values


@pytest.mark.parametrize("op", PLAIN.values(), ids=PLAIN)
def test_the_torch_expression_agrees_with_the_numpy_one(op):
    node, types = statement_for(op)
    rng = np.random.default_rng(0)
    frame = {name: Bounded(values_for(op, types[name], rng)) for name in node.args}
    Evaluator(types, {}, Memory({})).step(node, frame)
    expected = frame["v9"].value

    inputs = {f"x{name}0": frame[name].value for name in node.args}
    arguments = inputs | {"out0": np.full(expected.shape, np.nan)}
    roles = dict.fromkeys(inputs, Role.INPUT) | {"out0": Role.OUTPUT}
    tensors = tuple(Tensor(name, each.shape, DType.FP32, roles[name]) for name, each in arguments.items())
    loads = [Load(name, f"x{name}0", (0,) * frame[name].value.ndim, frame[name].value.shape) for name in node.args]
    # A mask cannot be loaded, so a comparison makes it.
    masks = [name for name in node.args if types[name].dtype is DType.MASK]
    loads += [Apply(name, "gts", (name,), 0.5) for name in masks]
    case = case_of(*loads, node, Store("v9", "out0", (0,) * expected.ndim), tensors=tensors)
    np.testing.assert_allclose(run_golden(case, types, arguments)["out0"], expected, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("name", sorted(OPS.keys() - PLAIN.keys()))
def test_the_torch_expression_of_a_special_op_agrees_in_a_generated_case(name):
    target = next(each for each in TARGETS.values() if has_op(each, name))
    program = generate(Entry(name="t", ops=name, shape=None, num_kernels=1, num_ops_range=2), 0, target)
    assert name in program.ops
    for output, values in run_golden(program.case, program.types, oracle_arguments(program)).items():
        np.testing.assert_allclose(values, program.outputs[output].value, rtol=1e-9, atol=1e-12)


def has_op(target, name):
    return any(name in kernel.ops for limits in target.limits.values() for kernel in limits.kernels.values())


@pytest.mark.parametrize("dtype", [DType.FP32, DType.FP16, DType.BF16])
def test_a_format_rounds_as_numpy_does(dtype):
    rng = np.random.default_rng(0)
    values = rng.normal(size=1000) * 10.0 ** rng.integers(-9, 4, 1000)
    values = np.append(values if dtype is DType.FP32 else values.astype(np.float32), 0.0)
    assert np.array_equal(FORMATS[dtype].round(values), values.astype(NUMPY_DTYPES[dtype]).astype(float))


def row(*values, error=None):
    array = np.array([values], float)
    return Bounded(array, error and np.full_like(array, error))


@pytest.mark.parametrize(
    ("op", "operands", "dtype", "rule"),
    [
        ("floor", [row(0.999, error=0.01)], DType.FP32, "could flip"),
        ("to_int_rint", [row(0.499, error=0.01)], DType.INT32, "could flip"),
        ("eq", [row(1, error=0.01), row(1.001)], DType.MASK, "could flip"),
        ("and", [row(1, error=0.01), row(1)], DType.INT32, "exact operands"),
        ("log", [row(0.01, error=0.01)], DType.FP32, "domain"),
        ("div", [row(1), row(0)], DType.FP32, "domain"),
        ("exp", [row(100)], DType.FP32, "domain"),
        ("shl", [row(1), row(40)], DType.INT32, "domain"),
        ("mul", [row(300), row(300)], DType.FP16, "too large"),
        ("row_sum", [row(5e6, -5e6)], DType.INT32, "partial sum"),
        ("row_sum", [row(*[0.3] * 200)], DType.BF16, "too many terms"),
        ("gather", [row(1, 2), row(0, 2)], DType.FP32, "out of range"),
        ("scatter", [row(1, 2), row(3, 4), row(0, 0)], DType.FP32, "repeat"),
        ("to_int_rint", [row(3.4999)], DType.INT8, "rounding twice"),
        ("to_int_rint", [row(200)], DType.INT8, "too large"),
        ("from_int", [row(257)], DType.BF16, "cannot hold"),
        ("fmod", [row(5.9999999), row(3)], DType.FP32, "flip the quotient"),
        ("row_argmax", [row(1, 3, 3)], DType.INT32, "domain"),
        ("row_argmin", [row(1, 1.01, 3, error=0.01)], DType.INT32, "domain"),
        ("row_prod", [row(*[0.75] * 64)], DType.FP16, "partial product"),
        ("sort_runs", [row(*range(31), 5)], DType.PAIRS, "equal values"),
        ("sort_runs", [row(*range(31), 5.01, error=0.01)], DType.PAIRS, "change the order"),
        ("merge_2_lists", [row(1, 0, 2, 1), row(4, 0, 3, 1)], DType.PAIRS, "not sorted"),
        ("first_above", [row(*range(8)), row(0.5)], DType.INT32, "too few matches"),
        ("count_above", [row(0.5, error=0.01), row(0.505)], DType.INT32, "could flip"),
        ("update_rows", [row(1), row(2), row(0, 0)], DType.FP32, "repeat"),
    ],
)
def test_an_op_is_refused_where_no_bound_would_hold(op, operands, dtype, rule):
    with pytest.raises(Invalid, match=rule):
        OPS[op].apply(operands, dtype, (1, 1))


def test_a_sum_is_exact_only_while_every_partial_sum_is():
    assert OPS["row_sum"].apply([row(1, 2.25, -7)], DType.FP16, (1, 1)).error is None
    assert OPS["row_sum"].apply([row(2048, 1, -2048)], DType.FP16, (1, 1)).error.item() >= 1
