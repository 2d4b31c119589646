"""Cube and vector work in one kernel: in a row, in loops and branches, and in pipelines across the two units."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, KernelGenerator, KernelRequest, OpGenerator
from fuzzgen.generate.builder.grow import grow, grow_a_little
from fuzzgen.generate.builder.values import combine, fresh, one_for_each_iteration, store_in_new_output, unmarked
from fuzzgen.generate.features.control_flow.indices import condition_on, variable
from fuzzgen.generate.features.control_flow.loops import carrying_loop
from fuzzgen.generate.features.cube.crossings import (
    as_vector,
    cast_of,
    matmul_with,
    new_matmul,
    on_vector_unit,
    operand_dtype,
    scaled_down,
)
from fuzzgen.generate.features.cube.matmuls import CUBE_TAILS, FRACTAL, fresh_accumulation, loop_kind, side_of_tile
from fuzzgen.generate.features.kernels.grids import Band, each_tile
from fuzzgen.generate.features.kernels.kernel_styles import TENSOR_LEVEL
from fuzzgen.generate.features.kernels.vector_kernels import chain, new_vector_kernel
from fuzzgen.generate.features.orchestration.calls import with_half_the_ops
from fuzzgen.generate.features.orchestration.spmd import SPMD, count_of_blocks
from fuzzgen.generate.features.shapes.tails import valid_part
from fuzzgen.generate.features.vector.dtypes import convert
from fuzzgen.ir.case import Role, Tensor
from fuzzgen.ir.index import arith
from fuzzgen.ir.nodes import Loop, Statement, Store
from fuzzgen.ir.types import DType, Shape, Space, Tile, require
from fuzzgen.ir.walk import defined_names
from fuzzgen.kernel_facts.facts import Facts

_MOST_ROWS = 32


def through_cube(b: Builder, x: str) -> str:
    tile = b.tile(x)
    if tile.valid is None and b.maybe(CUBE_TAILS, 0.6):
        return _beside_a_tail(b, x)
    total = matmul_with(b, x) if tile.valid is None and b.chance(0.6) else new_matmul(b, tile)
    return combine(b, x, on_vector_unit(b, total))


def _beside_a_tail(b: Builder, x: str) -> str:
    tile = b.tile(x)
    like = Tile(tile.shape, tile.dtype, valid_part(b, tile.shape) if b.chance(0.4) else _nearly_whole(b, tile.shape))
    tail = grow_a_little(b, on_vector_unit(b, new_matmul(b, like)))
    return combine(b, x, b.apply("fillpad", tail) if b.tile(tail).valid else tail)


def _nearly_whole(b: Builder, shape: Shape) -> Shape:
    """It ends in the last fractal."""
    return tuple(side - b.rng.choice((0, b.rng.randrange(FRACTAL))) for side in shape)


def through_memory(b: Builder, x: str) -> str:
    """The cube stores a matmul in an output of its own, and the vector unit loads it from there."""
    require(b.context.may_output, "this kernel can have no more outputs")
    tile, name = b.tile(x), b.name("v")
    shape, offsets = one_for_each_iteration(b, tile.shape)
    output = b.tensors.output(shape, tile.dtype, Role.INOUT)
    b.add(Store(new_matmul(b, tile), output.name, offsets, read_back=name))
    return combine(b, x, scaled_down(b, name))


def cube_work_in_a_loop(b: Builder, x: str) -> str:
    """A vector value is carried. The body may have a loop of its own, which starts its carry anew each time."""
    inner = b.rng.choice((through_cube, through_cube, *_INNER_BLOCKS))
    return carrying_loop(b, x, first=[OpGenerator(inner)])


def cube_work_in_a_branch(b: Builder, x: str) -> str:
    x = unmarked(b, x)
    with b.branch(condition_on(b, variable(b))) as branch:
        branch.then(unmarked(b, through_cube(b, x)))
        branch.otherwise(unmarked(b, through_cube(b, x) if b.chance(0.4) else grow(b, x, b.rng.randint(0, 1))))
    return branch.result


def choice_of_matmuls(b: Builder, x: str) -> str:
    """A branch gives one of two accumulators, and only then does the vector unit get it.

    Each is one matmul, since PyPTO's 33-memory_reuse.md does not let both arms start an accumulator and add to it.
    """

    def one_matmul() -> str:
        return fresh_accumulation(b, b.tile(x), operand_dtype(b), 1, looped=False).total(b)

    with b.branch(condition_on(b, variable(b))) as branch:
        branch.then(one_matmul())
        branch.otherwise(one_matmul())
    return combine(b, x, b.rng.choice((cast_of, on_vector_unit))(b, branch.result))


def watch_an_accumulator(b: Builder, x: str) -> str:
    """One loop carries an accumulator, and a vector value that takes in each partial sum."""
    terms = fresh_accumulation(b, b.tile(x), operand_dtype(b), b.rng.randint(2, 4), looped=True)
    inits = [terms.start(b), unmarked(b, grow(b, x, 1))]
    with b.loop(terms.steps, terms.first_iteration, kind=loop_kind(b), carry=inits, in_place=True) as loop:
        total = terms.step(b, loop.index, loop.values[0])
        loop.next(total, unmarked(b, combine(b, loop.values[1], cast_of(b, total))))
    total, seen = loop.results
    return combine(b, seen, on_vector_unit(b, total))


def sum_of_vector_work(b: Builder, x: str) -> str:
    """Each iteration computes an operand on the vector unit, which may carry a value of its own."""
    inits = [matmul_with(b, x), *([unmarked(b, grow(b, x, 1))] if b.chance(0.5) else [])]
    with b.loop(b.rng.randint(2, 4), kind=loop_kind(b), carry=inits, in_place=True) as loop:
        total, *carried = loop.values
        operand = combine(b, carried[0] if carried else x, fresh(b, b.tile(x), differs=True))
        loop.next(matmul_with(b, operand, total), *(unmarked(b, grow(b, operand, 1)) for _ in carried))
    total, *carried = loop.results
    return combine(b, carried[0] if carried else x, on_vector_unit(b, total))


def sum_on_the_vector_unit(b: Builder, x: str) -> str:
    """The carry starts as a matmul, and each iteration adds another to it. On tensors, nothing says where it lies."""
    like = b.tile(x)
    first = new_matmul(b, like)
    first = b.apply("as_vector", first) if b.scope.style != "function" else unmarked(b, on_vector_unit(b, first))
    with b.loop(b.rng.randint(2, 4), kind=loop_kind(b), carry=[first]) as loop:
        loop.next(b.apply("add", loop.value, as_vector(b, new_matmul(b, like))))
    return combine(b, x, scaled_down(b, loop.result))


def pipeline_across_units(b: Builder, x: str) -> str:
    """Each iteration starts on either unit, crosses a few times, and ends in a carry or in an output of its own."""
    tile = replace(b.tile(x), marked=False)
    crossings, starts_on_cube = b.rng.choice((1, 2, 2, 2, 2, 3, 4)), b.chance(0.6)
    ends_on_cube = starts_on_cube == (crossings % 2 == 0)
    inits = []
    if not b.context.may_output or b.chance(0.6):
        inits = [new_matmul(b, tile) if ends_on_cube else unmarked(b, grow(b, x, 1))]
    start, step = (0, 1) if b.chance(0.7) else (b.rng.randint(0, 2), b.rng.randint(1, 2))
    stop = start + step * b.rng.choice((1, 2, 3, 4, 4, 5, 6))
    with b.loop(stop, start, step, "pipeline", inits, in_place=ends_on_cube) as loop:
        value = new_matmul(b, tile) if starts_on_cube else grow(b, fresh(b, tile, differs=True), 1)
        for remaining in reversed(range(crossings)):
            if b.tile(value).space is Space.VECTOR:
                value = matmul_with(b, value, loop.value if inits and not remaining else None)
            else:
                value = grow_a_little(b, on_vector_unit(b, value))
        if inits:
            loop.next(value if ends_on_cube else unmarked(b, combine(b, loop.value, value)))
        else:
            store_in_new_output(b, value)
    if not inits:
        return x
    return combine(b, x, on_vector_unit(b, loop.result)) if ends_on_cube else loop.result


def mixed_tile(b: Builder, shape: Shape, tails: bool) -> Shape:
    return side_of_tile(b, shape[0], tails=tails, largest=_MOST_ROWS), side_of_tile(b, shape[1], tails=tails)


def mixed_kernel(b: Builder, request: KernelRequest) -> Tensor:
    on = [generator for feature in _FEATURES if b.has(feature) for generator in feature.generators]
    return kernel_around(b, request, [each for each in on if isinstance(each, OpGenerator)])


def kernel_around(b: Builder, request: KernelRequest, phases: Sequence[OpGenerator]) -> Tensor:
    """Adds vector work on whole fractals, before and after one of the phases."""
    output = request.result(b)
    tile, half = mixed_tile(b, output.shape, b.has(CUBE_TAILS)), with_half_the_ops(request)
    count = output.shape[0] // tile[0] if output.shape[0] % tile[0] == 0 and b.maybe(SPMD, 0.7) else None
    with new_vector_kernel(b, tile, blocks=count and count_of_blocks(b, count)) as kernel:
        band = None
        if count:
            block = kernel.block_number()
            kernel.counts_calls(block, count)
            band = Band(arith("*", block, tile[0]), tile[0])
        with each_tile(b, output, tile, band) as cell:
            x = convert(b, chain(b, half, output, cell), DType.FP32)
            phase = b.rng.choice([each for each in phases if each.fits(b.tile(x))] or [_THROUGH_CUBE])
            b.state.nesting += 1
            x = phase.build(b, x)
            b.state.nesting -= 1
            b.store(convert(b, grow(b, x, request.ops // 2), output.dtype), output, cell.offsets)
    b.add(kernel.call)
    return output


def has_matrices(request: KernelRequest) -> bool:
    return all(len(tensor.shape) == 2 and tensor.is_static for tensor in request.inputs)


def _can_cross(tile: Tile) -> bool:
    return len(tile.shape) == 2 and tile.dtype is DType.FP32 and not any(side % FRACTAL for side in tile.shape)


def can_cross_whole(tile: Tile) -> bool:
    return _can_cross(tile) and tile.is_whole()


def is_mixed(facts: Facts) -> bool:
    return {Space.MATRIX, Space.VECTOR} <= {tile.space for tile in facts.tiles}


def uses_both_units(facts: Facts, statement: Statement) -> bool:
    spaces = {facts.values[name].tile.space for name in defined_names((statement,)) if name in facts.values}
    return {Space.ACCUMULATOR, Space.VECTOR} <= spaces


def _has_mixed(test: Callable[[Statement], object]) -> Callable[[Facts], bool]:
    def recognise(facts: Facts) -> bool:
        blocks = (placed.statement for placed in facts.body.all if placed.statement.blocks)
        return is_mixed(facts) and any(test(each) and uses_both_units(facts, each) for each in blocks)

    return recognise


_THROUGH_CUBE = OpGenerator(through_cube, weight=0.5, fits=_can_cross)
MIXED = KernelGenerator(mixed_kernel, weight=0.7, fits=has_matrices)
_INNER_BLOCKS = (
    cube_work_in_a_branch,
    choice_of_matmuls,
    watch_an_accumulator,
    sum_of_vector_work,
    sum_on_the_vector_unit,
)
_IN_BLOCKS = (cube_work_in_a_loop, *_INNER_BLOCKS)

MIXED_KERNEL = Feature(
    "mixed_kernel",
    Group.CUBE,
    "Cube and vector work in one kernel",
    is_mixed,
    (MIXED, _THROUGH_CUBE),
    ops=frozenset({"as_vector", "as_matrix"}),
)
MIXED_BLOCKS = Feature(
    "mixed_blocks",
    Group.CUBE,
    "Cube and vector work in one loop or branch that yields values",
    _has_mixed(lambda statement: statement.links),
    (MIXED, *(OpGenerator(each, weight=0.1, fits=can_cross_whole) for each in _IN_BLOCKS)),
    likes=(TENSOR_LEVEL,),
)
MIXED_PIPELINE = Feature(
    "mixed_pipeline",
    Group.CUBE,
    "A pipelined loop whose iterations cross between the cube and the vector unit",
    _has_mixed(lambda statement: isinstance(statement, Loop) and statement.kind == "pipeline"),
    (MIXED, OpGenerator(pipeline_across_units, weight=0.3, fits=can_cross_whole)),
)
READ_BACK = Feature(
    "read_back",
    Group.CUBE,
    "In a mixed kernel, the vector unit loads what the cube has just stored",
    lambda facts: any(store.read_back for store in facts.body.of(Store)),
    (MIXED, OpGenerator(through_memory, weight=0.3, fits=can_cross_whole)),
)
_FEATURES = (MIXED_KERNEL, MIXED_BLOCKS, MIXED_PIPELINE, READ_BACK)
