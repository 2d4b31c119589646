"""Statements, kernels and cases: structured SSA in which every name is defined once."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Literal, TypeAlias

from fuzzgen.ir.index import Condition, Index, Scalar
from fuzzgen.ir.types import DType, Number, Shape, Space


@dataclass(frozen=True, slots=True)
class Load:
    name: str
    tensor: str
    offsets: tuple[Index, ...]
    shape: Shape
    valid: tuple[Index, ...] | None = None
    space: Space = Space.VECTOR


@dataclass(frozen=True, slots=True)
class Store:
    """Writes the valid part of `value`."""

    value: str
    tensor: str
    offsets: tuple[Index, ...]


@dataclass(frozen=True, slots=True)
class Apply:
    """An op of `fuzzgen.ops`. Its form says which of the optional fields it takes."""

    name: str
    op: str
    args: tuple[str, ...] = ()
    scalar: Scalar | None = None
    shape: Shape = ()
    offsets: tuple[Index, ...] = ()
    dtype: DType | None = None


@dataclass(frozen=True, slots=True)
class Read:
    """One element of a tensor, as a scalar."""

    name: str
    tensor: str
    offsets: tuple[Index, ...]


@dataclass(frozen=True, slots=True)
class Write:
    scalar: Index
    tensor: str
    offsets: tuple[Index, ...]


@dataclass(frozen=True, slots=True)
class Rows:
    """The first extent of a dynamic tensor."""

    name: str
    tensor: str


@dataclass(frozen=True, slots=True)
class Retile:
    """How a compiler that tiles by itself should split what follows. It changes no value."""

    rows: int
    columns: int


@dataclass(frozen=True, slots=True)
class Carry:
    """`name` starts as `init` and becomes `next` after each trip; `result` is its value after the loop."""

    name: str
    init: str
    next: str
    result: str


LoopKind = Literal["range", "while", "unroll", "pipeline", "parallel"]


@dataclass(frozen=True, slots=True)
class Loop:
    index: str
    start: Index
    stop: Index
    step: int
    body: Block
    carries: tuple[Carry, ...] = ()
    kind: LoopKind = "range"


@dataclass(frozen=True, slots=True)
class Jump:
    """If the condition holds, ends the trip or the loop with `values` as the carried values."""

    kind: Literal["break", "continue"]
    condition: Condition
    values: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Merge:
    name: str
    then: str
    orelse: str


@dataclass(frozen=True, slots=True)
class If:
    condition: Condition
    then: Block
    orelse: Block = ()
    merges: tuple[Merge, ...] = ()


@dataclass(frozen=True, slots=True)
class Call:
    kernel: str
    tensors: tuple[str, ...]
    scalars: tuple[Scalar, ...] = ()


Statement: TypeAlias = Load | Store | Apply | Read | Write | Rows | Retile | Loop | Jump | If | Call
Block: TypeAlias = tuple[Statement, ...]


class Role(str, Enum):
    INPUT = "input"
    OUTPUT = "output"
    INOUT = "inout"
    """Starts with data. What is not written must stay as it was."""
    SCRATCH = "scratch"

    @property
    def is_result(self) -> bool:
        return self in (Role.OUTPUT, Role.INOUT)


@dataclass(frozen=True, slots=True)
class Fill:
    """How a tensor's first values are drawn: an init type or a contract, with its arguments."""

    kind: str
    seed: int = 0
    args: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Tensor:
    """A tensor of the case, or a kernel's parameter."""

    name: str
    shape: Shape
    dtype: DType
    role: Role
    fill: Fill | None = None
    dynamic: bool = False
    """The compiler is not told the first extent."""


@dataclass(frozen=True, slots=True)
class ScalarParameter:
    name: str
    type: Number


@dataclass(frozen=True, slots=True)
class Argument:
    """A scalar that the entry is called with."""

    name: str
    value: int | float


Style = Literal["function", "scope", "inline"]
"""A function on tiles; tensor-level ops written at the call; or those ops in an inline function."""


@dataclass(frozen=True, slots=True)
class Kernel:
    name: str
    tensors: tuple[Tensor, ...]
    body: Block
    returns: tuple[str, ...]
    """The tensors that it writes, in any order."""
    scalars: tuple[ScalarParameter, ...] = ()
    style: Style = "function"
    pattern: str = ""
    """The routing pattern that it was built from, if any."""


@dataclass(frozen=True, slots=True)
class Case:
    label: str
    target: str
    tensors: tuple[Tensor, ...]
    kernels: tuple[Kernel, ...]
    main: Block
    arguments: tuple[Argument, ...] = ()
    backend: str = ""
    planner: str = ""
    respellings: tuple[str, ...] = ()
    description: str = ""
    atol: float | None = None
    rtol: float | None = None
    thorough: bool = False
    """It always gets the dear checks, which other cases get only as a sample."""

    @property
    def parameters(self) -> tuple[Tensor, ...]:
        """The entry's tensors. Its scalar arguments follow them."""
        return tuple(tensor for tensor in self.tensors if tensor.role is not Role.SCRATCH)

    @property
    def results(self) -> tuple[Tensor, ...]:
        return tuple(tensor for tensor in self.tensors if tensor.role.is_result)

    def kernel(self, name: str) -> Kernel:
        return next(kernel for kernel in self.kernels if kernel.name == name)
