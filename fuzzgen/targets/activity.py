"""Tells the parent what a child is doing, so that a death or a hang is blamed on the right program."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_BYTES = 256


@dataclass(frozen=True)
class Activity:
    name: str = ""
    """A stage of the compiler, if that is known, or what else is running, such as "the emulator"."""
    is_compiler: bool = True
    dies_of_wrong_code: bool = False
    """It runs the compiler's output unchecked, so its death counts against the compiler. Its slowness does not."""


class ActivityBoard:
    """Memory that a parent shares with the child that it forks next. It outlasts the child."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _BYTES)
        self.write(Activity())

    def write(self, activity: Activity) -> None:
        name = activity.name.encode()[: _BYTES - 3]
        self._memory[: 3 + len(name)] = bytes([activity.is_compiler, activity.dies_of_wrong_code, len(name)]) + name

    def read(self) -> Activity:
        is_compiler, dies, length = self._memory[:3]
        return Activity(self._memory[3 : 3 + length].decode(errors="replace"), bool(is_compiler), bool(dies))


_board = ActivityBoard()


def report_to(board: ActivityBoard) -> None:
    global _board
    _board = board


def begin(activity: Activity) -> None:
    _board.write(activity)


@contextmanager
def doing(activity: Activity) -> Iterator[None]:
    previous = _board.read()
    begin(activity)
    try:
        yield
    except MemoryError:
        # It is reported further up, with the activity that met it.
        previous = _board.read()
        raise
    finally:
        begin(previous)
