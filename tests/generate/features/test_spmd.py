"""Any kernel can be spread over blocks, and computes what it did."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.policy import Policy, Settings
from fuzzgen.generate.features.orchestration.spmd import spread_over_blocks
from fuzzgen.generate.program import validate
from fuzzgen.ir.case import Role
from fuzzgen.ir.index import Arith, spell
from fuzzgen.ir.nodes import Load, Loop, Rows, Store, Write
from fuzzgen.ir.types import Invalid
from fuzzgen.targets.registry import TARGETS
from tests.cases import OUT, X, case_of, doubling


def spread(case):
    b = Builder(Random(0), TARGETS["pl"].limits["a2a3"], Policy({}), Settings())
    return validate(spread_over_blocks(b, case))


def bands(stop):
    row = Arith("*", "i0", 8)
    body = Load("v0", "x0", (row, 0), (8, 32)), Store("v0", "out0", (row, 0))
    return Loop("i0", 0, stop, 1, body)


DYNAMIC = case_of(
    Rows("n5", "x0"), bands(Arith("//", "n5", 8)), tensors=(replace(X, dynamic=True), replace(OUT, dynamic=True))
)


@pytest.mark.parametrize(("case", "count"), [(doubling(), "1"), (case_of(bands(2)), "2"), (DYNAMIC, "n0 // 8")])
def test_there_is_a_block_for_each_iteration_of_the_outer_loop(case, count):
    program = spread(case)
    assert spell(program.case.main[-1].block_count) == count
    assert np.array_equal(program.outputs["out0"].value, validate(case).outputs["out0"].value)


def test_a_kernel_that_writes_single_elements_is_not_spread():
    case = case_of(
        Loop("i0", 0, 16, 1, (Write(1.0, "out0", ("i0", 0)),)), tensors=(replace(X, name="out0", role=Role.INOUT),)
    )
    validate(case)
    with pytest.raises(Invalid, match="single elements"):
        spread(case)
