"""What fuzzgen knows of one compiler. Every such fact stands in the target's own package."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fuzzgen.ir.case import Case
from fuzzgen.ir.limits import Limits, Row
from fuzzgen.ir.types import Shape, Type
from fuzzgen.kernel_facts.keys import Vocabulary
from fuzzgen.targets.areas import Area, ChangedFile, shared_area
from fuzzgen.targets.dialect.language import Language
from fuzzgen.targets.driver import Driver
from fuzzgen.targets.writing.code import Listing
from fuzzgen.targets.writing.source_forms import SourceForms


@dataclass(frozen=True)
class Observation:
    """One line of `doctor`'s report on the machine."""

    subject: str
    text: str
    blocks: bool = False
    """No case can run until it is fixed."""


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    features: frozenset[str]
    """The names of those that it supports."""
    limits: Mapping[str, Limits]
    """By back end, the default first. A compiler with only one has the key ``""``."""
    planners: tuple[str, ...]
    objection: Callable[[Shape, bool], str | None]
    """Why it cannot take a config's shape, given whether tiles may have tails. It names shapes that it can take."""
    write: Callable[[Case, Mapping[str, Type], Mapping[str, str]], Listing]
    """In the words of the reference. It also takes the rows that a dialect spells in another way."""
    settings: Callable[[Case], str]
    """It writes only that part of the listing, which alone depends on the planner and the options."""
    language: Language
    source_forms: SourceForms
    known_bugs: Path
    """A folder of known-bugs files."""
    pattern_keys: Vocabulary
    """Facts on how it treats a program, which a trigger can ask for beside those that all targets have."""
    driver: Callable[[], Driver]
    marker: str
    """A subpackage of its `pypto` package that the other compilers do not have."""
    tested: str
    """The version that fuzzgen was tested on."""
    how_to_install: str
    observe_machine: Callable[[], Iterable[Observation]]
    """What it needs on a machine, and what is there. It imports no compiler."""
    offered_ops: Callable[[], Mapping[str, set[str]]]
    """The installed compiler's ops, each with the names of the functions that write it. It imports the compiler."""
    full_checks_every: int
    """One passing case in this many gets the full checks too."""
    spellings: int
    """A campaign compiles each case in up to so many ways. docs/figures.md says what more of them cost."""
    measures: bool
    """Its latency costs a step of its own even without a platform."""
    platforms: tuple[str, ...] = ()
    """Devices and simulators that its driver can run on."""
    harness: str | None = None
    """The template for the compiler's own test harness, if it has one."""
    assembler: Callable[[], str | None] = lambda: None
    """It names the build of a separate assembler, if one takes part in the check."""
    area_of: Callable[[ChangedFile, Sequence[str], Mapping[str, Row]], Area] = shared_area
    """Says which cases run a changed file of the compiler. It also takes the names of the passes, and `rows_by_key`."""

    @property
    def default_backend(self) -> str:
        return next(iter(self.limits))

    @property
    def default_planner(self) -> str:
        return self.planners[0]

    @property
    def rows_by_key(self) -> dict[str, Row]:
        """These are the rows of all its spelling tables, by the keys that `fuzzgen.toml` uses."""
        tables = (table for limits in self.limits.values() for table in limits.kernels.items())
        return {self.language.row_key(op, style): row for style, kernel in tables for op, row in kernel.ops.items()}
