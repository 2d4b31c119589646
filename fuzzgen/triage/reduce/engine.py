"""Applies passes until none gives a smaller program that is still interesting."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar

T = TypeVar("T")

Pass = Callable[[T], Iterable[Any]]
"""It proposes edits of a program."""


class Shrinker(Protocol[T]):
    """What the engine must know of one kind of program."""

    @property
    def passes(self) -> Sequence[Pass[T]]:
        """These are repeated until none helps."""

    @property
    def last_passes(self) -> Sequence[Pass[T]]:
        """These run once at the end. They tidy the program, so their results need not be smaller."""

    def edited(self, program: T, edit: Any) -> T | None:
        """Returns None if the result is not valid, or was proposed before."""

    def size(self, program: T) -> Any:
        """Each step of a reduction goes down in this order, so a reduction always ends."""


@dataclass(frozen=True)
class Reduced(Generic[T]):
    program: T
    is_minimal: bool
    """No pass can do more. It is false if the time ran out first."""


def reduce(program: T, shrinker: Shrinker[T], is_interesting: Callable[[T], bool], seconds: float) -> Reduced[T]:
    deadline = time.monotonic() + seconds

    def apply(propose: Pass[T], program: T, must_shrink: bool) -> T:
        """After a success it goes on from the same place, since the earlier edits have just failed."""
        position = 0
        while True:
            to_beat = shrinker.size(program)
            for edit in islice(propose(program), position, None):
                if must_shrink and time.monotonic() >= deadline:
                    return program
                candidate = shrinker.edited(program, edit)
                is_smaller = candidate is not None and (not must_shrink or shrinker.size(candidate) < to_beat)
                if candidate is not None and is_smaller and is_interesting(candidate):
                    program = candidate
                    break
                position += 1
            else:
                return program

    before = None
    while before is not program:
        before = program
        for each in shrinker.passes:
            program = apply(each, program, must_shrink=True)
    is_minimal = time.monotonic() < deadline
    for each in shrinker.last_passes:
        program = apply(each, program, must_shrink=False)
    return Reduced(program, is_minimal)
