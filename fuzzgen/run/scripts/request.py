"""What `fuzzgen check` is asked, and what it finds."""

from dataclasses import dataclass, replace
from pathlib import Path

from fuzzgen.run.outcome import Outcome
from fuzzgen.run.scripts.captured import Captured
from fuzzgen.targets.driver import Verdict


@dataclass(frozen=True)
class CheckRequest:
    path: Path
    script_arguments: tuple[str, ...] = ()
    entry: str | None = None
    golden: str | None = None
    rtol: float | None = None
    atol: float | None = None
    backend: str = "a2a3"
    seed: int = 0
    dims: tuple[tuple[str, tuple[int, ...]], ...] = ()
    """The sizes to try for each dynamic dimension that is named."""
    trust_script: bool = False
    """Where the source has no meaning, the script's own checks count without being tested."""
    trace: Path | None = None
    """The modelled timeline of the first launch is written to this file."""

    @property
    def runs_as_script(self) -> bool:
        return self.entry is None and self.golden is None and not self.dims


@dataclass(frozen=True)
class Checked:
    outcome: Outcome
    reference: str = ""
    """What the values were compared with, and at which tolerance."""
    line: str = ""
    """The `file:line` of the user's source at which it goes wrong."""
    captured: Captured | None = None
    """The program that fails, where the compiler may be to blame."""

    @classmethod
    def inconclusive(cls, symptom: str, message: str) -> "Checked":
        return cls(Outcome(Verdict.INCONCLUSIVE, symptom, message))

    def with_notes(self, *notes: str) -> "Checked":
        message = "\n".join(filter(None, (self.outcome.message, *notes)))
        return replace(self, outcome=replace(self.outcome, message=message))

    def story(self) -> str:
        outcome = self.outcome
        lines = [outcome.failure if outcome.symptom else outcome.verdict.value, outcome.message]
        labelled = {"reference": self.reference, "source line": self.line, "first bad stage": outcome.stage}
        lines += [f"{label}: {text}" for label, text in labelled.items() if text]
        return "\n".join(filter(None, lines))
