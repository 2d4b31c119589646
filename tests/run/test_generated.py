from types import SimpleNamespace

import pytest

from fuzzgen.generate.program import validate
from fuzzgen.run.generated import checked_golden, edited_module_job, oracle_arguments
from fuzzgen.targets.driver import Failure
from tests.cases import doubling

PROGRAM = validate(doubling())


def loading(factor=2, **settings):
    return lambda: SimpleNamespace(OUTPUTS=["out0"], golden=lambda x0, out0: out0.copy_(factor * x0), **settings)


def test_a_torch_golden_that_differs_from_the_evaluation_is_our_error():
    assert list(checked_golden(PROGRAM, loading(), oracle_arguments(PROGRAM)).expected) == ["out0"]
    with pytest.raises(Failure) as raised:
        checked_golden(PROGRAM, loading(2.001), oracle_arguments(PROGRAM))
    assert (raised.value.verdict, raised.value.symptom) == ("error", "goldens differ")


@pytest.mark.parametrize("name", ["ATOL", "RTOL"])
@pytest.mark.parametrize("value", [float("inf"), 1e30, float("nan"), -1, None, "0.1"])
def test_an_edited_module_needs_tolerances_that_can_fail(name, value):
    with pytest.raises(Failure) as raised:
        edited_module_job("", "").reference(loading(**{"ATOL": 0, "RTOL": 0, name: value}), oracle_arguments(PROGRAM))
    assert raised.value.verdict == "error" and raised.value.message.startswith(f"{name} is")
