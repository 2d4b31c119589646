"""The case under construction: its tensors, their contents, and a way to take back what did not work out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING, Any

from fuzzgen.contracts import Contract
from fuzzgen.generate.policy import Policy
from fuzzgen.ir.nodes import Argument, Fill, Kernel, Role, Statement, Tensor
from fuzzgen.ir.rules import Limits
from fuzzgen.ir.scope import check_shape
from fuzzgen.ir.types import DType, Number, Shape, Type
from fuzzgen.oracle.inputs import contract_fill
from fuzzgen.oracle.machine import Machine, Memory

if TYPE_CHECKING:
    from fuzzgen.generate.builder import Builder


@dataclass(frozen=True)
class Move:
    """A way to grow a kernel: from a value, it adds statements and gives a new value of the same type."""

    build: Callable[["Builder", str], str]
    features: tuple[str, ...] = ()
    """It is drawn when any of these is on. With none, it always is."""
    weight: float = 1.0
    chance: str | None = None
    """The config key that says how often a block has one, for moves that open a block of their own."""

    @property
    def is_flat(self) -> bool:
        """It adds ops on the value's own type, and no more."""
        return self.features in ((), ("functions",))


@dataclass
class Draft:
    rng: Random
    policy: Policy
    limits: Limits
    moves: Sequence[Move]
    types: dict[str, Type] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    memory: dict[str, Memory] = field(default_factory=dict)
    kernels: dict[str, Kernel] = field(default_factory=dict)
    arguments: dict[str, Argument] = field(default_factory=dict)
    main: list[Statement] = field(default_factory=list)
    counts: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))
    """Of names by prefix, of ops, and of the moves and stages made."""
    refusals: Counter[str] = field(default_factory=Counter)
    """How often each move did not work out. Unlike the counts, this is never taken back."""
    nesting: int = 0
    looseness: float = 0.0
    """That of the coarsest format used so far, whose errors later values inherit."""

    def has(self, *features: str) -> bool:
        return not self.policy.on.isdisjoint(features)

    def maybe(self, feature: str, chance: float = 0.5) -> bool:
        return feature in self.policy.on and self.rng.random() < chance

    def forgo(self, features: Iterable[str]) -> None:
        """For the rest of the case."""
        self.policy = self.policy.without(features)
        self.moves = [move for move in self.moves if not move.features or self.has(*move.features)]

    def name(self, prefix: str) -> str:
        self.counts[prefix] += 1
        return f"{prefix}{self.counts[prefix] - 1}"

    def seed(self) -> int:
        return self.rng.getrandbits(31)

    def add_tensor(self, tensor: Tensor) -> Tensor:
        check_shape(tensor.shape)
        self.memory[tensor.name] = Memory.of(tensor)
        self.tensors[tensor.name] = tensor
        return tensor

    def input(self, shape: Shape, dtype: DType, fill: Fill | None = None, dynamic: bool = False) -> Tensor:
        fill = fill or self._fill(dtype)
        return self.add_tensor(Tensor(self.name("x"), shape, dtype, Role.INPUT, fill, dynamic))

    def indices(self, shape: Shape, contract: Contract, seed: int | None = None) -> Tensor:
        fill = contract_fill(contract, self.seed() if seed is None else seed)
        return self.input(shape, DType.INT32, fill)

    def output(self, shape: Shape, dtype: DType, role: Role = Role.OUTPUT, dynamic: bool = False) -> Tensor:
        fill = self._fill(dtype) if role is Role.INOUT else None
        name = self.name("t" if role is Role.SCRATCH else "out")
        return self.add_tensor(Tensor(name, shape, dtype, role, fill, dynamic and role is not Role.SCRATCH))

    def argument(self, value: int | float) -> str:
        name = self.name("s")
        self.arguments[name] = Argument(name, value)
        self.types[name] = Number.INDEX if isinstance(value, int) else Number.FLOAT
        return name

    def _fill(self, dtype: DType) -> Fill:
        init = self.policy.entry.tensor_init_type
        if init == "constant":
            return Fill("halves", args=(4 + self.counts["x"],))
        if self.policy.constant_inputs:
            return Fill("halves", args=(2 if init == "ones" else 0,))
        if self.policy.exact or dtype is DType.INT32:
            return Fill("integers", self.seed(), (0 if init == "range" else -8, 9))
        return Fill("range" if init == "range" else "normal", self.seed())

    def run(self, statement: Statement, frame: dict[str, Any]) -> None:
        """Evaluates a statement of the entry."""
        frame.update({name: argument.value for name, argument in self.arguments.items()})
        Machine(self.types, self.memory, self.kernels).step(statement, frame)

    def reset(self, tensor: Tensor) -> None:
        self.memory[tensor.name] = Memory.of(tensor)

    def checkpoint(self) -> Callable[[], None]:
        """A function that takes back all that is added from now on, and frees its names."""
        growing: list[dict[str, Any]] = [self.types, self.tensors, self.memory, self.kernels, self.arguments]
        sizes = list(map(len, growing))
        counts, looseness, statements = self.counts.copy(), self.looseness, len(self.main)

        def undo() -> None:
            for table, size in zip(growing, sizes, strict=True):
                while len(table) > size:
                    table.popitem()
            self.counts, self.looseness = counts, looseness
            del self.main[statements:]

        return undo
