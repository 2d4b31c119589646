"""Loads a JSON file into a pydantic model, checking its format number."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from fuzzgen.errors import InputError
from fuzzgen.files import MEBIBYTE, read_json

M = TypeVar("M", bound=BaseModel)

_MAX_BYTES = 64 * MEBIBYTE


def read_model(path: Path, model: type[M], format: int) -> M:
    """`format` is the newest version of the file that this fuzzgen reads."""
    data = read_json(path, _MAX_BYTES)
    found = data.get("format") if isinstance(data, dict) else None
    if isinstance(found, int) and found > format:
        raise InputError(f"{path}: format {found} is newer than this version reads. Upgrade fuzzgen.")
    try:
        return model.model_validate(data)
    except ValidationError as errors:
        raise InputError(f"{path}: {describe(errors)}") from None


def describe(errors: ValidationError) -> str:
    """The first error with its place, such as `entries[2].id: Field required`."""
    error = errors.errors()[0]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
    return f"{place.removeprefix('.') or 'top level'}: {error['msg']}"
