"""Limits the work of evaluating a case, and saves what the builder would compute twice."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from fuzzgen.ir.types import Shape, Tile, require
from fuzzgen.ops import OPS
from fuzzgen.ops.numbers import Bounded

MAX_WORK = 400_000_000
"""Elements computed for one case, with each statement counted as `_STATEMENT_WORK` more: a few seconds."""
_STATEMENT_WORK = 2000
_REMEMBERED_ELEMENTS = 1 << 22


@dataclass
class Work:
    done: int = 0

    def add(self, elements: int) -> None:
        self.done += elements + _STATEMENT_WORK
        require(self.done <= MAX_WORK, "the case takes too long to evaluate")


@dataclass
class RememberedResults:
    """The builder runs a statement again when each block around it ends. This saves computing it again."""

    results: dict[tuple[object, ...], tuple[Bounded, object]] = field(default_factory=dict)
    elements: int = 0

    def apply(self, op: str, operands: Sequence[Bounded], tile: Tile, offsets: Shape) -> Bounded:
        key = (op, tile.dtype, tile.shape, offsets, *map(id, operands))
        if key in self.results:
            return self.results[key][0]
        result = OPS[op].apply(operands, tile.dtype, tile.shape, offsets)
        if self.elements < _REMEMBERED_ELEMENTS:
            # The operands are kept too, or new objects could get their ids.
            self.results[key] = (result, operands)
            self.elements += result.value.size
        return result
