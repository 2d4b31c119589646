"""The part of the builder's state that is restored when a generator's attempt is undone.

The builder's tables of types, kernels and tensors are not here: a name that is used again replaces its entry.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

from fuzzgen.ir.index import Index
from fuzzgen.ir.nodes import Loop, Statement
from fuzzgen.ir.scope import Scope
from fuzzgen.oracle.frames import Frame
from fuzzgen.oracle.memory import Memory


@dataclass(frozen=True)
class Sample:
    """One iteration of the enclosing loops: its values, and the memory that it sees."""

    frame: Frame
    """In a kernel it only grows. In the orchestration function, each statement gives the sample a new one."""
    memory: Memory
    """No statement changes it: a call gives the sample a new one."""

    def with_values(self, values: Frame) -> "Sample":
        return Sample(self.frame | values, self.memory)


@dataclass(frozen=True)
class Context:
    """What generators need to know about the blocks around the open one."""

    indices: tuple[str, ...] = ()
    """Of the enclosing loops."""
    iteration: Index = 0
    """Counts the iterations of all enclosing loops from 0."""
    iterations: int = 1
    depth: int = 0
    """How many of the enclosing blocks are branches, or loops that carry values."""
    skippable: bool = False
    """Some iteration may not run the block."""
    may_output: bool = True
    """Op generators may give the kernel more outputs."""
    in_lane: bool = False
    """The block runs once on each vector lane, and each lane must load tiles of its own."""


@dataclass
class OpenBlock:
    """A block that statements are being added to."""

    scope: Scope
    samples: list[Sample]
    context: Context = field(default_factory=Context)
    loop: Loop | None = None
    """The loop whose body it is, so far without statements."""
    statements: list[Statement] = field(default_factory=list)
    pool: list[str] = field(default_factory=list)
    """The tiles and scalars that generators may draw."""
    unread: list[str] = field(default_factory=list)
    """The tiles that nothing reads yet."""

    def copy(self) -> "OpenBlock":
        statements, pool, unread = list(self.statements), list(self.pool), list(self.unread)
        return OpenBlock(self.scope.copy(), self.samples, self.context, self.loop, statements, pool, unread)


@dataclass
class State:
    block: OpenBlock
    enclosing: list[OpenBlock] = field(default_factory=list)
    """The open blocks around it, the orchestration function first."""
    names: Counter[str] = field(default_factory=Counter)
    """How many names of each prefix are taken."""
    runs: Counter[str] = field(default_factory=Counter)
    """How often each generator has a part in the case, the running ones included."""
    ops: int = 0
    nesting: int = 0
    """How many op generators are running, one inside the other."""
    looseness: float = 0.0
    """That of the coarsest format so far, whose errors later values inherit."""

    def copy(self) -> "State":
        enclosing = [block.copy() for block in self.enclosing]
        return replace(
            self, block=self.block.copy(), enclosing=enclosing, names=self.names.copy(), runs=self.runs.copy()
        )
