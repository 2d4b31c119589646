"""The names that a statement can see, and their types."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from fuzzgen.ir.case import Kernel, Role, Style, Tensor
from fuzzgen.ir.index import SHIFTS, Arith, Condition, Scalar, subexpressions, variables
from fuzzgen.ir.limits import Form, Limits, Row
from fuzzgen.ir.shapes import check_shape
from fuzzgen.ir.types import DType, Invalid, Number, Space, Tasks, TensorValue, Tile, Type, require

_NAME = re.compile(r"[a-z]{1,8}[0-9]{1,6}")


def check_name(name: str) -> None:
    """Names are written into code. Letters and then digits cannot be a keyword, a builtin or a module."""
    require(_NAME.fullmatch(name), f"{name!r:.40} is not a name of letters followed by digits")


def _as_tensor(name: str, value: TensorValue) -> Tensor:
    if not value.writable:
        return Tensor(name, value.shape, value.dtype, Role.INPUT, narrowed=value.narrowed)
    return Tensor(name, value.shape, value.dtype, Role.INOUT if value.has_data else Role.SCRATCH)


@dataclass
class Scope:
    forms: Mapping[str, Form]
    limits: Limits
    tensors: Mapping[str, Tensor]
    kernels: Mapping[str, Kernel]
    types: dict[str, Type]
    """Of every value that the case has defined so far."""
    style: Style | None = None
    """That of the kernel. None in the orchestration function."""
    manual: bool = False
    """Inside a manual scope of the runtime."""
    visible: set[str] = field(default_factory=set)
    owned: set[str] = field(default_factory=set)
    """Tiles that an op may overwrite: made in this iteration, and sharing memory with nothing."""
    ranks: int = 1
    rank_counts: set[str] = field(default_factory=set)
    """The names for the number of ranks."""

    @property
    def in_entry(self) -> bool:
        return self.style is None

    @property
    def ops(self) -> Mapping[str, Row]:
        return {} if self.style is None else self.limits.kernels[self.style].ops

    def copy(self) -> "Scope":
        return replace(self, visible=set(self.visible), owned=set(self.owned))

    def for_kernel(self, style: Style, tensors: Mapping[str, Tensor]) -> "Scope":
        require(style in self.limits.kernels, f"this target has no {style} kernels")
        return replace(self, style=style, tensors=tensors, visible=set(), owned=set())

    def define(self, name: str, type_: Type, owned: bool = False) -> None:
        if isinstance(type_, Tile):
            self._check_tile(type_)
        elif type_ is Number.FLOAT:
            require(self.limits.float_scalars, "this target has no float scalars")
        self.types[name] = type_
        self.visible.add(name)
        if owned:
            self.owned.add(name)

    def consume(self, name: str) -> None:
        """It is for a tile that is overwritten."""
        require(name in self.owned, f"{name} is overwritten but may share its memory")
        self.owned.remove(name)
        self.visible.remove(name)

    def tile(self, name: str) -> Tile:
        found = self.types[name] if name in self.visible else None
        if not isinstance(found, Tile):
            raise Invalid(f"{name!r:.40} is not a tile in scope")
        return found

    def tensor(self, name: str) -> Tensor:
        if name in self.visible and isinstance(value := self.types[name], TensorValue):
            return _as_tensor(name, value)
        if name not in self.tensors:
            raise Invalid(f"{name!r:.40} is not a tensor in scope")
        return self.tensors[name]

    def visible_tensors(self) -> dict[str, Tensor]:
        """Returns the views and other names for tensors. The case's own tensors are always visible."""
        values = ((name, self.types[name]) for name in sorted(self.visible))
        return {name: _as_tensor(name, value) for name, value in values if isinstance(value, TensorValue)}

    def tensor_value(self, name: str) -> TensorValue:
        tensor = self.tensor(name)
        has_data = tensor.role in (Role.INPUT, Role.INOUT) or tensor.initial_value is not None
        return TensorValue(tensor.shape, tensor.dtype, tensor.role is not Role.INPUT, has_data, tensor.narrowed)

    def tasks(self, name: str) -> Tasks:
        found = self.types[name] if name in self.visible else None
        if not isinstance(found, Tasks):
            raise Invalid(f"{name!r:.40} is not a task in scope")
        return found

    def writable(self, name: str) -> Tensor:
        tensor = self.tensor(name)
        require(tensor.role is not Role.INPUT, f"{name} is an input and cannot be written")
        return tensor

    def window(self, name: str) -> Tensor:
        tensor = self.tensor(name)
        require(tensor.is_window, f"{name} is not a window")
        return tensor

    def number(self, expression: Scalar | Condition) -> Number:
        if isinstance(expression, int):
            return Number.INDEX
        if isinstance(expression, float):
            return Number.FLOAT
        for name in variables(expression):
            require(name in self.visible, f"{name!r:.40} is not in scope")
            if name == expression and self.types[name] is Number.FLOAT:
                return Number.FLOAT
            require(self.types[name] is Number.INDEX, f"{name} is not an index")
        for part in subexpressions(expression):
            if isinstance(part, Arith) and part.op in ("//", "%"):
                self._check_division(part)
            elif isinstance(part, Arith) and part.op in ("<<", ">>"):
                require(self.limits.shifts and part.right in SHIFTS, "this target has no such shift")
            elif isinstance(part, Condition):
                sides = {isinstance(side, Condition) for side in (part.left, part.right)}
                require(sides == {part.is_compound}, "`and` and `or` join conditions, and relations join indices")
        return Number.INDEX

    def check_integers(self, *expressions: Scalar | Condition) -> None:
        for expression in expressions:
            require(self.number(expression) is Number.INDEX, "offsets, bounds and conditions must be integers")

    def _check_division(self, division: Arith) -> None:
        is_positive = (isinstance(division.right, int) and division.right > 0) or division.right in self.rank_counts
        require(is_positive, "a divisor must be a positive constant, or the number of ranks")
        if not self.limits.floor_division:
            subtracts = any(isinstance(each, Arith) and each.op == "-" for each in subexpressions(division.left))
            require(not subtracts, "this target does not say how a negative index divides")

    def _check_tile(self, tile: Tile) -> None:
        check_shape(tile.shape)
        if tile.space is Space.GLOBAL:
            return
        if tile.dtype is DType.SCALE:
            require(tile.space is Space.MATRIX, "scales are loaded for the cube")
        elif tile.space is not Space.VECTOR:
            rows, columns = (1, *tile.shape)[-2:]
            is_one_row = rows == 1 and tile.space is Space.MATRIX
            whole = (is_one_row or rows % self.limits.fractal == 0) and columns % self.limits.fractal == 0
            require(
                whole and columns * tile.dtype.size % self.limits.row_bytes == 0,
                "a cube tile is made of whole fractals",
            )
        elif tile.dtype is not DType.MASK:
            # In a single column, it is the rows that lie next to each other.
            length = math.prod(tile.shape) if tile.shape[-1] == 1 else tile.shape[-1]
            require(length * tile.dtype.size % self.limits.row_bytes == 0, "a tile's rows are not aligned")
