"""Outputs that a kernel fills one element at a time, which a compiler may turn into a store of a tile."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, OpGenerator
from fuzzgen.generate.builder.values import require_running_once
from fuzzgen.generate.features.kernels.kernel_styles import TENSOR_FUNCTIONS
from fuzzgen.ir.case import Role
from fuzzgen.ir.index import Index, Scalar, arith
from fuzzgen.ir.nodes import Write
from fuzzgen.ir.types import DType
from fuzzgen.kernel_facts.facts import Facts


def scalar_fill(b: Builder, x: str) -> str:
    """Fills a run of one row, or of one column, in one or two outputs."""
    require_running_once(b)
    length, start = b.rng.choice((8, 16, 24, 5)), b.rng.choice((0, 0, 8))
    counts = b.chance(0.2)
    along_a_row = b.chance(0.8)
    shape = (3, start + length) if along_a_row else (start + length, 8)
    dtype = DType.INT32 if counts else DType.FP32
    outputs = [b.tensors.output(shape, dtype, Role.INOUT) for _ in range(b.rng.randint(1, 2))]
    line = b.rng.randrange(3)
    with b.loop(length) as loop:
        position = arith("+", loop.index, start)
        offsets: tuple[Index, ...] = (line, position) if along_a_row else (position, line)
        for output in outputs:
            value: Scalar = loop.index if counts else b.rng.choice((0.0, 1.0, -2.5))
            b.add(Write(value, output.name, offsets))
    return x


def _fills_in_a_loop(facts: Facts) -> bool:
    writes = facts.body.placed(Write)
    return any(each.around and all(isinstance(other, Write) for other in each.block) for each in writes)


SCALAR_FILLS = Feature(
    "scalar_fills",
    Group.TYPES,
    "A loop that fills part of an output one element at a time",
    _fills_in_a_loop,
    (OpGenerator(scalar_fill),),
    likes=(TENSOR_FUNCTIONS,),
)
