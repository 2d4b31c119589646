"""Moves that draw an op by its form: elementwise ops, reductions and broadcasts."""

from functools import cache

from fuzzgen.generate.builder import Builder
from fuzzgen.generate.chain import combine, few
from fuzzgen.generate.draft import Move
from fuzzgen.generate.scalars import constant
from fuzzgen.ir.nodes import Style
from fuzzgen.ir.rules import Form, Limits
from fuzzgen.ir.types import DType, require
from fuzzgen.ops import OPS, forms
from fuzzgen.ops.record import Op

_SAME_OPERANDS = 0.04
_AXES = ((-1, forms.ROW_REDUCE, forms.ROW_EXPAND), (-2, forms.COLUMN_REDUCE, forms.COLUMN_EXPAND))
_TWINS = ((1e-7, 3e-7), (2e-6, 2.4e-6), (1e-3, 1.0004e-3), (1.0001, 1.0002), (1000.0, 1000.5))


@cache
def _offered(
    limits: Limits, style: Style, dtype: DType, shapes: tuple[Form, ...], features: tuple[str | None, ...]
) -> list[Op]:
    ops = (OPS[name] for name, row in limits.rows[style].items() if dtype in row.dtypes)
    return [op for op in ops if op.form in shapes and op.feature in features]


def pick(b: Builder, x: str, *shapes: Form, features: tuple[str | None, ...] = (None,)) -> Op:
    """An op of one of these forms and features that the target has for `x`'s dtype."""
    ops = _offered(b.scope.limits, b.scope.style, b.tile(x).dtype, shapes, features)
    require(ops, "the target has no such op")
    return b.draft.rng.choice(ops)


def with_operands(b: Builder, op: Op, x: str) -> str:
    if op.form.takes.scalar:
        return b.compute(op.name, x, scalar=constant(b, b.tile(x).dtype))
    operands = [x]
    if op.form.arity == 2:
        operands.insert(b.draft.rng.randint(0, 1), x if b.draft.rng.random() < _SAME_OPERANDS else b.partner(x))
    return b.compute(op.name, *operands)


def elementwise(b: Builder, x: str) -> str:
    form = b.draft.rng.choice((forms.UNARY, forms.BINARY, forms.SCALAR))
    return with_operands(b, pick(b, x, form), x)


def function(b: Builder, x: str) -> str:
    return with_operands(b, pick(b, x, forms.UNARY, forms.BINARY, forms.ROWWISE, features=("functions",)), x)


def twins(b: Builder, x: str) -> str:
    """Two products that differ only in a nearly equal constant, which a compiler may take for one."""
    require(b.tile(x).dtype is DType.FP32, "only FP32 tells such constants apart")
    first, second = b.draft.rng.choice(_TWINS)
    scale = float(f"{1 / first:.0e}")
    halves = [b.apply("muls", x, scalar=each) for each in (first, second)]
    return combine(b, *(b.apply("muls", half, scalar=scale) if scale != 1 else half for half in halves))


def reduction(b: Builder, x: str) -> str:
    _, reduce, expand = b.draft.rng.choice(_AXES)
    vector = few(b, b.apply(pick(b, x, reduce, features=("reductions",)).name, x))
    return b.compute(pick(b, x, expand, features=("broadcasts",)).name, x, vector)


def broadcast(b: Builder, x: str) -> str:
    axis, _, expand = b.draft.rng.choice(_AXES)
    op = pick(b, x, expand, features=("broadcasts",))
    result = b.compute(op.name, x, few(b, b.fresh(forms.reduced(b.tile(x), axis))))
    # A plain expand takes only its shape from x.
    return combine(b, x, result) if op.name.endswith("expand") else result


MOVES = [
    Move(elementwise, weight=3),
    Move(twins, weight=0.04),
    Move(function, ("functions",), 3),
    Move(reduction, ("reductions",)),
    Move(broadcast, ("broadcasts",), 0.7),
]
