"""The values of a case for several ranks, and the races and deadlocks that make one invalid."""

from dataclasses import replace
from functools import reduce
from itertools import permutations

import numpy as np
import pytest

from fuzzgen.generate.program import validate
from fuzzgen.ir.communication import Collective, NextDispatch, RankNumber
from fuzzgen.ir.index import Condition
from fuzzgen.ir.nodes import Apply, If, Load, Loop, Store, Write
from fuzzgen.ir.types import DType, Invalid
from fuzzgen.oracle.inputs import draw
from tests.cases import LOAD, SHAPE, store
from tests.ranks import BARRIER, PUBLISH, RANK, WAIT, WINDOW, ahead, fetch, notify, on_ranks, swapping

RACE = "nothing orders them"
RIVAL = "could take the place of another"
LATER_RANK = RankNumber("n1", "index", "t1")


def inputs_and_output(case):
    return draw(case.given_tensors[0]), validate(case).outputs["out0"]


def test_each_rank_has_inputs_of_its_own_and_can_get_those_of_another():
    inputs, output = inputs_and_output(swapping())
    assert not np.array_equal(*inputs)
    assert np.array_equal(output.value, inputs[::-1]) and output.error is None


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ((*PUBLISH, *fetch(ahead(1))), "never written"),
        ((*PUBLISH, notify(), *fetch(0)), RACE),
        ((notify(), *PUBLISH, WAIT, *fetch(ahead(1))), RACE),
        ((*PUBLISH, WAIT, notify(), *fetch(ahead(1))), "wait for each other"),
        ((*PUBLISH, notify(), WAIT, *fetch(2)), "no such rank"),
        ((*PUBLISH, notify(0, adds=False), *fetch()), RIVAL),
        ((*PUBLISH, notify(0), If(Condition("==", "n0", 0), (WAIT,)), *fetch()), RIVAL),
        ((*PUBLISH, notify(), notify(), replace(WAIT, is_exact=True), *fetch()), RIVAL),
        ((*PUBLISH, If(Condition("==", "n0", 0), (BARRIER,)), *fetch()), "wait for each other"),
    ],
)
def test_a_race_or_a_deadlock_makes_a_case_invalid(body, reason):
    with pytest.raises(Invalid, match=reason):
        validate(on_ranks((RANK, *body)))


def test_a_window_is_used_again_only_after_a_second_barrier():
    def rounds(*closing):
        added = replace(store("v1"), tensor="t0", atomic=True)
        one = (*PUBLISH, BARRIER, Load("v1", "t0", (0, 0), SHAPE, peer=ahead(1)), *closing, added)
        return on_ranks((RANK, Loop("i0", 0, 2, 1, one), Load("v2", "t0", (0, 0), SHAPE), store("v2")))

    inputs, output = inputs_and_output(rounds(BARRIER))
    assert np.allclose(output.value, inputs.sum(0))
    with pytest.raises(Invalid, match=RACE):
        validate(rounds())


def test_a_notify_tells_of_another_task_only_if_something_orders_the_two():
    later = (RANK, notify(), WAIT, *fetch(ahead(1)))
    validate(on_ranks(PUBLISH, later))
    only_notifies, reads = (RANK, notify()), (LATER_RANK, WAIT, *fetch(ahead(1, rank="n1")))
    validate(on_ranks(PUBLISH, NextDispatch(), only_notifies, reads))
    with pytest.raises(Invalid, match=RACE):
        validate(on_ranks(PUBLISH, only_notifies, reads))


def test_atomic_adds_of_all_ranks_need_no_order():
    def adding(atomic):
        sent = Store("v0", "t0", (0, 0), atomic, peer=0)
        return on_ranks((LOAD, sent, BARRIER, *fetch(0)), ranks=3, window=replace(WINDOW, initial_value=0))

    inputs, output = inputs_and_output(adding(True))
    assert np.allclose(output.value, inputs.sum(0))
    with pytest.raises(Invalid, match=RACE):
        validate(adding(False))


@pytest.mark.parametrize(("reduction", "combine"), [("sum", np.add), ("prod", np.multiply), ("max", np.maximum)])
def test_the_bound_of_a_reduction_covers_every_order_and_not_a_missing_rank(reduction, combine):
    body = (
        LOAD,
        Apply("v2", "narrow_rint", ("v0",), dtype=DType.FP16),
        Store("v2", "t0", (0, 0)),
        Collective("allreduce", "t1", "t0", "t0", reduction),
        fetch()[0],
        Apply("v3", "widen", ("v1",), dtype=DType.FP32),
        store("v3"),
    )
    inputs, output = inputs_and_output(on_ranks(body, ranks=4, window=replace(WINDOW, dtype=DType.FP16)))
    halves = inputs.astype(np.float16)
    for order in permutations(halves):
        assert (np.abs(reduce(combine, order) - output.value) <= output.slack).all()
    assert (np.abs(reduce(combine, halves[1:]) - output.value) > output.slack).mean() > 0.2


def test_rows_past_the_count_of_an_all_to_all_v_arrive_without_values():
    def sending(count):
        counts = Loop("i0", 0, 2, 1, (Write(count, "t3", ("i0", 0)),))
        exchange = Collective("all_to_all_v", "t1", "x0", "t0", sent_counts="t3", received_counts="t4")
        more = [replace(WINDOW, name=name, shape=(2, 1), dtype=DType.INT32) for name in ("t3", "t4")]
        return on_ranks((counts, exchange, *fetch()), more=more)

    inputs, output = inputs_and_output(sending(SHAPE[0]))
    assert np.array_equal(output.value[0], np.concatenate([each[: SHAPE[0] // 2] for each in inputs]))
    with pytest.raises(Invalid, match="never written"):
        validate(sending(1))
