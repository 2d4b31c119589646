"""The table of ops, and what an op is given besides its operands."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from fuzzgen.targets.pl.interpreter.team import Core
from fuzzgen.targets.pl.interpreter.values import Arithmetic, Array, DType, Shape, Value, dtype_of

Op = Callable[..., Any]
"""Takes a `Call`, the operands in order, and one keyword for each attribute that it knows."""
OPS: dict[str, Op] = {}


class Access(Enum):
    READ = "reads"
    WRITE = "writes"
    ADD = "adds to"
    REPEAT = "repeats"
    """It is a write of the values that are already there."""


Observer = Callable[[Access, Array, Any], None]
"""Is told of each access to global memory, with the tensor and the NumPy index."""


@dataclass(frozen=True)
class Call:
    arithmetic: Arithmetic
    type: Any
    """The type that the front end gave the result."""
    in_kernel: bool
    core: Core = field(default_factory=Core)
    observer: Observer | None = None

    def load(self, source: Value, where: Any) -> Array:
        if self.observer and source.in_memory:
            self.observer(Access.READ, source.data, where)
        return source.data[where]  # type: ignore[no-any-return]

    def store(self, target: Value, where: Any, data: Array, adds: bool = False) -> None:
        if self.observer and target.in_memory:
            repeats = target.data[where].tobytes() == data.tobytes()
            self.observer(Access.ADD if adds else Access.REPEAT if repeats else Access.WRITE, target.data, where)
        target.data[where] = data

    @property
    def dtype(self) -> DType:
        return dtype_of(self.type.dtype)

    @property
    def shape(self) -> Shape:
        """Only for a result whose shape is static."""
        return tuple(extent.value for extent in self.type.shape)


def op(names: str) -> Callable[[Op], Op]:
    """A name without `tile.` or `tensor.` stands for both."""

    def define(function: Op) -> Op:
        for name in names.split():
            OPS.update(dict.fromkeys([name] if "." in name else [f"tile.{name}", f"tensor.{name}"], function))
        return function

    return define
