import pytest

from fuzzgen.generate.program import validate
from fuzzgen.ir.walk import statement_count
from fuzzgen.triage.reduction import reduce_failure
from tests.compilers import PASS, WRONG, checking, failing_on
from tests.ranks import generated, swapping


def reduced(program, check):
    with checking(program, check) as (failing, checker):
        return reduce_failure(failing, checker, (), 60).program.program


@pytest.mark.parametrize(("feature", "most"), [("remote_loads", 14), ("kernel_collectives", 8)])
def test_a_case_shrinks_to_two_ranks_and_one_exchange(feature, most):
    program = max(generated(feature, 4), key=lambda each: each.case.ranks)
    small = reduced(program, failing_on(**{feature: WRONG})).case
    assert small.ranks == 2 < program.case.ranks
    assert statement_count(small) <= most < statement_count(program.case)


def test_a_failure_that_needs_no_other_rank_loses_them():
    small = reduced(validate(swapping()), lambda program: WRONG if program.case.kernels else PASS).case
    assert small.ranks == 1 and not any(tensor.is_window for tensor in small.tensors)
