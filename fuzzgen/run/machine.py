"""Detects problems of the host, such as a full disk, so that they are not reported as compiler bugs."""

import errno
import os
import resource
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fuzzgen.errors import NothingMeasured
from fuzzgen.store.files import MEBIBYTE

_LEAST_FREE = 16 * MEBIBYTE
_SHORTAGES = frozenset(
    {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO, errno.EMFILE, errno.ENFILE, errno.EAGAIN}
)


def is_shortage(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in _SHORTAGES


def machine_fault(error: OSError) -> NothingMeasured:
    place = f"{error.filename}: " if error.filename else ""
    lacks_room = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.ENOENT)
    way_out = " Free some space, or set TMPDIR to another folder." if lacks_room else ""
    return NothingMeasured(f"this machine cannot run cases: {place}{error.strerror or error}.{way_out}")


@contextmanager
def blaming_the_machine() -> Iterator[None]:
    """It is for our own files and processes."""
    try:
        yield
    except OSError as error:
        raise machine_fault(error) from None


def make_scratch() -> Path:
    with blaming_the_machine():
        return Path(tempfile.mkdtemp(prefix="fuzzgen-"))


def require_room(scratch: Path) -> None:
    """A compiler that cannot write its files fails in all sorts of ways, and seldom says why."""
    with blaming_the_machine():
        largest_file, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
        if 0 <= largest_file < _LEAST_FREE:
            raise NothingMeasured(f"files are limited to {largest_file} bytes, so a failure proves nothing")
        if shutil.disk_usage(scratch).free < _LEAST_FREE:
            raise OSError(errno.ENOSPC, f"less than {_LEAST_FREE // MEBIBYTE} MiB is free", str(scratch.parent))
        # A quota, or a lack of inodes, does not show in the free space.
        (scratch / "room").write_bytes(bytes(MEBIBYTE))


def address_space(process: int) -> int:
    return _pages(process, 0)


def resident_memory(process: int) -> int:
    return _pages(process, 1)


def seconds_without_a_core(process: int) -> float:
    """Returns how long it has been ready to run while others had the cores."""
    return _proc_number(process, "schedstat", 1) / 1e9


def _pages(process: int, column: int) -> int:
    return _proc_number(process, "statm", column) * os.sysconf("SC_PAGE_SIZE")


def _proc_number(process: int, file: str, column: int) -> int:
    """Returns 0 on a system without that file."""
    try:
        return int(Path(f"/proc/{process}/{file}").read_bytes().split()[column])
    except OSError:
        return 0
