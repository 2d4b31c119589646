"""Refuses values that could hide a wrong result: nearly constant, unchanged, or with a wide error bound."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fuzzgen.generate.builder.refusals import require_interesting
from fuzzgen.ir.index import value_of
from fuzzgen.ir.nodes import Block, If, Loop, Statement
from fuzzgen.ir.walk import walk
from fuzzgen.ops.bounds import nothing
from fuzzgen.ops.numbers import Bounded, Format
from fuzzgen.ops.record import Op

_FEW = 0.1
"""A share of a tile's elements. Cancellation leaves a few elements of any result with a wide relative bound."""
_VERY_FEW = 0.02
_SWAMPED = 1e-3
_NOTICEABLE = 0.05
"""A share of a value. A smaller difference may not outlast a later rounding."""


def names_read(statement: Statement, frames: Sequence[Mapping[str, Any]]) -> set[str]:
    """Returns them without those that only an arm reads which is never taken, or the body of a loop that never runs."""
    if isinstance(statement, If):
        outcomes = {bool(value_of(statement.condition, frame)) for frame in frames}
        if outcomes == {True}:
            return {*_operands_in(statement.then), *(merge.then for merge in statement.merges)}
        if outcomes == {False}:
            return {*_operands_in(statement.orelse), *(merge.orelse for merge in statement.merges)}
    if isinstance(statement, Loop):
        bounds = ((value_of(statement.start, frame), value_of(statement.stop, frame)) for frame in frames)
        if not any(range(start, stop, statement.step) for start, stop in bounds):
            return {carry.init for carry in statement.carries}
    return _operands_in((statement,))


def _operands_in(block: Block) -> set[str]:
    return {name for statement in walk(block) for name in statement.operands}


def require_tight_bound(result: Bounded, format: Format, looseness: float) -> None:
    value, error = result
    if error is not None:
        loose = np.count_nonzero(error > looseness * np.abs(value) + format.floor)
        require_interesting(loose <= _FEW * value.size, "the bound is too wide to show a wrong result")


def require_variety(result: Bounded) -> None:
    """A few elements differ from the most usual one, by more than rounding or a huge offset would hide."""
    value = result.value
    usual = value.flat[0] if value.flat[0] == value.flat[-1] else value.flat[value.size // 2]
    differing = np.count_nonzero(np.abs(value - usual) > result.slack + _SWAMPED * np.abs(value))
    require_interesting(value.size == 1 or differing > _VERY_FEW * value.size, "the result is nearly constant")


def require_a_change(op: Op, result: Bounded, operands: Sequence[Bounded]) -> None:
    value = result.value
    require_variety(result)
    exact = result.error is None or op.rounding is nothing
    for operand in operands:
        if operand.value.shape == value.shape:
            changed = value != operand.value if exact else np.abs(value - operand.value) > 8 * result.slack
            require_interesting(np.count_nonzero(changed) > _FEW * value.size, "the op changes next to nothing")


def require_a_difference(results: Sequence[Bounded], others: Sequence[Bounded]) -> None:
    """`others` come from another start. A loop that clamps or shrinks its carry gives the same from any."""
    differ = (
        np.abs(result.value - other.value) > result.slack + _NOTICEABLE * np.abs(result.value)
        for result, other in zip(results, others, strict=True)
    )
    require_interesting(any(each.mean() > _FEW for each in differ), "the loop forgets what it starts with")
