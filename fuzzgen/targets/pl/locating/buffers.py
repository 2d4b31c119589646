"""Follows tile values through their buffers in the IR after a planning pass, to see if one is lost before it is read.

It runs no op. It takes both sides of each branch and a few iterations of each loop, so it may see a loss that no input
causes. That is why it only locates a failure, and never decides one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pypto import ir

_VIEWS = frozenset(
    {"tile.slice", "tile.reshape", "tile.reinterpret_view", "tile.transpose_view", "tile.set_validshape"}
)
_ITERATIONS = 2
"""The second shows what the first has overwritten."""


@dataclass(frozen=True)
class _Place:
    memory: str
    start: int
    end: int

    def overlaps(self, other: "_Place") -> bool:
        return self.memory == other.memory and self.start < other.end and other.start < self.end


@dataclass(frozen=True, eq=False)
class _Value:
    place: _Place


@dataclass
class Losses:
    overwritten: bool = False
    """A value is read after another has taken its place, or while an op writes over a part of it."""
    misplaced: bool = False
    """A value is not in the buffer from which it is read. Until the planner has added its copies, that is normal."""


def find_losses(program: Any, has_addresses: bool) -> Losses:
    """Before it has addresses, each allocation is a memory of its own."""
    losses = Losses()
    for function in program.functions.values():
        _Walk(losses, has_addresses).run(function.body)
    return losses


@dataclass
class _Walk:
    losses: Losses
    has_addresses: bool
    values: dict[int, _Value] = field(default_factory=dict)
    """By the id of the variable."""
    intact: set[_Value] = field(default_factory=set)

    def run(self, block: Any) -> Sequence[Any]:
        """Gives what the block yields."""
        for statement in _statements(block):
            if isinstance(statement, ir.YieldStmt):
                return list(statement.value)
            if isinstance(statement, ir.AssignStmt):
                self._assign(statement.var, statement.value)
            elif isinstance(statement, ir.EvalStmt):
                self._read_operands(statement.expr)
            elif isinstance(statement, ir.ForStmt | ir.WhileStmt):
                self._loop(statement)
            elif isinstance(statement, ir.IfStmt):
                self._branch(statement)
        return ()

    def _assign(self, variable: Any, expression: Any) -> None:
        place = self._place(variable)
        if isinstance(expression, ir.Var):
            if value := self.values.get(expression.unique_id):
                self.values[variable.unique_id] = value
            return
        operands = self._read_operands(expression)
        if place is None:
            return
        is_view = isinstance(expression, ir.Call) and expression.op.name in _VIEWS
        if is_view and operands and operands[0].place.overlaps(place):
            self.values[variable.unique_id] = operands[0]
            return
        if self.has_addresses and any(_straddles(place, operand.place) for operand in operands):
            self.losses.overwritten = True
        self.values[variable.unique_id] = self._write(place)

    def _loop(self, loop: Any) -> None:
        self._pass_on([carry.initValue for carry in loop.iter_args], loop.iter_args)
        for _ in range(_ITERATIONS):
            self._pass_on(self.run(loop.body), loop.iter_args)
        for result, carry in zip(loop.return_vars, loop.iter_args, strict=False):
            self._assign(result, carry)

    def _branch(self, branch: Any) -> None:
        before, after = self.intact, []
        for block in (branch.then_body, branch.else_body):
            self.intact = set(before)
            # Code generation adds the copies that a branch's results need.
            self._pass_on(self.run(block), branch.return_vars, may_copy=True)
            after.append(self.intact)
        self.intact = after[0] & after[1]
        for result in branch.return_vars:
            if place := self._place(result):
                self.values[result.unique_id] = _Value(place)
                self.intact.add(self.values[result.unique_id])

    def _pass_on(self, sources: Sequence[Any], targets: Sequence[Any], may_copy: bool = False) -> None:
        """It does so all at once, as a yield means it."""
        values = [self._read(source) for source in sources]
        for value, target in zip(values, targets, strict=False):
            place = self._place(target)
            if place is None or value is None:
                continue
            is_there = (value.place.memory, value.place.start) == (place.memory, place.start)
            if not is_there and not may_copy:
                self.losses.misplaced = True
            self.values[target.unique_id] = value if is_there else self._write(place)

    def _read_operands(self, expression: Any) -> list[_Value]:
        operands = expression.args if isinstance(expression, ir.Call) else ()
        return [value for operand in operands if (value := self._read(operand))]

    def _read(self, operand: Any) -> _Value | None:
        value = self.values.get(operand.unique_id) if isinstance(operand, ir.Var) else None
        if value is None:
            return None
        if value not in self.intact:
            self.losses.overwritten = True
        if (place := self._place(operand)) and not place.overlaps(value.place):
            self.losses.misplaced = True
        return value

    def _write(self, place: _Place) -> _Value:
        value = _Value(place)
        self.intact = {each for each in self.intact if not each.place.overlaps(place)} | {value}
        return value

    def _place(self, variable: Any) -> _Place | None:
        """Returns None for anything but a tile at a constant offset."""
        memref = variable.type.memref if isinstance(variable.type, ir.TileType) else None
        if memref is None or not isinstance(memref.byte_offset_, ir.ConstInt):
            return None
        memory = str(variable.type.memory_space) if self.has_addresses else memref.base_.name_hint
        return _Place(memory, memref.byte_offset_.value, memref.byte_offset_.value + memref.size_)


def _straddles(result: _Place, operand: _Place) -> bool:
    is_inside = operand.start <= result.start and result.end <= operand.end
    return result.overlaps(operand) and result.start != operand.start and not is_inside


def _statements(block: Any) -> Iterator[Any]:
    if isinstance(block, ir.SeqStmts):
        for statement in block.stmts:
            yield from _statements(statement)
    elif isinstance(block, ir.ScopeStmt):
        yield from _statements(block.body)
    elif block is not None:
        yield block
