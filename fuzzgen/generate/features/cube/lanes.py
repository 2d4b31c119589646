"""Kernels that place their vector work on the two lanes themselves, in `pl.split_aiv` regions."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, KernelGenerator, KernelRequest
from fuzzgen.generate.builder.grow import MOST_NESTING, grow_a_little
from fuzzgen.generate.builder.lanes import on_lanes
from fuzzgen.generate.builder.values import combine, fresh, store_in_new_output
from fuzzgen.generate.features.control_flow.indices import condition_on, variable
from fuzzgen.generate.features.cube.accumulators import Multiplier
from fuzzgen.generate.features.cube.crossings import new_matmul, operand_dtype, scaled_down
from fuzzgen.generate.features.cube.matmuls import CUBE_TAILS
from fuzzgen.generate.features.cube.mixed import has_matrices, mixed_tile
from fuzzgen.generate.features.kernels.grids import Cell, each_tile
from fuzzgen.generate.features.kernels.kernel_styles import INLINE
from fuzzgen.generate.features.kernels.vector_kernels import chain
from fuzzgen.generate.features.vector.dtypes import convert
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.index import arith
from fuzzgen.ir.nodes import LANES, Axis, Lanes
from fuzzgen.ir.rules.lanes import offsets_of_lane
from fuzzgen.ir.shapes import resized
from fuzzgen.ir.types import DType, Shape, Space, Tile

_MODES: tuple[Axis | None, ...] = (None, 0, 0, 1)


def _half(shape: Shape, axis: Axis | None) -> Shape:
    return shape if axis is None else resized(shape, axis, shape[axis] // LANES)


def _cell_of_lane(cell: Cell, axis: Axis, lane: str) -> Cell:
    half = _half(cell.shape, axis)
    pairs = zip(cell.offsets, offsets_of_lane(axis, lane, half), strict=True)
    return Cell(tuple(arith("+", *pair) for pair in pairs), half, half)


def _through_lanes(b: Builder, total: str | None, shape: Shape) -> str:
    """Returns a matmul whose left operand the lanes compute, from an earlier matmul or from a new input."""
    axis, dtype = b.rng.choice(_MODES), operand_dtype(b)
    with on_lanes(b, axis, [total] if total else [], rejoins=True) as lanes:
        x = scaled_down(b, lanes.shards[0] if total else fresh(b, Tile(_half(shape, axis), DType.FP32)))
        left = lanes.rejoin(convert(b, grow_a_little(b, x), dtype))
    return Multiplier()(b, left, fresh(b, Tile((shape[1], shape[1]), dtype, space=Space.MATRIX)))


def _write_on_lanes(b: Builder, request: KernelRequest, output: Tensor, cell: Cell, total: str | None) -> None:
    """Each lane writes half of the cell. In a region without an axis, it picks that half itself."""
    mode = b.rng.choice(_MODES)
    with on_lanes(b, mode, [total] if total else []) as lanes:
        axis = b.rng.choice((0, 0, 1)) if mode is None else mode
        is_automatic = mode is not None and total is None
        own = cell if is_automatic else _cell_of_lane(cell, axis, lanes.index)
        x = chain(b, request, output, own)
        for shard in lanes.shards:
            part = scaled_down(b, shard)
            if mode is None:
                part = b.apply("slice", part, shape=own.shape, offsets=offsets_of_lane(axis, lanes.index, own.shape))
            x = convert(b, combine(b, convert(b, x, DType.FP32), part), output.dtype)
        b.store(x, output, own.offsets)


def _write_a_tail(b: Builder, shape: Shape) -> None:
    """A matmul that lacks its last row, or some columns, goes through the lanes into an output of its own."""
    valid = (shape[0] - 1, shape[1]) if b.chance(0.7) else (shape[0], b.rng.randint(1, shape[1] - 1))
    with on_lanes(b, 0, [new_matmul(b, Tile(shape, DType.FP32, valid))]) as lanes:
        store_in_new_output(b, scaled_down(b, lanes.shards[0]) if b.chance(0.5) else lanes.shards[0])


def _write_in_a_branch(b: Builder, shape: Shape) -> None:
    """The region stands in a branch, and has a loop or a branch of its own."""
    with b.branch(condition_on(b, variable(b))), on_lanes(b, 0, [new_matmul(b, Tile(shape, DType.FP32))]) as lanes:
        x = scaled_down(b, lanes.shards[0])
        with b.loop(2) if b.chance(0.5) else b.branch(condition_on(b, lanes.index)):
            store_in_new_output(b, combine(b, x, fresh(b, b.tile(x))))


def kernel_with_regions(b: Builder, request: KernelRequest) -> Tensor:
    output = request.result(b)
    tile = mixed_tile(b, output.shape, tails=False)
    # Few op generators keep to a lane's half, so mostly only the flat ones are drawn.
    nesting = b.state.nesting
    b.state.nesting += MOST_NESTING if b.chance(0.75) else 0
    with b.kernel("inline" if b.maybe(INLINE) else "scope") as kernel, each_tile(b, output, tile) as cell:
        total = new_matmul(b, Tile(tile, DType.FP32)) if b.chance(0.5) else None
        for _ in range(b.rng.choice((0, 0, 1, 1, 2))):
            total = _through_lanes(b, total, tile)
        _write_on_lanes(b, request, output, cell, total)
        if b.chance(0.3):
            _write_in_a_branch(b, tile)
        if b.maybe(CUBE_TAILS, 0.9):
            _write_a_tail(b, tile)
    b.state.nesting = nesting
    b.add(kernel.call)
    return output


LANE_REGIONS = Feature(
    "lane_regions",
    Group.CUBE,
    "`pl.split_aiv` regions in each mode, with `aiv_shard` and `aic_gather`",
    lambda facts: facts.body.of(Lanes),
    (KernelGenerator(kernel_with_regions, weight=1.8, fits=has_matrices),),
    likes=(CUBE_TAILS,),
).as_rare()
