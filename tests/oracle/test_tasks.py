"""The oracle refuses a program with a race, and knows the order that a program asks for."""

from dataclasses import replace

import numpy as np
import pytest

from fuzzgen.generate.program import validate
from fuzzgen.ir.case import Fill, Role
from fuzzgen.ir.index import Arith
from fuzzgen.ir.nodes import Barrier, Call, Carry, HandOut, Loop, NoTasks, RuntimeScope, SetTask, View
from fuzzgen.ir.types import Invalid
from fuzzgen.oracle.inputs import draw
from fuzzgen.oracle.memory import Memory
from fuzzgen.oracle.tasks import Waits
from tests.cases import LOAD, OUT, SHAPE, X, store
from tests.entries import KERNEL, OTHER_OUT, SCRATCH, double, entry, on_blocks

WRITER, READER = double("x0", "t0", task="k0"), double("t0", "out0", task="k1")
TOTAL = replace(X, name="out0", role=Role.INOUT, fill=Fill("integers", 2, (0, 9)))


def through_scratch(*main, scratch=SCRATCH):
    return entry(*main, tensors=(X, scratch, OUT))


def reusing_scratch(after):
    """The scratch tensor is written, read, and written and read again."""
    main = (WRITER, READER, double("out0", "t0", after=after, untracked=("out0",)), double("t0", "out1"))
    return entry(*main, tensors=(X, SCRATCH, OUT, OTHER_OUT))


def manual(*body):
    return RuntimeScope(body, manual=True)


RACES = {
    "in a manual scope": through_scratch(manual(WRITER, READER)),
    "on an untracked tensor": through_scratch(WRITER, READER, scratch=replace(SCRATCH, untracked=True)),
    "on an untracked argument": through_scratch(WRITER, replace(READER, untracked=("t0",))),
    "write after read": reusing_scratch(after=()),
    "behind an empty list": through_scratch(NoTasks("list0", 1), manual(WRITER, replace(READER, after=("list0",)))),
}


@pytest.mark.parametrize("case", RACES.values(), ids=RACES)
def test_tasks_that_nothing_orders_may_not_touch_one_element(case):
    with pytest.raises(Invalid, match="nothing orders them"):
        validate(case)


@pytest.mark.parametrize(
    ("rule", "case"),
    [
        ("iterations of a parallel loop", entry(Loop("i0", 0, 2, 1, (double("x0", "out0"),), kind="parallel"))),
        ("writes an element twice", on_blocks(row=0)),
        ("a task has a few blocks", on_blocks(count=0)),
        (
            "outside its list",
            entry(
                NoTasks("list0", 1),
                NoTasks("k0"),
                Loop("i0", 0, 2, 1, (SetTask("list0", "i0", "k0"),)),
                double("x0", "out0"),
            ),
        ),
        (
            "not yet written",
            entry(double("x0", "out0"), View("w0", "out0", SHAPE, (0, 0), (double("x0", "w0"),), "staged")),
        ),
    ],
)
def test_what_only_running_the_entry_shows_is_refused(rule, case):
    with pytest.raises(Invalid, match=rule):
        validate(case)


def test_the_runtime_orders_a_reader_after_a_writer_and_the_program_asks_for_nothing():
    program = validate(through_scratch(WRITER, READER))
    assert np.array_equal(program.outputs["out0"].value, 4 * draw(X))
    assert program.order == ()


def test_a_dependency_orders_a_write_after_a_read():
    program = validate(reusing_scratch(after=("k1",)))
    assert np.array_equal(program.outputs["out1"].value, 16 * draw(X))
    assert program.order[2] == Waits(frozenset({1}), barriers=0)


def test_the_order_goes_through_lists_and_dummy_tasks():
    waiting = (SetTask("list0", 1, "k0"), Barrier("k2", ("list0",)), replace(READER, after=("k2",)))
    program = validate(through_scratch(manual(NoTasks("list0", 2), WRITER, *waiting)))
    assert program.order == (Waits(frozenset(), 0), Waits(frozenset({0}), barriers=1))


def test_the_result_of_a_parallel_loop_stands_for_the_tasks_of_all_iterations():
    half, offsets = (8, 32), (Arith("*", "i0", 8), 0)
    first = double("w0", "w1", task="k2", after=("k1",))
    inner = View("w1", "t0", half, offsets, (first,), hand_outs=(HandOut("k3", "k2"),))
    body = View("w0", "x0", half, offsets, (inner,), hand_outs=(HandOut("k4", "k3"),))
    loop = Loop("i0", 0, 2, 1, (body,), (Carry("k1", "k0", "k4", "k5"),), "parallel")
    case = through_scratch(manual(NoTasks("k0"), loop, Call("kernel1", ("t0", "out0"), after=("k5",))))
    on_halves = replace(KERNEL, tensors=tuple(replace(each, shape=half) for each in KERNEL.tensors))
    on_halves = replace(on_halves, body=(replace(LOAD, shape=half), *KERNEL.body[1:]))
    whole = replace(KERNEL, name="kernel1", body=(replace(LOAD, name="v5"), store("v5")))
    order = validate(replace(case, kernels=(on_halves, whole))).order
    assert [each.calls for each in order] == [set(), set(), {0, 1}]


def test_blocks_add_to_the_same_elements_with_a_bound_for_any_order():
    total = validate(on_blocks(row=0, atomic=True, tensors=(X, TOTAL))).outputs["out0"]
    terms = draw(TOTAL)[:8], 2 * draw(X)[:8], 2 * draw(X)[8:]
    for first, second, third in (terms, terms[::-1]):
        in_fp32 = first.astype(np.float32) + second.astype(np.float32) + third.astype(np.float32)
        assert (abs(in_fp32 - total.value[:8]) <= total.error[:8]).all()
    assert total.error.max() < 1e-5


def test_carried_tensors_change_places():
    carries = (Carry("c0", "t0", "c1", "r0"), Carry("c1", "t1", "c0", "r1"))
    loop = Loop("i0", 0, 3, 1, (double("c0", "c1"),), carries)
    case = entry(double("x0", "t0"), loop, double("r0", "out0"), tensors=(X, SCRATCH, replace(SCRATCH, name="t1"), OUT))
    assert np.array_equal(validate(case).outputs["out0"].value, 32 * draw(X))


def test_a_scratch_tensor_is_freed_after_its_last_use(monkeypatch):
    held = []

    def forget(memory, names, forget=Memory.forget):
        forget(memory, names)
        held.append(sorted(memory.written))

    monkeypatch.setattr("fuzzgen.oracle.evaluate._WORTH_FREEING", 0)
    monkeypatch.setattr(Memory, "forget", forget)
    main = (double("x0", "t0"), double("t0", "t1"), double("t1", "out0"))
    program = validate(entry(*main, tensors=(X, SCRATCH, replace(SCRATCH, name="t1"), OUT)))
    assert held == [["t0"], ["t1"], ["out0"]]
    assert np.array_equal(program.outputs["out0"].value, 8 * draw(X))
