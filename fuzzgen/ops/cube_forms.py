"""Type rules for the ops of the cube unit."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fuzzgen.ir.index import Index
from fuzzgen.ir.limits import Family, Form, Takes
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.shapes import check_window, transposed
from fuzzgen.ir.types import FLOATS, HALVES, DType, Shape, Space, Tile, require

Transposes = tuple[bool, bool]
MatmulRule = Callable[[Tile, Tile], Tile]
"""Gives the type of the matmul of two operands."""
_ROWS_OF_A_FRACTAL = 16
_WINDOW = Takes(shape=True, offsets=True)


def accumulator_dtype(operand: DType) -> DType:
    return DType.INT32 if operand is DType.INT8 else DType.FP32


def accumulator(shape: Shape, extent: tuple[Index, ...], operand: DType) -> Tile:
    return Tile(shape, accumulator_dtype(operand), None if extent == shape else extent, Space.ACCUMULATOR)


def _turned(tile: Tile) -> Tile:
    valid = tile.valid and (*tile.valid[:-2], tile.valid[-1], tile.valid[-2])
    return replace(tile, shape=transposed(tile.shape), valid=valid)


def _check_operands(left: Tile, right: Tile, staged: bool = False) -> None:
    """`staged` operands may be in the cube's own buffers already."""
    in_place = left.space in (Space.MATRIX, Space.LEFT) and right.space in (Space.MATRIX, Space.RIGHT)
    require(left.space is right.space is Space.MATRIX or (staged and in_place), "a matmul takes cube operands")
    require(left.dtype is right.dtype, "operands have one dtype")
    require(left.dtype in FLOATS or left.dtype in (DType.INT8, DType.FP8), "the cube multiplies floats or bytes")


def of_matrices(transposes: Transposes = (False, False), staged: bool = False) -> MatmulRule:
    def product(left: Tile, right: Tile) -> Tile:
        _check_operands(left, right, staged)
        require(len(left.shape) >= len(right.shape) > 1, "this op takes another rank")
        require(min(left.shape[-2], right.shape[-2]) > 1, "a matmul takes whole fractals")
        left, right = (_turned(tile) if turn else tile for tile, turn in zip((left, right), transposes, strict=True))
        require(
            (left.shape[-1], left.extent[-1]) == (right.shape[-2], right.extent[-2]), "matmul operands do not agree"
        )
        require(all(tile.extent[:-2] == tile.shape[:-2] for tile in (left, right)), "a batch has no tail")
        batch = _broadcast(left.shape[:-2], right.shape[:-2])
        shape, extent = (*batch, left.shape[-2], right.shape[-1]), (*batch, left.extent[-2], right.extent[-1])
        return accumulator(shape, extent, left.dtype)

    return product


def _broadcast(first: Shape, second: Shape) -> Shape:
    rank = max(len(first), len(second))
    pairs = list(zip((1,) * (rank - len(first)) + first, (1,) * (rank - len(second)) + second, strict=True))
    require(all(1 in pair or pair[0] == pair[1] for pair in pairs), "matmul operands do not agree")
    return tuple(map(max, pairs))


def of_a_row(left: Tile, right: Tile) -> Tile:
    """The result is the first row of a whole fractal."""
    _check_operands(left, right)
    require(len(right.shape) == 2 and right.shape[0] > 1, "this op takes another rank")
    require(left.shape == (1, right.shape[0]) and left.extent[1] == right.extent[0], "matmul operands do not agree")
    return accumulator((_ROWS_OF_A_FRACTAL, right.shape[1]), (1, right.extent[1]), left.dtype)


def with_a_vector(vector_first: bool, is_transposed: bool) -> MatmulRule:
    """One operand has one axis. The result is a tensor of one axis, so it counts as a vector tile."""

    def product(left: Tile, right: Tile) -> Tile:
        _check_operands(left, right)
        vector, matrix = (left, right) if vector_first else (right, left)
        require(matrix.is_whole_matrix() and vector.is_whole(), "this op takes a matrix and a vector")
        depth, length = matrix.shape if vector_first != is_transposed else transposed(matrix.shape)
        require(vector.shape == (depth,) and min(matrix.shape) > 1, "matmul operands do not agree")
        return Tile((length,), accumulator_dtype(left.dtype), marked=True)

    return product


def plain(product: MatmulRule) -> Form:
    return Form("matmul", 2, lambda _, tiles: product(*tiles))


def accumulating(product: MatmulRule, restarts: bool = False) -> Form:
    """One that `restarts` has one offset, and ignores the accumulator when that is 0."""

    def rule(node: Apply, tiles: Sequence[Tile]) -> Tile:
        require(len(node.offsets) == restarts, "an op has the wrong operands")
        require(tiles[0] == product(*tiles[1:]), "the accumulator has another type")
        return tiles[0]

    return Form("matmul_acc", 3, rule, Takes(offsets=restarts), consumes=True)


def biased(product: MatmulRule) -> Form:
    def rule(_: Apply, tiles: Sequence[Tile]) -> Tile:
        result, bias = product(*tiles[:2]), tiles[2]
        spans = (bias.shape, bias.extent) == ((1, result.shape[1]), (1, result.extent[1]))
        require(
            spans and bias.space is Space.MATRIX and bias.dtype is result.dtype, "the bias is one row of the result"
        )
        return result

    return Form("matmul", 3, rule)


def _moved(source: Space, destination: Space, view: bool = True, marked: bool = True) -> Form:
    def rule(_: Apply, tiles: Sequence[Tile]) -> Tile:
        require(tiles[0].space is source, "the tile is in another memory")
        return replace(tiles[0], space=destination, marked=marked)

    return Form("move", 1, rule, view=view)


def _narrowed(family: Family, destination: Space, view: bool = False) -> Form:
    def rule(node: Apply, tiles: Sequence[Tile]) -> Tile:
        require(tiles[0].space is Space.ACCUMULATOR, "the tile is in another memory")
        require(tiles[0].dtype is DType.FP32 and node.dtype in HALVES, "no such cast")
        return replace(tiles[0], dtype=node.dtype or DType.FP32, space=destination, marked=True)

    return Form(family, 1, rule, Takes(dtype=True), view)


def _window(source: Space, destination: Space) -> Form:
    def rule(node: Apply, tiles: Sequence[Tile]) -> Tile:
        require(tiles[0].space is source and tiles[0].is_whole_matrix(), "it takes a whole matrix in another memory")
        check_window(node.offsets, node.shape, tiles[0].shape)
        steps = (_ROWS_OF_A_FRACTAL, max(_ROWS_OF_A_FRACTAL, 32 // tiles[0].dtype.size))
        aligned = all(_is_multiple(offset, step) for offset, step in zip(node.offsets, steps, strict=True))
        require(aligned and node.shape[0] > 1, "a window of a cube tile is made of whole fractals")
        return replace(tiles[0], shape=node.shape, space=destination, marked=True)

    return Form("cube_view", 1, rule, _WINDOW, view=source is destination)


def _is_multiple(index: Index, step: int) -> bool:
    if isinstance(index, int | str):
        return isinstance(index, int) and index % step == 0
    sides = (_is_multiple(index.left, step), _is_multiple(index.right, step))
    return any(sides) if index.op == "*" else index.op in ("+", "-", "min", "max") and all(sides)


def _transpose_view(_: Apply, tiles: Sequence[Tile]) -> Tile:
    require(tiles[0].space is Space.MATRIX and len(tiles[0].shape) > 1, "it takes a cube operand")
    return replace(_turned(tiles[0]), marked=True)


def _empty(node: Apply, _: Sequence[Tile]) -> Tile:
    require(len(node.shape) == 2, "this op takes another rank")
    return Tile(node.shape, node.dtype or DType.FP32, space=Space.ACCUMULATOR)


TO_VECTOR = _moved(Space.ACCUMULATOR, Space.VECTOR)
AS_VECTOR = _moved(Space.ACCUMULATOR, Space.VECTOR, marked=False)
TO_MATRIX = _moved(Space.VECTOR, Space.MATRIX)
TO_LEFT = _moved(Space.MATRIX, Space.LEFT, view=False)
TO_RIGHT = _moved(Space.MATRIX, Space.RIGHT, view=False)
NARROW_TO_VECTOR = _narrowed("cast", Space.VECTOR)
NARROW_TO_MATRIX = _narrowed("move", Space.MATRIX)
NARROW_IN_STORE = _narrowed("move", Space.ACCUMULATOR, view=True)
MATRIX_SLICE = _window(Space.MATRIX, Space.MATRIX)
ACCUMULATOR_SLICE = _window(Space.ACCUMULATOR, Space.ACCUMULATOR)
EXTRACT_LEFT = _window(Space.MATRIX, Space.LEFT)
EXTRACT_RIGHT = _window(Space.MATRIX, Space.RIGHT)
TRANSPOSE_VIEW = Form("cube_view", 1, _transpose_view, view=True)
EMPTY = Form("empty", 0, _empty, Takes(shape=True, dtype=True))
