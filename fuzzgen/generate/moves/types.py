"""Moves through other dtypes, masks, runtime scalars, index tiles and the cube unit."""

from dataclasses import replace

from fuzzgen.contracts import Contract, Distinct, InRange, Permutation
from fuzzgen.generate.builder import Builder
from fuzzgen.generate.chain import combine, convert, few, grow
from fuzzgen.generate.draft import Move
from fuzzgen.generate.moves.arithmetic import pick, with_operands
from fuzzgen.generate.scalars import below, constant, variable
from fuzzgen.ir.index import Scalar, arith
from fuzzgen.ir.types import DType, Number, Shape, Space, Tile, require
from fuzzgen.ops import forms

_OTHER_DTYPES = (DType.FP16, DType.BF16, DType.INT32)


def cast(b: Builder, x: str) -> str:
    tile, rng = b.tile(x), b.draft.rng
    wanted = [dtype for dtype in _OTHER_DTYPES if b.draft.has(dtype.value.lower())]
    other = rng.choice(wanted or _OTHER_DTYPES) if tile.dtype is DType.FP32 else DType.FP32
    if rng.random() < 0.3:
        return combine(b, x, convert(b, few(b, b.fresh(replace(tile, dtype=other))), tile.dtype))
    return convert(b, few(b, convert(b, x, other)), tile.dtype)


def select(b: Builder, x: str) -> str:
    op = pick(b, x, forms.COMPARE, forms.COMPARE_SCALAR)
    equality = op.name.startswith(("eq", "ne"))
    # Fresh values are exact, so a comparison of them is settled even where a computed one is not.
    subject = b.fresh(b.tile(x)) if equality or b.draft.rng.random() < 0.4 else x
    if not equality:
        mask = with_operands(b, op, subject)
    elif op.form is forms.COMPARE:
        # Random values are never equal, but a maximum equals one of its operands half of the time.
        mask = b.apply(op.name, subject, b.apply("maximum", subject, b.fresh(b.tile(x))))
    else:
        mask = b.apply(op.name, b.apply("maxs", subject, scalar=0.5), scalar=0.5)
    return b.compute("select", *b.draft.rng.sample((x, b.partner(x)), 2), mask)


def runtime_scalar(b: Builder, x: str) -> str:
    """As an operand where the target takes one, and otherwise as the row that a load starts at."""
    tile, draft = b.tile(x), b.draft
    if not b.scope.limits.rows[b.scope.style]["adds"].runtime or draft.rng.random() < 0.3:
        tensor = draft.input((tile.shape[0] + 4, *tile.shape[1:]), tile.dtype)
        return combine(b, x, b.load(tensor, (below(b, 5), *(0 for _ in tile.shape[1:])), tile.shape, tile.valid))
    floats = b.scalars(Number.FLOAT) if tile.dtype is DType.FP32 else []
    index = below(b, 5) if draft.has("index_arithmetic", "negative_index") else variable(b)
    value: Scalar = draft.rng.choice(floats) if floats and draft.rng.random() < 0.6 else arith("+", index, 2)
    return b.compute(draft.rng.choice(("adds", "subs", "muls")), x, scalar=value)


def full(b: Builder, x: str) -> str:
    tile = b.tile(x)
    filled = b.apply("full", scalar=constant(b, tile.dtype), shape=tile.shape, dtype=tile.dtype)
    return combine(b, *b.draft.rng.sample((x, filled), 2))


def _index_tile(b: Builder, shape: Shape, contract: Contract) -> str:
    return b.load(b.draft.indices(shape, contract), (0,) * len(shape), shape)


def _along_rows(b: Builder, x: str, op: str) -> bool:
    """Whether the op counts within each row here, rather than through the whole tile."""
    require(len(b.tile(x).shape) == 2, "only a matrix is indexed")
    return op in b.scope.limits.rows[b.scope.style]


def gather(b: Builder, x: str) -> str:
    shape = b.tile(x).shape
    if _along_rows(b, x, "gather"):
        return b.apply("gather", x, _index_tile(b, shape, InRange(0, shape[1])))
    return b.apply("gather_flat", x, _index_tile(b, shape, InRange(0, shape[0] * shape[1])))


def scatter(b: Builder, x: str) -> str:
    tile = b.tile(x)
    along_rows = _along_rows(b, x, "scatter")
    rows, columns = tile.shape
    shape: Shape
    if along_rows:
        op, shape = "scatter", (rows, b.draft.rng.choice((8, columns)))
        index = _index_tile(b, shape, Permutation() if shape == tile.shape else Distinct(columns))
    else:
        op, shape = "scatter_flat", tile.shape
        index = b.apply("reshape", _index_tile(b, (1, rows * columns), Permutation()), shape=shape)
    if shape == tile.shape:
        return b.apply(op, grow(b, b.fresh(tile), 1), x, index)
    source = few(b, b.fresh(Tile(shape, tile.dtype)))
    return b.apply(op, x if x in b.scope.owned else grow(b, x, 1), source, index)


def through_cube(b: Builder, x: str) -> str:
    tile = b.tile(x)
    require(len(tile.shape) == 2 and tile.dtype is DType.FP32, "the cube unit gives FP32 matrices")
    columns = tile.shape[1]
    computed = b.draft.rng.random() < 0.5
    left = b.apply("to_matrix", x) if computed else b.fresh(Tile(tile.shape, tile.dtype, space=Space.MATRIX))
    right = b.fresh(Tile((columns, columns), tile.dtype, space=Space.MATRIX))
    product = b.apply("to_vector", b.apply("matmul", left, right))
    return combine(b, x, product)


MOVES = [
    Move(cast, ("casts", "fp16", "bf16", "int32"), 0.7),
    Move(select, ("select",)),
    Move(runtime_scalar, ("runtime_scalars", "scalar_arguments", "index_arithmetic", "negative_index")),
    Move(full, ("functions",), 0.2),
    Move(gather, ("gather",)),
    Move(scatter, ("scatter",)),
    Move(through_cube, ("mixed_kernel",)),
]
