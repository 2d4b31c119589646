"""Collects and caches the programs that scripts and tests launch. saving.py runs each file."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fuzzgen import __version__
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.run.isolate import isolated
from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.runner import Runner
from fuzzgen.run.scripts.captured import read_captured, write_captured
from fuzzgen.run.scripts.check import require_pl, value_options
from fuzzgen.run.scripts.dependencies import are_unchanged, record_reads
from fuzzgen.run.scripts.request import Checked
from fuzzgen.run.stored_job import DATA_FILE, PROGRAM_FILE, SOURCE_LIMIT
from fuzzgen.store.files import read_json, read_text, reading, write_json, writing
from fuzzgen.targets.driver import Failure, Verdict

if TYPE_CHECKING:
    from fuzzgen.run.scripts.saving import Saved

_PYTEST_FILES = ("conftest.py", "__init__.py")
_SECONDS_FOR_A_FILE = 600.0
_RECORD = "capture.json"
_READS = "reads.jsonl"
_FORMAT = 1


@dataclass(frozen=True)
class FailedFile:
    """A script or a test that fails as it is. None of its programs is among the captured ones."""

    path: Path
    test: str
    """It is empty for a script."""
    outcome: Outcome
    folder: Path | None
    """It has the failing program for `read_captured`, where the compiler may be to blame."""

    @property
    def name(self) -> str:
        return f"{self.path}::{self.test}" if self.test else str(self.path)


@dataclass
class Programs:
    folders: list[Path] = field(default_factory=list)
    """Each has one program and its data."""
    failed: list[FailedFile] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    digest: str = ""
    """It changes with any program, its data or the order. Results that were got under another digest are stale."""

    def story(self) -> str:
        lines = [f"Programs: {len(self.folders)}."]
        lines += [f"  left out, {count}: {reason}" for reason, count in self.left_out.most_common()]
        lines += [f"{each.name} fails as it is: {each.outcome.story()}" for each in self.failed]
        return "\n".join(lines)


def capture(runner: Runner, paths: Sequence[Path], store: Path) -> Programs:
    """`store` keeps what each file gave, until the file, any file that it read or the compiler changes.

    Raises `NothingMeasured` if there is neither a program nor a failure.
    """
    require_pl(runner.target.name)
    programs, seen, digest = Programs(), set(), hashlib.sha256()
    for path in dict.fromkeys(_files(paths)):
        key = f"{path} {runner.compiler} {__version__} {read_text(path, SOURCE_LIMIT)}"
        folder = store.resolve() / f"{path.stem}-{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:8]}"
        record = _kept_record(folder) or _capture_file(path, folder, runner)
        programs.left_out.update(record["left_out"])
        for each in record["failures"]:
            failing = folder / each["folder"] if each["folder"] else None
            programs.failed.append(FailedFile(path, each["test"], Outcome.from_json(each["outcome"]), failing))
        for name, contents in record["programs"].items():
            if name not in seen:
                seen.add(name)
                programs.folders.append(folder / name)
                digest.update(contents.encode())
    if not programs.folders and not programs.failed:
        raise NothingMeasured(f"no program could be captured from {', '.join(map(str, paths))}.\n{programs.story()}")
    return replace(programs, digest=digest.hexdigest()[:16])


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    """Yields the tests in a folder, and the files that have a `__main__` part."""
    for path in paths:
        if not path.is_dir():
            yield path.resolve()
            continue
        for file in sorted(path.rglob("*.py")):
            if file.name.startswith("test_") or (
                file.name not in _PYTEST_FILES and "__main__" in read_text(file, SOURCE_LIMIT)
            ):
                yield file.resolve()


def _kept_record(folder: Path) -> Any:
    """Returns None if there is none, or if it is damaged or out of date."""
    with suppress(InputError, LookupError, TypeError):
        record = read_json(folder / _RECORD, SOURCE_LIMIT)
        is_whole = all(_contents(folder / name) == contents for name, contents in record["programs"].items())
        if record["format"] == _FORMAT and is_whole and are_unchanged(folder / _READS):
            return record
    return None


def _contents(folder: Path) -> str:
    with reading(folder):
        return hashlib.sha256((folder / PROGRAM_FILE).read_bytes() + (folder / DATA_FILE).read_bytes()).hexdigest()


def _run_and_save(path: Path, folder: Path) -> "Saved":
    # It imports the compiler, which only the runner may do first.
    from fuzzgen.run.scripts.saving import run_and_save

    record_reads(folder / _READS)
    return run_and_save(path, folder)


def _capture_file(path: Path, folder: Path, runner: Runner) -> dict[str, Any]:
    with writing(folder):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    try:
        saved = isolated(partial(_run_and_save, path, folder), _SECONDS_FOR_A_FILE, memory=None)
        left_out, failures, can_be_kept = saved.left_out, saved.failures, saved.can_be_kept
    except Failure as failure:
        is_failing = failure.verdict in FAILING
        left_out = [] if is_failing else [f"the rest of a file ({failure.symptom})"]
        failures = [("", Checked(Outcome.of(failure)))] if is_failing else []
        can_be_kept = failure.verdict is not Verdict.ERROR
    programs = _confirmed(folder, runner, left_out)
    entries = [_failure_entry(folder / f"failure-{number}", *each) for number, each in enumerate(failures)]
    record = {"format": _FORMAT, "programs": programs, "failures": entries, "left_out": left_out}
    if can_be_kept:
        write_json(folder / _RECORD, record)
    return record


def _confirmed(folder: Path, runner: Runner, left_out: list[str]) -> dict[str, str]:
    """The child saves each program in a hidden folder, which is shown if the runner gets the same result."""
    programs = {}
    for hidden in sorted(folder.glob(".*/")):
        try:
            outcome = runner.check(read_captured(hidden).job(), value_options(_SECONDS_FOR_A_FILE))
        except InputError:
            # The child was stopped while it wrote this one.
            continue
        if outcome.verdict is Verdict.PASS:
            shown = hidden.rename(hidden.with_name(hidden.name[1:]))
            programs[shown.name] = _contents(shown)
        else:
            left_out.append(f"its printed IR does not give the same result ({outcome.verdict.value})")
    return programs


def _failure_entry(folder: Path, test: str, checked: Checked) -> dict[str, Any]:
    if checked.captured is not None:
        write_captured(folder, checked.captured)
    outcome = checked.with_notes(checked.line and f"source line: {checked.line}").outcome
    return {"test": test, "outcome": outcome.to_json(), "folder": checked.captured and folder.name}
