"""A case as a module for the compiler's own test harness, which needs nothing of fuzzgen."""

import numpy as np

from fuzzgen.emit.module import module_context, seal
from fuzzgen.ir.types import DType
from fuzzgen.ops.numbers import Bounded
from fuzzgen.oracle.evaluate import covering_tolerances
from fuzzgen.oracle.inputs import NUMPY_DTYPES
from fuzzgen.program import Program
from fuzzgen.templating import template


def harness_text(program: Program, origin: str) -> str:
    """`origin` says how to make the module again."""
    assert program.target.harness
    stored = {each.name: _as_stored(program.outputs[each.name], each.dtype) for each in program.case.results}
    atol, rtol = covering_tolerances(program.case, stored)
    context = module_context(program, origin)
    return seal(template(program.target.harness).render(context, name=program.name, atol=atol, rtol=rtol))


def _as_stored(expected: Bounded, dtype: DType) -> Bounded:
    """The harness keeps an expected value in the output's dtype, so a right result is that much further from it."""
    if expected.error is None:
        return expected
    rounded = expected.value.astype(NUMPY_DTYPES[dtype]).astype(np.float64)
    return Bounded(rounded, expected.error + np.abs(rounded - expected.value))
