"""The builder's blocks, its undo, and its three kinds of refusal."""

from random import Random

import numpy as np
import pytest

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.policy import Policy, Settings
from fuzzgen.generate.builder.refusals import Avoided, Dull, Ending
from fuzzgen.generate.builder.values import compute, repeatable, require_dependence
from fuzzgen.ir.case import Role
from fuzzgen.ir.index import Condition
from fuzzgen.ir.types import DType
from fuzzgen.targets.registry import TARGETS

SHAPE = (8, 8)


@pytest.fixture
def b():
    return Builder(Random(0), TARGETS["pl"].limits["a2a3"], Policy({}), Settings())


def contents(b, tensor):
    return b.block.samples[0].memory[tensor.name].value


def call_kernel(b, source, destination, change):
    with b.kernel() as kernel:
        b.store(change(b.load(source, (0, 0), SHAPE)), destination, (0, 0))
    b.add(kernel.call)


def test_a_loop_and_a_branch_hand_on_their_values(b):
    def doubled_in_two_of_three_iterations(x):
        with b.loop(3, carry=[x]) as loop:
            with b.branch(Condition("!=", loop.index, 1)) as branch:
                branch.then(b.apply("muls", loop.value, scalar=2.0))
                branch.otherwise(loop.value)
            loop.next(branch.result)
        return loop.result

    x, out = b.tensors.input(SHAPE, DType.FP32), b.tensors.output(SHAPE, DType.FP32)
    call_kernel(b, x, out, doubled_in_two_of_three_iterations)
    assert np.array_equal(contents(b, out), 4 * contents(b, x))


def test_an_undo_restores_written_tensors_names_and_the_open_block(b):
    updated = b.tensors.output(SHAPE, DType.FP32, Role.INOUT)
    before = contents(b, updated).copy()

    def writes_and_is_refused_in_a_block():
        call_kernel(b, updated, updated, lambda x: b.apply("neg", x))
        assert np.array_equal(contents(b, updated), -before)
        with b.kernel(), b.loop(2):
            raise Avoided("a trigger")

    assert b.attempt("test", writes_and_is_refused_in_a_block) is None
    assert np.array_equal(contents(b, updated), before)
    assert (b.block.statements, b.scope.in_entry, b.name("v"), b.name("kernel")) == ([], True, "v0", "kernel0")


def test_an_undo_gives_back_an_overwritten_tile(b):
    tensor = b.tensors.input(SHAPE, DType.FP32)
    with b.kernel():
        whole, part = b.load(tensor, (0, 0), SHAPE), b.load(tensor, (0, 0), (4, 8))
        b.attempt("test", lambda: b.apply("log", b.apply("assemble", whole, part, offsets=(4, 0))))
        assert whole in b.scope.owned
        b.store(b.apply("assemble", whole, part, offsets=(4, 0)), b.tensors.output(SHAPE, DType.FP32), (0, 0))


def test_refusals_are_told_apart_and_counted(b):
    def avoided():
        raise Avoided("a trigger")

    with b.kernel():
        x = b.load(b.tensors.input(SHAPE, DType.FP32), (0, 0), SHAPE)
        b.attempt("test", lambda: b.apply("add", x))
        b.attempt("test", lambda: compute(b, "muls", x, scalar=1.0))
        b.attempt("test", avoided)
        b.store(b.attempt("test", lambda: compute(b, "neg", x)), b.tensors.output(SHAPE, DType.FP32), (0, 0))
    assert b.tally.endings["test"] == dict.fromkeys(Ending, 1)
    assert b.tally.refusals("test") == 3


def two_loads(b):
    return [b.load(b.tensors.input(SHAPE, DType.FP32), (0, 0), SHAPE) for _ in range(2)]


def test_a_sum_in_which_an_earlier_value_cancels_is_refused(b):
    def build():
        with b.kernel():
            x, y = two_loads(b)
            power = b.apply("exp", x)
            total = b.apply("muls", b.apply("sub", y, power), scalar=-1.0)
            b.apply("add", total, power)
            b.apply("sub", total, power)

    assert b.attempt("cancelling", build) is None
    assert list(b.tally.reasons) == [("cancelling", "an earlier value cancels")]


def test_a_step_that_a_second_one_would_undo_is_changed(b):
    with pytest.raises(Dull, match="reaches no output"), b.kernel():
        x, y = two_loads(b)
        difference = b.apply("sub", x, y)
        assert repeatable(b, difference, [x]) == difference
        assert b.terms.factor(repeatable(b, difference, [y]), y) == -2


def test_a_second_step_is_seen_to_undo_the_first_on_a_tensor_that_was_stored_before(b):
    x, scratch = b.tensors.input(SHAPE, DType.FP32), b.tensors.output(SHAPE, DType.FP32, Role.SCRATCH)
    call_kernel(b, x, scratch, lambda value: b.apply("abs", value))
    with pytest.raises(Dull, match="reaches no output"), b.kernel():
        stored = b.load(scratch, (0, 0), SHAPE)
        assert b.terms.factor(repeatable(b, b.apply("neg", stored), [stored]), stored) == -2


@pytest.mark.parametrize(("factor", "forgets"), [(0.01, True), (1.5, False)])
def test_a_loop_that_forgets_its_initial_value_is_refused(b, factor, forgets):
    def build():
        with b.kernel():
            x, y = two_loads(b)
            with b.loop(3, carry=[x]) as loop:
                loop.next(b.apply("add", b.apply("muls", loop.value, scalar=factor), y))
            require_dependence(b, loop.results, x)
            b.store(loop.result, b.tensors.output(SHAPE, DType.FP32), (0, 0))

    b.attempt("loop", build)
    assert list(b.tally.reasons) == [("loop", "the loop forgets what it starts with")] * forgets


def test_a_later_kernel_does_not_cancel_what_an_earlier_one_stored(b):
    x, first, second = (
        b.tensors.input(SHAPE, DType.FP32),
        *(b.tensors.output(SHAPE, DType.FP32, Role.SCRATCH) for _ in "ab"),
    )
    call_kernel(b, x, first, lambda value: b.apply("abs", value))
    call_kernel(b, first, second, lambda value: b.apply("add", value, b.load(x, (0, 0), SHAPE)))
    with pytest.raises(Dull, match="cancels"), b.kernel():
        stored, summed = (b.load(tensor, (0, 0), SHAPE) for tensor in (first, second))
        b.apply("sub", summed, stored)


@pytest.mark.parametrize(("limit", "is_read"), [(1, True), (0, False)])
def test_a_value_that_only_an_untaken_arm_reads_stays_unread(b, limit, is_read):
    with b.kernel():
        x, y = two_loads(b)
        with b.branch(Condition("<", b.let(0), limit)) as branch:
            branch.then(b.apply("mul", x, y))
            branch.otherwise(x)
        assert (y not in b.block.unread) == is_read
        b.store(branch.result, b.tensors.output(SHAPE, DType.FP32), (0, 0))


def test_a_result_that_a_constant_swamps_is_refused(b):
    with pytest.raises(Dull, match="nearly constant"), b.kernel():
        compute(b, "adds", two_loads(b)[0], scalar=1e5)
