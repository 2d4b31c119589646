"""What the verifier is told about ops and targets, as data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fuzzgen.ir.nodes import Apply, LoopKind, Style
from fuzzgen.ir.types import DType, Space, Tile


class Takes(NamedTuple):
    """Which of its optional fields an op's statement has."""

    scalar: bool = False
    shape: bool = False
    offsets: bool = False
    dtype: bool = False


@dataclass(frozen=True, eq=False)
class Form:
    """The type rule that a family of ops shares."""

    name: str
    arity: int
    rule: Callable[[Apply, Sequence[Tile]], Tile]
    """Raises `Invalid`."""
    takes: Takes = Takes()  # noqa: RUF009
    view: bool = False
    """The result may share the first operand's memory."""
    consumes: bool = False
    """The result overwrites the first operand, which nothing may read afterwards."""


@dataclass(frozen=True)
class Row:
    """One row of a target's spelling table: how an op is written, and what it accepts there."""

    text: str
    """An expression, or statements that bind `{out}`. docs/extending.md lists the placeholders."""
    dtypes: frozenset[DType]
    """Of the first operand, or of the result if there is none."""
    ranks: tuple[int, ...] = (1, 2, 3)
    tails: bool = True
    """Takes operands that are only partly valid."""
    runtime: bool = False
    """Its scalar need not be a constant."""
    whole_rows: bool = False
    """A compiler that tiles by itself must not split the last axis."""


@dataclass(frozen=True, eq=False)
class Limits:
    """What one back end of one compiler allows."""

    rows: Mapping[Style, Mapping[str, Row]]
    loops: frozenset[LoopKind]
    row_bytes: int
    """A tile's rows, or its only column, are a multiple of this long."""
    capacity: Mapping[Space, int]
    """Bytes for live tiles. No entry means that the compiler splits values itself."""
    jumps: bool
    float_scalars: bool
    """Scalars can hold a float that is known only at run time."""
    scalar_writes: bool
    floors: bool
    """Its `//` and `%` are defined for a negative left side."""
    tiled_updates: bool
    """A kernel may read and write one tensor a piece at a time."""
    retiles: bool
