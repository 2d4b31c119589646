"""Lets the cores of one launch take turns, where they wait for each other."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from greenlet import getcurrent, greenlet

from fuzzgen.targets.pl.interpreter.values import InvalidProgram

Condition = Callable[[], object]


class Team:
    def __init__(self) -> None:
        self.queues = defaultdict[object, deque[Any]](deque)
        """The tiles and the events that are on their way from one core to another."""
        self.barriers_passed = 0
        self._main = getcurrent()
        self._waiting: dict[greenlet, Condition | None] = {}
        """A core with no condition is at a barrier."""

    def start(self, run: Callable[[], object]) -> None:
        self._waiting[greenlet(run, self._main)] = lambda: True

    def wait_until(self, condition: Condition) -> None:
        while not condition():
            self._main.switch(condition)

    def wait_for_all(self) -> None:
        """Goes on when no other core can, so each has come as far as its own barrier."""
        self._main.switch(None)

    def run(self) -> None:
        while self._waiting:
            for core in self._ready():
                self._waiting[core] = core.switch()
                if core.dead:
                    del self._waiting[core]

    def _ready(self) -> list[greenlet]:
        if ready := [core for core, condition in self._waiting.items() if condition and condition()]:
            return ready
        if at_barrier := [core for core, condition in self._waiting.items() if condition is None]:
            self.barriers_passed += 1
            return at_barrier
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
