"""Reads the shipped known-bugs files, and reads and changes the one in the working folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from fuzzgen.store.files import write_json, writing
from fuzzgen.store.formats import KNOWN_BUGS
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.known.entries import Known, KnownBug

LOCAL_FILE = Path("known_bugs.json")
"""It is read from the working folder, beside the shipped entries."""
LOCAL_PROGRAMS = Path("known_bugs")
"""It holds the reproducers of local entries that are hand-written programs."""


class _File(BaseModel):
    entries: list[KnownBug]


def read_entries(path: Path) -> list[KnownBug]:
    return KNOWN_BUGS.read(path, _File).entries


def all_entries(target: str) -> list[KnownBug]:
    """Returns the target's entries, also those that are turned off. A local entry overrides a shipped one."""
    files = sorted(TARGETS[target].known_bugs.glob("*.json")) + [LOCAL_FILE] * LOCAL_FILE.exists()
    found = (_with_full_path(entry, file) for file in files for entry in read_entries(file) if entry.target == target)
    return list({entry.id: entry for entry in found}.values())


def load_known(target: str, bugs: bool = True) -> Known:
    """Returns the target's limits, and its bugs unless those are turned off."""
    return Known(tuple(each for each in all_entries(target) if each.enabled and (bugs or each.kind != "bug")))


def _with_full_path(entry: KnownBug, file: Path) -> KnownBug:
    if not isinstance(entry.case, str):
        return entry
    return entry.model_copy(update={"case": str(file.parent.absolute() / entry.case)})


@contextmanager
def local_entries() -> Iterator[dict[tuple[str, str], KnownBug]]:
    """Gives the local entries by target and id, and writes them back. Another command waits until then."""
    with writing(LOCAL_FILE):
        lock = FileLock(LOCAL_FILE.with_name(f".{LOCAL_FILE.name}.lock"))
        lock.acquire()
    try:
        entries = {(each.target, each.id): each for each in (read_entries(LOCAL_FILE) if LOCAL_FILE.exists() else ())}
        yield entries
        dumped = [each.model_dump(mode="json", exclude_defaults=True) for each in entries.values()]
        write_json(LOCAL_FILE, {"format": KNOWN_BUGS.number, "entries": dumped})
    finally:
        lock.release()
