"""The ways to write a kernel, and the start that every kernel shares."""

from collections.abc import Iterator
from contextlib import contextmanager

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group
from fuzzgen.generate.builder.kernels import OpenKernel
from fuzzgen.generate.features.shapes.tilings import tiling_for
from fuzzgen.generate.features.spelling.syntax import JIT, RETURNED_TENSORS
from fuzzgen.ir.case import Style
from fuzzgen.ir.index import Index
from fuzzgen.ir.nodes import Retile
from fuzzgen.ir.types import Shape


def _style(b: Builder, reusable: bool, on_blocks: bool) -> Style:
    if on_blocks and b.has(JIT):
        return "scope"
    if not on_blocks and b.maybe(INLINE):
        return "inline"
    if b.maybe(TENSOR_FUNCTIONS, 0.6):
        return "tensors"
    if not reusable and b.maybe(TENSOR_LEVEL, 0.6):
        return "scope"
    if b.has(RETURNED_TENSORS):
        return "tensors" if reusable or b.chance(0.4) else "scope"
    return "function"


@contextmanager
def new_kernel(
    b: Builder, tile: Shape, reusable: bool = False, pattern: str = "", blocks: Index | None = None
) -> Iterator[OpenKernel]:
    """Opens it in a drawn style.

    `tile` is the shape of its usual value. A `reusable` one can be called from several places.
    """
    with b.kernel(_style(b, reusable, blocks is not None), pattern, blocks) as kernel:
        if Retile in b.limits.statements:
            b.add(tiling_for(b, tile))
        yield kernel


TENSOR_LEVEL = Feature(
    "tensor_level",
    Group.ORCHESTRATION,
    "Tensor-level ops in a `pl.at` scope",
    lambda facts: facts.kernel.style == "scope",
)
INLINE = Feature(
    "inline",
    Group.ORCHESTRATION,
    "A kernel written as an inline function",
    lambda facts: facts.kernel.style == "inline",
).as_rare()
TENSOR_FUNCTIONS = Feature(
    "tensor_functions",
    Group.ORCHESTRATION,
    "Tensor-level ops in an InCore function",
    lambda facts: facts.kernel.style == "tensors",
)
