"""Matrix products on the cube unit, and the moves between it and the vector unit."""

from collections.abc import Iterator
from dataclasses import replace

from fuzzgen.ops import forms
from fuzzgen.ops.bounds import added, product, summed
from fuzzgen.ops.numbers import Array
from fuzzgen.ops.record import Op

TRANSPOSES = {"": (False, False), "_at": (True, False), "_bt": (False, True), "_abt": (True, True)}
"""The ending of an op's name says which operands it reads transposed."""


def product_op(transposes: tuple[bool, bool], accumulates: bool, batched: bool = False) -> str:
    """The name of the op."""
    ending = next(ending for ending, sides in TRANSPOSES.items() if sides == transposes)
    name = f"matmul_acc{ending}" if accumulates else f"matmul{ending}"
    return f"batch_{name}" if batched else name


BATCH_PRODUCTS = frozenset(product_op((False, False), accumulates, batched=True) for accumulates in (False, True))
TRANSPOSING_PRODUCTS = frozenset(
    product_op(sides, accumulates) for sides in TRANSPOSES.values() if any(sides) for accumulates in (False, True)
)


def _products(suffix: str, left: bool, right: bool) -> Iterator[Op]:
    def multiply(x: Array, y: Array) -> Array:
        return (x.swapaxes(-1, -2) if left else x) @ (y.swapaxes(-1, -2) if right else y)

    def accumulate(total: Array, x: Array, y: Array) -> Array:
        return total + multiply(x, y)

    def terms(*operands: Array) -> int:
        return int(operands[-1].shape[-1 if right else -2]) + 1

    def torch(x: str, y: str) -> str:
        return f"torch.matmul({x}{'.mT' * left}, {y}{'.mT' * right})"

    plain, accumulating = forms.matmul(left, right, False), forms.matmul(left, right, True)
    yield Op(f"matmul{suffix}", plain, multiply, torch("{x}", "{y}"), product, summed(multiply, terms))
    text = "{x} + " + torch("{y}", "{z}")
    yield Op(f"matmul_acc{suffix}", accumulating, accumulate, text, product, summed(accumulate, terms))


OPS = [
    *(replace(op, name=f"batch_{op.name}") for op in _products("", False, False)),
    *(op for suffix, sides in TRANSPOSES.items() for op in _products(suffix, *sides)),
    Op("to_vector", forms.TO_VECTOR, lambda x: x, "{x}", added),
    Op("to_matrix", forms.TO_MATRIX, lambda x: x, "{x}", added),
]
