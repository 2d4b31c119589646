"""Finds the tile shape that applies to a value, for the triggers of known bugs."""

from collections.abc import Iterator
from typing import NamedTuple

from fuzzgen.analysis.facts import Facts, Maker, Value, without_aliases
from fuzzgen.ir.index import variables
from fuzzgen.ir.nodes import Apply, Load, Retile, Statement, View
from fuzzgen.ir.shapes import transposed
from fuzzgen.ir.types import Shape
from fuzzgen.targets.cann.tilings import DEFAULT, tiling_of_op, tiling_of_value


class Axis(NamedTuple):
    side: int
    tile: int

    @property
    def is_cut(self) -> bool:
        return self.tile < self.side


def tiling_at(statement: Statement, value: Value, facts: Facts) -> Shape:
    """The tile shape in force at a statement that makes or reads the value."""
    wanted = DEFAULT
    for placed in facts.body.all:
        if placed.statement is statement:
            break
        if isinstance(placed.statement, Retile):
            wanted = placed.statement
    if not isinstance(statement, Apply):
        return tiling_of_value(wanted, value.tile)
    operands = [facts.values[name].tile for name in statement.args]
    return tiling_of_op(wanted, statement.op, operands, facts.values[statement.name].tile)


def axes_of(value: Value, facts: Facts) -> list[Axis]:
    """Its last axes are right even if the op that makes it has another rank."""
    tiling = (1,) * len(value.tile.shape) + tiling_at(value.statement, value, facts)
    if value.made_by == "transpose":
        tiling = transposed(tiling)
    return [Axis(side, tile) for side, tile in zip(value.tile.shape, tiling[-len(value.tile.shape) :], strict=True)]


def has_several_tiles(value: Value, facts: Facts) -> bool:
    return any(axis.is_cut for axis in axes_of(value, facts))


def is_loaded(value: Value, facts: Facts) -> bool:
    """Whether it is a load or a window of one, which the compiler leaves in global memory."""
    while value.made_by in ("alias", "slice", "trim"):
        (value,) = facts.operands_of(value)
    return value.made_by == "load"


def is_from_another_graph(operand: Value, result: Value, facts: Facts) -> bool:
    """Each loop body is a graph, and so is what stands between two loops."""
    operand = without_aliases(operand, facts)
    return operand.made_by in ("carry", "result") or operand.loops_begun < result.loops_begun


def with_runtime_extents(facts: Facts) -> set[Value]:
    """Loads at runtime offsets, with a runtime valid shape or from a tensor that has one, and what is made of them."""
    runtime: set[Value] = set()
    views = (each for call in facts.calls for each in call.around if isinstance(each, View))
    gets_moving_windows = any(variables(offset) for view in views for offset in view.offsets)
    dynamic = {tensor.name for tensor in facts.kernel.tensors if gets_moving_windows or not tensor.is_static}
    for value in facts.values.values():
        if isinstance(value.statement, Load):
            if value.statement.tensor in dynamic or any(map(variables, value.statement.expressions)):
                runtime.add(value)
        elif not runtime.isdisjoint(facts.operands_of(value)):
            runtime.add(value)
    return runtime


def windows_of_computed(facts: Facts, *makers: Maker) -> Iterator[tuple[Value, Value]]:
    """Each with its source."""
    for window in facts.made_by(*makers):
        if not is_loaded(window, facts):
            yield window, without_aliases(facts.operands_of(window)[0], facts)
