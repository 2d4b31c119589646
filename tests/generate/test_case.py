import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from fuzzgen.errors import InputError
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.program import validate
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.nodes import Call
from fuzzgen.ir.types import Invalid
from fuzzgen.ir.walk import rewrite
from fuzzgen.kernel_facts.calls import loops_around_calls
from fuzzgen.oracle.evaluate import tolerance
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.known.files import load_known


def test_cases_are_drawn_so_that_a_correct_compiler_meets_the_configs_tolerance():
    entry = Entry(name="t", shape=(32, 32), enable_advanced_ops=True, atol=1e-4, rtol=1e-4)
    for program in (generate(entry, number, TARGETS["pl"]) for number in range(15)):
        assert all(np.all(each.slack <= tolerance(program.case, each)) for each in program.outputs.values())


@pytest.mark.parametrize("target", TARGETS)
def test_a_shape_of_one_axis_is_honoured_even_where_it_triggers_a_known_bug(target):
    entry = Entry(name="t", shape=(64,), mode="mixed", enable_advanced_ops=True)
    program = generate(entry, 0, TARGETS[target], load_known(target).avoid)
    assert program.outputs["out0"].value.shape == (64,)


def test_calls_in_a_parallel_loop_may_not_write_the_same_rows():
    entry = Entry(name="t", shape=(16, 32), num_kernels=1, features=["call_loop", "parallel"])
    programs = (generate(entry, number, TARGETS["pl"]) for number in range(99))
    case = next(each for each in programs if "parallel" in loops_around_calls(each.facts[0])).case

    def same_band(statement):
        return replace(statement, scalars=(0,) * len(statement.scalars)) if isinstance(statement, Call) else statement

    with pytest.raises(Invalid, match="iterations of a parallel loop"):
        validate(replace(case, main=rewrite(case.main, same_band)))


def test_no_case_comes_out_that_the_verifier_refuses(monkeypatch):
    monkeypatch.setattr("fuzzgen.ir.verify.MAX_CASE_ELEMENTS", 3 * 8 * 8)
    with pytest.raises(InputError, match="tensors have at most"):
        generate(Entry(name="t", shape=(8, 8), num_kernels=3, num_ops_range=(1, 1)), 0, TARGETS["pl"])


def test_threads_do_not_disturb_each_others_inputs():
    def expected(number):
        return (
            generate(Entry(name="t", shape=(8, 8), num_ops_range=(1, 1)), number, TARGETS["pl"]).outputs["out0"].value
        )

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(expected, range(120)))
    finally:
        sys.setswitchinterval(interval)
    assert all(np.array_equal(value, expected(number)) for number, value in enumerate(together))
