"""The folder in which fuzzgen keeps what it has built, with checksums that show damage."""

import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("FUZZGEN_CACHE") or user_cache_path("fuzzgen")).expanduser().absolute()


def is_intact(built: Path) -> bool:
    """Says whether the file or folder is there, as `install` left it."""
    try:
        return _checksum_file(built).read_bytes() == _checksums(built)
    except OSError:
        return False


def install(target: Path, build: Callable[[Path], Path], what: str) -> None:
    """`build` makes it in the folder that it is given. The caller holds a lock against other processes."""
    if is_intact(target):  # Another process may have built it while we waited for the lock.
        return
    why = "again, since the copy there is damaged" if _checksum_file(target).exists() else "once"
    print(f"fuzzgen: building {what} into {target.parent}, {why}", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix="building-") as folder:
        built = build(Path(folder))
        if target.is_dir():
            shutil.rmtree(target)
        built.replace(target)
    _checksum_file(target).write_bytes(_checksums(target))


def _checksum_file(built: Path) -> Path:
    return built.with_name(f"{built.name}.crc")


def _checksums(built: Path) -> bytes:
    files = sorted(built.iterdir()) if built.is_dir() else [built]
    return "".join(f"{zlib.crc32(file.read_bytes()):08x} {file.name}\n" for file in files).encode()
