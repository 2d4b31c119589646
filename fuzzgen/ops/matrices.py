"""Matmuls on the cube unit, views of its tiles, and the moves between its memories."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fuzzgen.ops import casts, views
from fuzzgen.ops import cube_forms as forms
from fuzzgen.ops.bounds import added, alike, product, summed
from fuzzgen.ops.cube_forms import MatmulRule, Transposes
from fuzzgen.ops.numbers import Array
from fuzzgen.ops.record import Op, Site, Trait

PLAIN: Transposes = (False, False)
TRANSPOSES = {"": PLAIN, "_at": (True, False), "_bt": (False, True), "_abt": (True, True)}
"""The ending of an op's name says which operands it reads transposed."""
MATMULS = {sides: f"matmul{ending}" for ending, sides in TRANSPOSES.items()}


def ending_of(transposes: Transposes) -> str:
    return next(ending for ending, sides in TRANSPOSES.items() if sides == transposes)


def _multiply(x: Array, y: Array, transposes: Transposes) -> Array:
    return (x.swapaxes(-1, -2) if transposes[0] else x) @ (y.swapaxes(-1, -2) if transposes[1] else y)


def _depth(x: Array, transposes: Transposes) -> int:
    """Takes it from the left operand."""
    return int(x.shape[-2 if transposes[0] else -1])


def _torch(x: str, y: str, transposes: Transposes) -> str:
    return f"torch.matmul({x}{'.mT' * transposes[0]}, {y}{'.mT' * transposes[1]})"


def plain_op(name: str, rule: MatmulRule, transposes: Transposes = PLAIN) -> Op:
    def multiply(x: Array, y: Array) -> Array:
        return _multiply(x, y, transposes)

    rounding = summed(multiply, lambda x, y: _depth(x, transposes) + 1)
    return Op(
        name, forms.plain(rule), multiply, _torch("{x}", "{y}", transposes), product, rounding, transposes=transposes
    )


def accumulating_op(name: str, rule: MatmulRule, transposes: Transposes = PLAIN) -> Op:
    def accumulate(total: Array, x: Array, y: Array) -> Array:
        return total + _multiply(x, y, transposes)

    rounding = summed(accumulate, lambda total, x, y: _depth(x, transposes) + 1)
    return Op(
        name,
        forms.accumulating(rule),
        accumulate,
        "{x} + " + _torch("{y}", "{z}", transposes),
        product,
        rounding,
        transposes=transposes,
    )


def _restarting(name: str, rule: MatmulRule, transposes: Transposes) -> Op:
    adding = accumulating_op(name, rule, transposes)

    def accumulate(site: Site, total: Array, x: Array, y: Array) -> Array:
        return adding.evaluate(total * bool(site.offsets[0]), x, y)

    torch = "{x} * ({offset_arguments} != 0) + " + _torch("{y}", "{z}", transposes)
    form = forms.accumulating(rule, restarts=True)
    return replace(adding, form=form, evaluate=accumulate, torch=torch, sited=True, trait=Trait.RESTARTS)


def biased_op(name: str, rule: MatmulRule) -> Op:
    def multiply(x: Array, y: Array, bias: Array) -> Array:
        return x @ y + bias

    rounding = summed(multiply, lambda x, y, bias: x.shape[-1] + 1)
    return Op(name, forms.biased(rule), multiply, "torch.matmul({x}, {y}) + {z}", product, rounding)


def _products() -> Iterator[Op]:
    for ending, sides in TRANSPOSES.items():
        for prefix in ("", "batch_"):
            yield plain_op(f"{prefix}matmul{ending}", forms.of_matrices(sides), sides)
            yield accumulating_op(f"{prefix}matmul_acc{ending}", forms.of_matrices(sides), sides)
        yield _restarting(f"matmul_init{ending}", forms.of_matrices(sides), sides)
    # On tiles, these leave it to the compiler to move an operand that is not yet in the cube's own buffer.
    staged = forms.of_matrices(staged=True)
    yield from _with(Trait.STAGED, plain_op("matmul_direct", staged), accumulating_op("matmul_acc_direct", staged))
    yield biased_op("matmul_bias", forms.of_matrices())
    row = forms.of_a_row
    yield from _with(
        Trait.OF_A_ROW, plain_op("gemv", row), accumulating_op("gemv_acc", row), biased_op("gemv_bias", row)
    )
    yield from _with(
        Trait.MATRIX_FIRST,
        plain_op("matvec", forms.with_a_vector(vector_first=False, is_transposed=False)),
        plain_op("matvec_at", forms.with_a_vector(vector_first=False, is_transposed=True), TRANSPOSES["_at"]),
    )
    yield from _with(
        Trait.VECTOR_FIRST,
        plain_op("vecmat", forms.with_a_vector(vector_first=True, is_transposed=False)),
        plain_op("vecmat_bt", forms.with_a_vector(vector_first=True, is_transposed=True), TRANSPOSES["_bt"]),
    )


def _with(trait: Trait, *ops: Op) -> Iterator[Op]:
    return (replace(op, trait=trait) for op in ops)


_ON_VECTORS = {op.name: op for op in (*casts.OPS, *views.OPS)}
_MOVES = {
    "to_vector": forms.TO_VECTOR,
    "to_matrix": forms.TO_MATRIX,
    "as_vector": forms.AS_VECTOR,
    "as_matrix": forms.TO_MATRIX,
    "to_left": forms.TO_LEFT,
    "to_right": forms.TO_RIGHT,
}
"""The program does not write the `as_` ones: the compiler adds them."""
_WINDOWS = {
    "matrix_slice": forms.MATRIX_SLICE,
    "accumulator_slice": forms.ACCUMULATOR_SLICE,
    "extract_left": forms.EXTRACT_LEFT,
    "extract_right": forms.EXTRACT_RIGHT,
}
_CASTS = {
    "narrow_to_vector": forms.NARROW_TO_VECTOR,
    "narrow_to_matrix": forms.NARROW_TO_MATRIX,
    "narrow_in_store": forms.NARROW_IN_STORE,
}
_ZEROS = Op(
    "zero_accumulator",
    forms.EMPTY,
    lambda site: np.zeros(site.shape),
    "torch.zeros({shape}, dtype=torch.float64)",
    alike,
    sited=True,
)

OPS = [
    *_products(),
    *(Op(name, form, lambda x: x, "{x}", added) for name, form in _MOVES.items()),
    *(replace(_ON_VECTORS["slice"], name=name, form=form) for name, form in _WINDOWS.items()),
    *(replace(_ON_VECTORS["narrow_rint"], name=name, form=form) for name, form in _CASTS.items()),
    replace(_ON_VECTORS["transpose"], name="transpose_view", form=forms.TRANSPOSE_VIEW),
    _ZEROS,
    # It has no value, and the target's rules see to it that none is read. Zero stands in.
    replace(_ZEROS, name="empty_accumulator"),
]
TRANSPOSING = frozenset(op.name for op in OPS if any(op.transposes)) | {"transpose_view"}
TO_THE_CUBE = frozenset(op.name for op in OPS if op.form in (forms.TO_MATRIX, forms.NARROW_TO_MATRIX))
