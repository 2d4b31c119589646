"""Matmuls in a cube kernel, and the features that say how any matmul is written."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, KernelGenerator, KernelRequest, feature_of_ops
from fuzzgen.generate.features.control_flow.loops import PIPELINE
from fuzzgen.generate.features.cube.accumulators import (
    Accumulation,
    Layout,
    Multiplier,
    Panel,
    Parts,
    depth_axes,
    in_order,
)
from fuzzgen.generate.features.kernels.grids import each_tile
from fuzzgen.generate.features.kernels.kernel_styles import TENSOR_LEVEL, new_kernel
from fuzzgen.generate.features.kernels.vector_kernels import vector_kernel
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import LoopKind
from fuzzgen.ir.shapes import resized, transposed
from fuzzgen.ir.types import FLOATS, HALVES, DType, Invalid, Shape, Space, Tile, require
from fuzzgen.kernel_facts.facts import Facts, Place
from fuzzgen.ops.cube_forms import Transposes, accumulator
from fuzzgen.ops.matrices import PLAIN, TRANSPOSES, TRANSPOSING

FRACTAL = 16
_MOST_STEPS_IN_A_ROW = 4


def draw_transposes(b: Builder, probability: float = 0.8) -> Transposes:
    if b.maybe(MATMUL_TRANSPOSED, probability):
        return b.rng.choice([sides for sides in TRANSPOSES.values() if any(sides)])
    return PLAIN


def wants_a_loop(b: Builder) -> bool:
    return b.has(MATMUL_LOOP, MATMUL_BRANCH, EMPTY_ACCUMULATOR)


def loop_kind(b: Builder) -> LoopKind:
    return "pipeline" if b.maybe(PIPELINE) else "range"


def draw_accumulation(
    b: Builder, left: Panel, right: Panel, transposes: Transposes, steps: int, looped: bool
) -> Accumulation:
    """It may load the operands already."""
    batch = max(left.tensor.shape[:-2], right.tensor.shape[:-2], key=lambda sides: (len(sides), sides))
    shape, extent = (*batch, left.side, right.side), (*batch, left.valid, right.valid)
    result = accumulator(shape, extent, left.tensor.dtype)
    layout = _draw_layout(b, result) if looped or steps > _MOST_STEPS_IN_A_ROW else "row"
    is_plain = transposes == PLAIN and not batch
    has_bias = is_plain and b.has_op("matmul_bias") and b.maybe(MATMUL_BIAS, 0.9)
    can_stage = is_plain and not has_bias and layout != "init_cond" and b.has_op("to_left")
    stages = can_stage and b.maybe(STAGED_OPERANDS, 0.9)
    parts = [
        _draw_parts(b, panel, steps, side if stages else None) for panel, side in ((left, "left"), (right, "right"))
    ]
    multiply = Multiplier(transposes, direct=stages or b.maybe(IMPLICIT_MOVES, 0.8))
    bias = partial(load_bias, b, right, result.dtype) if has_bias else None
    return Accumulation(result, multiply, parts[0], parts[1], steps, layout, bias)


def _draw_layout(b: Builder, result: Tile) -> Layout:
    if result.is_whole_matrix() and b.maybe(EMPTY_ACCUMULATOR, 0.8):
        if b.has_op("zero_accumulator", result.dtype) and b.chance(0.25):
            return "from_zero"
        return b.rng.choice(("first_step_apart", "init_cond"))
    return "branch" if b.maybe(MATMUL_BRANCH, 0.8) else "loop"


def _draw_parts(b: Builder, panel: Panel, steps: int, staged_in: str | None) -> Parts:
    is_whole_matrix = len(panel.tensor.shape) == 2 and panel.valid == panel.side and not panel.valid_depth
    if is_whole_matrix and staged_in and b.chance(0.5):
        return panel.kept_on_chip(b, steps, f"extract_{staged_in}")
    if is_whole_matrix and b.maybe(CUBE_VIEWS, 0.7):
        parts = panel.kept_on_chip(b, steps, "matrix_slice")
        if staged_in:
            return lambda step: _extracted(b, parts(step), staged_in)
    else:
        parts = panel.loaded_in_parts(b, steps)
    return (lambda step: b.apply(f"to_{staged_in}", parts(step))) if staged_in and b.chance(0.7) else parts


def _extracted(b: Builder, x: str, side: str) -> str:
    return b.apply(f"extract_{side}", x, shape=b.tile(x).shape, offsets=(0, 0))


def load_bias(b: Builder, right: Panel, dtype: DType) -> str:
    """Returns the row of a new input that lies under these columns."""
    columns = right.tensor.shape[-1 if right.depth_axis == -2 else -2]
    return b.load(
        b.tensors.input((1, columns), dtype), (0, right.offset), (1, right.side), (1, right.valid), Space.MATRIX
    )


def store_accumulator(b: Builder, total: str, output: Tensor, offsets: tuple[Index, ...]) -> None:
    """Stores it whole, or in two windows, and narrowed on the way if the output is narrower."""
    tile = b.tile(total)
    windows = [(total, offsets)]
    if tile.is_whole_matrix() and b.maybe(CUBE_VIEWS):
        axis = b.rng.choice((0, 0, 1))
        half = resized(tile.shape, axis, tile.shape[axis] // 2)
        if half[axis] % FRACTAL == 0:
            windows = [_window_of(b, total, half, resized((0, 0), axis, first), offsets) for first in (0, half[axis])]
    for value, place in windows:
        if output.dtype is not tile.dtype:
            in_store = b.has_op("narrow_in_store") and b.chance(0.5)
            value = b.apply("narrow_in_store" if in_store else "narrow_to_vector", value, dtype=output.dtype)
        b.store(value, output, place)


def _window_of(
    b: Builder, total: str, shape: Shape, corner: Shape, offsets: tuple[Index, ...]
) -> tuple[str, tuple[Index, ...]]:
    """Returns the window with its place in the output."""
    place = tuple(arith("+", *pair) for pair in zip(offsets, corner, strict=True))
    return b.apply("accumulator_slice", total, shape=shape, offsets=corner), place


def side_of_tile(b: Builder, length: int, least_parts: int = 1, tails: bool = False, largest: int = 64) -> int:
    room = min(length // least_parts, largest)
    sides = [side for side in range(FRACTAL, room + 1, FRACTAL) if tails or length % side == 0]
    require(sides, "not whole fractals")
    return b.rng.choice(sides[-2:]) if length <= 2 * largest else sides[-1]


def _agreeing(request: KernelRequest, wanted: Transposes) -> Transposes:
    """Returns the choices with which the given operands have one depth."""
    left, *others = request.inputs
    for transposes in (wanted, PLAIN):
        left_axis, right_axis = depth_axes(transposes)
        if all(
            len(each.shape) == len(left.shape) and each.shape[right_axis] == left.shape[left_axis] for each in others
        ):
            return transposes
    raise Invalid("the operands do not agree")


def _right_operand(b: Builder, request: KernelRequest, transposes: Transposes) -> Tensor:
    left, *others = request.inputs
    batch, depth = left.shape[:-2], left.shape[depth_axes(transposes)[0]]
    if others:
        return others[0]
    if batch and b.maybe(BATCH_BROADCAST, 0.8):
        batch = b.rng.choice(((), (1,)))
    shape = (*batch, depth, left.shape[-1])
    return b.tensors.input(transposed(shape) if transposes[1] else shape, left.dtype)


def product(b: Builder, request: KernelRequest) -> Tensor:
    if (
        len(request.inputs) > 1
        and (request.inputs[0].shape[-1] != request.inputs[1].shape[-2] or b.has(BATCH_BROADCAST))
        and b.chance(0.8)
    ):
        return _matmul_of_the_sum(b, request)
    left = request.inputs[0]
    batch = left.shape[:-2]
    can_turn = not batch or "transpose_view" in b.limits.kernels["function"].ops
    transposes = _agreeing(request, draw_transposes(b) if can_turn else PLAIN)
    right = _right_operand(b, request, transposes)
    left_axis, right_axis = depth_axes(transposes)
    rows, depth, columns = left.shape[-3 - left_axis], left.shape[left_axis], right.shape[-3 - right_axis]
    looped, tails = wants_a_loop(b), not batch and b.has(CUBE_TAILS)
    steps = depth // side_of_tile(b, depth, least_parts=2 if looped else 1)
    tile = (*batch, side_of_tile(b, rows, tails=tails), side_of_tile(b, columns, tails=tails))
    narrows = not batch and b.maybe(ACCUMULATOR_CASTS, 0.8)
    dtype = b.rng.choice(sorted(HALVES)) if narrows else DType.FP32
    output = request.result(b, (*batch, rows, columns), dtype)
    with new_kernel(b, tile) as kernel, each_tile(b, output, tile) as cell:
        left_panel = Panel(left, left_axis, cell.offsets[-2], tile[-2], cell.valid[-2])
        right_panel = Panel(right, right_axis, cell.offsets[-1], tile[-1], cell.valid[-1])
        total = draw_accumulation(b, left_panel, right_panel, transposes, steps, looped).total(b, loop_kind(b))
        store_accumulator(b, total, output, cell.offsets)
    b.add(kernel.call)
    return output


def _matmul_of_the_sum(b: Builder, request: KernelRequest) -> Tensor:
    """A vector kernel first makes one operand of the inputs."""
    left = vector_kernel(b, replace(request, final=False, ops=len(request.inputs) - 1))
    return product(b, replace(request, inputs=(left,)))


def fresh_accumulation(b: Builder, like: Tile, dtype: DType, steps: int, looped: bool) -> Accumulation:
    """Returns an accumulator of new inputs of this dtype. Its result has the shape and the valid part of `like`."""
    transposes, depth = draw_transposes(b, 0.5), b.rng.choice((16, 32)) * max(1, 2 // dtype.size)
    valid_depth = depth - b.rng.randint(1, b.rng.choice((7, depth - 2))) if b.maybe(CUBE_TAILS, 0.3) else None
    panels = []
    for axis, side, valid in zip(depth_axes(transposes), like.shape, like.extent, strict=True):
        shape: Shape = in_order(axis, side, depth * steps)
        panels.append(Panel(b.tensors.input(shape, dtype), axis, 0, side, valid, valid_depth))
    if b.context.iterations > 1 and b.chance(0.6):
        panels[0] = _for_each_iteration(b, panels[0])
    return draw_accumulation(b, panels[0], panels[1], transposes, steps, looped)


def _for_each_iteration(b: Builder, panel: Panel) -> Panel:
    sides = (panel.side * b.context.iterations, panel.depth)
    tensor = b.tensors.input(sides if panel.depth_axis == -1 else transposed(sides), panel.tensor.dtype)
    return replace(panel, tensor=tensor, offset=arith("*", b.context.iteration, panel.side))


def _starts_with_a_matrix(request: KernelRequest) -> bool:
    left = request.inputs[0]
    are_matrices = all(len(each.shape) > 1 and each.dtype in FLOATS for each in request.inputs)
    return len(request.inputs) <= 2 and are_matrices and not left.dynamic


def _accumulates_in(place: Place) -> Callable[[Facts], bool]:
    return lambda facts: any(place in value.places for value in facts.made_by("matmul_acc"))


def _batched(facts: Facts) -> list[list[Tile]]:
    """Returns the operands of each batched matmul."""
    products = (value for value in facts.made_by("matmul", "matmul_acc") if len(value.tile.shape) > 2)
    return [[operand.tile for operand in facts.operands_of(value)] for value in products]


_PRODUCT = KernelGenerator(product, weight=0.8, fits=_starts_with_a_matrix)


def _feature(name: str, description: str, recognise: Callable[[Facts], object], *likes: Feature) -> Feature:
    return Feature(name, Group.CUBE, description, recognise, (_PRODUCT,), likes=likes)


def _of_ops(name: str, description: str, ops: Iterable[str], *likes: Feature) -> Feature:
    return feature_of_ops(name, Group.CUBE, description, ops, (_PRODUCT,), likes)


_STARTING = frozenset(f"matmul_init{ending}" for ending in TRANSPOSES)
MATMUL = Feature(
    "matmul",
    Group.ADVANCED_OPS,
    "A matmul in a cube kernel",
    lambda facts: facts.made_by("matmul", "matmul_acc"),
    (_PRODUCT,),
)
MATMUL_LOOP = _feature("matmul_loop", "Accumulation over K in a loop", _accumulates_in("loop"))
MATMUL_BRANCH = _feature("matmul_branch", "Accumulation in a branch", _accumulates_in("if"))
MATMUL_TRANSPOSED = replace(
    _of_ops("matmul_transposed", "Transposed operands", TRANSPOSING), ops=TRANSPOSING & {*_STARTING, "transpose_view"}
)
MATMUL_BATCH = _feature("matmul_batch", "A batch of matmuls", _batched, TENSOR_LEVEL, MATMUL_TRANSPOSED).as_rare()
BATCH_BROADCAST = _feature(
    "batch_broadcast",
    "A batch of matmuls that share their right operand",
    lambda facts: any(len({tile.shape[:-2] for tile in operands}) > 1 for operands in _batched(facts)),
).as_rare()
MATMUL_BIAS = _of_ops("matmul_bias", "A matmul that adds a row, on the cube", ("matmul_bias",))
EMPTY_ACCUMULATOR = _of_ops(
    "empty_accumulator",
    "An accumulator that is created full of zeros, or empty and started by a branch or by `init_cond`",
    (
        "empty_accumulator",
        "zero_accumulator",
        *_STARTING,
    ),
    TENSOR_LEVEL,
    MATMUL_TRANSPOSED,
)
IMPLICIT_MOVES = _of_ops(
    "implicit_moves",
    "A kernel on tiles leaves the moves between memories to the compiler",
    ("matmul_direct", "matmul_acc_direct", "as_vector", "as_matrix", "transpose_view"),
)
STAGED_OPERANDS = _of_ops(
    "staged_operands",
    "Operands that the program moves or extracts into Left and Right, apart from their matmul",
    (
        "to_left",
        "to_right",
        "extract_left",
        "extract_right",
    ),
)
CUBE_VIEWS = _of_ops(
    "cube_views",
    "Slices of Mat and Acc tiles",
    (
        "matrix_slice",
        "accumulator_slice",
    ),
)
CUBE_TAILS = _feature(
    "cube_tails",
    "Operands that are only partly valid, in M, N or K",
    lambda facts: any(tile.valid and tile.space.holds_operands for tile in facts.tiles),
)
ACCUMULATOR_CASTS = _of_ops(
    "accumulator_casts",
    "An accumulator is cast, or narrowed by its store",
    (
        "narrow_to_vector",
        "narrow_in_store",
        "narrow_to_matrix",
    ),
)
