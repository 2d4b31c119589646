"""A whole case: its tensors, its kernels, and the orchestration function that calls them."""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Literal

from fuzzgen.ir.nodes import Axis, Block
from fuzzgen.ir.types import DType, Number, Shape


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
    is_stacked: bool = False
    """The tensor's first axis counts ranks. A contract gives every rank the same values."""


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
    dynamic_axes: tuple[int, ...] = ()
    """The other extents that it is not told."""
    untracked: bool = False
    """Of a scratch tensor: the runtime derives no order between tasks from it."""
    initial_value: int | None = None
    """Of a scratch tensor: what the runtime fills it with."""
    narrowed: bool = False
    """Of a kernel's parameter: it gets a slice that says how many of its columns are valid."""
    is_window: bool = False
    """The other ranks can reach it."""

    def is_dynamic(self, axis: int) -> bool:
        return self.dynamic if axis == 0 else axis in self.dynamic_axes

    @property
    def is_static(self) -> bool:
        return not self.dynamic and not self.dynamic_axes

    def as_parameter(self, role: Role) -> "Tensor":
        return replace(self, role=role, fill=None, untracked=False, initial_value=None)

    def has_type_of(self, other: "Tensor") -> bool:
        told_the_same = (self.dynamic, self.dynamic_axes) == (other.dynamic, other.dynamic_axes)
        is_same_kind = (self.narrowed, self.is_window) == (other.narrowed, other.is_window)
        return told_the_same and is_same_kind and (self.shape, self.dtype) == (other.shape, other.dtype)

    def on_all(self, ranks: int) -> "Tensor":
        """Returns the tensor that the host has, in which each rank's is one item."""
        axes = tuple(axis + 1 for axis in range(len(self.shape)) if self.is_dynamic(axis))
        fill = self.fill and replace(self.fill, is_stacked=True)
        return replace(self, shape=(ranks, *self.shape), fill=fill, dynamic=False, dynamic_axes=axes)


@dataclass(frozen=True, slots=True)
class ScalarParameter:
    name: str
    type: Number


@dataclass(frozen=True, slots=True)
class Argument:
    """A scalar that the orchestration function is called with."""

    name: str
    value: int | float


Style = Literal["function", "scope", "inline", "tensors"]
"""A function on tiles; tensor-level ops written at the call; those ops in an inline function; or in a function."""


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
    windowize: bool = False
    """The compiler may pass it only the windows that it touches."""
    exports: tuple[str, ...] = ()
    """Of a scope: scalars of its body that the orchestration function uses afterwards."""
    split: Axis | None = None
    """The compiler cuts its vector work along this axis, and gives each of the two vector lanes a half."""
    slots: int | None = None
    """How many tiles a queue between the cube and the vector unit holds, if that is not left to the compiler."""
    pair: Literal["same_parameters", "own_parameters"] | None = None
    """It is written as one function for the cube and one for the vector unit, which push and pop their tiles."""


@dataclass(frozen=True, slots=True)
class Rewrite:
    """One edit of a program's source, at one statement."""

    kind: str
    at: str
    """This is the statement's label: mostly the name that it binds."""
    occurrence: int = 0
    """It counts the statements with that label, and wraps round."""
    choice: int = 0
    """This seeds what the rewrite draws."""
    function: str = ""
    """The statement is in the function with this name, or else in any."""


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
    variants: tuple[str, ...] = ()
    """The names of its syntax variants."""
    description: str = ""
    atol: float | None = None
    rtol: float | None = None
    full_checks: bool = False
    """It always gets the full checks, which other cases get only as a sample."""
    options: tuple[str, ...] = ()
    """The names of the compiler's switches that are on."""
    rewrites: tuple[Rewrite, ...] = ()
    """They apply in this order, after the syntax variants."""
    ranks: int = 1
    """So many devices run it, each on inputs of its own."""
    dynamic_ranks: bool = False
    """The compiler is not told how many."""

    @property
    def parameters(self) -> tuple[Tensor, ...]:
        """Returns the orchestration function's tensors. Its scalar arguments follow them."""
        return tuple(tensor for tensor in self.tensors if tensor.role is not Role.SCRATCH)

    @property
    def given_tensors(self) -> tuple[Tensor, ...]:
        """Returns the tensors that the program is called with. With several ranks, they have one more axis."""
        return self.parameters if self.ranks == 1 else tuple(each.on_all(self.ranks) for each in self.parameters)

    @property
    def results(self) -> tuple[Tensor, ...]:
        return tuple(tensor for tensor in self.tensors if tensor.role.is_result)

    @property
    def bodies(self) -> tuple[Block, ...]:
        """Returns those of the kernels, and last of the orchestration function."""
        return (*(kernel.body for kernel in self.kernels), self.main)

    @property
    def yields_explicitly(self) -> bool:
        return "explicit_yield" in self.variants or "nested_yields" in self.variants

    def kernel(self, name: str) -> Kernel:
        return next(kernel for kernel in self.kernels if kernel.name == name)
