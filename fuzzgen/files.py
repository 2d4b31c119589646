"""Reading users' text files and writing ours, so that errors name the file and nothing is half written."""

import json
import os
from pathlib import Path
from typing import Any

from fuzzgen.errors import InputError

MEBIBYTE = 1 << 20
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be"]
_NARROW_ENCODINGS = ["utf_8", "gb18030"]


def shipped(folder: str) -> Path:
    """`templates` or `configs`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes, without a BOM and with `\\n` for every line end."""
    from charset_normalizer import from_bytes

    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"{path}: larger than the limit of {limit / MEBIBYTE:g} MiB")
    # Almost any even number of bytes is valid UTF-16, but real UTF-16 has a zero byte in each ASCII character.
    encodings = _WIDE_ENCODINGS if b"\0" in data else _NARROW_ENCODINGS
    decoded = from_bytes(data, cp_isolation=encodings, threshold=1.0, preemptive_behaviour=False).best()
    # Any bytes are valid in a one-byte encoding, so that can only be the last resort.
    text = data.decode("cp1252", errors="replace") if decoded is None else str(decoded)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str, place: object) -> Any:
    """The value of JSON text that came from `place`."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{place}:{error.lineno}:{error.colno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{place}: not valid JSON: nested too deeply") from None
    except ValueError:
        raise InputError(f"{place}: not valid JSON: a number has too many digits") from None


def read_json(path: Path, limit: int) -> Any:
    return parse_json(read_text(path, limit), path)


def write_text(path: Path, text: str) -> None:
    """Replace `path` in one step, making its folder if need be."""
    partial = path.parent / f".{path.name}.{os.getpid()}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_text(text, encoding="utf-8", newline="\n")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")
