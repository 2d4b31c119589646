"""What the judge knows of one run, whichever file it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fuzzgen.errors import InputError

_MEANINGS = {
    "modelled_cycles": "modelled by the compiler's cost model, not measured on hardware",
    "emulator_cost": "modelled by the emulator, not measured on hardware",
    "compile_time": "time spent compiling, not running",
    "avg": "the mean of the board's own times",
    "best": "the least of the board's own times",
}


@dataclass(frozen=True)
class Metric:
    """What a latency measures. TileLang's files state neither a name nor a unit."""

    name: str | None = None
    unit: str | None = None
    deterministic: bool = False

    def __str__(self) -> str:
        label = (self.name or "latency") + (f" in {self.unit}" if self.unit else ", no unit stated")
        return f"{label} ({_MEANINGS[self.name]})" if self.name in _MEANINGS else label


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
    compiler: str | None = None
    commit: str | None = None

    @property
    def names(self) -> set[str]:
        return {*self.measured, *self.failures, *(self.passed or ())}

    def __str__(self) -> str:
        facts = " ".join(filter(None, [self.target, self.compiler, self.commit and self.commit[:12]]))
        return f"{self.path} ({facts})" if facts else str(self.path)


class MetricMissing(InputError):
    def __init__(self, path: Path, wanted: str, recorded: list[str]) -> None:
        choice = f"Choose from: {', '.join(recorded)}." if recorded else "It names none: leave out --metric."
        super().__init__(f"{path}: no metric {wanted!r} is recorded. {choice}")
