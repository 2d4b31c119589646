"""A block under construction. It refuses a statement that is invalid, or that would hide wrong results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fuzzgen.generate.draft import Draft
from fuzzgen.ir.index import Index, Scalar, arith, value_of
from fuzzgen.ir.nodes import Apply, If, Load, Loop, Read, Role, Statement, Store, Tensor
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.types import DType, Invalid, Number, Shape, Space, Tile, require
from fuzzgen.ir.walk import defined, operands, use_counts, walk
from fuzzgen.ops import OPS
from fuzzgen.ops.bounds import nothing
from fuzzgen.ops.numbers import FORMATS, Bounded
from fuzzgen.oracle.machine import Frame, Machine

_LOOSE_SHARE = 0.1
"""Cancellation leaves a few elements of any result with a wide relative bound."""
_COMPUTING = frozenset({"elementwise", "rowwise", "row_expand", "column_expand", "select"})


@dataclass
class Builder:
    draft: Draft
    scope: Scope
    lanes: list[Frame]
    """The values of each trip of the enclosing loops. A loop that carries values shows only its first trip."""
    trip: Index = 0
    """Counts the trips of all enclosing loops from 0."""
    trips: int = 1
    depth: int = 0
    """Loops and branches that moves have opened round this block."""
    dry: bool = False
    """The block will be evaluated again as a whole, so its stores wait until then."""
    skippable: bool = False
    may_output: bool = True
    indices: tuple[str, ...] = ()
    """Those of the enclosing loops."""
    statements: list[Statement] = field(default_factory=list)
    pool: list[str] = field(default_factory=list)
    """The tiles and scalars that moves may draw."""
    unread: list[str] = field(default_factory=list)

    def tile(self, name: str) -> Tile:
        return self.scope.tile(name)

    def values(self, index: Index) -> list[int]:
        return [value_of(index, lane) for lane in self.lanes]

    def scalars(self, number: Number) -> list[str]:
        return [name for name in self.pool if self.draft.types[name] is number]

    def child(self, scope: Scope, lanes: list[Frame], **changes: Any) -> "Builder":
        return replace(self, scope=scope, lanes=lanes, statements=[], pool=list(self.pool), unread=[], **changes)

    def inside(self, loop: Loop, count: int) -> "Builder":
        """For the body of a loop with at most `count` trips. One that carries nothing is evaluated only here."""
        lanes = []
        for lane in self.lanes:
            start, stop = value_of(loop.start, lane), value_of(loop.stop, lane)
            carried = {carry.name: lane[carry.init] for carry in loop.carries}
            lanes += [
                lane | carried | {loop.index: at} for at in ([start] if carried else range(start, stop, loop.step))
            ]
        require(lanes, "nothing can be built in a loop that never runs")
        trip = arith("+", arith("*", self.trip, count), self._trip_of(loop))
        changes = {"trip": trip, "trips": self.trips * count, "indices": (*self.indices, loop.index)}
        body = self.child(self.scope.enter(loop), lanes, dry=self.dry or bool(loop.carries), **changes)
        body.pool += [loop.index, *(carry.name for carry in loop.carries)]
        return body

    @staticmethod
    def _trip_of(loop: Loop) -> Index:
        if loop.step < 0:
            return arith("//", arith("-", loop.start, loop.index), -loop.step)
        if isinstance(loop.start, int) and loop.step > 1:
            return arith("-", arith("//", loop.index, loop.step), loop.start // loop.step)
        return arith("//", arith("-", loop.index, loop.start), loop.step)

    def add(self, statement: Statement, evaluated: bool = False) -> None:
        """`evaluated` is for a loop whose body has run already, in all its trips."""
        compound = isinstance(statement, Loop | If)
        if compound:
            self._forget_inner_names(statement)
        self.scope.check(statement)
        if not evaluated:
            machine = Machine(self.draft.types, self.draft.memory, {}, dry=self.dry)
            for lane in self.lanes:
                machine.step(statement, lane)
        read = use_counts((statement,)) if compound else operands(statement)
        self.unread = [name for name in self.unread if name not in read]
        for name in defined(statement):
            self.pool.append(name)
            if isinstance(tile := self.draft.types[name], Tile):
                self._check_bound(name, tile)
                self.unread.append(name)
        self.statements.append(statement)

    def _forget_inner_names(self, statement: Statement) -> None:
        """The verifier is about to define them again, as it checks the finished statement."""
        for inner in walk((statement,)):
            loop_names = (inner.index, *(carry.name for carry in inner.carries)) if isinstance(inner, Loop) else ()
            for name in (*defined(inner), *loop_names):
                self.draft.types.pop(name, None)

    def _check_bound(self, name: str, tile: Tile) -> None:
        looseness = self.draft.looseness = max(self.draft.looseness, FORMATS[tile.dtype].looseness)
        if self.draft.policy.exact:
            require(all(lane[name].error is None for lane in self.lanes), "the result is not exact")
        value, error = self.lanes[0][name]
        if error is not None:
            loose = np.count_nonzero(error > looseness * np.abs(value) + FORMATS[tile.dtype].floor)
            require(loose <= _LOOSE_SHARE * value.size, "the bound is too wide to show a wrong result")

    def apply(
        self,
        op: str,
        *args: str,
        scalar: Scalar | None = None,
        shape: Shape = (),
        offsets: tuple[Index, ...] = (),
        dtype: DType | None = None,
    ) -> str:
        name = self.draft.name("v")
        self.add(Apply(name, op, args, scalar, shape, offsets, dtype))
        self.draft.counts["ops"] += 1
        return name

    def compute(self, op: str, *args: str, scalar: Scalar | None = None) -> str:
        """An op whose operands are first brought into its domain, and whose result must tell something."""
        require(op in self.scope.limits.rows[self.scope.style], "the target lacks this op")
        repaired = list(args)
        for position, domain in enumerate(OPS[op].domain[: len(args)]):
            for step, constant in domain.repair if domain else ():
                if domain and not all(domain.holds(lane[repaired[position]]) for lane in self.lanes):
                    repaired[position] = self.apply(step, repaired[position], scalar=constant)
        name = self.apply(op, *repaired, scalar=scalar)
        if not self.draft.policy.constant_inputs and OPS[op].form.name in _COMPUTING and op != "clone":
            self._check_telling(self.lanes[0][name], [self.lanes[0][each] for each in repaired], op)
        return name

    def _check_telling(self, result: Bounded, operands: Sequence[Bounded], op: str) -> None:
        value = result.value
        require(value.flat[0] != value.flat[-1] or value.size == 1 or np.ptp(value), "the result is constant")
        exact = result.error is None or OPS[op].rounding is nothing
        noise = 0.0 if exact else 8 * result.slack
        for operand in operands:
            if operand.value.shape == value.shape:
                changed = value != operand.value if exact else np.abs(value - operand.value) > noise
                require(np.count_nonzero(changed) > _LOOSE_SHARE * value.size, "the op changes next to nothing")

    def load(
        self,
        tensor: Tensor,
        offsets: tuple[Index, ...],
        shape: Shape,
        valid: tuple[Index, ...] | None = None,
        space: Space = Space.VECTOR,
    ) -> str:
        name = self.draft.name("v")
        self.add(Load(name, tensor.name, offsets, shape, None if valid == shape else valid, space))
        return name

    def read(self, tensor: Tensor, *offsets: Index) -> str:
        name = self.draft.name("n")
        self.add(Read(name, tensor.name, offsets))
        return name

    def stacked(self, shape: Shape, moving: bool) -> tuple[Shape, tuple[Index, ...]]:
        """A tensor's shape, and this trip's offsets in it, if every trip is to have a tile of its own."""
        offsets = (arith("*", self.trip, shape[0]) if moving else 0, *(0 for _ in shape[1:]))
        return (shape[0] * (self.trips if moving else 1), *shape[1:]), offsets

    def fresh(self, like: Tile) -> str:
        """A value of this type, from a new input."""
        shape, offsets = self.stacked(like.shape, moving=self.draft.rng.random() < 0.5)
        return self.load(self.draft.input(shape, like.dtype), offsets, like.shape, like.valid, like.space)

    def emit(self, name: str) -> None:
        """Stores the value in an output of its own."""
        tile = self.tile(name)
        partial = self.skippable or tile.valid is not None
        require(
            self.may_output and (not partial or self.draft.has("partial_output", "break", "continue")),
            "no such output here",
        )
        shape, offsets = self.stacked(tile.shape, moving=True)
        output = self.draft.output(shape, tile.dtype, Role.INOUT if partial else Role.OUTPUT)
        self.add(Store(name, output.name, offsets))

    def like(self, tile: Tile) -> list[str]:
        types, visible = self.draft.types, self.scope.visible
        return [
            name
            for name in self.pool
            if ((other := types[name]) is tile or (isinstance(other, Tile) and other.fits(tile))) and name in visible
        ]

    def partner(self, name: str) -> str:
        """Another value of the same type: one that nothing reads yet if there is one, else mostly an old one."""
        tile, rng = self.tile(name), self.draft.rng
        others = [other for other in self.like(tile) if other != name]
        unread = [other for other in others if other in self.unread]
        if unread or (others and rng.random() < 0.9):
            return rng.choice(unread or others)
        return self.fresh(tile)

    def attempt(self, build: Callable[[], str]) -> str | None:
        """The value that it builds. If it breaks a rule instead, nothing of it is left."""
        statements, pool, unread = len(self.statements), len(self.pool), list(self.unread)
        visible, owned = self.scope.visible.copy(), self.scope.owned.copy()
        undo = self.draft.checkpoint()
        try:
            return build()
        except Invalid:
            undo()
            del self.statements[statements:], self.pool[pool:]
            self.unread, self.scope.visible, self.scope.owned = unread, visible, owned
            return None
