"""Small cann programs for tests."""

from fuzzgen.generate.program import validate
from fuzzgen.ir.case import Fill, Role, Tensor
from fuzzgen.ir.types import DType
from tests.cases import case_of

SIDES = (64, 64)
TENSORS = (
    Tensor("x0", SIDES, DType.FP32, Role.INPUT, Fill("normal", 1)),
    Tensor("out0", SIDES, DType.FP32, Role.INOUT, Fill("normal", 2)),
)


def program_of(*body, variants=()):
    """The body reads `x0` and writes part of `out0`."""
    return validate(case_of(*body, tensors=TENSORS, target="cann", variants=variants))
