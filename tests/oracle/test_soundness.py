"""A short run of benchmarks/oracle.py, and proof that it notices an oracle that is too tight or too loose."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.oracle import effect, false_alarm, with_node
from fuzzgen.generate.program import validate
from fuzzgen.ir.nodes import Apply
from fuzzgen.ops.numbers import Bounded
from tests.cases import LOAD, case_of, sample, store

SCALE = Apply("v2", "muls", ("v1",), 1.7)
PROGRAM = validate(case_of(LOAD, Apply("v1", "exp", ("v0",)), SCALE, store("v2")))


def with_bound_times(factor):
    value, error = PROGRAM.outputs["out0"]
    return replace(PROGRAM, outputs={"out0": Bounded(value, error * factor)})


def effect_of(program, node):
    (kernel,) = program.case.kernels
    case = replace(program.case, kernels=(replace(kernel, body=with_node(kernel.body, node)),))
    return effect(program, case, program.types)


@pytest.mark.parametrize("target", ["pl", "cann"])
def test_the_worst_rounding_that_is_allowed_raises_no_alarm(target):
    rng = np.random.default_rng(0)
    assert [program.name for program in sample(target) if false_alarm(program, rng) != (False, set())] == []


def test_a_bound_that_is_too_tight_raises_an_alarm():
    assert not false_alarm(PROGRAM, np.random.default_rng(0))[0]
    assert false_alarm(with_bound_times(0.7), np.random.default_rng(0))[0]


def test_a_small_change_is_caught_unless_the_bound_is_too_wide():
    changed = replace(SCALE, scalar=1.70001)
    assert effect_of(PROGRAM, changed) == "caught"
    assert effect_of(with_bound_times(100), changed) == "missed"
    assert effect_of(PROGRAM, replace(SCALE, scalar=1.70000001)) == "slight"
    assert effect_of(PROGRAM, SCALE) == "still"
