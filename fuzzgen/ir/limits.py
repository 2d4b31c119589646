"""What the verifier is told about ops and targets: type rules, spelling tables and limits."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from fuzzgen.ir.case import Case, Kernel, Style
from fuzzgen.ir.nodes import Apply, JumpKind, LoopKind, Statement
from fuzzgen.ir.types import DType, Space, Tile, Type

if TYPE_CHECKING:
    from fuzzgen.ir.scope import Scope

Family = Literal[
    "elementwise",
    "rowwise",
    "row_reduce",
    "column_reduce",
    "row_expand",
    "column_expand",
    "alias",
    "slice",
    "assemble",
    "reshape",
    "transpose",
    "concat",
    "stack",
    "fillpad",
    "padded",
    "trim",
    "full",
    "cast",
    "compare",
    "select",
    "gather",
    "scatter",
    "update",
    "search",
    "element",
    "extract",
    "pattern",
    "reinterpret",
    "sequence",
    "sort",
    "lookup",
    "read",
    "write",
    "matmul",
    "matmul_acc",
    "move",
    "cube_view",
    "empty",
]
"""Ops that a compiler treats alike. Known-bugs files use these words."""


class Takes(NamedTuple):
    """Which of its optional fields an op's statement has."""

    scalar: bool = False
    shape: bool = False
    offsets: bool = False
    dtype: bool = False


@dataclass(frozen=True, eq=False)
class Form:
    """The type rule that several ops share."""

    family: Family
    arity: int
    rule: Callable[[Apply, Sequence[Tile]], Tile]
    """Gives the type of the result, or raises `Invalid`."""
    takes: Takes = Takes()  # noqa: RUF009
    view: bool = False
    """The result may share the first operand's memory."""
    consumes: bool = False
    """The result overwrites the first operand, which nothing may read afterwards."""


@dataclass(frozen=True)
class Row:
    """One row of a target's spelling table: how an op is written, and what it accepts there."""

    text: str
    """An expression, or statements that bind `{out}`. docs/guide/own-ops.md lists the placeholders."""
    dtypes: frozenset[DType]
    """Of the first operand, or of the result if there is none."""
    ranks: tuple[int, ...] = (1, 2, 3, 4)
    tails: bool = True
    """It takes operands that are only partly valid."""
    runtime: bool = False
    """Its scalar need not be a constant."""
    whole_rows: bool = False
    """A compiler that tiles by itself must not split the last axis."""


@dataclass(frozen=True, eq=False)
class KernelLimits:
    """What one style of kernel allows."""

    ops: Mapping[str, Row]
    capacity: Mapping[Space, int]
    """Bytes for live tiles. A memory has no entry if the compiler cuts values to fit it."""


StatementRule = Callable[[Statement, "Scope"], None]
KernelRule = Callable[[Kernel, Mapping[str, Type]], None]
CaseRule = Callable[[Case], None]


@dataclass(frozen=True, eq=False)
class Limits:
    """What one back end of one compiler allows."""

    kernels: Mapping[Style, KernelLimits]
    statements: frozenset[type[Statement]]
    loops: frozenset[LoopKind]
    jumps: Mapping[LoopKind, tuple[JumpKind, ...]]
    row_bytes: int
    """A tile's rows, or its only column, are a multiple of this long."""
    fractal: int
    """The cube unit works on squares of this side."""
    float_scalars: bool
    """A scalar can hold a float that is known only at run time."""
    floor_division: bool
    """`//` and `%` are defined for a negative left side."""
    index_dtypes: frozenset[DType] = frozenset({DType.INT32})
    """Of the tensors from which an index can be read."""
    atomic_dtypes: frozenset[DType] = frozenset()
    estimates: Mapping[str, float] = field(default_factory=dict)
    """Ops that its device only estimates, each with the share of its result by which it may be off there."""
    reads_scalars_back: bool = False
    """A kernel may read a scalar from what it has stored."""
    shifts: bool = False
    """An index can be shifted by a constant."""
    yields_any_value: bool = False
    """Loops and branches can yield indices, tensors and tasks, and not only tiles."""
    writable_views: bool = True
    """What is stored in a slice or a reshape of a tensor reaches that tensor."""
    statement_rules: Sequence[StatementRule] = ()
    """The target's own rules. Each raises `Invalid`."""
    kernel_rules: Sequence[KernelRule] = ()
    case_rules: Sequence[CaseRule] = ()

    @cached_property
    def without_rules(self) -> Limits:
        """These limits take every case that has a meaning and a spelling, whether or not the target allows it."""
        kernels = {
            style: KernelLimits({op: replace(row, dtypes=frozenset(DType)) for op, row in each.ops.items()}, {})
            for style, each in self.kernels.items()
        }
        return replace(self, kernels=kernels, statement_rules=(), kernel_rules=(), case_rules=())
