"""Reads and writes known-bugs files, and says which entry explains a failure. docs/known-bugs.md has the format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from fuzzgen.analysis.facts import Facts
from fuzzgen.errors import InputError
from fuzzgen.files import read_json, write_json
from fuzzgen.ir.serial import MAX_BYTES
from fuzzgen.json_models import read_model
from fuzzgen.program import Program, program_from_json
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triggers.trigger import Condition, Trigger

FORMAT = 2
"""Format 1 has names as conditions, and no patterns."""
LOCAL_FILE = Path("known_bugs.json")
"""Read from the working folder, beside the shipped entries."""
_Conditions = Annotated[tuple[Condition, ...], Field(min_length=1)]


class KnownBug(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str = Field(pattern=r"^[A-Za-z0-9_-]{1,80}$")
    title: str
    kind: Literal["bug", "checker_limit"] = "bug"
    effect: Literal["wrong_code", "does_not_build", "refusal_or_crash", "optional_check"] | None = None
    """What the bug does to a user. A failed optional check leaves the emitted code right."""
    target: str
    compiler: str
    """The version on which it was seen."""
    triggers: tuple[_Conditions, ...] = Field(min_length=1)
    failures: tuple[re.Pattern[str], ...] = Field(min_length=1)
    """Searched for in `verdict: symptom`."""
    steer: bool = True
    """False where the trigger is much wider than the bug, so that avoiding it would cost more than it saves."""
    enabled: bool = True
    """False in a local entry that turns off a shipped one."""
    evidence: str = ""
    case: dict[str, Any] | str | None = None
    """A reproducer, or the path of one from the file's folder."""

    @model_validator(mode="after")
    def _means_something(self) -> "KnownBug":
        try:
            self.all_triggers()
        except ValueError as error:
            raise ValueError(f"in the entry {self.id}, {error}") from None
        return self

    def all_triggers(self) -> list[Trigger]:
        return [Trigger(self.target, conditions) for conditions in self.triggers]

    def present_in(self, kernels: Sequence[Facts]) -> bool:
        return any(trigger.matches(kernels) for trigger in self.all_triggers())

    def causes(self, failure: str) -> bool:
        return any(pattern.search(failure) for pattern in self.failures)

    def widened_by(self, other: "KnownBug") -> "KnownBug":
        """Everything that a person may have written stays."""
        triggers = tuple(dict.fromkeys((*self.triggers, *other.triggers)))
        failures = tuple(dict.fromkeys((*self.failures, *other.failures)))
        changes = {"triggers": triggers, "failures": failures, "case": self.case or other.case, "enabled": True}
        return self.model_copy(update=changes)


class _File(BaseModel):
    format: Literal[1, 2]
    entries: list[KnownBug]


@dataclass(frozen=True)
class Known:
    entries: tuple[KnownBug, ...] = ()

    @property
    def avoid(self) -> list[Trigger]:
        return [trigger for entry in self.entries if entry.steer for trigger in entry.all_triggers()]

    def suspects(self, kernels: Sequence[Facts], failure: str) -> Iterator[KnownBug]:
        return (entry for entry in self.entries if entry.causes(failure) and entry.present_in(kernels))


def read_entries(path: Path) -> list[KnownBug]:
    return read_model(path, _File, FORMAT).entries


def local_entry(like: KnownBug) -> KnownBug | None:
    return next((each for each in _entries_in(LOCAL_FILE) if _is_same(each, like)), None)


def add_entry(path: Path, entry: KnownBug) -> None:
    """It takes the place of an entry with the same id."""
    entries = [entry if _is_same(each, entry) else each for each in _entries_in(path)]
    if entry not in entries:
        entries.append(entry)
    dumped = [each.model_dump(mode="json", exclude_defaults=True) for each in entries]
    write_json(path, {"format": FORMAT, "entries": dumped})


def _entries_in(path: Path) -> list[KnownBug]:
    return read_entries(path) if path.exists() else []


def _is_same(one: KnownBug, other: KnownBug) -> bool:
    return (one.target, one.id) == (other.target, other.id)


def known_files() -> list[Path]:
    shipped = [path for target in TARGETS.values() for path in sorted(target.known_bugs.glob("*.json"))]
    return [*shipped, LOCAL_FILE] if LOCAL_FILE.exists() else shipped


def load_known(target: str, bugs: bool = True) -> Known:
    """The target's checker limits, and its bugs unless those are turned off. A local entry overrides a shipped one."""
    by_id = {
        entry.id: _with_full_path(entry, file)
        for file in known_files()
        for entry in read_entries(file)
        if entry.target == target
    }
    return Known(tuple(each for each in by_id.values() if each.enabled and (bugs or each.kind == "checker_limit")))


def _with_full_path(entry: KnownBug, file: Path) -> KnownBug:
    if not isinstance(entry.case, str):
        return entry
    return entry.model_copy(update={"case": str(file.parent.absolute() / entry.case)})


def reproducer_of(entry: KnownBug, folder: Path = Path()) -> Program:
    """`folder` is that of the entry's file, unless it came from `load_known`. Raises `InputError`."""
    if entry.case is None:
        raise InputError("it has no reproducer")
    if isinstance(entry.case, str):
        program = program_from_json(read_json(folder / entry.case, MAX_BYTES), folder / entry.case)
    else:
        program = program_from_json(entry.case, f"the entry {entry.id}")
    if program.target.name != entry.target:
        raise InputError(f"its reproducer is for {program.target.name}")
    return program
