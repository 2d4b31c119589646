"""Reads the JSON files that pydantic models describe."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from fuzzgen.errors import InputError
from fuzzgen.files import MEBIBYTE, read_json

M = TypeVar("M", bound=BaseModel)

_MAX_BYTES = 64 * MEBIBYTE


def read_model(path: Path, model: type[M], format: int) -> M:
    data = read_json(path, _MAX_BYTES)
    if isinstance(data, dict) and isinstance(found := data.get("format"), int) and found > format:
        raise InputError(f"{path}: format {found} is newer than this version reads. Upgrade fuzzgen.")
    try:
        return model.model_validate(data)
    except ValidationError as errors:
        error = errors.errors()[0]
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
        raise InputError(f"{path}: {place.removeprefix('.') or 'top level'}: {error['msg']}") from None
