"""Ops that a device only estimates have a wider bound there, and only there."""

from dataclasses import replace

import numpy as np
import pytest

from fuzzgen.generate.emit.harness import harness_text
from fuzzgen.generate.program import validate
from fuzzgen.ir.case import Fill, Role, Tensor
from fuzzgen.ir.nodes import Apply, Load, Store
from fuzzgen.ir.types import DType
from fuzzgen.run.generated import program_job
from fuzzgen.run.job import OpenJob
from fuzzgen.targets.driver import Failure, Verdict
from tests.cases import case_of

SHAPE = (8, 8)
TENSORS = (
    Tensor("x0", SHAPE, DType.FP32, Role.INPUT, Fill("integers", args=(2, 4))),
    Tensor("out0", SHAPE, DType.FP32, Role.OUTPUT),
)


def program_with(*ops, backend="a2a3"):
    body = (Load("v0", "x0", (0, 0), SHAPE), Apply("v1", "rsqrt", ("v0",)), *ops)
    return validate(replace(case_of(*body, Store(body[-1].name, "out0", (0, 0)), tensors=TENSORS), backend=backend))


def relative_tolerance(program, on_device):
    reference = OpenJob(program_job(program), on_device=on_device).reference
    return float(np.max(reference.tolerances["out0"] / reference.expected["out0"]))


@pytest.mark.parametrize(
    ("backend", "on_device", "share"), [("a2a3", True, 1e-2), ("a2a3", False, 0), ("a5", True, 0), ("a5", False, 0)]
)
def test_only_the_device_that_estimates_gets_the_wider_bound(backend, on_device, share):
    assert relative_tolerance(program_with(backend=backend), on_device) == pytest.approx(share, abs=1e-6)


def test_the_wider_bound_reaches_later_ops():
    squared = program_with(Apply("v2", "mul", ("v1", "v1")))
    assert relative_tolerance(squared, on_device=True) == pytest.approx(0.0201, abs=1e-5)


def test_a_case_that_the_estimate_could_flip_is_inconclusive_on_the_device():
    program = program_with(Apply("v2", "gts", ("v1",), 0.706), Apply("v3", "select", ("v0", "v1", "v2")))
    assert relative_tolerance(program, on_device=False) < 1e-6
    with pytest.raises(Failure, match="could flip") as failure:
        relative_tolerance(program, on_device=True)
    assert failure.value.verdict is Verdict.INCONCLUSIVE


def test_a_module_for_the_harness_allows_the_estimate():
    assert "RTOL = 0.00" in harness_text(program_with(), "here")
    assert "RTOL = 0.00" not in harness_text(program_with(backend="a5"), "here")
