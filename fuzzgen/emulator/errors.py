"""What the emulator raises, and the place in the emitted text that each error points at."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import NamedTuple

SIZE_LIMIT = 16 << 20
_LINES_BEFORE = 2
_EXCERPT_WIDTH = 600


class Source(NamedTuple):
    """An emitted file. Its name is relative to the output folder."""

    name: str
    lines: Sequence[str]

    @classmethod
    def read(cls, folder: Path, name: str) -> "Source":
        whole_file = Place(cls(name, ()), 0)
        try:
            with (folder / name).open("rb") as file:
                data = file.read(SIZE_LIMIT + 1)
        except OSError as error:
            raise Malformed(f"cannot read it in {folder}: {error.strerror}", whole_file) from None
        if len(data) > SIZE_LIMIT:
            raise Malformed(f"larger than the limit of {SIZE_LIMIT >> 20} MiB", whole_file)
        return cls(name, data.decode("utf-8-sig", "replace").replace("\r\n", "\n").split("\n"))


class Place(NamedTuple):
    source: Source
    line: int
    instruction: str = ""


class FaultKind(str, Enum):
    UNWRITTEN = "unwritten value"
    OUT_OF_BOUNDS = "out of bounds"
    OVERLAP = "overlap"
    WRITE_TO_INPUT = "write to input"
    SCOPE = "scope"
    TYPE = "type"
    RACE = "race"
    ENDLESS_LOOP = "endless loop"
    BROKEN_RULE = "broken rule"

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
        if place is not None:
            self.locate(place)

    def locate(self, place: Place) -> None:
        """Take `place` unless a more exact one is already known."""
        if self.file:
            return
        self.file, self.line, self.instruction = place.source.name, place.line, place.instruction
        first = max(place.line - _LINES_BEFORE, 1)
        lines = enumerate(place.source.lines[first - 1 : place.line], first)
        self.excerpt = "\n".join(f"{number:4}  {text.strip()[:_EXCERPT_WIDTH]}" for number, text in lines)

    @property
    def label(self) -> str:
        return type(self).__name__.lower()

    def __str__(self) -> str:
        where = f"{self.file}:{self.line}" if self.line else self.file
        headline = ": ".join(part for part in (where, self.label, self.instruction, self.detail) if part)
        return f"{headline}\n{self.excerpt}".rstrip()


class Fault(EmulatorError):
    """The emitted code does something that cannot be right on a device."""

    def __init__(self, kind: FaultKind, detail: str, place: Place | None = None) -> None:
        super().__init__(detail, place)
        self.args = (kind, detail)  # pickle calls the class with these
        self.kind = kind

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
