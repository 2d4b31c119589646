"""One exchange between ranks under construction: what each rank sends, how the ranks meet, and what each receives."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.ir.case import Case, Role, Tensor
from fuzzgen.ir.communication import Collective, Notify, RankNumber, Wait
from fuzzgen.ir.index import Condition, Index, arith
from fuzzgen.ir.nodes import Block, If, Load, Loop, Statement, Store
from fuzzgen.ir.types import DType, Shape


@dataclass
class Exchange:
    """Its statements are in two halves. No value goes from one to the other, so they can be two kernels."""

    b: Builder
    case: Case
    shape: Shape
    dtype: DType
    give: Callable[["Exchange", Shape], str]
    """Adds what it takes to have a tile of the data in that shape."""
    round: Index | None = 0
    """It counts how often the exchange has run before. None means that this is not known."""
    on_host: bool = False
    """Its collective runs on the host, between the halves."""
    by_hand: bool = False
    """It meets through notifies and waits."""
    origin: tuple[str, tuple[Index, ...]] | None = None
    """The tensor that has the data, and its offsets there."""
    own_waiter: bool = False
    """Its waits are a task of their own."""
    blocks: int | None = None
    """So many run the first half."""
    waiter: list[Statement] = field(default_factory=list)
    halves: list[list[Statement]] = field(default_factory=lambda: [[]])
    between: Collective | None = None
    tensors: list[Tensor] = field(default_factory=list)

    def add(self, *statements: Statement) -> None:
        self.halves[-1] += statements

    def window(self, shape: Shape, is_zeroed: bool = False) -> str:
        tensor = Tensor(self.b.name("t"), shape, self.dtype, Role.SCRATCH, is_window=True)
        self.tensors.append(replace(tensor, initial_value=0) if is_zeroed else tensor)
        return tensor.name

    def signal(self, shape: Shape, may_be_dynamic: bool = True) -> str:
        """Returns a new window of INT32 that starts as zeros. It serves for counts too."""
        name, dynamic = self.window(shape, is_zeroed=True), may_be_dynamic and self.case.dynamic_ranks
        self.tensors[-1] = replace(self.tensors[-1], dtype=DType.INT32, dynamic=dynamic)
        return name

    @property
    def needs_two_kernels(self) -> bool:
        """A kernel cannot read a plain tensor that it has written, and one on several blocks cannot wait."""
        return bool(self.blocks) or not all(each.is_window for each in self.tensors)

    def published(self, shape: Shape, is_window: bool = True) -> str:
        """Returns a new tensor that holds the rank's data."""
        window = self.window(shape)
        self.tensors[-1] = replace(self.tensors[-1], is_window=is_window)
        self.add(Store(self.give(self, shape), window, (0, 0)))
        return window

    def load(self, window: str, shape: Shape, peer: Index | None = None, row: Index = 0) -> str:
        self.add(load := Load(self.b.name("v"), window, (row, 0), shape, peer=peer))
        return load.name

    def rank(self, which: Literal["index", "count"] = "index") -> str:
        for statement in self.halves[-1]:
            if isinstance(statement, RankNumber) and statement.which == which:
                return statement.name
        self.add(number := RankNumber(self.b.name("n"), which, self.tensors[-1].name))
        return number.name

    def neighbour(self, distance: int) -> Index:
        """The left side of `%` is never negative."""
        rank, count = self.rank(), self.rank("count")
        ahead = distance if distance > 0 else arith("-", count, -distance)
        return arith("%", arith("+", rank, ahead), count)

    def any_rank(self) -> Index:
        """Several ranks may get the same one, and a rank may get itself."""
        rank, last, size = self.rank(), arith("-", self.rank("count"), 1), self.b.rng.randint(2, 3)
        choices: tuple[Index, ...] = (
            self.b.rng.randrange(self.case.ranks),
            arith("-", last, rank),
            arith("*", arith("//", rank, size), size),
            arith("%", rank, size),
            arith("min", arith("+", rank, 1), last),
            arith("-", arith("max", rank, 1), 1),
            arith("<<", arith(">>", rank, 1), 1),
        )
        return self.b.rng.choice(choices)

    def source(self) -> Index:
        """Ends the first half, and returns a rank whose data may then be read."""
        if self.b.chance(0.6):
            self.meet()
            return self.any_rank()
        self.meet(distance := self.distance())
        return self.neighbour(-distance)

    def distance(self) -> int:
        return self.b.rng.randrange(1, self.case.ranks)

    def for_each_rank(self, body: Callable[[str], Statement], but_itself: bool = False) -> None:
        peer = self.b.name("i")
        block: Block = (body(peer),)
        if but_itself:
            block = (If(Condition("!=", peer, self.rank()), block),)
        is_constant = not self.case.dynamic_ranks and self.b.chance(0.5)
        self.add(Loop(peer, 0, self.case.ranks if is_constant else self.rank("count"), 1, block))

    def collective(self, node: Collective) -> None:
        """Gives it a signal, and ends the first half."""
        can_make_its_own = self.on_host and self.round == 0 and node.kind == "allreduce" and not node.ring
        if not (can_make_its_own and self.b.chance(0.7)):
            has_counts = node.kind == "all_to_all_v"
            as_on_host = self.on_host and not has_counts and (node.ring or self.b.chance(0.7))
            shape = node.signal_shape(self.case.ranks, as_on_host)
            node = replace(node, signal=self.signal(shape, may_be_dynamic=not (node.ring or has_counts)))
        if self.on_host:
            self.between = node
            if node.kind == "barrier":
                # Some dispatch must get its signal, so the ranks ask that one for their numbers.
                asking = (
                    replace(each, window=node.signal) if isinstance(each, RankNumber) else each
                    for each in self.halves[0]
                )
                self.halves[0] = list(asking)
            self.halves.append([])
        elif self.needs_two_kernels or (node.kind == "barrier" and self.b.chance(0.5)):
            self.halves.append([node])
        else:
            self.add(node)
            self.halves.append([])

    def meet(self, distance: int | None = None) -> None:
        """Ends the first half. The second waits for all ranks, or at least for the one that is `distance` behind."""
        if not self.by_hand or self.on_host or self.round is None:
            self.collective(Collective("barrier", None))
        elif distance is None and self.round == 0 and self.b.chance(0.5):
            self._count_arrivals()
        else:
            self._signal_each(distance, arith("+", self.round, 1))

    def _count_arrivals(self) -> None:
        signal = self.signal((1, 1), may_be_dynamic=False)
        self.for_each_rank(lambda peer: Notify(signal, peer, (0, 0)))
        self.halves.append([])
        self.add(self.waiting(signal, 0, self.rank("count")))
        self.end_waits()

    def waiting(self, signal: str, cell: Index, expected: Index) -> Wait:
        is_deferred = self.own_waiter and self.b.chance(0.5)
        is_exact = not is_deferred and self.round == 0 and self.b.chance(0.3)
        return Wait(signal, (cell, 0), expected, is_exact, is_deferred)

    def end_waits(self) -> None:
        if self.own_waiter:
            self.waiter, self.halves[-1] = self.halves[-1], []

    def _signal_each(self, distance: int | None, rounds: Index) -> None:
        """Each sender has a cell of its own, which says how many rounds it has sent."""
        signal, adds, rank = self.signal((self.case.ranks, 1)), self.b.chance(0.5), self.rank()

        def notify(peer: Index) -> Notify:
            return Notify(signal, peer, (rank, 0), 1 if adds else rounds, adds)

        def wait(sender: Index) -> Wait:
            return self.waiting(signal, sender, rounds)

        if distance is None:
            self.for_each_rank(notify, but_itself=True)
            self.halves.append([])
            self.for_each_rank(wait, but_itself=True)
        else:
            self.add(notify(self.neighbour(distance)))
            self.halves.append([])
            self.add(wait(self.neighbour(-distance)))
        self.end_waits()

    def close(self) -> None:
        """No rank may start another round while one still reads this round's data.

        A reduction sees to that itself.
        """
        last = self.between or self.halves[0][-1]
        is_in_place = isinstance(last, Collective) and last.kind in ("allreduce", "reduce_scatter")
        if self.round != 0 and not is_in_place:
            self.add(Collective("barrier", self.signal((self.case.ranks, 1))))
