"""What the emulator raises, and the place in the emitted text that each error points at."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from fuzzgen.emulator.words import Words

SIZE_LIMIT = 16 << 20
OWN_WORDS = Words()
_LINES_BEFORE = 2
_EXCERPT_WIDTH = 600
_SOURCE_LOCATION = re.compile(r' loc\("([^"]*)":(\d+):\d+\)')


class Source(NamedTuple):
    """An emitted file. Its name is relative to the output folder."""

    name: str
    lines: Sequence[str]
    words: Words = OWN_WORDS

    @classmethod
    def read(cls, folder: Path, name: str, words: Words = OWN_WORDS) -> "Source":
        whole_file = Place(cls(name, ()), 0)
        try:
            with (folder / name).open("rb") as file:
                data = file.read(SIZE_LIMIT + 1)
        except OSError as error:
            raise Malformed(f"cannot read it in {folder}: {error.strerror}", whole_file) from None
        if len(data) > SIZE_LIMIT:
            raise Malformed(f"larger than the limit of {SIZE_LIMIT >> 20} MiB", whole_file)
        return cls(name, data.decode("utf-8-sig", "replace").replace("\r\n", "\n").split("\n"), words)


class Place(NamedTuple):
    source: Source
    line: int
    instruction: str = ""

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}"

    @property
    def origin(self) -> str:
        """Returns the `file:line` of the Python source that the line was compiled from, if the compiler noted it."""
        found = _SOURCE_LOCATION.search("".join(self.source.lines[max(self.line - 1, 0) : self.line]))
        return f"{found[1]}:{found[2]}" if found else ""


class FaultKind(str, Enum):
    UNWRITTEN = "unwritten value"
    OUT_OF_BOUNDS = "out of bounds"
    OVERLAP = "overlap"
    WRITE_TO_INPUT = "write to input"
    SCOPE = "scope"
    TYPE = "type"
    RACE = "race"
    SYNCHRONISATION = "synchronisation"
    ENDLESS_LOOP = "endless loop"
    BROKEN_RULE = "broken rule"
    ASSEMBLER_RULE = "assembler rule"

    def __str__(self) -> str:
        return self.value


class EmulatorError(Exception):
    """An error at a line of emitted text. Code that does not know the line leaves it to its caller."""

    def __init__(self, detail: str, place: Place | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.file = ""
        self.line = 0
        self.instruction = ""
        self.excerpt = ""
        self.origin = ""
        if place is not None:
            self.locate(place)

    def locate(self, place: Place) -> None:
        """Takes `place` unless a more exact one is already known."""
        if self.file:
            return
        self.file, self.line, self.instruction = place.source.name, place.line, place.instruction
        self.origin = place.origin
        first = max(place.line - _LINES_BEFORE, 1)
        lines = enumerate(place.source.lines[first - 1 : place.line], first)
        self.excerpt = "\n".join(f"{number:4}  {_without_location(text)}" for number, text in lines)

    @property
    def label(self) -> str:
        return type(self).__name__.lower()

    def __str__(self) -> str:
        where = f"{self.file}:{self.line}" if self.line else self.file
        headline = ": ".join(part for part in (where, self.label, self.instruction, self.detail) if part)
        origin = f"\n  compiled from {self.origin}" if self.origin else ""
        return f"{headline}{origin}\n{self.excerpt}".rstrip()


def _without_location(line: str) -> str:
    return _SOURCE_LOCATION.sub("", line).strip()[:_EXCERPT_WIDTH]


class Fault(EmulatorError):
    """The emitted code does something that cannot be right on a device."""

    def __init__(self, kind: FaultKind, detail: str, place: Place | None = None) -> None:
        super().__init__(detail, place)
        self.args = (kind, detail)  # pickle calls the class with these
        self.kind = kind
        self.later_faults: list[Fault] = []
        """The other faults of a run with `keep_going`."""

    @property
    def label(self) -> str:
        return self.kind.value


class Unsupported(EmulatorError):
    """The emitted code uses something that is not modelled, so nothing is known about it."""


class Malformed(EmulatorError):
    """A file is missing or its text cannot be parsed."""


@contextmanager
def located(place: Place) -> Iterator[None]:
    try:
        yield
    except EmulatorError as error:
        error.locate(place)
        raise
