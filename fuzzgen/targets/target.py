"""What fuzzgen knows of one compiler."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from fuzzgen.ir.nodes import Case
from fuzzgen.ir.rules import Limits
from fuzzgen.ir.types import Type
from fuzzgen.targets.driver import Driver
from fuzzgen.targets.printer import Printer


@dataclass(frozen=True)
class Spellings:
    """The names that the respellings look for."""

    keywords: Mapping[str, tuple[str, ...]]
    """The parameters of each function that may be called with keywords."""
    views: tuple[str, ...]
    """Functions of (value, shape, offsets) that a subscript can stand for."""
    operators: Mapping[str, str]
    annotation: str
    """For a tile, with `{shape}` and `{dtype}`."""


@dataclass(frozen=True)
class Target:
    name: str
    limits: Mapping[str, Limits]
    """By back end, the default first. A compiler with only one has the key ``""``."""
    planners: tuple[str, ...]
    lacks: frozenset[str]
    """The features that it does not have."""
    printer: Callable[[Case, Mapping[str, Type]], Printer]
    spellings: Spellings
    driver: Callable[[], Driver]
    marker: str
    """A file of its `pypto` package that the other compilers do not have."""
    tested: str
    """The version that fuzzgen was tested on."""
    how_to_install: str
    inspect_every: int
    """One passing case in this many gets the dear checks too."""
    measures: bool
    """Its latency costs a step of its own even without a platform."""
    platforms: tuple[str, ...] = ()
    """Devices and simulators that its driver can run on."""
    harness: str | None = None
    """The template for the compiler's own test harness, if it has one."""
