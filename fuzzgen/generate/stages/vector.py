"""The usual kernel: it loads a tile of each input, grows a chain of vector ops, and stores the result."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from fuzzgen.generate.builder import Builder
from fuzzgen.generate.chain import convert, fold, grow
from fuzzgen.generate.draft import Draft
from fuzzgen.generate.kernel import OpenKernel, Place, choose_tile, cover
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import Call, Role, Store, Tensor
from fuzzgen.ir.types import DType, Shape, require


@dataclass(frozen=True)
class Request:
    """What the graph asks of a stage."""

    inputs: tuple[Tensor, ...]
    final: bool
    """Its result is an output of the case, not a scratch tensor for later stages."""
    ops: int

    @property
    def main(self) -> Tensor:
        """The input whose shape the result has."""
        return max(self.inputs, key=lambda tensor: (min(tensor.shape[-2:]) > 1, math.prod(tensor.shape)))

    def result(self, draft: Draft, shape: Shape | None = None, dtype: DType | None = None) -> Tensor:
        role = Role.OUTPUT if self.final else Role.SCRATCH
        return draft.output(shape or self.shape, dtype or self.main.dtype, role, self.main.dynamic and not shape)

    @property
    def shape(self) -> Shape:
        """That of the main input, widened where another input broadcasts against it."""
        sides = enumerate(self.main.shape)
        return tuple(side if side > 1 else max(each.shape[axis] for each in self.inputs) for axis, side in sides)


@dataclass(frozen=True)
class Stage:
    build: Callable[[Draft, Request], Tensor]
    features: tuple[str, ...]
    weight: float = 1.0


def _load(b: Builder, tensor: Tensor, output: Tensor, place: Place) -> str:
    """The input's tile for this place. One of another shape is read round and round."""
    offsets: list[Index] = []
    shape, valid = list(place.shape), list(place.valid)
    for axis, side in enumerate(tensor.shape):
        if side == 1:
            shape[axis] = valid[axis] = 1
        span = side // shape[axis] * shape[axis]
        at = place.offsets[axis]
        offsets.append(at if side >= output.shape[axis] else 0 if span == shape[axis] else arith("%", at, span))
    return b.load(tensor, tuple(offsets), tuple(shape), tuple(valid))


def chain_over(request: Request, output: Tensor) -> Callable[[Builder, Place], None]:
    def build(b: Builder, place: Place) -> None:
        dtype = output.dtype
        if dtype not in b.scope.limits.rows[b.scope.style]["add"].dtypes or b.draft.maybe("casts", 0.3):
            dtype = DType.FP32
        tiles = [convert(b, _load(b, tensor, output, place), dtype) for tensor in request.inputs]
        shape = place.shape
        if len(shape) not in b.scope.limits.rows[b.scope.style]["add"].ranks:
            shape = (1, *shape)
            tiles = [b.apply("reshape", name, shape=shape) for name in tiles]
        whole = [name for name in tiles if b.tile(name).shape == shape]
        if not whole:
            one = 1 if dtype is DType.INT32 else 1.0
            whole = [b.apply("full", scalar=one, shape=place.shape, dtype=dtype)]
        x = whole[0]
        for vector in (name for name in tiles if name not in whole):
            axis = "row" if b.tile(vector).shape[-1] == 1 else "col"
            x = b.apply(f"{axis}_{b.draft.rng.choice(('add', 'sub', 'mul'))}_by", x, vector)
        # The ops that will join the other inputs count too.
        x = grow(b, x, max(request.ops - len(tiles) + len(whole), 0), joining=whole)
        x = fold(b, x, [name for name in b.like(b.tile(x)) if name in b.unread])
        if shape != place.shape:
            x = b.apply("reshape", x, shape=place.shape)
        b.add(Store(convert(b, x, output.dtype), output.name, place.offsets))

    return build


def open_vector_kernel(draft: Draft, request: Request, tile: Shape, reusable: bool = False) -> OpenKernel:
    kernel = OpenKernel.start(draft, tile, reusable)
    rng = draft.rng
    if draft.maybe("scalar_arguments", 0.8) or draft.maybe("runtime_scalars"):
        values: list[float] = [rng.randint(0, 3)]
        if draft.limits.float_scalars:
            values.append(rng.choice((0.5, 2.0, -1.5, 3.0)))
        for value in values:
            kernel.scalar(draft.argument(value) if rng.random() < 0.6 else value, [value])
    return kernel


def tile_for(draft: Draft, request: Request, shape: Shape, split: bool = False) -> Shape:
    require(all(len(tensor.shape) == len(shape) for tensor in request.inputs), "the inputs have one rank")
    narrowest = min((tensor.dtype for tensor in request.inputs), key=lambda dtype: dtype.size)
    return choose_tile(draft, [shape, *(tensor.shape for tensor in request.inputs)], narrowest, split)


def vector_kernel(
    draft: Draft, request: Request, output: Tensor, rows: tuple[int, int] | None = None, alone: bool = True
) -> Call:
    """`rows` are the first row and the count that it writes. Unless it is `alone`, it has no other output."""
    tile = tile_for(draft, request, (rows[1], *output.shape[1:]) if rows else output.shape)
    kernel = open_vector_kernel(draft, request, tile, reusable=not alone)
    kernel.root.may_output = alone
    over = request.main if request.main.shape == output.shape else output
    cover(kernel.root, over, tile, chain_over(request, output), rows)
    return kernel.finish()


def plain_stage(draft: Draft, request: Request) -> Tensor:
    output = request.result(draft)
    draft.main.append(vector_kernel(draft, request, output))
    return output
