"""Keeps a forked copy of a script from writing to its shared tensors, which programs for several devices use."""

import ctypes
import mmap
from contextlib import suppress
from pathlib import Path

MAPPINGS = Path("/proc/self/maps")
_MAP_FIXED = 0x10


def make_shared_tensors_private() -> None:
    """Maps the memory of each again at the same address, as a copy on write. Raises if that fails for any."""
    descriptors = {}
    for entry in list(Path("/dev/fd").iterdir()):
        with suppress(OSError):
            descriptors[str(entry.readlink())] = int(entry.name)
    remap = ctypes.CDLL(None).mmap
    remap.restype = ctypes.c_void_p
    remap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
    for line in MAPPINGS.read_text().splitlines():
        if "/dev/shm/torch_" in line:
            addresses, *_, file = line.split(maxsplit=5)
            start, end = (int(address, 16) for address in addresses.split("-"))
            access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | _MAP_FIXED
            if remap(start, end - start, access, flags, descriptors[file], 0) != start:
                raise OSError(f"cannot map {file} again")
