"""One output of a mixed kernel, of which the cube writes some tiles and the vector unit the others."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, KernelGenerator, KernelRequest, OpGenerator
from fuzzgen.generate.builder.grow import grow
from fuzzgen.generate.builder.values import is_written_in_part, one_for_each_iteration
from fuzzgen.generate.features.cube.crossings import new_matmul
from fuzzgen.generate.features.cube.mixed import can_cross_whole, has_matrices, kernel_around
from fuzzgen.generate.features.kernels.kernel_styles import TENSOR_LEVEL
from fuzzgen.ir.case import Role, Tensor
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import Store
from fuzzgen.ir.types import Space, require
from fuzzgen.kernel_facts.facts import Facts


def both_units_write(b: Builder, x: str) -> str:
    """The units take turns. In a turn, one writes a tile, or one in each iteration of a loop."""
    require(b.context.may_output, "this kernel can have no more outputs")
    tile, turns = b.tile(x), b.rng.choices((1, 2), k=b.rng.randint(2, 3))
    rows = tile.shape[0]
    shape, (first_row, _) = one_for_each_iteration(b, (rows * sum(turns), tile.shape[1]))
    output = b.tensors.output(shape, tile.dtype, Role.INOUT if is_written_in_part(b, x) else Role.OUTPUT)

    def write(on_cube: bool, number: Index) -> None:
        value = new_matmul(b, tile) if on_cube else grow(b, x, 1)
        b.store(value, output, (arith("+", first_row, arith("*", number, rows)), 0))

    cube_first = b.chance(0.5)
    for turn, count in enumerate(turns):
        on_cube, written = cube_first == (turn % 2 == 0), sum(turns[:turn])
        if count == 1:
            write(on_cube, written)
        else:
            with b.loop(count) as loop:
                write(on_cube, arith("+", written, loop.index))
    return x


def kernel_with_a_shared_output(b: Builder, request: KernelRequest) -> Tensor:
    return kernel_around(b, request, [_BOTH_WRITE])


def shared_outputs(facts: Facts) -> set[str]:
    stores = facts.body.of(Store)
    spaces = [(each.tensor, facts.values[each.value].tile.space) for each in stores]
    return {tensor for tensor, space in spaces if space is Space.ACCUMULATOR and (tensor, Space.VECTOR) in spaces}


_BOTH_WRITE = OpGenerator(both_units_write, weight=0.3, fits=can_cross_whole)

SHARED_OUTPUT = Feature(
    "shared_output",
    Group.CUBE,
    "The cube and the vector unit write parts of one tensor",
    shared_outputs,
    (KernelGenerator(kernel_with_a_shared_output, weight=0.5, fits=has_matrices), _BOTH_WRITE),
    likes=(TENSOR_LEVEL,),
)
