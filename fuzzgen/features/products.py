"""Matrix products: accumulated over K in a row of statements, a loop or branches, alone or among vector ops."""

from collections.abc import Callable
from dataclasses import dataclass

from fuzzgen.analysis.facts import Facts, Place
from fuzzgen.builder.builder import Builder
from fuzzgen.builder.feature import Feature, Group, KernelGenerator, OpGenerator, Request
from fuzzgen.builder.values import combine, fresh
from fuzzgen.features.grids import Cell, each_tile
from fuzzgen.features.indices import condition_on
from fuzzgen.features.kernel_styles import new_kernel
from fuzzgen.features.loops import PIPELINE
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.shapes import origin, transposed
from fuzzgen.ir.types import FLOATS, DType, Shape, Space, Tile, require
from fuzzgen.ops.matrices import BATCH_PRODUCTS, TRANSPOSES, TRANSPOSING_PRODUCTS, product_op

_LARGEST_SIDE = 64
_MOST_STEPS_IN_A_ROW = 4


@dataclass(frozen=True)
class _Operand:
    tensor: Tensor
    is_transposed: bool

    @property
    def shape(self) -> Shape:
        """As the product sees it."""
        return transposed(self.tensor.shape) if self.is_transposed else self.tensor.shape

    def load(self, b: Builder, offsets: tuple[Index, Index], sides: tuple[int, int]) -> str:
        batch = self.tensor.shape[:-2]
        if self.is_transposed:
            offsets, sides = (offsets[1], offsets[0]), (sides[1], sides[0])
        return b.load(self.tensor, (*origin(batch), *offsets), (*batch, *sides), space=Space.MATRIX)


@dataclass(frozen=True)
class _TileOfProduct:
    """One tile of the result, whose depth is cut into `steps` equal parts."""

    left: _Operand
    right: _Operand
    cell: Cell
    steps: int

    def add_step(self, b: Builder, step: Index, total: str | None = None) -> str:
        """Adds the product of one part to an accumulator, or starts one."""
        *batch, rows, columns = self.cell.shape
        row, column = self.cell.offsets[-2:]
        depth = self.left.shape[-1] // self.steps
        start = arith("*", step, depth)
        x = self.left.load(b, (row, start), (rows, depth))
        y = self.right.load(b, (start, column), (depth, columns))
        op = product_op((self.left.is_transposed, self.right.is_transposed), total is not None, bool(batch))
        return b.apply(op, x, y) if total is None else b.apply(op, total, x, y)

    def in_a_row(self, b: Builder) -> str:
        total = self.add_step(b, 0)
        for step in range(1, self.steps):
            total = self.add_step(b, step, total)
        return total

    def in_a_loop(self, b: Builder) -> str:
        first = self.add_step(b, 0)
        with b.loop(
            self.steps, 1, kind="pipeline" if b.maybe(PIPELINE) else "range", carry=[first], in_place=True
        ) as loop:
            if b.maybe(MATMUL_BRANCH, 0.8):
                loop.next(self._in_a_branch(b, loop.index, loop.value))
            else:
                loop.next(self.add_step(b, loop.index, loop.value))
        return loop.result

    def _in_a_branch(self, b: Builder, step: str, total: str) -> str:
        with b.branch(condition_on(b, step)) as branch:
            branch.then(self.add_step(b, step, total))
            match b.rng.choice(("keep", "restart", "add")):
                case "keep":
                    branch.otherwise(total)
                case "restart":
                    branch.otherwise(self.add_step(b, 0))
                case _:
                    branch.otherwise(self.add_step(b, 0, total))
        return branch.result


def _side_of_tile(b: Builder, length: int, least_parts: int = 1) -> int:
    fractal, room = b.limits.fractal, min(length // least_parts, _LARGEST_SIDE)
    sides = [side for side in range(fractal, room + 1, fractal) if length % side == 0]
    require(sides, "not whole fractals")
    return b.rng.choice(sides[-2:]) if length <= _LARGEST_SIDE else sides[-1]


def _operands(b: Builder, request: Request) -> tuple[_Operand, _Operand]:
    first, *others = request.inputs
    transposes = (False, False)
    if len(first.shape) == 2 and b.maybe(MATMUL_TRANSPOSED, 0.8):
        transposes = b.rng.choice([sides for sides in TRANSPOSES.values() if any(sides)])
    left = _Operand(first, transposes[0])
    *batch, _, depth = left.shape
    if others:
        right = _Operand(others[0], transposes[1])
        require(len(right.tensor.shape) > 1 and right.shape[:-1] == (*batch, depth), "the operands do not agree")
        return left, right
    shape = (*batch, depth, first.shape[-1])
    second = b.tensors.input(transposed(shape) if transposes[1] else shape, first.dtype)
    return left, _Operand(second, transposes[1])


def product(b: Builder, request: Request) -> Tensor:
    left, right = _operands(b, request)
    *batch, rows, depth = left.shape
    columns = right.shape[-1]
    looped = b.has(MATMUL_LOOP, MATMUL_BRANCH)
    steps = depth // _side_of_tile(b, depth, least_parts=2 if looped else 1)
    tile = (*batch, _side_of_tile(b, rows), _side_of_tile(b, columns))
    output = request.result(b, (*batch, rows, columns), DType.FP32)
    with new_kernel(b, tile) as kernel, each_tile(b, output, tile) as cell:
        part = _TileOfProduct(left, right, cell, steps)
        total = part.in_a_loop(b) if looped or steps > _MOST_STEPS_IN_A_ROW else part.in_a_row(b)
        b.store(total, output, cell.offsets)
    b.add(kernel.call)
    return output


def _starts_with_a_matrix(request: Request) -> bool:
    left = request.inputs[0]
    return len(request.inputs) <= 2 and len(left.shape) > 1 and left.dtype in FLOATS and not left.dynamic


def through_cube(b: Builder, x: str) -> str:
    tile = b.tile(x)
    columns = tile.shape[1]
    left = b.apply("to_matrix", x) if b.chance(0.5) else fresh(b, Tile(tile.shape, tile.dtype, space=Space.MATRIX))
    right = fresh(b, Tile((columns, columns), tile.dtype, space=Space.MATRIX))
    return combine(b, x, b.apply("to_vector", b.apply("matmul", left, right)))


def _accumulates_in(place: Place) -> Callable[[Facts], bool]:
    return lambda facts: any(place in value.places for value in facts.made_by("matmul_acc"))


_PRODUCT = KernelGenerator(product, weight=0.4, fits=_starts_with_a_matrix)

MATMUL = Feature(
    "matmul",
    Group.ADVANCED_OPS,
    "A matrix product in a cube kernel",
    lambda facts: facts.made_by("matmul", "matmul_acc"),
    (_PRODUCT,),
)
MATMUL_LOOP = Feature("matmul_loop", Group.CUBE, "Accumulation over K in a loop", _accumulates_in("loop"), (_PRODUCT,))
MATMUL_BRANCH = Feature("matmul_branch", Group.CUBE, "Accumulation in a branch", _accumulates_in("if"), (_PRODUCT,))
MATMUL_TRANSPOSED = Feature(
    "matmul_transposed", Group.CUBE, "Transposed operands", lambda facts: facts.ops & TRANSPOSING_PRODUCTS, (_PRODUCT,)
)
MATMUL_BATCH = Feature(
    "matmul_batch", Group.CUBE, "A batch of products", lambda facts: facts.ops & BATCH_PRODUCTS, (_PRODUCT,)
)
MIXED_KERNEL = Feature(
    "mixed_kernel",
    Group.CUBE,
    "Cube and vector work in one kernel",
    lambda facts: {Space.MATRIX, Space.VECTOR} <= {tile.space for tile in facts.tiles},
    (OpGenerator(through_cube, fits=lambda tile: tile.is_whole_matrix() and tile.dtype is DType.FP32),),
)
NEEDING_FRACTALS = (MATMUL, MATMUL_LOOP, MATMUL_BRANCH, MATMUL_TRANSPOSED, MATMUL_BATCH, MIXED_KERNEL)
