"""Prints a case as PyTorch code, through templates/golden/."""

from collections.abc import Mapping, Sequence

from fuzzgen.ir.nodes import Apply, Carry, Case, Loop, Merge, Tensor
from fuzzgen.ir.types import DType, Type
from fuzzgen.ops import OPS
from fuzzgen.oracle import inputs
from fuzzgen.targets.printer import Printer

TORCH_DTYPES = {
    DType.FP32: "torch.float32",
    DType.FP16: "torch.float16",
    DType.BF16: "torch.bfloat16",
    DType.INT32: "torch.int32",
}
INTEGER_POISON = -0x21524111
"""0xDEADBEEF, far outside the integers that a case computes."""


class GoldenPrinter(Printer):
    macros = "golden/golden.py.j2"

    def __init__(self, case: Case, types: Mapping[str, Type]) -> None:
        super().__init__(case, types)
        self.loops: list[Loop] = []

    def row(self, node: Apply) -> str:
        return OPS[node.op].torch

    def dtype(self, dtype: DType) -> str:
        return TORCH_DTYPES[dtype]

    def assign(self, items: Sequence[Carry | Merge], left: str, right: str) -> str:
        sides = (", ".join(getattr(item, side) for item in items) for side in (left, right))
        return " = ".join(sides) if items else ""

    def trip(self, loop: Loop) -> str:
        self.loops.append(loop)
        text = self.block(loop.body, self.assign(loop.carries, "name", "next"))
        self.loops.pop()
        return text


def first_value(tensor: Tensor) -> str:
    """An expression for the tensor as the entry gets it."""
    dtype = TORCH_DTYPES[tensor.dtype]
    if tensor.fill is None:
        poison = INTEGER_POISON if tensor.dtype is DType.INT32 else "torch.nan"
        return f"torch.full({list(tensor.shape)}, {poison}, dtype={dtype})"
    drawn = f"torch.from_numpy({inputs.source(tensor)}).float()"
    return drawn if tensor.dtype is DType.FP32 else f"{drawn}.to({dtype})"
