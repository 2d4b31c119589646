"""The rules that only running a case shows, and the tolerances that it gives."""

from dataclasses import replace

import numpy as np
import pytest

from fuzzgen.generate.program import validate
from fuzzgen.ir.case import Fill, Role
from fuzzgen.ir.index import Arith, Condition
from fuzzgen.ir.nodes import Apply, Call, Carry, Jump, Load, Loop, Read, Store, Write
from fuzzgen.ir.types import DType, Invalid
from fuzzgen.oracle import work
from fuzzgen.oracle.evaluate import tolerance
from fuzzgen.oracle.inputs import draw
from tests.cases import LOAD, OUT, SHAPE, X, case_of, doubling, store

INOUT = replace(X, name="out0", role=Role.INOUT)
HALF_LOAD = Load("v0", "x0", (0, 0), (8, 32))
INTEGERS = tuple(replace(each, dtype=DType.INT32) for each in (X, OUT))


def filled(kind, *args, seed=0):
    return doubling(tensors=(replace(X, fill=Fill(kind, seed, args)), OUT))


def twice(*body):
    return Loop("i0", 0, 2, 1, body)


def reading_unwritten():
    case = doubling()
    calls = (Call("kernel0", ("t0", "out0")), Call("kernel1", ("x0", "t0")))
    writer = replace(case.kernels[0], name="kernel1", body=(replace(LOAD, name="v5"), store("v5")))
    never = Loop("i0", 0, 0, 1, calls[1:])
    scratch = replace(OUT, name="t0", role=Role.SCRATCH)
    return replace(case, tensors=(X, OUT, scratch), kernels=(*case.kernels, writer), main=(never, calls[0]))


def reading_back(op):
    """It stores the result of `op`, and adds one element of that to the input."""
    body = (Apply("v1", op, ("v0",)), Store("v1", "out1", (0, 0)), Read("n0", "out1", (1, 2)))
    table = replace(INOUT, name="out1")
    return case_of(LOAD, *body, Apply("v2", "adds", ("v0",), "n0"), store("v2"), tensors=(X, OUT, table))


REFUSED = [
    ("a scalar that is read must be exact", reading_back("exp")),
    ("out0 is not written whole", case_of(HALF_LOAD, store("v0"))),
    ("writes an element twice", case_of(LOAD, twice(store("v0")))),
    ("reads what it wrote", case_of(LOAD, store("v0"), Load("v1", "out0", (0, 0), SHAPE), tensors=(X, INOUT))),
    ("reads what was never written", reading_unwritten()),
    ("out of bounds", case_of(HALF_LOAD, twice(Store("v0", "out0", (Arith("*", "i0", 9), 0))))),
    ("exceeds its tile", case_of(twice(replace(HALF_LOAD, valid=(Arith("+", "i0", 9), 32)), store("v0")))),
    ("outside the op's domain", case_of(LOAD, Apply("v1", "log", ("v0",)), store("v1"))),
    ("constant is too large", case_of(LOAD, Apply("v1", "adds", ("v0",), 1e20), store("v1"))),
    ("result is too large", case_of(LOAD, Apply("v1", "muls", ("v0",), 9e14), store("v1"))),
    ("written scalar is too large", case_of(Write(Arith("*", 2**31, 2**31), "out0", (0, 0)), tensors=INTEGERS)),
    ("no such way to fill", filled("os.system")),
    ("no such way to fill", filled("integers", 1)),
    ("cannot fill a tensor", filled("integers", 5, 5)),
    ("seed is not negative", filled("normal", seed=-1)),
    ("first values of x0 are too large", filled("integers", 0, 2**31)),
]


@pytest.mark.parametrize(("rule", "case"), REFUSED, ids=[rule for rule, _ in REFUSED])
def test_a_case_that_breaks_a_rule_as_it_runs_is_refused(rule, case):
    with pytest.raises(Invalid, match=rule):
        validate(case)


def test_a_scalar_is_read_from_what_the_kernel_has_stored():
    x = draw(X)
    np.testing.assert_allclose(validate(reading_back("neg")).outputs["out0"].value, x - x[1, 2], atol=1e-6)


def test_an_endless_case_is_refused(monkeypatch):
    monkeypatch.setattr(work, "MAX_WORK", 1_000_000)
    with pytest.raises(Invalid, match="too long"):
        validate(case_of(LOAD, Loop("i0", 0, 2**31, 1, ()), store("v0")))


@pytest.mark.parametrize(("stop", "factor"), [(0, 1), (1, 2), (2, 1), (9, 2)])
def test_carries_swap_at_once_until_a_break(stop, factor):
    carries = (Carry("c0", "v0", "c1", "r0"), Carry("c1", "v1", "c0", "r1"))
    loop = Loop("i0", 0, stop, 1, (Jump("break", Condition("==", "i0", 3), ("c0", "c1")),), carries)
    program = validate(case_of(LOAD, Apply("v1", "muls", ("v0",), 2.0), loop, store("r0")))
    assert np.array_equal(program.outputs["out0"].value, factor * draw(X))


def test_a_representable_result_has_no_tolerance():
    program = validate(doubling())
    assert tolerance(program.case, program.outputs["out0"]) == 0


def test_the_rounding_of_a_constant_stays_in_the_bound_where_the_sum_cancels():
    case = case_of(LOAD, Apply("v1", "subs", ("v0",), 1.001), store("v1"), tensors=filled("halves", 2).tensors)
    value, error = validate(case).outputs["out0"]
    assert (abs(float(np.float32(1) - np.float32(1.001)) - value) <= error).all()
    assert error.max() < 1e-7


@pytest.mark.parametrize(("atol", "rtol"), [(0.5, None), (None, 0.25), (0.5, 0.25)])
def test_a_given_tolerance_replaces_the_bound(atol, rtol):
    program = validate(doubling(atol=atol, rtol=rtol))
    expected = (atol or 0) + (rtol or 0) * np.abs(2 * draw(X))
    assert np.array_equal(tolerance(program.case, program.outputs["out0"]), expected)
