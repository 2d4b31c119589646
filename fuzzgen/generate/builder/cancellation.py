"""Refuses sums such as `(x + y) - x`, where a value cancels out and an error in it would be hidden."""

from collections.abc import Iterator
from itertools import islice

from fuzzgen.generate.builder.refusals import require_interesting
from fuzzgen.ir.nodes import Apply, Load, Statement, Store

_MOST_TERMS = 48
"""Older ones are forgotten, which keeps long kernels cheap."""
_NEGLIGIBLE = 1e-3
_FACTORS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("alias", "adds", "subs", "widen", "from_int", "clone"), (1,)),
    **dict.fromkeys(("add", "part_add", "row_add_by", "col_add_by"), (1, 1)),
    **dict.fromkeys(("sub", "row_sub_by", "col_sub_by"), (1, -1)),
    "neg": (-1,),
}
"""By how much the result changes with each operand."""


class Terms:
    """For each value, the earlier ones that reach it through sums and constant factors alone, and with what factor.

    A tensor has the terms of what was last stored in it, so that a later kernel does not cancel them either.
    """

    def __init__(self) -> None:
        self._of: dict[str, dict[str, float]] = {}

    def add(self, statement: Statement) -> None:
        """Raises `Dull`."""
        for name in statement.results:
            # An undo frees names, which are then used again.
            self._of.pop(name, None)
        match statement:
            case Apply():
                self._add_op(statement)
            case Store(value, tensor):
                self._of[tensor] = self._terms_of(value)
            case Load(name, tensor) if tensor in self._of:
                self._of[name] = {name: 1.0} | self._of[tensor]

    def factor(self, value: str, earlier: str) -> float:
        """Returns 0 if `earlier` does not reach `value` through sums and constant factors alone."""
        return self._terms_of(value).get(earlier, 0.0)

    def _terms_of(self, name: str) -> dict[str, float]:
        return self._of.get(name, {name: 1.0})

    def _add_op(self, node: Apply) -> None:
        terms = {node.name: 1.0}
        for operand, factor in _linear_operands(node):
            for name, weight in self._terms_of(operand).items():
                share = factor * weight
                terms[name] = terms.get(name, 0.0) + share
                require_interesting(abs(terms[name]) >= _NEGLIGIBLE * abs(share), "an earlier value cancels")
        self._of[node.name] = dict(islice(terms.items(), _MOST_TERMS))


def _linear_operands(node: Apply) -> Iterator[tuple[str, float]]:
    if node.op in _FACTORS:
        yield from zip(node.args, _FACTORS[node.op], strict=True)
    elif node.op in ("muls", "divs") and isinstance(node.scalar, int | float) and node.scalar:
        yield node.args[0], node.scalar if node.op == "muls" else 1 / node.scalar
