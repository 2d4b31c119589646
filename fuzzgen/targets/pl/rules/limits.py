"""What pl's back ends allow, including what only the assembler or the device would enforce."""

from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

from fuzzgen.ir.case import Case
from fuzzgen.ir.limits import KernelLimits, Limits, Row
from fuzzgen.ir.nodes import Loop, Retile, Statement
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.shapes import is_column
from fuzzgen.ir.types import HALVES, INTEGERS, DType, Shape, Space, require
from fuzzgen.targets.pl.rules import cube as cube_rules
from fuzzgen.targets.pl.rules import ops as op_rules
from fuzzgen.targets.pl.rules import ranks as rank_rules
from fuzzgen.targets.pl.rules.cube import (
    OPERAND_BUFFER,
    CubeMemory,
)
from fuzzgen.targets.pl.rules.lanes import lanes_can_share
from fuzzgen.targets.pl.rules.tasks import (
    call_can_be_written,
    jit_knows_the_type_of_each_argument,
    jit_submits_only_scopes,
)
from fuzzgen.targets.pl.writing.cube_spelling import MICROSCALED_ON_TILES
from fuzzgen.targets.pl.writing.indexed_spelling import RANDOM_ON_TENSORS, RANDOM_ON_TILES
from fuzzgen.targets.pl.writing.pairs import pair_can_be_written, pairs_need_a_class
from fuzzgen.targets.pl.writing.spelling import TENSOR, TILE, on_a5

_KIB = 1024
_ROW_BYTES = 32
_ATOMIC_DTYPES = frozenset({DType.FP32, DType.FP16, DType.INT32})


def _no_pipeline_in_the_entry(statement: Statement, scope: Scope) -> None:
    if scope.in_entry and isinstance(statement, Loop):
        require(statement.kind != "pipeline", "the orchestration function has no such loop")


def _halves_start_at_zero(case: Case) -> None:
    """The orchestration function's C++ has no type in which to write another value."""
    filled = (tensor for tensor in case.tensors if tensor.initial_value)
    require(all(tensor.dtype not in HALVES for tensor in filled), "a tensor of 16-bit floats starts only at zero")


def _limits(tile: Mapping[str, Row], tensor: Mapping[str, Row], vector_kib: int, cube: CubeMemory) -> Limits:
    # Half of each buffer is left for the compiler's scratch and for gaps, so running out is its fault.
    capacity = {Space.VECTOR: vector_kib * _KIB // 2, Space.LEFT: OPERAND_BUFFER // 2, Space.RIGHT: OPERAND_BUFFER // 2}
    tensor_level = KernelLimits(tensor, capacity)
    return Limits(
        kernels={
            "function": KernelLimits(tile, capacity),
            "scope": tensor_level,
            "inline": tensor_level,
            "tensors": tensor_level,
        },
        statements=frozenset(get_args(Statement)) - {Retile},
        loops=frozenset({"range", "while", "unroll", "pipeline", "parallel"}),
        # A `continue` would skip the line that counts a while loop's index up.
        jumps={"range": ("break", "continue"), "while": ("break",)},
        row_bytes=_ROW_BYTES,
        fractal=16,
        float_scalars=True,
        reads_scalars_back=True,
        floor_division=True,
        index_dtypes=INTEGERS,
        atomic_dtypes=_ATOMIC_DTYPES,
        shifts=True,
        yields_any_value=True,
        statement_rules=(
            _no_pipeline_in_the_entry,
            call_can_be_written,
            rank_rules.communication_can_be_written,
            *op_rules.EVERYWHERE,
        ),
        kernel_rules=(
            cube.holds,
            *cube_rules.RULES,
            lanes_can_share,
            pair_can_be_written,
            rank_rules.signals_run_once,
            rank_rules.windows_move_by_put,
            *op_rules.OF_A_KERNEL,
        ),
        case_rules=(
            pairs_need_a_class,
            jit_submits_only_scopes,
            jit_knows_the_type_of_each_argument,
            _halves_start_at_zero,
            rank_rules.host_can_pass_each_tensor,
            rank_rules.host_can_repeat_its_collectives,
        ),
    )


def objection(shape: Shape, tails: bool) -> str | None:
    """Returns why the hardware cannot hold tiles of this shape, with the nearest lengths that it can."""
    kind, length = ("column", shape[0]) if is_column(shape) else ("row", shape[-1])
    unit = _ROW_BYTES // DType.FP32.size
    if length % unit == 0 or (tails and length > unit):
        return None
    below = length // unit * unit
    nearest = " or ".join(str(each) for each in (below, below + unit) if each)
    return f"an FP32 {kind} of {length} is {length * DType.FP32.size} bytes, not a multiple of 32. Use {nearest}."


A5_ACCUMULATOR_BYTES = 256 * _KIB
_A2A3 = _limits(TILE, TENSOR, 184, CubeMemory(128 * _KIB, integer_rows=32))
LIMITS = {
    "a2a3": replace(
        _A2A3,
        # Without scratch, its `trsqrt` is an estimate (a2a3/TUnaryOp.hpp:290). PyPTO's device test allows this much.
        estimates={"rsqrt": 1e-2},
        statement_rules=(*_A2A3.statement_rules, *op_rules.ON_A2A3),
        kernel_rules=(*_A2A3.kernel_rules, op_rules.slopes_have_their_own_memory),
        atomic_dtypes=_ATOMIC_DTYPES | {DType.BF16},
    ),
    "a5": _limits(
        on_a5(TILE) | MICROSCALED_ON_TILES | RANDOM_ON_TILES,
        on_a5(TENSOR) | RANDOM_ON_TENSORS,
        240,
        CubeMemory(A5_ACCUMULATOR_BYTES, integer_rows=16),
    ),
}
BACKENDS = tuple(LIMITS)
PLATFORMS = tuple(backend + suffix for suffix in ("sim", "") for backend in BACKENDS)
