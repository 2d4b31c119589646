import numpy as np

from fuzzgen.generate.program import validate
from fuzzgen.oracle.tasks import Waits
from fuzzgen.run.generated import oracle_arguments, oracle_reference
from fuzzgen.run.mismatch import find_lost_dependency, find_mismatch
from fuzzgen.run.reference import Reference
from fuzzgen.targets.tensors import copied
from tests.cases import doubling

PROGRAM = validate(doubling())
BEFORE, REFERENCE = oracle_arguments(PROGRAM), oracle_reference(PROGRAM)


def right_tensors():
    return copied(BEFORE) | {"out0": 2 * BEFORE["x0"]}


def test_a_changed_input_is_a_mismatch():
    tensors = right_tensors()
    assert find_mismatch(REFERENCE, BEFORE, tensors) is None
    tensors["x0"][3, 4] = 0
    outcome = find_mismatch(REFERENCE, BEFORE, tensors)
    assert outcome.symptom == "an input changed" and "worst at [3, 4]" in outcome.message


def test_an_input_may_hold_nan():
    padding = {"padding": np.full(4, np.nan)}
    assert find_mismatch(REFERENCE, BEFORE | padding, right_tensors() | padding) is None


def test_the_picture_shows_where_an_output_is_wrong():
    tensors = right_tensors()
    tensors["out0"][15, 16:] = np.nan
    outcome = find_mismatch(REFERENCE, BEFORE, tensors)
    assert outcome.picture == ("0" * 32,) * 15 + ("0" * 16 + "9" * 16,)
    assert "16 are NaN or infinite" in outcome.message


def test_an_output_that_is_all_nan_has_no_error_figures():
    message = find_mismatch(REFERENCE, BEFORE, BEFORE).message
    assert "every element is NaN" in message and "max error" not in message


def test_an_expected_nan_or_infinity_and_an_infinite_tolerance_are_no_mismatch():
    expected = np.array([np.nan, np.inf, 1.0, 2.0])
    reference, before = Reference({"y": expected}, {"y": np.array([0, 0, np.inf, 0])}), {"y": np.zeros(4)}
    assert find_mismatch(reference, before, {"y": np.array([np.nan, np.inf, np.nan, 2.0])}) is None
    assert "worst at [3]" in find_mismatch(reference, before, {"y": np.array([np.nan, np.inf, np.nan, 3.0])}).message
    assert "2 of 4" in find_mismatch(reference, before, {"y": np.array([0.0, -np.inf, 1.0, 2.0])}).message


def test_a_dependency_that_the_emitted_code_loses_is_a_mismatch():
    free, waiting = Waits(frozenset(), 0), Waits(frozenset({0}), 0)
    assert find_lost_dependency([free, waiting], [free, waiting]) is None
    assert find_lost_dependency([free, free], [free, waiting]) is None
    assert "task 1 to wait for task 0" in find_lost_dependency([free, waiting], [free, free]).message
    assert "dummy task" in find_lost_dependency([Waits(frozenset(), 1)], [free]).message
