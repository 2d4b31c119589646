"""Each rule for cube work and for the vector lanes, with a case that it refuses. No compiler is needed."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.oracle import run_golden
from fuzzgen.generate.emit.module import bare_text
from fuzzgen.generate.program import validate
from fuzzgen.ir.case import Fill, Role, Tensor
from fuzzgen.ir.index import Arith, Condition
from fuzzgen.ir.nodes import Apply, Carry, If, Lanes, Load, Loop, Merge, Read, Rejoin, Shard, Store
from fuzzgen.ir.types import DType, Invalid, Space
from fuzzgen.ir.walk import find
from fuzzgen.oracle.inputs import draw
from tests.cases import case_of

TILE = (32, 32)
HALF = (16, 32)
OF_LANE = (Arith("*", "i0", 16), 0)


def kernel(*body, out=TILE, inputs=TILE, **fields):
    tensors = [Tensor(name, inputs, DType.FP32, Role.INPUT, Fill("integers", 1, (-3, 4))) for name in ("x0",)]
    case = case_of(*body, tensors=(*tensors, Tensor("out0", out, DType.FP32, Role.OUTPUT)))
    return replace(case, kernels=(replace(case.kernels[0], **fields),))


def op(name, op, *args, **fields):
    return Apply(name, op, args, **fields)


def matrix(name, shape=TILE, valid=None):
    return Load(name, "x0", (0, 0), shape, valid, Space.MATRIX)


def store(name, offsets=(0, 0)):
    return Store(name, "out0", offsets)


def product(rows, depth, columns, name="matmul_direct", valid=None):
    return matrix("a0", (rows, depth), valid), matrix("b0", (depth, columns)), op("p0", name, "a0", "b0")


def large(*body, out, **fields):
    return kernel(*body, out=out, inputs=(512, 512), **fields)


PRODUCT = product(32, 32, 32, "matmul")
ON_VECTOR = (*PRODUCT, op("v0", "to_vector", "p0"))
EMPTY = op("e0", "empty_accumulator", shape=TILE, dtype=DType.FP32)
SHARD = (Shard("v0", "p0"),)


def from_empty(*step, start=0):
    loop = Loop("i0", start, 3, 1, step, (Carry("c0", "e0", step[-1].results[0], "r0"),))
    return kernel(matrix("a0"), EMPTY, loop, store("r0"))


def start_or_add(first):
    arms = (op("v0", "matmul", "a0", "a0"),), (op("v1", "matmul_acc", "c0", "a0", "a0"),)
    return If(Condition("==", "i0", first), *arms, (Merge("m0", "v0", "v1"),))


def regions(*body, style="scope", **fields):
    return kernel(*PRODUCT, *body, style=style, **fields)


def split_tail(rows, *more):
    body = (*product(32, 32, 32, valid=(rows, 32)), op("v0", "to_vector", "p0"), *more)
    return kernel(*body, store(body[-1].name), out=(rows, 32), split=0)


def rejoined(axis, *body):
    region = Lanes("i0", body, axis, rejoins=(Rejoin("v5", body[-1].name),))
    return kernel(region, matrix("b0"), op("p0", "matmul", "v5", "b0"), store("p0"), style="scope", inputs=(48, 32))


def by_lane(*ops):
    return Lanes("i0", (*ops, store("v1", OF_LANE)), 0, SHARD)


BY_LANE = by_lane(op("v1", "neg", "v0"))
CLEARS_A_TRANSPOSE = (
    Load("v0", "x0", (0, 0), TILE),
    op("v1", "transpose", "v0"),
    op("v2", "clear_low_bits", "v1"),
    store("v2"),
)
TAIL = Load("v1", "x0", (0, 0), TILE, (20, 32))
SCATTERED = (op("v1", "to_int_rint", "v0", dtype=DType.INT32), op("v2", "scatter_to_tensor", "v0", "v1"))
INIT_COND = op("v0", "matmul_init", "c0", "a0", "a0", offsets=("i0",))

NEGATED = (*ON_VECTOR, op("v1", "neg", "v0"))
SECOND_POP = (op("p1", "matmul", "a0", "b0"), op("v1", "to_vector", "p1"), op("v2", "add", "v0", "v1"))


def read_back(*more, role=Role.INOUT):
    case = kernel(*PRODUCT, Store("p0", "out1", (0, 0), read_back="v0"), store("v0"), *more)
    between = Tensor("out1", (64, 32), DType.FP32, role, Fill("integers", 2, (1, 3)) if role is Role.INOUT else None)
    return case_of(*case.kernels[0].body, tensors=(*case.tensors, between))


def with_scales(loaded):
    scales = Tensor("x1", (32, 2), DType.SCALE, Role.INPUT, Fill("integers", 1, (1, 3)))
    case = kernel(*PRODUCT, store("p0"))
    load = Load("v0", "x1", (0, 0), loaded, space=Space.MATRIX)
    return replace(case_of(load, *case.kernels[0].body, tensors=(scales, *case.tensors)), backend="a5")


CARRYING = Loop("i0", 0, 2, 1, (op("v1", "neg", "c0"),), (Carry("c0", "v0", "v1", "r0"),))

ALLOWED = {
    "pair": kernel(*NEGATED, store("v1"), pair="own_parameters", split=0),
    "wide": large(*product(256, 64, 256), store("p0"), out=(256, 256)),
    "deep": large(*product(64, 512, 64), store("p0"), out=(64, 64)),
    "init_cond": from_empty(INIT_COND),
    "first step apart": from_empty(start_or_add(0)),
    "split": kernel(*ON_VECTOR, op("v1", "row_sum", "v0"), op("v2", "row_sub_by", "v0", "v1"), store("v2"), split=0),
    "split tail": split_tail(20),
    "shard": regions(BY_LANE),
    "reduction across the split axis": regions(by_lane(op("v2", "row_max", "v0"), op("v1", "row_add_by", "v0", "v2"))),
    "transposed tile reinterpreted": kernel(*CLEARS_A_TRANSPOSE),
    "rejoin": rejoined(0, Load("v0", "x0", OF_LANE, HALF)),
    "same tile on both lanes": rejoined(None, Load("v0", "x0", (0, 0), TILE)),
    "automatic": kernel(Lanes("i0", (Load("v0", "x0", (0, 0), TILE), store("v0")), 1), style="scope"),
}
REFUSED = [
    ("moves its operands itself", kernel(*product(32, 32, 32), *NEGATED[3:], store("v1"), pair="own_parameters")),
    (
        "matmuls stays on the cube",
        kernel(
            *PRODUCT, op("v0", "narrow_to_matrix", "p0", dtype=DType.FP16), op("p1", "matmul", "v0", "v0"), store("p1")
        ),
    ),
    ("scales are few", with_scales((16, 2))),
    ("keeps its memory", kernel(*PRODUCT, op("v0", "as_vector", "p0"), CARRYING, store("r0"))),
    ("may need both units", kernel(*ON_VECTOR, *SCATTERED, store("v2"), pair="own_parameters")),
    ("no tile crosses", kernel(*PRODUCT, store("p0"), pair="own_parameters")),
    ("only a function on tiles", kernel(*NEGATED, store("v1"), pair="own_parameters", style="scope")),
    ("one whole tile at a time", kernel(*ON_VECTOR, *SECOND_POP, store("v2"), pair="own_parameters")),
    ("has no views", kernel(*ON_VECTOR, op("v1", "alias", "v0"), store("v1"), pair="own_parameters")),
    (
        "nothing orders the pair",
        kernel(*NEGATED, store("v1"), store("p0", (32, 0)), out=(64, 32), pair="own_parameters"),
    ),
    ("functions of a class", replace(ALLOWED["pair"], variants=("jit",))),
    ("from an in-out tensor", read_back(role=Role.OUTPUT)),
    ("the cube would read it too early", read_back(Read("n0", "out1", (0, 0)))),
    ("the one store of its tensor", read_back(Store("p0", "out1", (32, 0)))),
    (
        "needs a row-major tile",
        kernel(*PRODUCT, op("v0", "as_vector", "p0"), op("v1", "neg", "v0"), op("v2", "row_min", "v1"), store("v1")),
    ),
    (
        "keeps the layout that it starts with",
        kernel(
            *PRODUCT,
            op("v0", "as_vector", "p0"),
            op("v1", "neg", "v0"),
            Load("v2", "x0", (0, 0), (32, 32)),
            Loop("i0", 0, 2, 1, (), (Carry("c0", "v2", "v1", "r0"),)),
            store("r0"),
        ),
    ),
    ("does not move it", kernel(*PRODUCT, op("v0", "as_vector", "p0"), op("v1", "alias", "v0"), store("v1"))),
    ("too many live matrix", large(*product(64, 512, 64, "matmul"), store("p0"), out=(64, 64))),
    ("too many live matrix", large(*product(128, 512, 128), store("p0"), out=(128, 128))),
    (
        "an accumulator is too large",
        large(*product(256, 16, 256), op("p1", "matmul_acc_direct", "p0", "a0", "b0"), store("p1"), out=(256, 256)),
    ),
    (
        "too many live accumulator",
        large(
            *product(128, 16, 128),
            op("p1", "matmul_direct", "a0", "b0"),
            store("p0"),
            store("p1", (128, 0)),
            out=(256, 128),
        ),
    ),
    (
        "crosses between the units",
        large(*product(128, 16, 128), op("v0", "to_vector", "p0"), store("v0"), out=(128, 128)),
    ),
    ("a few slots", kernel(*ON_VECTOR, store("v0"), slots=0)),
    ("to 4 stages, got 9", kernel(*PRODUCT, Loop("i0", 0, 1, 1, (store("p0"),), kind="pipeline", stages=9))),
    (
        "an empty accumulator is read",
        kernel(matrix("a0"), EMPTY, op("v0", "matmul_acc", "e0", "a0", "a0"), store("v0")),
    ),
    ("an empty accumulator is read", from_empty(INIT_COND, start=1)),
    ("an empty accumulator is read", from_empty(start_or_add(1))),
    ("do not agree", kernel(matrix("a0", valid=(32, 20)), matrix("b0"), op("p0", "matmul", "a0", "b0"), store("p0"))),
    (
        "whole fractals",
        kernel(*PRODUCT, op("v0", "accumulator_slice", "p0", shape=HALF, offsets=(8, 0)), store("v0"), out=HALF),
    ),
    (
        "reads across",
        kernel(*ON_VECTOR, op("v1", "col_sum", "v0"), op("v2", "col_sub_by", "v0", "v1"), store("v2"), split=0),
    ),
    ("reads across", kernel(*ON_VECTOR, op("v1", "transpose", "v0"), store("v1"), split=1)),
    (
        "both lanes would store",
        kernel(*ON_VECTOR, Load("v1", "x0", (0, 0), (1, 32)), store("v1"), out=(1, 32), split=0),
    ),
    ("not aligned", kernel(Load("v0", "x0", (0, 0), (32, 8)), store("v0"), out=(32, 8), split=1)),
    ("differ by more than a row", split_tail(20, TAIL, op("v2", "add", "v0", "v1"))),
    ("differ by more than a row", split_tail(20, op("v1", "precise_rsqrt", "v0"))),
    ("stands in a scope", regions(BY_LANE, style="function")),
    ("not both", regions(BY_LANE, split=0)),
    ("all vector work stands in regions", regions(BY_LANE, Load("v2", "x0", (0, 0), TILE))),
    ("cube work stands outside", regions(replace(BY_LANE, body=(matrix("v2"), *BY_LANE.body)))),
    ("would load the same tile", regions(replace(BY_LANE, body=(Load("v2", "x0", (0, 0), HALF), *BY_LANE.body)))),
    ("runs along the split axis", regions(by_lane(op("v2", "col_max", "v0"), op("v1", "col_add_by", "v0", "v2")))),
    ("positions for a sort", regions(by_lane(op("v2", "sort_runs", "v0"), op("v1", "sorted_values", "v2")))),
    ("would write the whole tensor", kernel(*ON_VECTOR, *SCATTERED, store("v2"), split=0)),
    ("transposed tensor is not reinterpreted", kernel(*CLEARS_A_TRANSPOSE, style="scope")),
    (
        "blocks are gathered from whole rows",
        kernel(
            Load("v0", "x0", (0, 0), TILE),
            op("v1", "slice", "v0", shape=(32, 8), offsets=(0, 8)),
            op("v2", "full", scalar=0, shape=(1, 8), dtype=DType.INT32),
            op("v3", "gather_blocks", "v1", "v2"),
            store("v3"),
            out=(1, 64),
        ),
    ),
    (
        "the slopes lie in the memory",
        kernel(Load("v0", "x0", (0, 0), TILE), op("v1", "alias", "v0"), op("v2", "prelu", "v0", "v1"), store("v2")),
    ),
    ("writes an element twice", regions(replace(BY_LANE, body=(store("v0"),)), out=HALF)),
    ("not a tile in scope", regions(Lanes("i0", (store("p0"),)))),
    ("different tiles", rejoined(None, Load("v0", "x0", OF_LANE, TILE))),
]


@pytest.mark.parametrize("case", ALLOWED.values(), ids=ALLOWED)
def test_an_allowed_case_has_a_golden_that_agrees_with_the_oracle(case):
    program = validate(case)
    arguments = {"x0": draw(case.tensors[0]), "out0": np.full(case.tensors[1].shape, np.nan)}
    assert np.array_equal(run_golden(case, program.types, arguments)["out0"], program.outputs["out0"].value)


@pytest.mark.parametrize(("rule", "case"), REFUSED, ids=[rule for rule, _ in REFUSED])
def test_a_case_that_breaks_a_rule_is_refused(rule, case):
    with pytest.raises(Invalid, match=rule):
        validate(case)


def test_the_lanes_of_a_region_get_their_own_halves():
    x = draw(ALLOWED["shard"].tensors[0])
    assert np.array_equal(validate(ALLOWED["shard"]).outputs["out0"].value, -(x @ x))


def test_both_arms_assign_to_the_name_of_an_empty_accumulator():
    """Only in this form can the compiler cut the loop by rows and columns."""
    text = bare_text(validate(ALLOWED["first step apart"]))
    assert "c0 = pl.matmul(" in text and "c0 = pl.matmul_acc(c0, " in text and "yield_" not in text


def test_each_function_of_a_pair_has_its_own_work_and_frees_what_it_pops():
    _, cube, vector, group, _ = bare_text(validate(ALLOWED["pair"])).split("@pl.function")
    assert "pl.tpush_to_aiv(p0, split=1)" in cube and "pl.neg" not in cube and "out0" not in cube
    assert vector.index("tpop_from_aic") < vector.index("pl.neg") < vector.index("tfree_to_aic") < vector.index("store")
    assert "self.kernel0_aic(x0)" in group and "out0 = self.kernel0_aiv(out0)" in group


def test_what_is_read_back_is_what_was_stored():
    outputs = validate(read_back()).outputs
    assert np.array_equal(outputs["out0"].value, outputs["out1"].value[:32])


def test_a_region_without_an_axis_unwraps_to_plain_moves():
    (contents,) = replace(BY_LANE, axis=None).unwrapped()
    assert [node.op for node in find(contents.statements, Apply)] == ["to_vector", "neg"]
    assert contents.statements[-1].offsets == (0, 0)
