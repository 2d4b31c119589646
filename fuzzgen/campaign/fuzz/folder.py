"""A campaign's folder: its state, its findings, and the failures that wait for triage."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from fuzzgen.campaign.fuzz.state import Settings, State
from fuzzgen.errors import InputError
from fuzzgen.generate.program import Program
from fuzzgen.ir.serial import to_json
from fuzzgen.run.outcome import Check, Outcome
from fuzzgen.run.scripts.captured import write_captured
from fuzzgen.store.files import MEBIBYTE, read_text, write_text, writing
from fuzzgen.store.formats import CAMPAIGN
from fuzzgen.targets.driver import Verdict
from fuzzgen.triage.checking import Failing
from fuzzgen.triage.findings.evidence import Evidence
from fuzzgen.triage.findings.finding import (
    STATE_FILE,
    Finding,
    findings_under,
    free_folder,
    read_finding,
    write_finding,
)
from fuzzgen.triage.known.entries import Known
from fuzzgen.triage.programs import read_program

_NAME_FILE = "name.txt"


@dataclass
class Folder:
    path: Path
    state: State
    findings: dict[str, Finding] = field(default_factory=dict)
    folders: dict[str, Path] = field(default_factory=dict)
    """It says where each finding is, since people rename the ones that they have filed."""
    _changed: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        found = [(read_finding(folder), folder) for folder in findings_under(self.path / "findings")]
        for finding, folder in sorted(found, key=lambda each: each[0].found_after):
            self.findings[finding.id], self.folders[finding.id] = finding, folder

    @classmethod
    def read(cls, path: Path) -> "Folder":
        if not (path / STATE_FILE).exists():
            raise InputError(f"{path}: not a campaign folder: it has no {STATE_FILE}")
        return cls(path, CAMPAIGN.read(path / STATE_FILE, State))

    @classmethod
    def open(cls, path: Path, settings: Settings) -> "Folder":
        """Returns the campaign that is there, or a new one."""
        if not (path / STATE_FILE).exists():
            return cls(path, State(settings=settings))
        folder = cls.read(path)
        if difference := _difference(folder.state.settings, settings):
            raise InputError(f"{path}: the campaign there was started with another {difference}. Give another --out.")
        return folder

    @property
    def open_findings(self) -> list[Finding]:
        return [each for each in self.findings.values() if each.fixed_on is None]

    @property
    def new_findings(self) -> list[Finding]:
        """The current run found these, or saw them return."""
        return [each for each in self.open_findings if each.new_in_run >= self.state.run_number]

    def unsettled_findings(self, known: Known) -> list[Finding]:
        """These are neither fixed nor a known bug, or have just returned."""
        filed = {entry.id for entry in known.entries}
        returned = {each.id for each in self.new_findings if each.returned}
        return [each for each in self.open_findings if each.id not in filed or each.id in returned]

    def save(self) -> None:
        for name in sorted(self._changed):
            self.findings[name].save(self.folders[name])
        self._changed.clear()
        state = {"format": CAMPAIGN.number} | self.state.model_dump(mode="json")
        write_text(self.path / STATE_FILE, json.dumps(state, separators=(",", ":")) + "\n")

    def changing(self, name: str) -> Finding:
        """Returns a finding, which is written again at the next save."""
        self._changed.add(name)
        return self.findings[name]

    def mark_seen(self, name: str) -> None:
        self.changing(name).mark_seen(self.state.run.build, self.state.run_number)

    def add(self, evidence: Evidence) -> Finding:
        state, path = self.state, free_folder(self.path / "findings", evidence.id)
        new = write_finding(path, evidence, state.current_compiler, state.seconds, state.run_number)
        self.findings[new.id], self.folders[new.id] = new, path
        return new

    def set_aside(self, name: str, failing: Failing) -> None:
        """The whole program is kept, so that a later run can triage it whatever its seed or its files."""
        program, outcome = failing.program, failing.outcome
        if isinstance(program, Program):
            case = replace(program.case, full_checks=outcome.check is Check.FULL)
            write_text(self._waiting_path(name).with_name(f"{name}.json"), to_json(case) + "\n")
        else:
            write_captured(self._waiting_path(name), program)
            write_text(self._waiting_path(name) / _NAME_FILE, program.name)
        self.state.waiting[name] = kind_of(outcome)

    def read_waiting(self, name: str) -> Failing:
        """Only the check in which it failed is known, so it must run again. Raises `InputError`."""
        path = self._waiting_path(name)
        program = read_program(path if path.is_dir() else path.with_name(f"{name}.json"))
        if isinstance(program, Program):
            return Failing(
                program, Outcome(Verdict.CRASH, check=Check.FULL if program.case.full_checks else Check.VALUES)
            )
        return Failing(replace(program, name=read_text(path / _NAME_FILE, MEBIBYTE)), Outcome(Verdict.CRASH))

    def stop_waiting(self, name: str) -> None:
        """The state is saved first, so that a kill never leaves it naming a file that is gone."""
        del self.state.waiting[name]
        self.save()
        path = self._waiting_path(name)
        with writing(path):
            shutil.rmtree(path, ignore_errors=True)
            path.with_name(f"{name}.json").unlink(missing_ok=True)

    def _waiting_path(self, name: str) -> Path:
        return self.path / "set_aside" / name


def kind_of(outcome: Outcome) -> str:
    """Failures of one kind are often duplicates. That only decides which is triaged first."""
    return f"{outcome.failure}, in {outcome.stage}" if outcome.stage else outcome.failure


def _difference(old: Settings, new: Settings) -> str | None:
    if old.target != new.target:
        return "target"
    return "--no-known" if old.no_known != new.no_known else None


@contextmanager
def campaign_folder(path: Path, settings: Settings) -> Iterator[Folder]:
    """It is held against other campaigns. The system lets the lock go however this process ends."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / ".lock")
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{path}: another campaign is running in this folder. Give another --out.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot write there: {error.strerror}") from None
    try:
        yield Folder.open(path, settings)
    finally:
        lock.release()
