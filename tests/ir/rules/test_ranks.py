from dataclasses import replace

import pytest

from fuzzgen.generate.program import check_types
from fuzzgen.ir.case import Role
from fuzzgen.ir.communication import Collective, NextDispatch, RankNumber, Transfer
from fuzzgen.ir.dispatches import dispatches_of
from fuzzgen.ir.nodes import BlockNumber, Let, Load, Loop, RuntimeScope
from fuzzgen.ir.types import Invalid
from tests.cases import LOAD, SHAPE, case_of, store
from tests.entries import SCRATCH, double, entry
from tests.ranks import BARRIER, PUBLISH, RANK, WAIT, WINDOW, fetch, notify, on_ranks, swapping

REDUCE = Collective("allreduce", "t1", "t0", "t0")
PUT = Transfer("put", "x0", "t0", 0, SHAPE, (0, 0), (0, 0))


def with_kernel_of(*middle, **options):
    return on_ranks((*PUBLISH, *middle, *fetch()), **options)


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (swapping(ranks=17), "1 to 16 ranks"),
        (swapping(ranks=1), "only a case for several ranks"),
        (swapping(window=replace(WINDOW, initial_value=1)), "starts as zeros"),
        (swapping(window=replace(WINDOW, dynamic=True)), "only dynamic extent"),
        (swapping(variants=("returned_tensors",)), "no kernel can make a window"),
        (case_of(replace(LOAD, peer=1), store("v0"), ranks=2), "x0 is not a window"),
        (with_kernel_of(RankNumber("n0")), "a kernel asks a window"),
        (with_kernel_of(replace(WAIT, signal="t0")), "must hold INT32"),
        (with_kernel_of(RANK, notify(), BARRIER), "either data, or a signal"),
        (with_kernel_of(replace(REDUCE, ring=True)), r"must be \[2, 2\]"),
        (with_kernel_of(replace(REDUCE, signal=None)), "only the host's mesh allreduce"),
        (with_kernel_of(replace(REDUCE, kind="reduce_scatter")), "a row for each rank"),
        (with_kernel_of(replace(REDUCE, kind="broadcast", root=2)), "no such root"),
        (with_kernel_of(replace(PUT, pipelined=True)), "needs a chunk"),
        (with_kernel_of(replace(PUT, kind="get")), "x0 is not a window"),
        (with_kernel_of(Loop("i0", 0, 2, 1, (BARRIER,), kind="pipeline")), "a signal could move"),
        (with_kernel_of(replace(WAIT, is_deferred=True)), "does nothing else"),
        (on_ranks(PUBLISH, (WAIT,), fetch()), "only waits must be a scope"),
        (with_kernel_of(BlockNumber("n0"), WAIT), "several blocks cannot wait"),
        (with_kernel_of(NextDispatch()), "only the orchestration function is cut"),
        (on_ranks(PUBLISH, RuntimeScope((NextDispatch(),)), fetch()), "only a loop can be the host's"),
        (on_ranks(PUBLISH, Loop("i0", 0, 2, 1, (NextDispatch(),), kind="unroll"), fetch()), "only counts"),
        (on_ranks(PUBLISH, Loop("i0", 0, 2, 1, (replace(REDUCE, signal=None),)), fetch()), "only once"),
        (on_ranks(PUBLISH, NextDispatch(), (replace(LOAD, name="v1"), store("v1"))), "nothing orders two dispatches"),
        (with_kernel_of(replace(REDUCE, sent_counts="x0")), "only all_to_all_v has counts"),
        (on_ranks(Let("n0", 1), PUBLISH, NextDispatch(), Let("n1", "n0"), fetch()), "only tensors go"),
        (
            on_ranks(PUBLISH, BARRIER, (Load("v1", "t0", (0, 0), SHAPE), store("v1")), signal_shape=(2,)),
            "the host learns",
        ),
    ],
)
def test_a_case_that_breaks_a_rule_between_ranks_is_refused(case, reason):
    with pytest.raises(Invalid, match=reason):
        check_types(case)


def test_a_dispatch_gets_the_values_of_a_tensor_only_once_it_has_some():
    steps = double("x0", "t0"), NextDispatch(), double("x0", "t0"), NextDispatch(), double("t0", "out0")
    case = entry(*steps, ranks=2)
    roles = [step.tensors[-1].role for step in dispatches_of(replace(case, tensors=(*case.tensors, SCRATCH)))]
    assert roles == [Role.OUTPUT, Role.INOUT, Role.INPUT]
