"""Gives a case a device of its own. Two cases on one device would spoil each other's times, or hang it."""

import platform
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from filelock import BaseFileLock, FileLock, Timeout

from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.targets.cache import cache_folder

_RETRY_SECONDS = 0.05


def parse_devices(text: str) -> tuple[int, ...]:
    """Reads text such as `3`, `0,2` or `4-7`."""
    devices: list[int] = []
    for part in text.split(","):
        found = re.fullmatch(r" *(\d{1,4})(?:-(\d{1,4}))? *", part)
        numbers = range(int(found[1]), int(found[2] or found[1]) + 1) if found else ()
        if not numbers:
            raise InputError(f"{text!r} is not a device's number, or a list such as 0,2 or 4-7")
        devices += numbers
    return tuple(dict.fromkeys(devices))


def require_a_device_each(workers: int, devices: Sequence[int], option: str) -> None:
    if workers > len(devices):
        raise InputError(
            f"{workers} workers need {workers} devices, and {option} names {len(devices)}. "
            f"Use fewer workers, or name more devices, as in `{option} 0-{workers - 1}`."
        )


@contextmanager
def one_of(devices: Sequence[int]) -> Iterator[int]:
    """Waits until one is free. The locks hold among all of this user's runs on the machine."""
    device, lock = _first_free(devices)
    try:
        yield device
    finally:
        lock.release()


def _first_free(devices: Sequence[int]) -> tuple[int, BaseFileLock]:
    folder = cache_folder() / "devices"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        while True:
            for device in devices:
                lock = FileLock(folder / f"{platform.node()}-{device}.lock")
                with suppress(Timeout):
                    lock.acquire(blocking=False)
                    return device, lock
            time.sleep(_RETRY_SECONDS)
    except OSError as error:
        raise NothingMeasured(f"{folder}: cannot lock a device: {error.strerror}. Set FUZZGEN_CACHE.") from None
