"""Each rule of the verifier, with a case that it refuses."""

import re
from dataclasses import replace

import pytest

from fuzzgen.generate.program import check_types
from fuzzgen.ir.case import Argument, Role, ScalarParameter
from fuzzgen.ir.index import Arith, Condition
from fuzzgen.ir.nodes import Apply, Call, Carry, If, Jump, Load, Loop, Merge, Read, Retile, Rows, Store, Write
from fuzzgen.ir.types import DType, Invalid, Number, Space
from tests.cases import LOAD, OUT, SHAPE, X, case_of, doubling, store

GOOD = doubling()
KERNEL, CALL = GOOD.kernels[0], GOOD.main[0]
INTEGERS = replace(X, name="x1", dtype=DType.INT32)
WHOLE_NUMBERS = (replace(X, dtype=DType.INT32), replace(OUT, dtype=DType.INT32))
HALF = replace(X, name="x2", dtype=DType.FP16)
SCRATCH = replace(OUT, name="t0", role=Role.SCRATCH)
BIG = replace(X, shape=(1024, 4096))
FIRST = Condition("==", "i0", 0)
TAIL = Load("v8", "x0", (0, 0), SHAPE, (8, 32))
SMALL = Load("v8", "x0", (0, 0), (8, 8))
CUBE = Load("v8", "x0", (0, 0), SHAPE, space=Space.MATRIX)
PRODUCT = (CUBE, Apply("v7", "matmul_bt", ("v8", "v8")))
CARRY = Carry("c0", "v0", "c0", "r0")


def having(*statements, tensors=(X, INTEGERS, HALF, OUT), **options):
    """A valid case but for these statements, which can read the tile v0."""
    return case_of(LOAD, *statements, store("v0"), tensors=tensors, **options)


def op(name, *args, **fields):
    return Apply("v9", name, args, **fields)


def loop(*body, **fields):
    return replace(Loop("i0", 0, 2, 1, body), **fields)


def with_kernel(target="pl", **fields):
    return doubling(target=target, kernels=(replace(KERNEL, **fields),))


def assembling(into):
    return Load("v8", "x0", (0, 0), (8, 32)), op("assemble", into, "v8", offsets=(0, 0))


def in_a_scope(case):
    return replace(case, kernels=(replace(case.kernels[0], style="scope"),))


ROW_MARKS = replace(INTEGERS, shape=(8,))
MARKED = replace(OUT, name="out1", shape=(8, 8))
MARKING = (
    Load("v8", "x1", (0,), (8,), space=Space.GLOBAL),
    op("mark_in_tensor", "v8", shape=(8, 8)),
    Store("v9", "out1", (0, 0)),
)
COPY = replace(KERNEL, name="kernel1", body=(replace(LOAD, name="v5"), store("v5")))
OTHER_OUT = replace(OUT, name="out1")

REFUSED = [
    # Options
    ("no target", replace(GOOD, target="gpu")),
    ("no back end", replace(GOOD, backend="z80")),
    ("no planner", replace(GOOD, planner="best")),
    ("no syntax variant", replace(GOOD, variants=("operators",))),
    ("no such pattern", with_kernel(pattern="other")),
    ("tolerance is negative", replace(GOOD, atol=-1.0)),
    # Whole cases
    ("at most 20000 statements", replace(GOOD, main=(CALL,) * 20_001)),
    ("tensors have at most", replace(GOOD, tensors=tuple(replace(BIG, name=f"x{n}") for n in range(17)))),
    ("the case has no output", replace(GOOD, tensors=(X,))),
    ("only inputs have first values", replace(GOOD, tensors=(X, replace(OUT, fill=X.fill)))),
    ("the scratch tensor t0 must be static", replace(GOOD, tensors=(X, OUT, replace(SCRATCH, dynamic=True)))),
    ("x0 has a dtype that no tensor can hold", replace(GOOD, tensors=(replace(X, dtype=DType.MASK), OUT))),
    ("two tensors are named x0", replace(GOOD, tensors=(X, X, OUT))),
    ("one to four positive extents", replace(GOOD, tensors=(replace(X, shape=(0, 8)), OUT))),
    ("a shape has at most", replace(GOOD, tensors=(replace(X, shape=(2048, 4096)), OUT))),
    ("letters followed by digits", with_kernel(name="import")),
    ("no float scalars", doubling(target="cann", arguments=(Argument("s0", 0.5),))),
    ("never called", replace(GOOD, kernels=(KERNEL, COPY))),
    ("v1 is defined twice", replace(GOOD, tensors=(X, OUT, replace(X, name="v1")))),
    ("the orchestration function has no such loop", replace(GOOD, main=(loop(CALL, kind="pipeline"),))),
    ("out1 is never written", replace(GOOD, tensors=(X, OUT, OTHER_OUT))),
    ("x1 is never read", replace(GOOD, tensors=(X, OUT, INTEGERS))),
    ("the orchestration function only calls kernels", replace(GOOD, main=(replace(LOAD, name="v5"), CALL))),
    # Kernels and calls
    ("no scope kernels", with_kernel("cann", style="scope")),
    ("kernel0: this target has no float", with_kernel("cann", scalars=(ScalarParameter("n0", Number.FLOAT),))),
    ("as results", with_kernel(returns=())),
    ("too many live vector tiles", having(Load("v1", "x0", (0, 0), (256, 256)), tensors=(BIG, OUT))),
    (
        "only as a whole",
        having(
            Load("v1", "out0", (0, 0), (8, 32)), tensors=(X, replace(X, name="out0", role=Role.INOUT)), target="cann"
        ),
    ),
    ("over 128 graphs", having(loop(*[If(FIRST, (), ())] * 4, kind="unroll"), target="cann")),
    ("only the orchestration function calls", having(CALL)),
    ("no kernel", replace(GOOD, main=(replace(CALL, kernel="kernel9"),))),
    ("wrong scalars", replace(GOOD, main=(replace(CALL, scalars=(1,)),))),
    ("wrong number of tensors", replace(GOOD, main=(Call("kernel0", ("x0",)),))),
    ("kernel0 is a scope, so it must be called once", replace(with_kernel(style="scope"), main=(CALL, CALL))),
    ("not a tensor in scope", replace(GOOD, main=(Call("kernel0", ("x9", "out0")),))),
    ("with another type", replace(GOOD, tensors=(replace(X, dtype=DType.FP16), OUT))),
    ("x0 cannot be written", replace(GOOD, main=(Call("kernel0", ("out0", "x0")),))),
    ("passed twice", replace(GOOD, main=(Call("kernel0", ("out0", "out0")),))),
    (
        "after a task only read it",
        doubling(
            target="cann",
            tensors=(X, OUT, OTHER_OUT),
            kernels=GOOD.kernels,
            main=(Call("kernel0", ("out0", "out1")), CALL),
        ),
    ),
    # Names and scalars
    ("defined twice", having(LOAD)),
    ("not a tile in scope", having(loop(op("neg", "v0")), store("v9"))),
    ("not a tensor in scope", having(store("v0", "out9"))),
    ("'i0' is not in scope", having(Store("v0", "out0", ("i0", 0)))),
    ("v0 is not an index", having(Store("v0", "out0", ("v0", 0)))),
    ("positive constant", having(loop(Store("v0", "out0", (Arith("//", 1, "i0"), 0))))),
    ("negative index", having(loop(Store("v0", "out0", (Arith("%", Arith("-", "i0", 1), 2), 0))), target="cann")),
    ("and conditions must be integers", having(Read("n0", "x0", (0, 0)), Store("v0", "out0", ("n0", 0)))),
    ("only a dynamic extent", having(Rows("n0", "x0"))),
    ("no Retile statement", having(Retile(16, 16))),
    ("unusable tiling", having(Retile(16, 7), target="cann")),
    # Loads and stores
    ("rows are not aligned", having(replace(SMALL, shape=(8, 7)))),
    ("whole fractals", having(replace(SMALL, space=Space.MATRIX))),
    ("of its tensor or tile", having(replace(SMALL, offsets=(0,)))),
    ("out of bounds", having(replace(SMALL, offsets=(9, 0)))),
    ("cannot be read", having(replace(SMALL, tensor="out0"))),
    ("loads into an accumulator", having(replace(CUBE, space=Space.ACCUMULATOR))),
    ("must differ from the shape", having(replace(TAIL, valid=SHAPE))),
    ("input and cannot be written", having(store("v0", "x0"))),
    ("the dtype of its tensor", having(replace(SMALL, tensor="x1"), store("v8"))),
    ("kernel0: a cube operand cannot be stored", having(CUBE, store("v8"))),
    ("no scalar holds", having(Read("n0", "x2", (0, 0)))),
    ("kernel0: a scalar must be read from an input", having(Read("n0", "out0", (0, 0)))),
    ("no Write statement", having(Write(1, "out0", (0, 0)), tensors=WHOLE_NUMBERS, target="cann")),
    ("the dtype of its tensor", having(Write(1, "out0", (0, 0)))),
    # Ops
    ("no op 'frobnicate'", having(op("frobnicate", "v0"))),
    ("wrong operands", having(op("add", "v0"))),
    ("wrong operands", having(op("neg", "v0", scalar=1.0))),
    ("kernel0: exp does not take this dtype or rank", having(replace(SMALL, tensor="x1"), op("exp", "v8"))),
    ("does not take a tail", having(TAIL, op("cumsum", "v8"), target="cann")),
    ("constant has the wrong type", having(op("adds", "v0", scalar=1))),
    ("this runtime scalar", having(loop(op("full", scalar="i0", shape=SHAPE, dtype=DType.FP32)), target="cann")),
    ("would overwrite its own operand", having(op("assemble", "v0", "v0", offsets=(0, 0)))),
    ("may share its memory", having(Apply("v1", "alias", ("v0",)), *assembling("v0"))),
    ("'v0' is not a tile in scope", having(*assembling("v0"))),
    ("assembles only whole rows", having(SMALL, op("assemble", "v0", "v8", offsets=(0, 0)))),
    (
        "no chain of casts",
        having(Apply("v8", "to_int_rint", ("v0",), dtype=DType.INT16), op("from_int", "v8", dtype=DType.INT64)),
    ),
    ("scratch is not aligned", having(Load("v8", "x0", (0, 0), (8, 24)), op("count_above", "v8", scalar=1.0))),
    ("marked outside loops", in_a_scope(having(loop(*MARKING, stop=1), tensors=(X, ROW_MARKS, OUT, MARKED)))),
    ("takes vector tiles", having(CUBE, op("neg", "v8"))),
    ("operands have one type", having(SMALL, op("add", "v0", "v8"))),
    ("takes no tail", having(TAIL, op("reshape", "v8", shape=(32, 16)))),
    ("takes another rank", having(Apply("v1", "reshape", ("v0",), shape=(512,)), op("concat", "v1", "v1"))),
    ("operands have one dtype", having(replace(SMALL, tensor="x1"), op("concat", "v0", "v8"))),
    ("nothing to reduce", having(replace(SMALL, shape=(8, 1)), op("row_sum", "v8"))),
    ("vector does not span", having(op("row_add_by", "v0", "v0"))),
    ("keeps the number of elements", having(op("reshape", "v0", shape=(8, 8)))),
    ("takes two axes", having(Apply("v1", "reshape", ("v0",), shape=(512,)), op("transpose", "v1"))),
    ("agree in the other axis", having(SMALL, op("concat", "v0", "v8"))),
    ("only a tail is padded", having(op("fillpad", "v0"))),
    ("a tile and a tail", having(op("maximum_padded", "v0", "v0"))),
    ("must differ from the shape", having(op("trim", "v0", offsets=SHAPE))),
    ("a cast changes the dtype", having(op("widen", "v0", dtype=DType.FP32))),
    ("no such cast", having(op("widen", "v0", dtype=DType.FP16))),
    ("mask does not span", having(op("select", "v0", "v0", "v0"))),
    ("index does not span", having(op("gather", "v0", "v0"), target="cann")),
    ("takes cube operands", having(op("matmul", "v0", "v0"))),
    ("operands do not agree", having(CUBE, op("matmul", "v8", "v8"))),
    ("accumulator has another type", having(CUBE, op("matmul_acc_bt", "v0", "v8", "v8"))),
    ("in another memory", having(op("to_vector", "v0"))),
    # Loops and branches
    ("no while loop", having(loop(kind="while"), target="cann")),
    ("kernel0: this loop cannot have the step 0", having(loop(step=0))),
    ("at most 16 constant iterations", having(loop(kind="unroll", stop=100))),
    ("a constant number of tasks", having(loop(kind="parallel", carries=(CARRY,)))),
    ("cannot leave its block", having(op("transpose", "v0"), loop(carries=(replace(CARRY, init="v9"),)))),
    ("c0 changes its type", having(loop(SMALL, carries=(replace(CARRY, next="v8"),)))),
    ("two carries share memory", having(loop(*assembling("c0"), carries=(CARRY, Carry("c1", "v0", "c1", "r1"))))),
    ("directly in a loop", having(loop(If(FIRST, (Jump("break", FIRST),))))),
    ("this target has no break in a", having(loop(Jump("break", FIRST), kind="unroll"))),
    ("every carried value", having(loop(Jump("break", FIRST), carries=(CARRY,)))),
    ("kernel0: a condition must not be constant", having(loop(Jump("break", Condition("<", 0, 1))))),
    ("c0 changes its type", having(loop(SMALL, Jump("break", FIRST, ("v8",)), carries=(CARRY,)))),
    ("kernel0: a condition must not be constant", having(If(Condition("<", 0, 1), ()))),
    ("has another type", having(loop(If(FIRST, (SMALL,), (), (Merge("m0", "v8", "v0"),))))),
]


@pytest.mark.parametrize("target", ["pl", "cann"])
def test_the_cases_that_the_refused_ones_start_from_are_valid(target):
    assert check_types(doubling(target=target))["v1"].shape == SHAPE
    assert check_types(having(*PRODUCT, loop(carries=(CARRY,)), target=target))["v7"].space is Space.ACCUMULATOR


@pytest.mark.parametrize(("rule", "case"), REFUSED, ids=[rule for rule, _ in REFUSED])
def test_a_case_that_breaks_a_rule_is_refused_by_that_rule(rule, case):
    with pytest.raises(Invalid, match=re.escape(rule)):
        check_types(case)
