"""What `fuzzgen check` is asked, and what it finds."""

from dataclasses import dataclass
from pathlib import Path

from fuzzgen.handwritten.captured import Captured
from fuzzgen.runner.outcome import Outcome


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
    trust_script: bool = False
    """The script is known to check its results, so it need not run again with wrong ones."""


@dataclass(frozen=True)
class Checked:
    outcome: Outcome
    reference: str = ""
    """What the values were compared with, and at which tolerance."""
    line: str = ""
    """The `file:line` of the user's source at which it goes wrong."""
    captured: Captured | None = None
    """The program that fails, where the compiler may be to blame."""
    resembles: tuple[str, ...] = ()
    """The id and title of each known bug that it is like."""

    def story(self) -> str:
        outcome = self.outcome
        lines = [outcome.failure if outcome.symptom else outcome.verdict.value, outcome.message]
        labelled = {"reference": self.reference, "source line": self.line, "first bad stage": outcome.stage}
        lines += [f"{label}: {text}" for label, text in labelled.items() if text]
        lines += [f"resembles the known bug {bug}" for bug in self.resembles]
        return "\n".join(filter(None, lines))
