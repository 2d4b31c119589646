"""Reads the arrays of an NPZ file a piece at a time, which `numpy.load` cannot do."""

import io
import lzma
import math
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.hardware.dumps.transpose import to_row_major

_HEADER_LIMIT = 1 << 16
_ZIP_ERRORS = (OSError, EOFError, RuntimeError, OverflowError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
_HEADER_ERRORS = (ValueError, TypeError, SyntaxError, tokenize.TokenError)


@dataclass(frozen=True)
class Array:
    """One array of an open NPZ file."""

    path: Path
    archive: zipfile.ZipFile
    member: zipfile.ZipInfo
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    column_major: bool
    header_size: int

    @contextmanager
    def reader(self) -> Iterator[Callable[[int], NDArray[Any]]]:
        """Gives a function that returns the next `count` elements, in row-major order."""
        with ExitStack() as open_files:
            with _reading_npz(self.path):
                member = open_files.enter_context(self.archive.open(self.member))
                member.read(self.header_size)

            def read_member(size: int) -> bytes:
                with _reading_npz(self.path):
                    return member.read(size)

            read_bytes: Callable[[int], bytes] = read_member
            if self.column_major:
                with _using_temporary_folder():
                    reordered = open_files.enter_context(tempfile.TemporaryFile())
                    to_row_major(read_member, reordered, self.shape, self.dtype)
                read_bytes = reordered.read

            def read(count: int) -> NDArray[Any]:
                with _reading_npz(self.path):
                    return np.frombuffer(read_bytes(count * self.dtype.itemsize), self.dtype, count)

            yield read


@contextmanager
def open_arrays(path: Path) -> Iterator[dict[str, Array]]:
    """Gives the arrays by name. The file is opened once for all of them, and only their headers are read here."""
    with _reading_npz(path):
        archive = zipfile.ZipFile(path)
    with archive:
        arrays: dict[str, Array] = {}
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            if name in arrays:
                raise InputError(f"{path}: the name {name!r} is repeated")
            with _reading_npz(path):
                arrays[name] = _read_header(path, archive, member)
        yield arrays


def _read_header(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    with archive.open(member) as stream:
        start = io.BytesIO(stream.read(_HEADER_LIMIT))
    if np.lib.format.read_magic(start) == (1, 0):
        shape, column_major, dtype = np.lib.format.read_array_header_1_0(start)
    else:
        shape, column_major, dtype = np.lib.format.read_array_header_2_0(start)
    header_size = start.tell()

    place = f"{path}: {member.filename!r}"
    if dtype.hasobject:
        raise InputError(f"{place} is a pickled array, which is never loaded. Save it as numbers.")
    if dtype.kind not in "biuf":
        raise InputError(f"{place} holds {dtype}, not real numbers. Save it as float32 or float64.")
    if header_size + math.prod(shape) * dtype.itemsize != member.file_size:
        raise InputError(f"{place} is damaged: its size does not fit its shape {list(shape)}")
    return Array(path, archive, member, shape, dtype, column_major, header_size)


@contextmanager
def _reading_npz(path: Path) -> Iterator[None]:
    """Turns what zipfile and NumPy raise for a damaged file into a message that names it."""
    try:
        yield
    except _ZIP_ERRORS + _HEADER_ERRORS as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot read it as an NPZ file of numpy.savez: {cause}") from None


@contextmanager
def _using_temporary_folder() -> Iterator[None]:
    """A full disk is a fault of the machine, and must not read as a damaged reference."""
    try:
        yield
    except OSError as error:
        raise NothingMeasured(
            f"cannot reorder a column-major array in the temporary folder: {error.strerror}. "
            "Set TMPDIR to a folder with room for twice the array."
        ) from None
