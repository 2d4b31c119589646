"""Lets the cores of one launch take turns, where they wait for each other."""

from collections import defaultdict, deque
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from fuzzgen.oracle.turns import Condition, Turns, wait_until
from fuzzgen.targets.pl.interpreter.values import InvalidProgram


class Team(Turns):
    def __init__(self) -> None:
        super().__init__()
        self.queues = defaultdict[object, deque[Any]](deque)
        """The tiles and the events that are on their way from one core to another."""
        self.barriers_passed = 0
        self._waiting_for_cores = 0
        self._is_at_barrier = False

    def wait_until(self, condition: Condition) -> None:
        """It is for what another core of the team brings about."""
        self._waiting_for_cores += 1
        wait_until(condition)
        self._waiting_for_cores -= 1

    def wait_for_all(self) -> None:
        """Goes on when no other core can, so each has come as far as its own barrier."""
        self._is_at_barrier, passed = True, self.barriers_passed
        self.wait_until(lambda: self.barriers_passed > passed)

    def finish(self) -> None:
        with closing(self):
            while not self.run():
                if self._waiting_for_cores < len(self.waiting):
                    # The others wait for other ranks.
                    wait_until(self.ready)
                elif self._is_at_barrier:
                    self._is_at_barrier, self.barriers_passed = False, self.barriers_passed + 1
                else:
                    raise InvalidProgram("a core waits for a tile or an event that no other core sends")


@dataclass(frozen=True)
class Core:
    """Where a statement runs."""

    task: int = 0
    """Tasks are counted from 1. The orchestration function is 0."""
    block: int = 0
    blocks: int = 1
    lane: int | None = None
    """It is set in a `split_aiv` region. Elsewhere the source says what both vector cores do together."""
    split: str = "NONE"
    """The mode of that region."""
    unit: str = ""
    """It is AIC or AIV in a function that a group runs beside another."""
    team: Team | None = None
