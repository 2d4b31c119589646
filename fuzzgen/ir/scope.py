"""The verifier's rules for statements: names, types and a target's limits. The generator asks it as it goes."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from fuzzgen.ir.index import Arith, Condition, Index, Scalar, parts, variables
from fuzzgen.ir.nodes import (
    Apply,
    Block,
    Call,
    If,
    Jump,
    Load,
    Loop,
    Read,
    Retile,
    Role,
    Rows,
    Statement,
    Store,
    Style,
    Tensor,
    Write,
)
from fuzzgen.ir.rules import Form, Limits
from fuzzgen.ir.types import DType, Invalid, Number, Shape, Space, Tile, Type, require
from fuzzgen.ir.walk import expressions, trips, walk

MAX_ELEMENTS = 1 << 20
FRACTAL = 16
"""The cube unit works on squares of this side."""
_MAX_UNROLLED = 16
_NAME = re.compile(r"[a-z]{1,8}[0-9]{1,6}")


def check_name(name: str) -> None:
    """Names are written into code. Letters and then digits cannot be a keyword, a builtin or a module."""
    require(_NAME.fullmatch(name), f"{name!r:.40} is not a name of letters followed by digits")


def check_shape(shape: Shape) -> None:
    require(1 <= len(shape) <= 3 and min(shape) > 0, "a shape has one to three positive extents")
    require(math.prod(shape) <= MAX_ELEMENTS, f"a shape has at most {MAX_ELEMENTS} elements")


def check_window(offsets: tuple[Index, ...], extent: tuple[Index, ...], whole: Shape) -> None:
    """What is constant must be in bounds. The oracle checks the rest as it runs."""
    require(len(offsets) == len(extent) == len(whole), "a window has the rank of what it is in")
    for offset, length, limit in zip(offsets, extent, whole, strict=True):
        start = offset if isinstance(offset, int) else 0
        count = length if isinstance(length, int) else 1
        require(start >= 0 and count > 0 and start + count <= limit, "a window is out of bounds")


@dataclass
class Scope:
    """The names that a statement can see."""

    forms: Mapping[str, Form]
    limits: Limits
    style: Style
    tensors: dict[str, Tensor]
    types: dict[str, Type]
    """Of every name defined so far in the case."""
    visible: set[str] = field(default_factory=set)
    owned: set[str] = field(default_factory=set)
    """Tiles that an op may overwrite: made in this trip, and sharing memory with nothing."""
    on_call: Callable[[Call, "Scope"], None] | None = None
    """Set in the entry, the only place for calls."""

    def child(self) -> "Scope":
        return replace(self, visible=set(self.visible), owned=set(self.owned))

    def define(self, name: str, type_: Type, owned: bool = False, checked: bool = False) -> None:
        check_name(name)
        require(name not in self.types and name not in self.tensors, f"{name} is defined twice")
        if not checked and isinstance(type_, Tile):
            self._check_tile(type_)
        self.types[name] = type_
        self.visible.add(name)
        if owned:
            self.owned.add(name)

    def tile(self, name: str) -> Tile:
        found = self.types[name] if name in self.visible else None
        if not isinstance(found, Tile):
            raise Invalid(f"{name!r:.40} is not a tile in scope")
        return found

    def number(self, expression: Scalar | Condition) -> Number:
        if isinstance(expression, int | float):
            return Number.INDEX if isinstance(expression, int) else Number.FLOAT
        for name in variables(expression):
            require(name in self.visible, f"{name!r:.40} is not in scope")
            if name == expression and self.types[name] is Number.FLOAT:
                return Number.FLOAT
            require(self.types[name] is Number.INDEX, f"{name} is not an index")
        for part in parts(expression):
            if isinstance(part, Arith) and part.op in ("//", "%"):
                require(isinstance(part.right, int) and part.right > 0, "a divisor is a positive constant")
                signed = any(isinstance(each, Arith) and each.op == "-" for each in parts(part.left))
                require(self.limits.floors or not signed, "this target does not say how a negative index divides")
        return Number.INDEX

    def block(self, block: Block, loop: Loop | None = None) -> None:
        for statement in block:
            self.check(statement, loop)

    def check(self, statement: Statement, loop: Loop | None = None) -> None:
        """`loop` is the one whose body the statement stands in directly."""
        floats = [each for each in expressions(statement) if self.number(each) is Number.FLOAT]
        if floats and not isinstance(statement, Call):
            only = isinstance(statement, Apply | Write) and floats == [statement.scalar]
            require(only, "offsets, bounds and conditions are integers")
        if self.on_call:
            require(isinstance(statement, Call | Loop | If | Read), "the entry only calls kernels")
        match statement:
            case Apply():
                self._apply(statement)
            case Load():
                self._load(statement)
            case Store():
                self._store(statement)
            case Read() | Write():
                self._element(statement)
            case Rows():
                require(self._tensor(statement.tensor).dynamic, "only a dynamic extent is asked for")
                self.define(statement.name, Number.INDEX)
            case Retile():
                require(self.limits.retiles, "this target does not tile by itself")
                require(0 < statement.rows <= 128 and statement.columns in range(8, 129, 8), "an unusable tiling")
            case Loop():
                self._loop(statement)
            case If():
                self._branch(statement)
            case Jump():
                self._jump(statement, loop)
            case Call():
                if not self.on_call:
                    raise Invalid("only the entry calls kernels")
                self.on_call(statement, self)

    def _check_tile(self, tile: Tile) -> None:
        check_shape(tile.shape)
        if tile.space is not Space.VECTOR:
            whole = len(tile.shape) > 1 and not any(side % FRACTAL for side in tile.shape[-2:])
            require(whole and tile.valid is None, "a cube tile is made of whole fractals")
        elif tile.dtype is not DType.MASK:
            column = len(tile.shape) == 2 and tile.shape[1] == 1
            length = tile.shape[0 if column else -1] * tile.dtype.size
            require(length % self.limits.row_bytes == 0, "a tile's rows are not aligned")

    def _tensor(self, name: str) -> Tensor:
        require(name in self.tensors, f"{name!r:.40} is not a tensor in scope")
        return self.tensors[name]

    def _written(self, name: str) -> Tensor:
        tensor = self._tensor(name)
        require(tensor.role is not Role.INPUT, f"{name} is an input and cannot be written")
        return tensor

    def _load(self, load: Load) -> None:
        tensor = self._tensor(load.tensor)
        require(tensor.role is not Role.OUTPUT, f"{load.tensor} is an output and cannot be read")
        require(load.space is not Space.ACCUMULATOR, "nothing loads into an accumulator")
        check_window(load.offsets, load.shape, tensor.shape)
        if load.valid is not None:
            require(load.valid != load.shape, "a whole tile has no valid shape")
            check_window((0,) * len(load.shape), load.valid, load.shape)
        # A tensor-level load is a view of the tensor, so overwriting it would write the tensor.
        self.define(load.name, Tile(load.shape, tensor.dtype, load.valid, load.space), self.style == "function")

    def _store(self, store: Store) -> None:
        tile, tensor = self.tile(store.value), self._written(store.tensor)
        require(tile.dtype is tensor.dtype, "a store does not convert")
        require(tile.space is not Space.MATRIX, "a cube operand is not stored")
        check_window(store.offsets, tile.extent, tensor.shape)

    def _element(self, access: Read | Write) -> None:
        tensor = self._tensor(access.tensor) if isinstance(access, Read) else self._written(access.tensor)
        check_window(access.offsets, (1,) * len(tensor.shape), tensor.shape)
        is_float = tensor.dtype is DType.FP32 and self.limits.float_scalars
        require(is_float or tensor.dtype is DType.INT32, f"no scalar holds an element of {tensor.name}")
        number = Number.FLOAT if is_float else Number.INDEX
        if isinstance(access, Read):
            require(tensor.role is Role.INPUT, "scalars are read from inputs")
            self.define(access.name, number)
        else:
            require(self.limits.scalar_writes, "this target writes no single element")
            require(self.number(access.scalar) is number, "a write does not convert")

    def _apply(self, node: Apply) -> None:
        row = self.limits.rows[self.style].get(node.op)
        if row is None:
            raise Invalid(f"this target has no op {node.op!r:.40} here")
        form = self.forms[node.op]
        given = (node.scalar is not None, bool(node.shape), bool(node.offsets), node.dtype is not None)
        require(len(node.args) == form.arity and given == form.takes, "an op has the wrong operands")
        tiles = [self.tile(name) for name in node.args]
        result = form.rule(node, tiles)
        first = tiles[0] if tiles else result
        require(first.dtype in row.dtypes and len(first.shape) in row.ranks, "an op does not take this type")
        require(row.tails or all(tile.valid is None for tile in tiles), "an op does not take a tail")
        if isinstance(node.scalar, int | float):
            require(isinstance(node.scalar, int) == (first.dtype is DType.INT32), "a constant has the wrong type")
        elif node.scalar is not None:
            allowed = (DType.FP32,) if self.number(node.scalar) is Number.FLOAT else (DType.FP32, DType.INT32)
            require(row.runtime and first.dtype in allowed, "an op does not take this runtime scalar")
        if form.consumes:
            require(node.args[0] not in node.args[1:], "an op overwrites its own operand")
            self._consume(node.args[0])
        if form.view:
            self.owned.discard(node.args[0])
        self.define(node.name, result, owned=not form.view, checked=bool(tiles) and result is first)

    def _consume(self, name: str) -> None:
        require(name in self.owned, f"{name} is overwritten but may share its memory")
        self.owned.remove(name)
        self.visible.remove(name)

    def _passed_on(self, name: str, like: Tile | None = None) -> Tile:
        """The type of a value that crosses the end of a block."""
        tile = self.tile(name)
        require(not tile.marked and tile.dtype is not DType.MASK, f"{name} cannot leave its block")
        require(tile.space is not Space.MATRIX and like in (None, tile), f"{name} has another type")
        return tile

    def enter(self, loop: Loop) -> "Scope":
        """The scope of the loop's body."""
        require(loop.kind in self.limits.loops, f"this target has no {loop.kind} loop")
        require(loop.step > 0 or (loop.step < 0 and loop.kind == "unroll"), "a loop steps upwards")
        if loop.kind == "unroll":
            require(trips(loop) in range(_MAX_UNROLLED + 1), "an unrolled loop has a few constant trips")
        require(loop.kind != "parallel" or not loop.carries, "a parallel loop carries nothing")
        inner = self.child()
        inner.owned.clear()
        inner.define(loop.index, Number.INDEX)
        for carry in loop.carries:
            inner.define(carry.name, self._passed_on(carry.init))
        return inner

    def _loop(self, loop: Loop) -> None:
        inner = self.enter(loop)
        applied = (each for each in walk(loop.body) if isinstance(each, Apply) and each.op in self.forms)
        overwritten = {name for each in applied if self.forms[each.op].consumes for name in each.args[:1]}
        updated = [carry for carry in loop.carries if carry.name in overwritten]
        for carry in updated:
            require(sum(other.init == carry.init for other in loop.carries) == 1, "two carries share memory")
            self._consume(carry.init)
            inner.visible.remove(carry.init)
            inner.owned.add(carry.name)
        inner.block(loop.body, loop)
        for carry in loop.carries:
            tile = inner._passed_on(carry.next)
            require(tile == self.types[carry.name], f"{carry.name} changes its type")
            if carry in updated:
                inner._consume(carry.next)
            self.owned -= {carry.init, carry.next}
            self.define(carry.result, tile, owned=carry in updated)

    def _jump(self, jump: Jump, loop: Loop | None) -> None:
        if loop is None or not self.limits.jumps:
            raise Invalid("a jump stands directly in a loop, on a target that has jumps")
        require(loop.kind == "range" or (loop.kind, jump.kind) == ("while", "break"), "this loop has no jump")
        require(len(jump.values) == len(loop.carries), "a jump gives every carried value")
        require(variables(jump.condition), "a condition is not constant")
        for value, carry in zip(jump.values, loop.carries, strict=True):
            require(self._passed_on(value) == self.types[carry.name], f"{carry.name} changes its type")

    def _branch(self, branch: If) -> None:
        require(variables(branch.condition), "a condition is not constant")
        then, orelse = self.child(), self.child()
        then.block(branch.then)
        orelse.block(branch.orelse)
        self.visible &= then.visible & orelse.visible
        self.owned &= then.owned & orelse.owned
        for merge in branch.merges:
            tile = orelse._passed_on(merge.orelse, like=then._passed_on(merge.then))
            fresh = merge.then in then.owned - self.visible and merge.orelse in orelse.owned - self.visible
            self.owned -= {merge.then, merge.orelse}
            self.define(merge.name, tile, owned=fresh and len(branch.merges) == 1)
