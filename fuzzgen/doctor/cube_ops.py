"""The smallest test programs for the cube ops whose operands operands.py cannot find."""

from dataclasses import dataclass, field, replace

from fuzzgen.generate.program import Program, validate
from fuzzgen.ir.case import Case, Fill, Kernel, Role, Style, Tensor
from fuzzgen.ir.nodes import Apply, Call, Carry, Load, Loop, Statement, Store
from fuzzgen.ir.shapes import origin
from fuzzgen.ir.types import DType, Shape, Space
from fuzzgen.ops import OPS
from fuzzgen.ops.record import Trait
from fuzzgen.targets.target import Target

_SQUARE = (32, 32)
_ROW = (1, 128)
_HALF = (16, 32)


@dataclass
class _Body:
    tensors: list[Tensor] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)

    def load(self, shape: Shape = _SQUARE, dtype: DType = DType.FP32) -> str:
        number = len(self.tensors)
        fill = Fill("integers", number, (1 if dtype is DType.SCALE else -2, 3))
        self.tensors.append(Tensor(f"x{number}", shape, dtype, Role.INPUT, fill))
        self.statements.append(Load(f"a{number}", f"x{number}", origin(shape), shape, space=Space.MATRIX))
        return f"a{number}"

    def apply(self, op: str, *args: str, shape: Shape = (), offsets: Shape = (), dtype: DType | None = None) -> str:
        name = f"v{len(self.statements)}"
        self.statements.append(Apply(name, op, args, None, shape, offsets, dtype))
        return name

    def store(self, value: str, shape: Shape = _SQUARE, dtype: DType = DType.FP32) -> None:
        self.tensors.append(Tensor("out0", shape, dtype, Role.OUTPUT))
        self.statements.append(Store(value, "out0", origin(shape)))


def cube_program(op: str, target: Target, backend: str, style: Style) -> Program | None:
    """Returns None for any other op."""
    body = _Body()
    _write(body, op, "matmul_direct" if "matmul_direct" in target.limits[backend].kernels[style].ops else "matmul")
    if not body.statements:
        return None
    parameters = tuple(replace(tensor, fill=None) for tensor in body.tensors)
    kernel = Kernel("kernel0", parameters, tuple(body.statements), ("out0",), style=style)
    main = (Call(kernel.name, tuple(tensor.name for tensor in body.tensors)),)
    return validate(Case(op, target.name, tuple(body.tensors), (kernel,), main, (), backend, target.default_planner))


def _write(b: _Body, op: str, multiply: str) -> None:
    match op, OPS[op].trait:
        case _, Trait.RESTARTS:
            b.store(b.apply(op, b.apply(multiply, b.load(), b.load()), b.load(), b.load(), offsets=(0,)))
        case "scale_left" | "scale_right" | "matmul_mx" | "matmul_mx_acc" | "matmul_mx_bias", _:
            _write_microscaled(b, op)
        case "matmul_bias", _:
            b.store(b.apply(op, b.load(), b.load(), b.load((1, 32))))
        case _, Trait.OF_A_ROW:
            first = [b.apply("gemv", b.load(_ROW), b.load((128, 32)))] if op == "gemv_acc" else []
            bias = [b.load((1, 32))] if op == "gemv_bias" else []
            b.store(b.apply(op, *first, b.load(_ROW), b.load((128, 32)), *bias), (1, 32))
        case _, Trait.MATRIX_FIRST:
            b.store(b.apply(op, b.load(), b.load((32,))), (32,))
        case _, Trait.VECTOR_FIRST:
            b.store(b.apply(op, b.load((32,)), b.load()), (32,))
        case "to_left", _:
            b.store(b.apply(multiply, b.apply(op, b.load()), b.load()))
        case "to_right" | "transpose_view", _:
            b.store(b.apply(multiply, b.load(), b.apply(op, b.load())))
        case "extract_left" | "matrix_slice", _:
            b.store(b.apply(multiply, b.apply(op, b.load(), shape=_HALF, offsets=(16, 0)), b.load()), _HALF)
        case "extract_right", _:
            b.store(b.apply(multiply, b.load((32, 16)), b.apply(op, b.load(), shape=_HALF, offsets=(16, 0))))
        case "accumulator_slice", _:
            b.store(b.apply(op, b.apply(multiply, b.load(), b.load()), shape=_HALF, offsets=(16, 0)), _HALF)
        case "narrow_to_matrix", _:
            narrow = b.apply(op, b.apply(multiply, b.load(), b.load()), dtype=DType.FP16)
            b.store(b.apply(multiply, narrow, b.load(dtype=DType.FP16)))
        case "zero_accumulator", _:
            b.store(b.apply("matmul_acc", b.apply(op, shape=_SQUARE, dtype=DType.FP32), b.load(), b.load()))
        case "empty_accumulator", _:
            step = Apply("sum0", "matmul_init", ("c0", b.load(), b.load()), offsets=("i0",))
            carry = Carry("c0", b.apply(op, shape=_SQUARE, dtype=DType.FP32), step.name, "r0")
            b.statements.append(Loop("i0", 0, 2, 1, (step,), (carry,)))
            b.store(carry.result)


def _write_microscaled(b: _Body, op: str) -> None:
    left = b.apply("scale_left", b.load((32, 64), DType.FP8), b.load((32, 2), DType.SCALE))
    right = b.apply("scale_right", b.load((64, 32), DType.FP8), b.load((2, 32), DType.SCALE))
    if op == "matmul_mx_bias":
        b.store(b.apply(op, left, right, b.load((1, 32))))
    else:
        total = b.apply("matmul_mx", left, right)
        b.store(b.apply(op, total, left, right) if op == "matmul_mx_acc" else total)
