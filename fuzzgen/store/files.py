"""Reads users' text files and writes ours. Errors name the file, and no file is left half written."""

import errno
import io
import json
import logging
import os
import shutil
import stat
import sys
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import fuzzgen
from fuzzgen.errors import InputError

MEBIBYTE = 1 << 20
_ENCODINGS = ["utf-8", "gb18030", "cp1252"]
"""In the order in which they are tried. Almost any bytes are valid cp1252, so it comes last."""


def shipped(folder: str) -> Path:
    """Finds `templates` or `configs`: inside the package in a wheel, beside it in a checkout."""
    package = Path(fuzzgen.__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns an error of the system into a message that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns an error of the system into a message that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None


def read_text(path: Path, limit: int) -> str:
    """Returns the text of a file of at most `limit` bytes, without a BOM and with `\\n` for every line end."""
    with reading(path), path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"{path}: larger than the limit of {limit / MEBIBYTE:g} MiB")
    if not data:
        return ""  # The library would log that it could not decode it.
    return _decode(data, path).replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes, path: Path) -> str:
    from bs4 import UnicodeDammit  # It is slow to import, and `--help` and the pytest plugin read no file.

    decoded = UnicodeDammit(data, user_encodings=_ENCODINGS)
    if (encoding := decoded.original_encoding) and not encoding.startswith("utf"):
        logging.getLogger(__name__).warning("%s: read as %s. If a name looks wrong, save it as UTF-8.", path, encoding)
    return decoded.unicode_markup or ""


def parse_json(text: str, place: object, may_repeat: Callable[[dict[str, Any]], bool] = lambda _: False) -> Any:
    """Returns the value of JSON text that came from `place`. A repeated key is refused, since it would hide a value.

    In an object for which `may_repeat` holds, the first value of each key counts.
    """

    def make_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) == len(pairs):
            return members
        if may_repeat(members):
            return dict(reversed(pairs))
        key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise InputError(f"{place}: the key {key!r:.80} is repeated in one object. Keep one of its values.")

    try:
        return json.loads(text, object_pairs_hook=make_object)
    except json.JSONDecodeError as error:
        raise InputError(f"{place}:{error.lineno}:{error.colno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{place}: not valid JSON: nested too deeply") from None
    except ValueError:
        raise InputError(f"{place}: not valid JSON: a number has too many digits") from None


def read_json(path: Path, limit: int) -> Any:
    return parse_json(read_text(path, limit), path)


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_bytes(path: Path, data: bytes) -> None:
    """Replaces the file in one step, and makes its folder if need be.

    A symbolic link stays, and the file that it points to is replaced. A device or a pipe is written to.
    """
    with writing(path):
        if is_stream(path):
            with open_stream(path) as stream:
                stream.write(data)
            return
        with _temporary_beside(path) as (temporary, destination):
            temporary.write_bytes(data)
            if destination.exists():
                shutil.copymode(destination, temporary)
            temporary.replace(destination)


def check_writable(path: Path) -> None:
    """Raises the error that writing `path` would, so that a long run does not end in it. The file is not changed."""
    with writing(path):
        if not is_stream(path):
            with _temporary_beside(path) as (temporary, _):
                temporary.touch()
        elif not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


def is_stream(path: Path) -> bool:
    """Says whether `path` is a device, a pipe or our own output, which can be written to but must not be replaced."""
    if _own_output(path) is not None:
        return True
    return path.exists() and not path.is_file() and not path.is_dir()


def open_stream(path: Path) -> BinaryIO:
    descriptor = _own_output(path)
    if descriptor is None:
        return path.open("ab")
    # Opened again by name, a file that the shell redirected to would have a second position, and lose text.
    sys.stdout.flush()
    return own_stream(descriptor)


def own_stream(descriptor: int) -> BinaryIO:
    """Opens standard output or error. Once its reader has left, as `head` does, what is written to it is dropped."""
    return io.BufferedWriter(_OwnOutput(descriptor, "w", closefd=False))


class _OwnOutput(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def _own_output(path: Path) -> int | None:
    """Returns the descriptor of standard output or error, if `path` is the same file, as `/dev/stdout` is."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


@contextmanager
def _temporary_beside(path: Path) -> Iterator[tuple[Path, Path]]:
    """Gives a name for a temporary file, and the real file behind `path`.

    They are in one folder, so a rename is atomic.
    """
    with suppress(FileNotFoundError):
        # This also raises for a loop of symbolic links.
        if stat.S_ISDIR(path.stat().st_mode):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    destination = path.resolve()
    destination.parent.mkdir(parents=True, exist_ok=True)
    temporary = destination.with_name(f".fuzzgen-{uuid.uuid4().hex}.partial")
    try:
        yield temporary, destination
    finally:
        temporary.unlink(missing_ok=True)
