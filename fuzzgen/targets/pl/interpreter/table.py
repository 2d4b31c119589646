"""The table of ops, and what an op is given besides its operands."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fuzzgen.targets.pl.interpreter.values import Arithmetic, DType, Shape, dtype_of

Op = Callable[..., Any]
"""Takes a `Call`, the operands in order, and one keyword for each attribute that it knows."""
OPS: dict[str, Op] = {}


@dataclass(frozen=True)
class Call:
    arithmetic: Arithmetic
    type: Any
    """The type that the front end gave the result."""
    in_kernel: bool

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
