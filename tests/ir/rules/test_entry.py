"""Each rule for tasks, scopes and views, with a case that it refuses."""

import re
from dataclasses import replace

import pytest

from fuzzgen.generate.program import check_types, validate
from fuzzgen.ir.case import Fill, Role
from fuzzgen.ir.index import Arith, Condition
from fuzzgen.ir.nodes import (
    Barrier,
    Carry,
    GetTask,
    If,
    Launch,
    Let,
    Loop,
    NoTasks,
    Predicate,
    RuntimeScope,
    SetTask,
    View,
    Write,
)
from fuzzgen.ir.types import DType, Invalid
from tests.cases import OUT, SHAPE, X, doubling
from tests.entries import KERNEL, double, entry, on_blocks

CALL = double("x0", "out0")
GATE = replace(X, name="x1", shape=(8,), dtype=DType.INT32, fill=Fill("integers", 1, (0, 4)))
GATED = replace(CALL, gate="x1", predicate=Predicate(0, "<", 2))
LIST = NoTasks("list0", 2)
SPMD = on_blocks()


def styled(style, *main, tensors=(X, OUT), **fields):
    return entry(*main, tensors=tensors, kernels=(replace(KERNEL, style=style, **fields),))


def with_kernel(case, **fields):
    return replace(case, kernels=(replace(case.kernels[0], **fields),))


def view(shape, offsets=(), kind="slice", tensor="x0"):
    return View("w0", tensor, shape, offsets, (double("w0", "out0"),), kind)


def through_halves(**of_scratch):
    def halves(*tensors):
        return tuple(replace(each, dtype=DType.FP16) for each in tensors)

    tensors = halves(X, OUT, replace(OUT, name="t0", role=Role.SCRATCH, **of_scratch))
    kernel = replace(KERNEL, tensors=halves(*KERNEL.tensors))
    return entry(double("x0", "t0"), double("t0", "out0"), tensors=tensors, kernels=(kernel,))


def gathering(stop):
    return Loop("i0", 0, stop, 1, (replace(CALL, task="k2"),), (Carry("k1", "k0", "k2", "k3"),), "parallel")


def reading_a_carry(*variants):
    return entry(Loop("i0", 0, 2, 1, (double("c0", "out0"),), (Carry("c0", "x0", "c0", "r0"),)), variants=variants)


REFUSED = [
    # Tasks
    ("not a task in scope", entry(replace(CALL, after=("k0",)))),
    ("not a task in scope", entry(Barrier("k1", ("k0",)), CALL)),
    ("not a task in scope", entry(RuntimeScope((replace(CALL, task="k0"),)), Barrier("k1", ("k0",)))),
    ("only an argument can be untracked", entry(replace(CALL, untracked=("t0",)))),
    ("a list must hold 1 to 64 tasks", entry(NoTasks("list0", 0), CALL)),
    ("out of bounds", entry(LIST, GetTask("k0", "list0", 2), CALL)),
    ("a list must hold single tasks", entry(LIST, SetTask("list0", 0, "list0"), CALL)),
    ("inside a manual scope", entry(RuntimeScope((RuntimeScope((CALL,)),), manual=True))),
    ("a predicate and a gate must come together", entry(replace(GATED, predicate=None), tensors=(X, GATE, OUT))),
    ("a gate must be an input of INT32", entry(replace(GATED, gate="x0"))),
    ("only a scratch tensor is created", entry(CALL, tensors=(X, replace(OUT, initial_value=0)))),
    ("starts only at zero", through_halves(initial_value=1)),
    # Blocks
    ("only a kernel on several blocks", replace(SPMD, main=(CALL,))),
    ("sync_start needs a block count", entry(replace(CALL, launch=Launch(sync_start=True)))),
    ("never reads its block index", entry(replace(CALL, block_count=2))),
    ("must not write single elements", with_kernel(SPMD, body=(*SPMD.kernels[0].body, Write(1.0, "out0", (0, 0))))),
    # Scalars and tensors as values
    ("only a scope exports scalars", with_kernel(doubling(), exports=("v0",))),
    ("scalar that its kernel exports", styled("scope", CALL, body=(Let("n0", 1), *KERNEL.body), exports=("n0",))),
    ("join conditions", entry(Let("n0", 1), If(Condition("and", "n0", 1), (CALL,)))),
    ("no such axis", entry(CALL, tensors=(replace(X, dynamic_axes=(2,)), OUT))),
    (
        "must be static",
        entry(Loop("i0", 0, 2, 1, (), (Carry("c0", "x0", "c0", "r0"),)), tensors=(replace(X, dynamic=True), OUT)),
    ),
    # Views
    ("out of bounds", entry(view(SHAPE, (1, 0)))),
    ("a reshape must keep the number of elements", entry(view((8, 8), kind="reshape"))),
    ("whole static tensor", entry(view(SHAPE, kind="reshape"), tensors=(replace(X, dynamic=True), OUT))),
    ("w0 cannot be written", entry(View("w0", "x0", SHAPE, (0, 0), (double("out0", "w0"),)))),
    ("all axes but the first", entry(view((16,), (0,), "item"))),
    ("out of bounds", entry(view((32,), (16,), "item"))),
    ("only a slice has valid columns", entry(replace(view(SHAPE, kind="reshape"), valid_columns=8))),
    ("with another type", entry(replace(view(SHAPE, (0, 0)), valid_columns=8))),
    # Loops and indices
    ("a constant number of tasks", entry(Let("n0", 2), NoTasks("k0"), gathering(stop="n0"))),
    ("no such shift", entry(Let("n0", 2), Let("n1", Arith("<<", 1, "n0")), CALL)),
    # What a target can write
    ("inline function is no task", styled("inline", replace(CALL, task="k0"))),
    ("takes no predicate", styled("scope", GATED, tensors=(X, GATE, OUT))),
    ("has no such keyword", with_kernel(SPMD, style="scope", windowize=True)),
    ("cluster's task has no name", entry(replace(CALL, task="k0", launch=Launch(in_cluster=True)))),
    ("under `@pl.jit`", entry(replace(CALL, task="k0"), variants=("jit",))),
    ("type of a yielded tensor", reading_a_carry("explicit_yield", "jit")),
    ("only calls kernels", entry(replace(CALL, task="k0"), target="cann")),
    ("has no windows", with_kernel(doubling(target="cann"), windowize=True)),
]


@pytest.mark.parametrize(
    "case",
    [
        SPMD,
        reading_a_carry("jit"),
        reading_a_carry("explicit_yield"),
        entry(view(SHAPE, (0, 0))),
        entry(LIST, replace(CALL, task="k0"), SetTask("list0", 1, "k0"), Barrier("k1", ("list0",))),
        entry(GATED, tensors=(X, GATE, replace(X, name="out0", role=Role.INOUT))),
    ],
)
def test_the_cases_that_the_refused_ones_start_from_are_valid(case):
    assert validate(case).outputs


@pytest.mark.parametrize(("rule", "case"), REFUSED, ids=[rule for rule, _ in REFUSED])
def test_a_case_that_breaks_a_rule_is_refused_by_that_rule(rule, case):
    with pytest.raises(Invalid, match=re.escape(rule)):
        check_types(case)
