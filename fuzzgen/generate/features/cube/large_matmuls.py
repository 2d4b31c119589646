"""Matmuls that do not fit the cube's own buffers, so that the compiler must cut them in M, N and K.

Each stands in a kernel of its own, with an output that no later kernel reads. So the rest of the case stays small.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, KernelGenerator, KernelRequest, feature_of_ops
from fuzzgen.generate.features.cube.accumulators import Accumulation, Layout, Multiplier, Panel, depth_axes, in_order
from fuzzgen.generate.features.cube.crossings import scaled_down
from fuzzgen.generate.features.cube.matmuls import MATMUL_TRANSPOSED, draw_transposes, load_bias
from fuzzgen.generate.features.kernels.grids import Cell, each_tile
from fuzzgen.generate.features.kernels.kernel_styles import TENSOR_LEVEL, new_kernel
from fuzzgen.generate.features.kernels.vector_kernels import vector_kernel
from fuzzgen.ir.case import Fill, Tensor
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.types import DType, Shape, Space
from fuzzgen.kernel_facts.facts import Facts
from fuzzgen.ops.cube_forms import Transposes, accumulator
from fuzzgen.ops.matrices import PLAIN

_SIDES = (16, 32, 48, 64, 80, 96, 128, 144, 160, 192, 256, 272, 320, 384, 512, 640, 1024)
_DEPTHS = (32, 48, 64, 64, 128, 128, 176, 256, 272, 384, 512, 1024)
_OPERAND_BUFFER = 64 * 1024
_OPERAND_BYTES = 440 * 1024
"""Of both operands together: nearly all of the memory that holds them."""
_FITTING_ELEMENTS = 32 * 1024
"""What the smallest accumulator memory holds."""
_MOST_ELEMENTS = 100 * 1024
"""Of a result. The time of the oracle and of the emulator follows it."""
_CROSSING_ELEMENTS = 4 * 1024


class _Sizes(NamedTuple):
    rows: int
    depth: int
    columns: int
    dtype: DType

    @property
    def elements(self) -> int:
        return self.rows * self.columns

    @property
    def operand_bytes(self) -> int:
        return (self.rows + self.columns) * self.depth * self.dtype.size

    @property
    def is_deep(self) -> bool:
        return max(self.rows, self.columns) * self.depth * self.dtype.size > _OPERAND_BUFFER // 2

    @property
    def is_wide(self) -> bool:
        return _FITTING_ELEMENTS < self.elements <= _MOST_ELEMENTS


def _draw_sizes(b: Builder, wanted: Callable[[_Sizes], bool], dtypes: tuple[DType, ...] = ()) -> _Sizes:
    while True:
        dtype = b.rng.choice(dtypes or (DType.FP32, DType.FP16, DType.BF16))
        sizes = _Sizes(b.rng.choice(_SIDES), b.rng.choice(_DEPTHS), b.rng.choice(_SIDES), dtype)
        if sizes.operand_bytes <= _OPERAND_BYTES and wanted(sizes):
            return sizes


def _operand(b: Builder, shape: Shape, dtype: DType) -> Tensor:
    """It is made of small integers, whose long sums are exact, so that one wrong term shows."""
    is_free = b.settings.tensor_init_type == "random"
    return b.tensors.input(shape, dtype, Fill("integers", b.tensors.seed(), (-3, 4)) if is_free else None)


def _panels(
    b: Builder, sizes: _Sizes, cell: Cell, whole_shape: Shape, steps: int, transposes: Transposes
) -> list[Panel]:
    panels = []
    for axis, whole, offset, side in zip(depth_axes(transposes), whole_shape, cell.offsets, cell.shape, strict=True):
        shape = in_order(axis, whole, sizes.depth * steps)
        panels.append(Panel(_operand(b, shape, sizes.dtype), axis, offset, side, side))
    return panels


@contextmanager
def _own_kernel(b: Builder, tile: Shape) -> Iterator[tuple[Tensor, Cell]]:
    """It writes one tile, or two small ones."""
    has_two = 2 * tile[0] * tile[1] <= _MOST_ELEMENTS and b.chance(0.3)
    rows, columns = b.rng.choice(((1, 2), (2, 1))) if has_two else (1, 1)
    output = b.tensors.output((tile[0] * rows, tile[1] * columns), DType.FP32)
    with new_kernel(b, tile) as kernel, each_tile(b, output, tile) as cell:
        yield output, cell
    b.add(kernel.call)


def _sum(
    b: Builder, sizes: _Sizes, cell: Cell, whole: Shape, layout: Layout, steps: int, may_turn: bool
) -> Accumulation:
    transposes = draw_transposes(b) if may_turn else PLAIN
    left, right = _panels(b, sizes, cell, whole, steps, transposes)
    result = accumulator(cell.shape, cell.shape, sizes.dtype)
    has_bias = layout != "first_step_apart" and transposes == PLAIN and b.has_op("matmul_bias") and b.chance(0.4)
    bias = (lambda: load_bias(b, right, result.dtype)) if has_bias else None
    parts = left.loaded_in_parts(b, steps), right.loaded_in_parts(b, steps)
    return Accumulation(result, Multiplier(transposes, direct=True), *parts, steps, layout, bias)


def deep_matmul(b: Builder, request: KernelRequest) -> Tensor:
    """Its result fits, but its operands do not. The program may cut the depth too, into parts that are too large."""
    layout: Layout = b.rng.choice(("row", "row", "loop", "first_step_apart"))
    steps = b.rng.choice((1, 1, 2)) if layout == "row" else b.rng.randint(2, 3)
    is_pipelined, crosses = layout != "row" and b.chance(0.5), b.chance(0.3)
    most = _CROSSING_ELEMENTS if crosses else _FITTING_ELEMENTS
    room = _OPERAND_BYTES // (2 if is_pipelined else 1)
    sizes = _draw_sizes(b, lambda each: each.is_deep and each.elements <= most and each.operand_bytes <= room)
    with _own_kernel(b, (sizes.rows, sizes.columns)) as (output, cell):
        total = _sum(b, sizes, cell, output.shape, layout, steps, True).total(
            b, "pipeline" if is_pipelined else "range"
        )
        b.store(scaled_down(b, b.apply("to_vector", total)) if crosses else total, output, cell.offsets)
    return vector_kernel(b, request)


def deep_matmul_of_vector_work(b: Builder, request: KernelRequest) -> Tensor:
    """The left operand comes from the vector unit."""
    sizes = _draw_sizes(
        b,
        lambda each: (
            each.is_deep and each.rows * each.depth <= _CROSSING_ELEMENTS and each.elements <= _FITTING_ELEMENTS
        ),
        (DType.FP32, DType.FP16),
    )
    with _own_kernel(b, (sizes.rows, sizes.columns)) as (output, cell):
        left, right = _panels(b, sizes, cell, output.shape, 1, PLAIN)
        x = b.apply("abs", b.load(left.tensor, (cell.offsets[0], 0), (sizes.rows, sizes.depth)))
        x = b.apply("as_matrix" if b.has_op("as_matrix") else "to_matrix", x)
        b.store(Multiplier(direct=True)(b, x, right.loaded_in_parts(b, 1)(0)), output, cell.offsets)
    return vector_kernel(b, request)


def wide_matmul(b: Builder, request: KernelRequest) -> Tensor:
    """Its result does not fit. It is one statement, or the one loop over its depth that the compiler can repeat."""
    in_a_loop = b.chance(0.3)
    room = _OPERAND_BYTES // (2 if in_a_loop else 1)
    sizes = _draw_sizes(b, lambda each: each.is_wide and each.operand_bytes <= room)
    with _own_kernel(b, (sizes.rows, sizes.columns)) as (output, cell):
        if in_a_loop:
            total = _sum(b, sizes, cell, output.shape, "first_step_apart", b.rng.randint(2, 3), False).total(
                b, "pipeline"
            )
        else:
            total = _sum(b, sizes, cell, output.shape, "row", 1, True).total(b)
        b.store(total, output, cell.offsets)
    return vector_kernel(b, request)


def chain_of_matmuls(b: Builder, request: KernelRequest) -> Tensor:
    """The first matmul is narrowed, and stays on chip as the left operand of the second."""
    columns, is_wide = b.rng.choice((16, 32, 64)), b.chance(0.6)

    def fits(each: _Sizes) -> bool:
        kept = (each.elements + each.columns * columns) * each.dtype.size
        is_small = each.rows * columns <= _FITTING_ELEMENTS and each.operand_bytes + kept <= _OPERAND_BYTES
        return is_small and (each.is_wide if is_wide else each.elements <= _FITTING_ELEMENTS)

    sizes = _draw_sizes(b, fits, (DType.FP16, DType.BF16))
    middle = (sizes.rows, sizes.columns)
    output = b.tensors.output((sizes.rows, columns), DType.FP32)
    with new_kernel(b, middle) as kernel:
        first = _sum(b, sizes, Cell((0, 0), middle, middle), middle, "row", 1, True).total(b)
        left = b.apply("narrow_to_matrix", first, dtype=sizes.dtype)
        shape = (sizes.columns, columns)
        right = b.load(_operand(b, shape, sizes.dtype), (0, 0), shape, space=Space.MATRIX)
        b.store(Multiplier(direct=True)(b, left, right), output, (0, 0))
    b.add(kernel.call)
    return vector_kernel(b, request)


def stationary_operand(b: Builder, request: KernelRequest) -> Tensor:
    """The program cuts the matmul itself: one operand stays in the cube's buffer while a pipeline moves the other."""
    side, depth, count = b.rng.choice((16, 32, 64, 128)), b.rng.choice((32, 64)), b.rng.choice((2, 4, 4, 6, 8))
    dtype, moves_left = b.rng.choice((DType.FP16, DType.BF16)), b.chance(0.5)
    rows, columns = (side * count, 64) if moves_left else (64, side * count)
    left, right = _operand(b, (rows, depth), dtype), _operand(b, (depth, columns), dtype)
    output = b.tensors.output((rows, columns), DType.FP32)
    with b.kernel() as kernel:
        x, y = (b.load(each, (0, 0), each.shape, space=Space.MATRIX) for each in (left, right))
        fixed = b.apply("to_right", y) if moves_left else b.apply("to_left", x)
        with b.loop(count, kind="pipeline") as loop:
            first = arith("*", loop.index, side)
            if moves_left:
                offsets: tuple[Index, ...] = (first, 0)
                operands = b.apply("extract_left", x, shape=(side, depth), offsets=offsets), fixed
            else:
                offsets = (0, first)
                operands = fixed, b.apply("extract_right", y, shape=(depth, side), offsets=offsets)
            b.store(b.apply("matmul_direct", *operands), output, offsets)
    b.add(kernel.call)
    return vector_kernel(b, request)


def _is_large(facts: Facts) -> bool:
    on_the_cube = (tile for tile in facts.tiles if tile.space not in (Space.VECTOR, Space.GLOBAL))
    return any(tile.bytes > _OPERAND_BUFFER // 2 for tile in on_the_cube)


_LARGE = ((deep_matmul, 0.25), (deep_matmul_of_vector_work, 0.08), (wide_matmul, 0.45))

LARGE_MATMUL = Feature(
    "large_matmul",
    Group.CUBE,
    "A matmul too large for the cube's own buffers, which the compiler cuts in M, N and K",
    _is_large,
    tuple(KernelGenerator(build, weight) for build, weight in _LARGE),
    likes=(TENSOR_LEVEL, MATMUL_TRANSPOSED),
)
MATMUL_CHAIN = feature_of_ops(
    "matmul_chain",
    Group.CUBE,
    "A matmul, large or small, that stays on chip as an operand of the next",
    ("narrow_to_matrix",),
    (KernelGenerator(chain_of_matmuls, weight=0.5),),
)
STATIONARY_OPERAND = Feature(
    "stationary_operand",
    Group.CUBE,
    "One operand stays in Left or Right while a pipeline moves the other past it",
    lambda facts: any(
        value.op in ("to_left", "to_right") and any(map(value.comes_from_outside, value.uses))
        for value in facts.values.values()
    ),
    (KernelGenerator(stationary_operand, weight=0.3),),
).as_rare()
