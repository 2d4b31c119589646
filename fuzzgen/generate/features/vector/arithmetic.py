"""Ops that are drawn by their form: elementwise arithmetic, functions, reductions and broadcasts."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, OpGenerator, feature_of_ops
from fuzzgen.generate.builder.grow import grow_a_little
from fuzzgen.generate.builder.values import combine, compute, fresh, one_of, partner
from fuzzgen.generate.features.kernels.kernel_styles import TENSOR_LEVEL
from fuzzgen.ir.limits import Form, KernelLimits
from fuzzgen.ir.types import INTEGERS, DType, Tile
from fuzzgen.kernel_facts.facts import Facts
from fuzzgen.ops import OPS, forms
from fuzzgen.ops.record import NONZERO, Category, Op, Trait

_SAME_OPERANDS = 0.04
_OF_ONE_TYPE = (forms.UNARY, forms.BINARY, forms.SCALAR, forms.ROWWISE)
_AXES = ((-1, forms.ROW_REDUCE, forms.ROW_EXPAND), (-2, forms.COLUMN_REDUCE, forms.COLUMN_EXPAND))
_AWKWARD_CONSTANTS = (1e-7, 3e-7, 2.5e-6, 1e-3, 255.0, 4096.5, 1e5, 1e7, 1.0000001, 0.9999, 1 / 3)
"""Tiny, large and long ones, which a compiler may print, hash or compare with too few digits."""
_BEYOND_NARROW_FLOATS = (1e-6, 3e-5, 1e-3, 1 / 3, 0.9999, 1.001, 1.00390625, 1.00048828125, 257.0, 2049.0)
"""FP16 or BF16 holds these only as subnormal numbers, or must round them, some from just between two neighbours."""


def constant(b: Builder, dtype: DType) -> int | float:
    sign = -1 if b.chance(0.3) else 1
    if dtype in INTEGERS:
        return sign * b.rng.randint(1, 7)
    if b.settings.exact:
        return sign * b.rng.choice((0.25, 0.5, 1.0, 2.0, 3.0, 4.0))
    if b.chance(0.12):
        return sign * b.rng.choice(_AWKWARD_CONSTANTS if dtype is DType.FP32 else _BEYOND_NARROW_FLOATS)
    if b.chance(0.5):
        return sign * b.rng.randint(1, 24) / 8
    return sign * round(b.rng.uniform(0.1, 3), 2)


@cache
def _offered(kernel: KernelLimits, dtype: DType, wanted: tuple[Form, ...], category: Category) -> list[str]:
    ops = (OPS[name] for name, row in kernel.ops.items() if dtype in row.dtypes)
    return [op.name for op in ops if op.form in wanted and op.category == category]


def pick_op(b: Builder, x: str, *wanted: Form, category: Category = "basic") -> Op:
    """Returns an op of one of these forms that the target has for `x`'s dtype."""
    assert b.scope.style
    return OPS[one_of(b, _offered(b.limits.kernels[b.scope.style], b.tile(x).dtype, wanted, category))]


def with_drawn_operands(b: Builder, op: Op, x: str) -> str:
    if op.form.takes.scalar:
        scalar = constant(b, b.tile(x).dtype)
        must_be_positive = len(op.domain) > op.form.arity and op.domain[-1] is not NONZERO
        return compute(b, op.name, x, scalar=abs(scalar) if must_be_positive else scalar)
    operands = [x]
    if op.form.arity == 2:
        other = x if b.chance(_SAME_OPERANDS) else partner(b, x)
        operands.insert(b.rng.randint(0, 1), other)
    return compute(b, op.name, *operands)


def elementwise(b: Builder, x: str) -> str:
    form = b.rng.choice((forms.UNARY, forms.BINARY, forms.SCALAR))
    return with_drawn_operands(b, pick_op(b, x, form), x)


def function(b: Builder, x: str) -> str:
    return with_drawn_operands(b, pick_op(b, x, *_OF_ONE_TYPE, category="function"), x)


def precise(b: Builder, x: str) -> str:
    return with_drawn_operands(b, pick_op(b, x, *_OF_ONE_TYPE, category="precise"), x)


def near_duplicates(b: Builder, x: str) -> str:
    """Adds two products that differ only in the last digits of a constant, which a compiler may take for one."""
    magnitude = 10.0 ** b.rng.randint(-7, 3)
    first = b.rng.randint(1, 9) * magnitude
    second = first + b.rng.randint(1, 9) * magnitude * 10.0 ** b.rng.randint(-4, 0)
    products = [b.apply("muls", x, scalar=float(f"{factor:.5g}")) for factor in (first, second)]
    if magnitude != 1:
        products = [b.apply("muls", product, scalar=float(f"{1 / magnitude:.0e}")) for product in products]
    return combine(b, *products)


def filled_tile(b: Builder, x: str) -> str:
    tile = b.tile(x)
    filled = b.apply("full", scalar=constant(b, tile.dtype), shape=tile.shape, dtype=tile.dtype)
    return combine(b, *b.rng.sample((x, filled), 2))


def reduction(b: Builder, x: str) -> str:
    _, reduce, expand = b.rng.choice(_AXES)
    vector = grow_a_little(b, compute(b, pick_op(b, x, reduce, category="reduction").name, x))
    return compute(b, pick_op(b, x, expand, category="broadcast").name, x, vector)


def broadcast(b: Builder, x: str) -> str:
    axis, _, expand = b.rng.choice(_AXES)
    op = pick_op(b, x, expand, category="broadcast")
    result = compute(b, op.name, x, grow_a_little(b, fresh(b, forms.reduced(b.tile(x), axis))))
    return combine(b, x, result) if op.trait is Trait.REPEATS else result


def implied_broadcast(b: Builder, x: str) -> str:
    tile = b.tile(x)
    op = OPS[one_of(b, _ops_of("implied"), tile.dtype)]
    axes = [axis for axis, _, expand in _AXES if op.form is expand]
    other = forms.reduced(tile, axes[0]) if axes else replace(tile, dtype=DType.FP16)
    return compute(b, op.name, x, grow_a_little(b, fresh(b, other)))


def _ops_of(category: Category) -> list[str]:
    return [op.name for op in OPS.values() if op.category == category]


def _has_rows_and_columns(tile: Tile) -> bool:
    return len(tile.shape) > 1 and tile.shape[-1] > 1


def _has_op_of(category: Category) -> Callable[[Facts], bool]:
    return lambda facts: any(OPS[op].category == category for op in facts.ops)


BASIC_GENERATORS = (
    OpGenerator(elementwise, weight=3, flat=True),
    OpGenerator(near_duplicates, weight=0.04, fits=lambda tile: tile.dtype is DType.FP32, flat=True),
)
"""Every case may use these."""

FUNCTIONS = Feature(
    "functions",
    Group.TYPES,
    "Sine, sigmoid, softmax, rounding and the other functions that the target has",
    _has_op_of("function"),
    (
        OpGenerator(function, weight=3, flat=True),
        OpGenerator(filled_tile, weight=0.2, fits=lambda tile: tile.valid is None, flat=True),
    ),
)
REDUCTIONS = Feature(
    "reductions",
    Group.ADVANCED_OPS,
    "Row and column sum, product, maximum and minimum",
    _has_op_of("reduction"),
    (OpGenerator(reduction, fits=_has_rows_and_columns),),
)
BROADCASTS = Feature(
    "broadcasts",
    Group.ADVANCED_OPS,
    "Arithmetic between a tile and a row or column",
    _has_op_of("broadcast"),
    (OpGenerator(broadcast, weight=0.7, fits=_has_rows_and_columns),),
)
HIGH_PRECISION = feature_of_ops(
    "high_precision",
    Group.TYPES,
    "Division, logarithm, reciprocal and `rsqrt` in their precise forms",
    _ops_of("precise"),
    (OpGenerator(precise, weight=1.5, flat=True),),
)
IMPLIED_BROADCASTS = feature_of_ops(
    "implied_broadcasts",
    Group.TYPES,
    "Tensor-level arithmetic on operands of two shapes or two dtypes",
    _ops_of("implied"),
    (OpGenerator(implied_broadcast, weight=1.5, fits=_has_rows_and_columns),),
    likes=(TENSOR_LEVEL,),
).as_rare()
