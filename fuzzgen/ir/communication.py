"""The statements between ranks. Every rank runs the same case on inputs of its own.

A window is a scratch tensor that the other ranks can reach, and a signal is a window of INT32 cells. A load or a store
reaches another rank's window through its `peer`.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, TypeAlias

from fuzzgen.ir.parts import Destination, Expression, Expressions, Node, Part, Result, Source
from fuzzgen.ir.types import Shape

MOST_RANKS = 16


@dataclass(frozen=True, slots=True)
class RankNumber(Node):
    """Which rank this is, or how many there are. A kernel asks a window, and the orchestration function is told."""

    name: Result
    which: Literal["index", "count"] = "index"
    window: Annotated[str | None, Part.SOURCE] = None


@dataclass(frozen=True, slots=True)
class Notify(Node):
    """Adds to a cell of a peer's signal, or sets it."""

    has_effect: ClassVar[bool] = True
    signal: Destination
    peer: Expression
    offsets: Expressions
    value: Expression = 1
    adds: bool = True


@dataclass(frozen=True, slots=True)
class Wait(Node):
    """Goes on once a cell of the rank's own signal is at least `expected`, or exactly that."""

    has_effect: ClassVar[bool] = True
    signal: Source
    offsets: Expressions
    expected: Expression = 1
    is_exact: bool = False
    is_deferred: bool = False
    """The kernel goes on, and only the end of its task waits."""


TransferKind = Literal["put", "get"]


@dataclass(frozen=True, slots=True)
class Transfer(Node):
    """A put copies to the peer's `target`, and a get copies from the peer's `source`."""

    has_effect: ClassVar[bool] = True
    kind: TransferKind
    source: Source
    target: Destination
    peer: Expression
    shape: Shape
    source_offsets: Expressions
    target_offsets: Expressions
    atomic: bool = False
    chunk: Shape = ()
    """The tile that the data goes through, if that is smaller than the data."""
    pipelined: bool = False


CollectiveKind = Literal[
    "barrier", "allreduce", "broadcast", "reduce_scatter", "allgather", "all_to_all", "all_to_all_v"
]
Reduction = Literal["sum", "max", "min", "prod"]
PUSHING: tuple[CollectiveKind, ...] = ("allgather", "all_to_all", "all_to_all_v")
"""These write their own rows of every rank's target at once, and only then wait. The others work in place."""


@dataclass(frozen=True, slots=True)
class Collective(Node):
    """All the ranks call it together. In the orchestration function it runs on the host, between two dispatches."""

    has_effect: ClassVar[bool] = True
    kind: CollectiveKind
    signal: Annotated[str | None, Part.DESTINATION]
    """Without one, the compiler makes its own."""
    source: Annotated[str | None, Part.SOURCE] = None
    target: Annotated[str | None, Part.DESTINATION] = None
    reduction: Reduction = "sum"
    root: int = 0
    ring: bool = False
    cores: int = 1
    sent_counts: Annotated[str | None, Part.SOURCE] = None
    """Of `all_to_all_v`: how many of the rows for each rank mean something. The others arrive without values."""
    received_counts: Annotated[str | None, Part.DESTINATION] = None
    """It gets that number from each rank, or the number of rows if that is less."""

    def signal_shape(self, ranks: int, on_host: bool) -> Shape:
        """On the host, a signal for one core may also have the shape that it has in a kernel."""
        if self.ring:
            return 2 * (ranks - 1) + on_host, ranks
        return (ranks,) if on_host and self.cores == 1 else (ranks, self.cores)


@dataclass(frozen=True, slots=True)
class NextDispatch(Node):
    """The host starts the rest of the orchestration function on each rank as a dispatch of its own.

    A loop that has such a statement, or a collective, directly in its body is a loop of the host.
    """


HostStatement: TypeAlias = Collective | NextDispatch
Communication: TypeAlias = RankNumber | Notify | Wait | Transfer | HostStatement
