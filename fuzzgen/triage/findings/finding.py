"""A finding as it is stored: finding.json, and the folder around it."""

import re
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt, model_validator

from fuzzgen.errors import InputError
from fuzzgen.run.outcome import Check, Outcome
from fuzzgen.run.stored_job import PROGRAM_FILE
from fuzzgen.store.files import write_bytes, write_json, writing
from fuzzgen.store.formats import FINDING
from fuzzgen.targets.driver import Harm
from fuzzgen.targets.identity import Build, Compiler
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.findings.evidence import Evidence
from fuzzgen.triage.findings.issue import issue_text
from fuzzgen.triage.known.entries import BugId, KnownBug
from fuzzgen.triage.patterns.trigger import Pattern, Trigger

FINDING_FILE = "finding.json"
STATE_FILE = "campaign.json"
REDUCED_CASE = "reduced.json"
ORIGINAL_CASE = "original.json"
REPRODUCER = "test_repro.py"
_PASSES_FOR_EACH_FAILURE = 3
"""A trigger is much wider than its bug if more of the cases that have it pass."""


def _a_target(name: str) -> str:
    if name not in TARGETS:
        raise ValueError(f"there is no target {name!r:.40}")
    return name


TargetName = Annotated[str, AfterValidator(_a_target)]
Seconds = Annotated[float, Field(ge=0, le=1e12)]


class Finding(BaseModel):
    id: BugId
    title: str
    target: TargetName
    compiler: str
    outcome: Outcome
    raised_in: str | None = None
    flaky: bool
    trigger: list[Pattern]
    workaround: str = ""
    statements: NonNegativeInt
    reduction_seconds: Seconds
    found_after: Seconds
    """It is the number of seconds into the campaign."""
    copies: NonNegativeInt = 0
    """These cases failed, and this bug was confirmed to be the cause."""
    passes_with_trigger: NonNegativeInt = 0
    known_bug: str | None = None
    first_seen: Build | None = None
    last_seen: Build | None = None
    fixed_on: Build | None = None
    """It is the first build on which the failure was gone, and None while it fails."""
    new_in_run: NonNegativeInt = 0
    """It is the campaign's run in which it was found, or came back after a fix."""
    returned: bool = False

    @model_validator(mode="after")
    def _is_usable(self) -> "Finding":
        if self.trigger:
            Trigger.of(self.target, self.trigger).check()
        if not all(re.fullmatch("[0-9]+", row) for row in self.outcome.picture):
            raise ValueError("the rows of outcome.picture must be digits")
        return self

    @property
    def rank(self) -> tuple[bool, int, float]:
        """Open findings come before fixed ones, then the most harmful, then the earliest."""
        harm = self.outcome.harm
        return self.fixed_on is not None, harm.rank if harm else len(Harm), self.found_after

    @property
    def is_worth_avoiding(self) -> bool:
        """Only a sample gets the full checks, so avoiding their failures would cost the other cases for nothing."""
        is_narrow = self.passes_with_trigger <= _PASSES_FOR_EACH_FAILURE * (self.copies + 1)
        return is_narrow and self.outcome.check is not Check.FULL and not self.flaky

    def mark_seen(self, build: Build | None, run: int) -> None:
        if self.fixed_on:
            self.fixed_on, self.returned, self.new_in_run = None, True, run
        self.last_seen = build

    def as_known(self, case: dict[str, Any] | str | None = None) -> KnownBug:
        outcome = self.outcome
        return KnownBug(
            id=self.id,
            title=self.title,
            harm=outcome.harm,
            target=self.target,
            compiler=self.compiler,
            triggers=(self.trigger,) if self.trigger else (),
            failures=(re.compile(f"^{re.escape(outcome.failure)}$"),),
            stages=(outcome.stage,) if outcome.stage else (),
            place="" if self.raised_in else outcome.place,
            workaround=self.workaround,
            confirmed_by=outcome.confirmed_by,
            steer=self.is_worth_avoiding,
            case=case,
        )

    def save(self, folder: Path) -> None:
        write_json(folder / FINDING_FILE, {"format": FINDING.number} | self.model_dump(mode="json"))


def read_finding(folder: Path) -> Finding:
    return FINDING.read(folder / FINDING_FILE, Finding)


def program_path(folder: Path) -> Path:
    """A hand-written program has no case. Its source and its data lie in the finding's folder itself."""
    is_hand_written = not (folder / REDUCED_CASE).exists() and (folder / PROGRAM_FILE).exists()
    return folder if is_hand_written else folder / REDUCED_CASE


def free_folder(parent: Path, name: str) -> Path:
    """A finding must never replace one that somebody may have worked on."""
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(parent / each for each in names if not (parent / each).exists())


def write_finding(
    folder: Path, evidence: Evidence, compiler: Compiler, found_after: float = 0, run: int = 0
) -> Finding:
    """The folder appears whole or not at all."""
    finding = Finding(
        id=evidence.id,
        title=evidence.title,
        target=evidence.target,
        compiler=compiler.version,
        outcome=replace(evidence.outcome, passes={}, earlier=()),
        raised_in=evidence.raised_in,
        flaky=evidence.flaky,
        trigger=list(evidence.trigger),
        workaround=evidence.workaround,
        statements=evidence.statements,
        reduction_seconds=round(evidence.seconds, 1),
        found_after=round(found_after, 1),
        known_bug=evidence.known_bug,
        first_seen=compiler.build,
        last_seen=compiler.build,
        new_in_run=run,
    )
    files = {
        **evidence.files,
        **{f"earlier/{number:03}.py": source for number, source in enumerate(evidence.outcome.earlier)},
        PROGRAM_FILE: evidence.source,
        "issue.md": issue_text(evidence, compiler, REPRODUCER),
    }
    staging = folder.with_name(f".{folder.name}.partial")
    for name, contents in files.items():
        write_bytes(staging / name, contents if isinstance(contents, bytes) else contents.encode(errors="replace"))
    finding.save(staging)
    with writing(folder):
        staging.rename(folder)
    return finding


def findings_under(folder: Path) -> list[Path]:
    """Returns each finding's folder at any depth. People sort findings into folders, and so did earlier releases."""
    files = sorted(folder.rglob(FINDING_FILE))
    return [file.parent for file in files if not any(part.startswith(".") for part in file.relative_to(folder).parts)]


def finding_folders(path: Path) -> list[Path]:
    """Returns those that a path stands for: a finding or one of its files, a folder of findings, or a campaign."""
    folder = path.parent if path.is_file() else path
    found = findings_under(folder) if path.is_dir() or (folder / FINDING_FILE).exists() else []
    if not found and not (path / STATE_FILE).exists():
        raise InputError(f"{path}: there is no finding here. A finding is a folder with a {FINDING_FILE}.")
    return found
