"""The record that defines a feature, and the kinds of generator that it can have."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum
from typing import TYPE_CHECKING, Literal

from fuzzgen.ir.case import Case, Role, Tensor
from fuzzgen.ir.types import DType, Shape, Tile
from fuzzgen.kernel_facts.facts import Facts

if TYPE_CHECKING:
    from fuzzgen.generate.builder.builder import Builder


class Group(str, Enum):
    """A config can switch all features of a group by its name."""

    ADVANCED_OPS = "advanced_ops"
    CONTROL_FLOW = "control_flow"
    VIEWS = "views"
    SHAPES = "shapes"
    TYPES = "types"
    CUBE = "cube"
    ORCHESTRATION = "orchestration"
    TASKS = "tasks"
    RANKS = "ranks"
    SYNTAX = "respellings"
    REWRITES = "rewrites"
    BROKEN_RULES = "broken_rules"
    ROUTING = "routing"
    IDIOMS = "idioms"
    COMPILER_OPTIONS = "compiler_options"


BlockKind = Literal["loop", "branch"]


@dataclass(frozen=True, eq=False)
class OpGenerator:
    """Grows a kernel: from a value, it adds statements and gives a new value of the same type."""

    build: Callable[[Builder, str], str]
    weight: float = 1.0
    fits: Callable[[Tile], bool] = lambda tile: True
    """Whether it can start from a value of this type."""
    opens: BlockKind | None = None
    """For those that a config key gives a probability. They are not drawn by weight."""
    flat: bool = False
    """It only adds ops on the value's own type, so it may be drawn at any depth."""

    @property
    def name(self) -> str:
        return self.build.__name__


@dataclass(frozen=True)
class KernelRequest:
    """What the graph of a case asks of a kernel generator."""

    inputs: tuple[Tensor, ...]
    final: bool
    """The result is an output of the case, not a scratch tensor for later kernels."""
    ops: int

    @property
    def main(self) -> Tensor:
        """Returns the largest input that is no mere row or column."""
        return max(self.inputs, key=lambda tensor: (min(tensor.shape[-2:]) > 1, math.prod(tensor.shape)))

    @property
    def shape(self) -> Shape:
        """That of the main input, widened where another input broadcasts against it."""
        widest = (max(sides) for sides in zip(*(tensor.shape for tensor in self.inputs), strict=False))
        return tuple(side if side > 1 else wide for side, wide in zip(self.main.shape, widest, strict=False))

    def result(self, b: Builder, shape: Shape | None = None, dtype: DType | None = None) -> Tensor:
        """Returns a new tensor to write the result in. Unless told otherwise, it is like the main input."""
        role = Role.OUTPUT if self.final else Role.SCRATCH
        dynamic = self.final and self.main.dynamic and shape is None
        return b.tensors.output(shape or self.shape, dtype or self.main.dtype, role, dynamic)


@dataclass(frozen=True, eq=False)
class KernelGenerator:
    """Grows the orchestration function: it adds kernels and calls that turn some tensors into one more."""

    build: Callable[[Builder, KernelRequest], Tensor]
    weight: float = 1.0
    fits: Callable[[KernelRequest], bool] = lambda request: True

    @property
    def name(self) -> str:
        return self.build.__name__


@dataclass(frozen=True, eq=False)
class CaseEditor:
    """Changes a finished case, such as the way in which its tasks are ordered. The case is then evaluated again."""

    build: Callable[[Builder, Case], Case]
    turn: int = 0
    """Editors run in the order of their turns."""

    @property
    def name(self) -> str:
        return self.build.__name__


Generator = OpGenerator | KernelGenerator | CaseEditor


@dataclass(frozen=True, eq=False)
class Feature:
    """Something that a program can have. A config switches it, a report counts it, and a known bug may name it."""

    name: str
    group: Group
    description: str
    recognise: Callable[[Facts], object]
    """Whether a kernel has it."""
    generators: tuple[Generator, ...] = ()
    """Drawn when the feature is on. Without any, it changes what other generators do: they ask `Builder.maybe`."""
    is_variant: bool = False
    """A syntax variant: it changes how the case is written, not its IR."""
    ops: frozenset[str] = frozenset()
    """The ops that it is about, if only its own generators make them."""
    likes: tuple[Feature, ...] = ()
    """Features without which much of it does not show. They are often drawn with it."""
    is_rare: bool = False
    """It seldom shows unless a case is biased towards it. `benchmarks/coverage.py` tells."""

    @property
    def is_option(self) -> bool:
        """A switch of the compiler: it changes how the case is compiled, not its IR."""
        return self.group is Group.COMPILER_OPTIONS

    @property
    def is_rewrite(self) -> bool:
        """It is drawn for the source of a finished case."""
        return self.group in (Group.REWRITES, Group.BROKEN_RULES)

    def as_rare(self) -> Feature:
        return replace(self, is_rare=True)


def feature_of_ops(
    name: str,
    group: Group,
    description: str,
    ops: Iterable[str],
    generators: tuple[Generator, ...],
    likes: tuple[Feature, ...] = (),
) -> Feature:
    """Returns one that a kernel has if it has any of these ops."""
    own = frozenset(ops)
    return Feature(name, group, description, lambda facts: own & facts.ops, generators, ops=own, likes=likes)
