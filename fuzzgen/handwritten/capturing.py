"""Collects and caches the programs that scripts and tests launch. saving.py runs each file."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.files import read_text, write_text
from fuzzgen.handwritten.captured import read_captured
from fuzzgen.handwritten.check import require_pl, value_options
from fuzzgen.runner.isolate import isolated
from fuzzgen.runner.runner import Runner
from fuzzgen.runner.stored_job import SOURCE_LIMIT
from fuzzgen.targets.driver import Failure, Verdict

_PYTEST_FILES = ("conftest.py", "__init__.py")
_SECONDS_FOR_A_FILE = 600.0


@dataclass
class Programs:
    folders: list[Path] = field(default_factory=list)
    """Each has one program and its data."""
    left_out: Counter[str] = field(default_factory=Counter)

    def story(self) -> str:
        lines = [f"Programs: {len(self.folders)}."]
        lines += [f"  left out, {count}: {reason}" for reason, count in self.left_out.most_common()]
        return "\n".join(lines)


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    """In a folder: its tests, and the files that have a `__main__` part."""
    for path in paths:
        if not path.is_dir():
            yield path.resolve()
            continue
        for file in sorted(path.rglob("*.py")):
            if file.name.startswith("test_") or (
                file.name not in _PYTEST_FILES and "__main__" in read_text(file, SOURCE_LIMIT)
            ):
                yield file.resolve()


def _run_and_save(path: Path, folder: Path) -> list[str]:
    # It imports the compiler, which only the runner may do first.
    from fuzzgen.handwritten.saving import run_and_save

    return run_and_save(path, folder)


def capture(runner: Runner, paths: Sequence[Path], store: Path) -> Programs:
    """`store` keeps what each file gave, so a file runs again only after it or the compiler has changed."""
    require_pl(runner.target.name)
    programs, seen = Programs(), set()
    for path in _files(paths):
        key = f"{path} {runner.compiler} {read_text(path, SOURCE_LIMIT)}"
        folder = store.resolve() / f"{path.stem}-{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:8]}"
        notes = folder / "left_out.txt"
        if not notes.exists():
            write_text(notes, "".join(f"{reason}\n" for reason in _capture_file(path, folder, runner)))
        programs.left_out.update(read_text(notes, SOURCE_LIMIT).splitlines())
        for each in sorted(folder.glob("[!.]*/")):
            if each.is_dir() and each.name not in seen:
                seen.add(each.name)
                programs.folders.append(each)
    if not programs.folders:
        raise NothingMeasured(f"no program could be captured from {', '.join(map(str, paths))}.\n{programs.story()}")
    return programs


def _capture_file(path: Path, folder: Path, runner: Runner) -> list[str]:
    """Why programs were left out. The child saves each one in a hidden folder, which is shown once it is checked."""
    try:
        reasons = isolated(partial(_run_and_save, path, folder), _SECONDS_FOR_A_FILE, memory=None)
    except Failure as failure:
        reasons = [f"the rest of a file ({failure.symptom})"]
    for saved in sorted(folder.glob(".*/")):
        try:
            outcome = runner.check(read_captured(saved).job(), value_options(_SECONDS_FOR_A_FILE))
        except InputError:
            # The child was stopped while it wrote this one.
            continue
        shown = saved.with_name(saved.name[1:])
        if outcome.verdict is not Verdict.PASS:
            reasons.append(f"its printed IR does not give the same result ({outcome.verdict.value})")
        elif not shown.exists():
            saved.rename(shown)
    return reasons
