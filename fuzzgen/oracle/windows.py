"""The windows and signal cells of a case for several ranks. They refuse whatever could be a race.

A step is what one block of a task does between two signals. Sets of steps are integers with one bit for each.
"""

from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Literal, NamedTuple

from fuzzgen.ir.case import Tensor
from fuzzgen.ir.types import require
from fuzzgen.ops.numbers import Bounded
from fuzzgen.oracle.memory import AtomicSum, Contents
from fuzzgen.oracle.regions import Region

Kind = Literal["read", "write", "add"]


class Step(NamedTuple):
    bit: int
    after: int
    """The steps that surely come before it, and itself."""


class Window:
    """One rank's copy."""

    def __init__(self, tensor: Tensor) -> None:
        self._contents = Contents.at_start(tensor).copy()
        self._accesses: list[tuple[int, Kind, Region]] = []
        self._sum: AtomicSum | None = None

    def read(self, region: Region, step: Step) -> Bounded:
        self.touch(region, "read", step)
        return self._contents.read(region, copy=True)

    def write(self, region: Region, tile: Bounded, step: Step, atomic: bool = False) -> None:
        self.touch(region, "add" if atomic else "write", step)
        self._sum = (self._sum or AtomicSum(self._contents)) if atomic else None
        if self._sum:
            tile = self._sum.plus(region, self._contents.read(region, copy=True), tile)
        self._contents.write(region, tile)

    def touch(self, region: Region, kind: Kind, step: Step) -> None:
        for bit, earlier_kind, earlier in self._accesses:
            if not bit & step.after and (kind != earlier_kind or kind == "write"):
                overlaps = region.overlaps(earlier, self._contents.value)
                require(not overlaps, "two cores touch the same element of a window, and nothing orders them")
        self._accesses.append((step.bit, kind, region))


@dataclass
class Cell:
    """It allows two protocols: notifies that follow one another, or adds in any order of which a wait needs all."""

    value: int = 0
    _notifies: list[tuple[int, Step]] = field(default_factory=list)
    """Each with the value that it leaves."""
    _is_in_order: bool = True
    _only_adds: bool = True
    _was_awaited: bool = False
    _is_closed: bool = False

    def notify(self, value: int, adds: bool, step: Step) -> None:
        self._is_in_order &= all(earlier.bit & step.after for _, earlier in self._notifies[-1:])
        self._only_adds &= adds
        commutes = self._only_adds and not self._was_awaited
        require(not self._is_closed and (self._is_in_order or commutes), "a notify could take the place of another")
        new = self.value + value if adds else value
        require(new > self.value, "a signal must count up")
        self.value = new
        self._notifies.append((new, step))

    def heard(self, expected: int, is_exact: bool) -> int:
        """Returns the steps that come before the end of a wait. The cell must have reached `expected`."""
        require(expected > 0, "a wait must need a notify")
        self._was_awaited = True
        if self._is_in_order and not is_exact:
            return next(step.after for value, step in self._notifies if value >= expected)
        require(self.value == expected, "a notify could take the place of another")
        self._is_closed = True
        return reduce(or_, (step.after for _, step in self._notifies))
