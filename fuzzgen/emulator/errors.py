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
    """A value that nothing wrote is in an output, or decides a branch or an address. The line is the one that first
    read it. A used scratch tile on a2a3 has no value, and nor has an element gathered from out of range.
    """
    OUT_OF_BOUNDS = "out of bounds"
    """An access leaves its tile, on-chip memory, tensor view, array, queue slot or window buffer."""
    OVERLAP = "overlap"
    """An instruction overwrites an element before it reads it, or cannot work in place and has operands that overlap.
    """
    WRITE_TO_INPUT = "write to input"
    """A store goes to a plain input of the orchestration function, or to a task's `add_input` tensor that is not the
    scratch of an `mgather`. A program that marks no parameter `Out` or `InOut` may write to any.
    """
    SCOPE = "scope"
    """A name is used outside its scope or defined twice, or a created tensor is used after its runtime scope. On a
    device the last shows only once the runtime reuses its heap ring, of 256 MiB by default.
    """
    TYPE = "type"
    """A name is used with two types, operands disagree in type, or a task's arguments do not fit its kernel."""
    RACE = "race"
    """Two tasks, blocks, cores or ranks touch the same element, one of them writes, and nothing orders them."""
    SYNCHRONISATION = "synchronisation"
    """In the assembler's IR, a flag or a barrier between the pipes of one core is missing or unpaired."""
    ENDLESS_LOOP = "endless loop"
    """A `while` cannot change its condition or passes 100,000 iterations, a `for` does not count upwards, or cores or
    ranks are in deadlock.
    """
    BROKEN_RULE = "broken rule"
    """Another rule of the ISA or the runtime is broken. Examples are an integer division by zero, an operand that is
    valid less far than the result, and a task with more than 32 tensors or 16 scalars.
    """
    ASSEMBLER_RULE = "assembler rule"
    """The assembler, or a static assertion of the ISA's headers, would refuse the kernel."""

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
