"""Finds out which lines of a compiler's source some jobs execute, if gcc built the compiler with `--coverage`."""

import ctypes
import json
import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from fuzzgen.errors import NothingMeasured
from fuzzgen.run.fitting import fitted
from fuzzgen.run.isolate import Child
from fuzzgen.run.job import Job, OpenJob
from fuzzgen.run.runner import Runner
from fuzzgen.targets.driver import Driver, Failure
from fuzzgen.targets.registry import package_folders

Line = tuple[str, int]
"""It is a path from the top of the repository, and a line's number."""

_WRITE_SECONDS = 120.0


def has_counters() -> bool:
    libraries = (file for folder in package_folders() for file in folder.rglob("*.so"))
    return any(b".gcda\0" in file.read_bytes() for file in libraries)


def executed(runner: Runner, jobs: Sequence[Job], lines: Collection[Line], timeout: float) -> dict[Line, bool]:
    """Says for each of the lines that holds code whether a job executes it.

    A line that runs only as the compiler starts, such as the registration of an op, is left out.
    """
    handle = partial(_handle, runner.target.driver())
    with tempfile.TemporaryDirectory(prefix="fuzzgen-") as scratch:
        before, after = Path(scratch, "before"), Path(scratch, "after")
        left = list(jobs)
        while not _counted(handle, runner, left, timeout, before, after):
            pass
        at_start, at_end = _counts_in(before, lines), _counts_in(after, lines)
    return {line: count > at_start[line] for line, count in at_end.items() if count > at_start[line] or not count}


def _counted(
    handle: "partial[None]", runner: Runner, jobs: list[Job], timeout: float, before: Path, after: Path
) -> bool:
    """A job that ends the child takes the counts with it. It is then removed from `jobs`, and the result is False."""
    with closing(Child(handle)) as child:
        if not before.exists():
            child.call(before, _WRITE_SECONDS)
        for number, job in enumerate(jobs):
            with suppress(Failure):
                child.call(replace(fitted(job, runner.target), program=None), timeout)
            if not child.is_usable:
                del jobs[number]
                return False
        child.call(after, _WRITE_SECONDS)
    return True


def _handle(driver: Driver, request: Job | Path) -> None:
    if isinstance(request, Path):
        _write_counters(request)
        return
    subject = OpenJob(request).subject
    driver.code(subject)
    if request.full_checks:
        driver.full_checks(subject)


def _write_counters(folder: Path) -> None:
    """Only C's `exit` writes them, so a copy of this process calls that. The build's own folder is left as it is."""
    folder.mkdir()
    if (copy := os.fork()) == 0:
        os.environ.update(GCOV_PREFIX=str(folder), GCOV_PREFIX_STRIP="0")
        ctypes.PyDLL(None).exit(0)
    os.waitpid(copy, 0)


def _counts_in(folder: Path, lines: Collection[Line]) -> Counter[Line]:
    """Returns how often each line ran. A line that holds no code has no key."""
    paths = {path for path, _ in lines}
    written = sorted(folder.rglob("*.gcda"))
    if not written:
        raise NothingMeasured("the compiler wrote no counters as it ended")
    counts: Counter[Line] = Counter()
    for data in written:
        for source, number, count in _read(data, folder, paths):
            for path in paths:
                if f"/{source}".endswith(f"/{path}") and (path, number) in lines:
                    counts[path, number] += count
    return counts


def _read(data: Path, folder: Path, paths: Collection[str]) -> Iterator[tuple[str, int, int]]:
    notes = Path("/", data.relative_to(folder)).with_suffix(".gcno")
    if not notes.exists():
        raise NothingMeasured(f"gcov needs {notes}, which is gone. Keep the folder in which the compiler was built.")
    contents = notes.read_bytes()
    if not any(PurePosixPath(path).name.encode() in contents for path in paths):
        return
    data.with_suffix(".gcno").symlink_to(notes)
    try:
        done = subprocess.run(["gcov", "--json-format", "--stdout", str(data)], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise NothingMeasured(f"gcov must be that of the gcc which built the compiler: {error}") from None
    for file in json.loads(done.stdout)["files"]:
        yield from ((os.path.normpath(file["file"]), line["line_number"], line["count"]) for line in file["lines"])
