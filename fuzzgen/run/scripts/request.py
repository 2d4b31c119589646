"""What `fuzzgen check` is asked, and what it finds."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import Any

from fuzzgen.run.outcome import Outcome
from fuzzgen.run.scripts.captured import Captured
from fuzzgen.targets.driver import Verdict

PLANNER = "memory_planner"
Settings = Mapping[str, str | bool]
"""The name of a memory planner under `PLANNER`, and whether options of the compiler are on."""
_FORMAT = 1


@dataclass(frozen=True)
class CheckRequest:
    path: Path
    script_arguments: tuple[str, ...] = ()
    entry: str | None = None
    golden: str | None = None
    inputs: str | None = None
    rtol: float | None = None
    atol: float | None = None
    backend: str = "a2a3"
    seed: int = 0
    dims: tuple[tuple[str, tuple[int, ...]], ...] = ()
    """The sizes to try for each dynamic dimension that is named."""
    settings: Settings = field(default_factory=dict)
    """They replace the file's own."""
    trust_script: bool = False
    """Where the source has no meaning, the script's own checks count without being tested."""
    memory: float = 8.0
    """The most GB that the file may take."""
    trace: Path | None = None
    """The modelled timeline of the first launch is written to this file."""
    keep: Path | None = None
    """The emitted files go to this folder."""
    edits: Mapping[Path, str] = field(default_factory=dict)
    """The text that is to run in the place of some files."""
    is_trial: bool = False
    """Only the verdict counts, and the file ends where it would change any other."""

    @property
    def runs_as_script(self) -> bool:
        return self.entry is None and self.golden is None and self.inputs is None and not self.dims


class Party(str, Enum):
    SOURCE = "source"
    INPUTS = "inputs"
    GOLDEN = "golden"
    COMPILER = "compiler"
    ASSEMBLER = "assembler"
    UNKNOWN = "unknown"

    @property
    def is_the_users(self) -> bool:
        return self in (Party.SOURCE, Party.INPUTS, Party.GOLDEN)


@dataclass(frozen=True)
class Blame:
    party: Party
    why: str
    """The evidence, and what to do."""
    line: str = ""
    depends_on_inputs: bool = False
    """With other indices or sizes, the source may not do this."""

    def story(self) -> str:
        who = "not known" if self.party is Party.UNKNOWN else f"the {self.party.value}"
        return f"at fault: {who}\n{textwrap.indent(self.why, '  ')}"


@dataclass(frozen=True)
class Workaround:
    words: str
    diff: str = ""
    """It is empty for a change of `Settings`."""
    known_bugs: tuple[str, ...] = ()
    """These have this failure, this first bad stage and this workaround."""

    def story(self) -> str:
        known = ", ".join(self.known_bugs)
        known = known and f"known bugs with this failure, stage and workaround: {known}"
        return "\n".join(filter(None, (f"workaround, which passes: {self.words}", self.diff.rstrip(), known)))


@dataclass(frozen=True)
class Checked:
    outcome: Outcome
    reference: str = ""
    """What the values were compared with, and at which tolerance."""
    line: str = ""
    """The `file:line` of the user's source at which it goes wrong."""
    captured: Captured | None = None
    """The program that fails, where the compiler may be to blame."""
    blame: Blame | None = None
    settings: Settings = field(default_factory=dict)
    """Those of the compile that fails."""
    workaround: Workaround | None = None
    launches: int = 0
    """A script has made this many."""

    @classmethod
    def inconclusive(cls, symptom: str, message: str) -> "Checked":
        return cls(Outcome(Verdict.INCONCLUSIVE, symptom, message))

    def with_notes(self, *notes: str) -> "Checked":
        message = "\n".join(filter(None, (self.outcome.message, *notes)))
        return replace(self, outcome=replace(self.outcome, message=message))

    def blaming(self, blame: Blame) -> "Checked":
        """A program that is itself wrong is not kept for a report. Only a refusal of it may be disputed."""
        is_kept = not blame.party.is_the_users or self.outcome.verdict is not Verdict.MISMATCH
        return replace(self, blame=blame, line=blame.line or self.line, captured=self.captured if is_kept else None)

    def story(self) -> str:
        headline, details = self._headline_and_details()
        lines = [headline, self.blame.story() if self.blame else ""]
        lines += [line for line in details.splitlines() if not (self.blame and line == self.blame.why)]
        labelled = {"reference": self.reference, "source line": self.line, "first bad stage": self.outcome.stage}
        lines += [f"{label}: {text}" for label, text in labelled.items() if text]
        return "\n".join(filter(None, [*lines, self.workaround.story() if self.workaround else ""]))

    def to_json(self) -> dict[str, Any]:
        outcome = self.outcome
        return {
            "format": _FORMAT,
            "verdict": outcome.verdict.value,
            "symptom": outcome.symptom,
            "at_fault": self.blame and self.blame.party.value,
            "why": self.blame and self.blame.why,
            "message": outcome.message,
            "reference": self.reference,
            "source_line": self.line or None,
            "stage": outcome.stage,
            "workaround": self.workaround and vars(self.workaround),
        }

    def _headline_and_details(self) -> tuple[str, str]:
        """A symptom that quotes an error has lost its names and numbers, so the error's own line takes its place."""
        outcome = self.outcome
        first, _, rest = outcome.message.partition("\n")
        if outcome.innermost or (": " in outcome.symptom and outcome.symptom.partition(" ")[0].rstrip(":") in first):
            return f"{outcome.verdict.value}: {first}", rest
        return outcome.failure if outcome.symptom else outcome.verdict.value, outcome.message
