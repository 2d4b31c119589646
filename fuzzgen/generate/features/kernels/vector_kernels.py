"""The usual kernel: it loads a tile of each input, grows a chain of vector ops, and stores the result."""

from collections.abc import Iterator
from contextlib import contextmanager

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import KernelGenerator, KernelRequest
from fuzzgen.generate.builder.grow import grow
from fuzzgen.generate.builder.kernels import OpenKernel
from fuzzgen.generate.builder.values import combine_all, repeatable
from fuzzgen.generate.features.control_flow.indices import RUNTIME_SCALARS, SCALAR_ARGUMENTS
from fuzzgen.generate.features.control_flow.scalars import COMPUTED_ARGUMENTS, computed_in_entry
from fuzzgen.generate.features.kernels.grids import Band, Cell, choose_tile, each_tile
from fuzzgen.generate.features.kernels.kernel_styles import new_kernel
from fuzzgen.generate.features.vector.dtypes import CASTS, convert
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.index import Index, Scalar, arith
from fuzzgen.ir.nodes import Call
from fuzzgen.ir.types import INTEGERS, DType, Shape, require


def _load(b: Builder, tensor: Tensor, output: Tensor, cell: Cell) -> str:
    """Returns the input's tile for this cell. An input that is smaller than the output is read again and again."""
    offsets: list[Index] = []
    shape, valid = list(cell.shape), list(cell.valid)
    for axis, side in enumerate(tensor.shape):
        if side == 1:
            shape[axis] = valid[axis] = 1
        whole_tiles = side // shape[axis]
        if side >= output.shape[axis]:
            offsets.append(cell.offsets[axis])
        elif whole_tiles == 1:
            offsets.append(0)
        else:
            offsets.append(arith("%", cell.offsets[axis], whole_tiles * shape[axis]))
    return b.load(tensor, tuple(offsets), tuple(shape), tuple(valid))


def chain(b: Builder, request: KernelRequest, output: Tensor, cell: Cell) -> str:
    """Returns the output's tile for this cell."""
    dtype = output.dtype
    if not b.has_op("add", dtype) or b.maybe(CASTS, 0.3):
        dtype = DType.FP32
    tiles = [convert(b, _load(b, tensor, output, cell), dtype) for tensor in request.inputs]
    shape = cell.shape
    if len(shape) not in b.scope.ops["add"].ranks:
        shape = (1, *shape)
        tiles = [b.apply("reshape", name, shape=shape) for name in tiles]

    whole = [name for name in tiles if b.tile(name).shape == shape]
    vectors = [name for name in tiles if name not in whole]
    if not whole:
        whole = [b.apply("full", scalar=1 if dtype in INTEGERS else 1.0, shape=shape, dtype=dtype)]
    x = whole[0]
    for vector in vectors:
        axis = "row" if b.tile(vector).shape[-1] == 1 else "col"
        x = b.apply(f"{axis}_{b.rng.choice(('add', 'sub', 'mul'))}_by", x, vector)
    x = grow(b, x, max(request.ops - len(vectors), 0), joining=whole)
    x = combine_all(b, x, b.unread_like(b.tile(x)))
    if not b.context.may_output:
        x = repeatable(b, x, whole)

    if shape != cell.shape:
        x = b.apply("reshape", x, shape=cell.shape)
    return convert(b, x, output.dtype)


@contextmanager
def new_vector_kernel(
    b: Builder, tile: Shape, reusable: bool = False, blocks: Index | None = None
) -> Iterator[OpenKernel]:
    """Opens it with some scalar parameters for op generators to draw, if those are on."""
    values: list[int | float] = []
    if b.maybe(SCALAR_ARGUMENTS, 0.8) or b.maybe(RUNTIME_SCALARS):
        values.append(b.rng.randint(0, 3))
        if b.limits.float_scalars:
            values.append(b.rng.choice((0.5, 2.0, -1.5, 3.0)))
    arguments: list[Scalar] = [b.argument(value) if b.chance(0.6) else value for value in values]
    if b.maybe(COMPUTED_ARGUMENTS, 0.8):
        arguments.append(computed_in_entry(b))
    with new_kernel(b, tile, reusable, blocks=blocks) as kernel:
        for argument in arguments:
            kernel.scalar(argument)
        yield kernel


def tile_for(b: Builder, request: KernelRequest, shape: Shape, split: bool = False) -> Shape:
    require(all(len(tensor.shape) == len(shape) for tensor in request.inputs), "the inputs have one rank")
    narrowest = min((tensor.dtype for tensor in request.inputs), key=lambda dtype: dtype.size)
    return choose_tile(b, [shape, *(tensor.shape for tensor in request.inputs)], narrowest, split)


def vector_call(
    b: Builder, request: KernelRequest, output: Tensor, band: Band | None = None, reusable: bool = False
) -> Call:
    """Makes a kernel that writes the output, or a band of it. A `reusable` one has no other output."""
    tile = tile_for(b, request, (band.rows, *output.shape[1:]) if band else output.shape)
    # The input may be dynamic where the output is not.
    covered = request.main if request.main.shape == output.shape else output
    with new_vector_kernel(b, tile, reusable) as kernel:
        if reusable:
            kernel.has_no_more_outputs()
        with each_tile(b, covered, tile, band) as cell:
            b.store(chain(b, request, output, cell), output, cell.offsets)
    return kernel.call


def vector_kernel(b: Builder, request: KernelRequest) -> Tensor:
    output = request.result(b)
    b.add(vector_call(b, request, output))
    return output


VECTOR_KERNEL = KernelGenerator(vector_kernel)
"""Every case may use it."""
