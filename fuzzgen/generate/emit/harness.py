"""A case as a module for the compiler's own test harness, which needs nothing of fuzzgen."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from fuzzgen.generate.emit.golden import first_value
from fuzzgen.generate.emit.module import module_context, seal
from fuzzgen.generate.program import Program, outputs_on_device
from fuzzgen.ir.types import DType, Invalid
from fuzzgen.ops.numbers import Bounded
from fuzzgen.oracle.evaluate import covering_tolerances
from fuzzgen.oracle.inputs import NUMPY_DTYPES
from fuzzgen.templating import template


def harness_text(program: Program, origin: str, mark: str = "") -> str:
    """`origin` says how to make the module again, and `mark` is the code of a pytest mark."""
    assert program.target.harness
    outputs = _widest_bounds(program)
    stored = {each.name: _as_stored(outputs[each.name], each.dtype) for each in program.case.results}
    atol, rtol = covering_tolerances(program.case, stored)
    first = {tensor.name: first_value(tensor) for tensor in program.case.given_tensors}
    context = module_context(program, origin) | {"first": first, "mark": mark}
    file = program.target.harness if program.case.ranks == 1 else program.target.harness.replace(".py", "_ranks.py")
    return seal(template(file).render(context, name=program.name, atol=atol, rtol=rtol))


def _widest_bounds(program: Program) -> Mapping[str, Bounded]:
    """The module also runs on a device, so it gets that one's bounds where there are any."""
    if program.estimated_ops:
        with suppress(Invalid):
            return outputs_on_device(program.case)
    return program.outputs


def _as_stored(expected: Bounded, dtype: DType) -> Bounded:
    """The harness keeps an expected value in the output's dtype, so a right result is that much further from it."""
    if expected.error is None:
        return expected
    rounded = expected.value.astype(NUMPY_DTYPES[dtype]).astype(np.float64)
    return Bounded(rounded, expected.error + np.abs(rounded - expected.value))
