"""A finding as it is stored: finding.json, and the folder around it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt, model_validator

from fuzzgen.campaign.evidence import Evidence
from fuzzgen.campaign.issue import issue_text
from fuzzgen.campaign.kinship import are_kin
from fuzzgen.campaign.titles import title_of
from fuzzgen.errors import InputError
from fuzzgen.files import read_json, write_bytes, write_json, write_text, writing
from fuzzgen.ir import serial
from fuzzgen.json_models import read_model
from fuzzgen.known.entries import KnownBug
from fuzzgen.program import Program, program_from_json
from fuzzgen.runner.outcome import Check, Outcome
from fuzzgen.runner.stored_job import PROGRAM_FILE
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.identity import Build, Compiler
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triggers.trigger import Condition, Trigger

FORMAT = 2
"""Of a campaign's folder, findings included. Format 1 has no builds, and only names as a trigger's conditions."""
FINDING_FILE = "finding.json"
STATE_FILE = "campaign.json"
REDUCED_CASE = "reduced.json"
ORIGINAL_CASE = "original.json"
REPRODUCER = "test_repro.py"
_MOST_SERIOUS_FIRST = (Verdict.MISMATCH, Verdict.CRASH, Verdict.TIMEOUT, Verdict.REJECTED)


def _a_target(name: str) -> str:
    if name not in TARGETS:
        raise ValueError(f"there is no target {name!r:.40}")
    return name


TargetName = Annotated[str, AfterValidator(_a_target)]
Seconds = Annotated[float, Field(ge=0, le=1e12)]


class Finding(BaseModel):
    format: Literal[1, 2] = 2
    id: str = Field(pattern=r"^[A-Za-z0-9_-]{1,80}$")
    title: str = ""
    signature: str
    target: TargetName
    compiler: str
    outcome: Outcome
    flaky: bool
    needs: list[str]
    failures: list[str] = Field(min_length=1)
    """Its own, and those of its variants."""
    triggers: list[Annotated[list[Condition], Field(min_length=1)]]
    statements: NonNegativeInt
    reduction_seconds: Seconds
    found_after: Seconds
    """Seconds into the campaign."""
    copies: NonNegativeInt = 0
    resembles: str | None = None
    """The id of a known-bugs entry whose trigger and failure it has."""
    first_seen: Build | None = None
    last_seen: Build | None = None
    fixed_on: Build | None = None
    """The first build on which its reproducer passed. None while it fails."""
    new_in_run: NonNegativeInt = 0
    """The campaign's run in which it was found, or came back after a fix."""
    returned: bool = False

    @model_validator(mode="after")
    def _is_usable(self) -> "Finding":
        for conditions in self.triggers:
            Trigger(self.target, tuple(conditions))
        if not all(re.fullmatch("[0-9]+", row) for row in self.outcome.picture):
            raise ValueError("the rows of outcome.picture must be digits")
        if not self.title:
            # Format 1 has no title, and shows by `needs` that the failure does not name its cause.
            outcome = replace(self.outcome, names_cause=not self.needs)
            self.title = title_of(outcome, self.triggers[0] if self.triggers else (), self.flaky)
        return self

    @property
    def rank(self) -> tuple[bool, int, float]:
        """Open before fixed, wrong code first, and then in the order of finding."""
        verdict, order = self.outcome.verdict, _MOST_SERIOUS_FIRST
        return self.fixed_on is not None, order.index(verdict) if verdict in order else len(order), self.found_after

    def fails_like(self, outcome: Outcome) -> bool:
        """One bad address may show as wrong values or as a fault, and a stage is not always found."""
        own = self.outcome
        return own.verdict is outcome.verdict and (own.stage == outcome.stage or None in (own.stage, outcome.stage))

    def is_kin_of(self, evidence: Evidence) -> bool:
        """By its own trigger alone, so that no chain of variants joins two bugs."""
        return are_kin(self.outcome, self.triggers[0] if self.triggers else (), evidence.outcome, evidence.trigger)

    def absorb(self, failures: Iterable[str], triggers: Iterable[list[Condition]]) -> None:
        self.failures = list(dict.fromkeys([*self.failures, *failures]))
        self.triggers += [trigger for trigger in triggers if trigger and trigger not in self.triggers]

    def mark_seen(self, build: Build | None, run: int) -> None:
        if self.fixed_on:
            self.fixed_on, self.returned, self.new_in_run = None, True, run
        self.last_seen = build

    def as_known(self, case: dict[str, Any] | None = None) -> KnownBug:
        return KnownBug(
            id=self.id,
            title=self.title,
            target=self.target,
            compiler=self.compiler,
            triggers=tuple(map(tuple, self.triggers)),
            failures=tuple(re.compile(f"^{re.escape(failure)}$") for failure in self.failures),
            # Only a sample gets the full checks. Avoiding the trigger would cost all other cases their check of values.
            steer=self.outcome.check is not Check.FULL,
            case=case,
        )

    def save(self, folder: Path) -> None:
        write_json(folder / FINDING_FILE, self.model_dump(mode="json") | {"format": FORMAT})


def read_finding(folder: Path) -> Finding:
    return read_model(folder / FINDING_FILE, Finding, FORMAT)


def read_case(path: Path) -> Program:
    return program_from_json(read_json(path, serial.MAX_BYTES), path)


def free_folder(parent: Path, name: str) -> Path:
    """So that a finding never replaces one that somebody may have worked on."""
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(parent / each for each in names if not (parent / each).exists())


def write_finding(
    folder: Path, evidence: Evidence, compiler: Compiler, found_after: float = 0, run: int = 0
) -> Finding:
    """The folder appears whole or not at all."""
    finding = Finding(
        id=evidence.id,
        title=evidence.title,
        signature=evidence.signature,
        target=evidence.target,
        compiler=compiler.version,
        outcome=replace(evidence.outcome, passes={}, earlier=()),
        flaky=evidence.flaky,
        needs=evidence.needs,
        failures=[evidence.outcome.failure],
        triggers=[list(evidence.trigger)] if evidence.trigger else [],
        statements=evidence.statements,
        reduction_seconds=round(evidence.seconds, 1),
        found_after=round(found_after, 1),
        resembles=evidence.resembles,
        first_seen=compiler.build,
        last_seen=compiler.build,
        new_in_run=run,
    )
    files = {
        **evidence.files,
        **{f"earlier/{number:03}.py": source for number, source in enumerate(evidence.outcome.earlier)},
        PROGRAM_FILE: evidence.source,
        REPRODUCER: evidence.reproducer,
        "issue.md": issue_text(evidence, compiler),
    }
    staging = folder.with_name(f".{folder.name}.partial")
    for name, text in files.items():
        write_text(staging / name, text)
    for name, data in evidence.data.items():
        write_bytes(staging / name, data)
    finding.save(staging)
    with writing(folder):
        staging.rename(folder)
    return finding


def finding_folders(path: Path) -> list[Path]:
    """Those that a path stands for: a finding or one of its files, a folder of findings, or a campaign."""
    folder = path.parent if path.is_file() else path
    if (folder / FINDING_FILE).exists():
        return [folder]
    patterns = () if path.is_file() else (f"[!.]*/{FINDING_FILE}", f"findings/[!.]*/{FINDING_FILE}")
    found = sorted(file.parent for pattern in patterns for file in folder.glob(pattern))
    is_campaign = path.is_dir() and (path / STATE_FILE).exists()
    if not found and not is_campaign:
        raise InputError(f"{path}: there is no finding here. A finding is a folder with a {FINDING_FILE}.")
    return found
