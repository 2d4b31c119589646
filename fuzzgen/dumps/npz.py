"""Reading the arrays of an NPZ file a piece at a time, which `numpy.load` cannot do."""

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
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fuzzgen.dumps.transpose import to_row_major
from fuzzgen.errors import InputError

_HEADER_LIMIT = 1 << 16
_DAMAGE = (
    *(OSError, EOFError, ValueError, TypeError, SyntaxError, RuntimeError, OverflowError),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, tokenize.TokenError),
)
"""What zipfile and NumPy's header parser raise on a damaged file."""


@dataclass(frozen=True)
class Array:
    path: Path
    member: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    column_major: bool
    start: int

    @contextmanager
    def reader(self) -> Iterator[Callable[[int], NDArray[Any]]]:
        """A function that gives the next so many elements, in row-major order."""
        with _damage_named(self.path), ExitStack() as stack:
            stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(self.path)).open(self.member))
            stream.read(self.start)
            if self.column_major:
                ordered = stack.enter_context(tempfile.TemporaryFile())
                to_row_major(stream, ordered, self.shape, self.dtype)
                stream = ordered
            yield lambda count: np.frombuffer(stream.read(count * self.dtype.itemsize), self.dtype, count)


def read_arrays(path: Path) -> dict[str, Array]:
    """The arrays by name. Only their headers are read."""
    arrays: dict[str, Array] = {}
    with _damage_named(path), zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            if name in arrays:
                raise InputError(f"{path}: the name {name!r} is repeated")
            with archive.open(member) as stream:
                arrays[name] = _array(io.BytesIO(stream.read(_HEADER_LIMIT)), member, path)
    return arrays


def _array(head: IO[bytes], member: zipfile.ZipInfo, path: Path) -> Array:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(head) == (1, 0) else npy.read_array_header_2_0
    shape, column_major, dtype = read_header(head)
    place = f"{path}: {member.filename!r}"
    if dtype.hasobject:
        raise InputError(f"{place} is a pickled array, which is never loaded. Save it as numbers.")
    if dtype.kind not in "biuf":
        raise InputError(f"{place} holds {dtype}, not real numbers. Save it as float32 or float64.")
    if head.tell() + math.prod(shape) * dtype.itemsize != member.file_size:
        raise InputError(f"{place} is damaged: its size is not that of its shape {list(shape)}")
    return Array(path, member.filename, shape, dtype, column_major, head.tell())


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot read it as an NPZ file of numpy.savez: {cause}") from None
