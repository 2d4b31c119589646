"""Notes which files a script reads, its modules among them, so that a cache can tell when it is out of date."""

import hashlib
import json
import os
import sys
import tempfile
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from fuzzgen.store.files import MEBIBYTE

_WRITING = os.O_WRONLY | os.O_RDWR
_NOT_FILES = ("/proc", "/sys")


def record_reads(log: Path) -> None:
    """From now on, each file that this process reads gets a line in `log`, which so outlasts a time-out.

    What it wrote itself or has in its scratch folder does not count. A file that it looked for in vain does.
    """
    lines = log.open("w", buffering=1, encoding="utf-8")
    seen: set[Path] = set()
    ignored = (*_NOT_FILES, str(Path.cwd()), tempfile.gettempdir())

    def note(event: str, details: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(details[0], int):
            return
        path = _source_of(Path(os.fsdecode(details[0])).absolute())
        if path not in seen and not any(path.is_relative_to(folder) for folder in ignored):
            # It is added first, because its digest opens it again.
            seen.add(path)
            if not details[2] & _WRITING:
                lines.write(json.dumps([str(path), _digest(path)]) + "\n")

    sys.addaudithook(note)


def are_unchanged(log: Path) -> bool:
    """Says whether every file in the log is as it was."""
    try:
        entries = [json.loads(line) for line in log.read_text(encoding="utf-8").splitlines()]
    except (OSError, ValueError):
        return False
    return all(_digest(Path(path)) == digest for path, digest in entries)


def _source_of(path: Path) -> Path:
    """Python reads a module's bytecode in the place of its source. pytest gives its own bytecode a longer tag."""
    try:
        return Path(source_from_cache(path.with_name(f"{path.name.partition('.')[0]}.tag.pyc")))
    except ValueError:
        return path


def _digest(path: Path) -> str | None:
    digest = hashlib.sha256()
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            while chunk := file.read(MEBIBYTE):
                digest.update(chunk)
    except (OSError, ValueError):
        return None
    return digest.hexdigest()
