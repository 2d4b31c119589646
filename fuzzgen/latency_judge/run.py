"""What the judge knows of one run, whichever file it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from fuzzgen.errors import InputError

NANOSECONDS = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}
_MEANINGS = {
    "modelled_cycles": "modelled by the compiler's cost model, not measured on hardware",
    "emulator_cycles": "modelled by the emulator from data dependencies, not measured on hardware",
    "assembled_cycles": "modelled by the emulator from the assembler's flags, not measured on hardware",
    "emulator_cost": "modelled by the emulator, not measured on hardware",
    "compile_time": "time spent compiling, not running",
}


@dataclass(frozen=True)
class Metric:
    """What a latency measures. TileLang's files state neither a name nor a unit."""

    name: str | None = None
    unit: str | None = None
    deterministic: bool = False

    def __str__(self) -> str:
        name = self.name or "latency"
        label = f"{name} in {self.unit}" if self.unit else f"{name}, no unit stated"
        return f"{label} ({_MEANINGS[name]})" if name in _MEANINGS else label


@dataclass(frozen=True)
class Run:
    path: Path
    measured: Mapping[str, float]
    """Each case's latency as recorded, so possibly zero, negative or not finite."""
    metric: Metric = Metric()
    failures: Mapping[str, str] = field(default_factory=dict)
    """The status of each case that did not pass."""
    passed: frozenset[str] | None = None
    """None when the file does not list its cases. Then a failure's id need not be a result's name."""
    target: str | None = None
    origin: str = ""
    """What the file says of the compiler that ran, for the report."""
    created: datetime | None = None
    partial: bool = False
    """The run was interrupted."""
    omits_failures: bool = False
    """The file has nothing on a case that failed, as with the CSV of `bench`."""
    launches: Mapping[str, int] = field(default_factory=dict)
    """In a profiler's trace, the number of launches of which each latency is the mean."""
    is_tilelangs: bool = False
    """The file has one of TileLang's forms, whose users expect TileLang's verdict."""

    @property
    def names(self) -> set[str]:
        return {*self.measured, *self.failures, *(self.passed or ())}

    def is_same_as(self, other: "Run") -> bool:
        """Says whether the two are one file, or one is a copy of the other."""
        if self.path.resolve() == other.path.resolve():
            return True
        same_time = self.created is not None and self.created == other.created
        return same_time and self.measured == other.measured and self.failures == other.failures

    def __str__(self) -> str:
        facts = [self.origin] if self.origin else []
        if self.partial:
            facts.append("interrupted")
        return f"{self.path} ({', '.join(facts)})" if facts else str(self.path)


class MetricMissing(InputError):
    def __init__(self, path: Path, wanted: str, recorded: Sequence[str]) -> None:
        advice = f"Choose from: {', '.join(recorded)}." if recorded else "It names none: leave out --metric."
        super().__init__(f"{path}: no metric {wanted!r} is recorded. {advice}")


def choose_metric(wanted: str | None, recorded: Sequence[str], path: Path) -> str:
    """Returns the metric that the user wants, or else the first of those that the file's form records."""
    if wanted is None:
        return recorded[0]
    if wanted not in recorded:
        raise MetricMissing(path, wanted, recorded)
    return wanted
