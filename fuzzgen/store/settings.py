"""Reads and writes `fuzzgen.toml`, the one file that a compiler's repository keeps for fuzzgen."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from tomlkit.exceptions import TOMLKitError

from fuzzgen.errors import InputError
from fuzzgen.store.files import MEBIBYTE, read_text, write_text
from fuzzgen.store.json_models import describe

NAME = "fuzzgen.toml"
VARIABLE = "FUZZGEN_TOML"
"""It names the file. Worker processes inherit it, and each side of a `diff` can be given its own."""
FORMAT = 1

M = TypeVar("M", bound=BaseModel)
_Name = Annotated[str, Field(pattern=r"^[\w.%-]{1,200}$")]


class Changes(BaseModel):
    """How a compiler differs from the one that fuzzgen was written for. In each row, fuzzgen's word is the key."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    names: dict[str, _Name] = {}
    """A dotted name, a keyword, or a string that a keyword takes. A namespace takes its members with it."""
    order: dict[_Name, list[_Name]] = {}
    """A function's positional parameters in their new order, by fuzzgen's names for them."""
    ops: dict[_Name, str] = {}
    """The whole text of an op, with placeholders. On `pl` the key starts with `tile.` or `tensor.`."""
    emitted: dict[_Name, _Name] = {}
    """On `pl`: an instruction, a type, an attribute or its value, or a C++ name. If the new word also has an old
    meaning, both are tried.
    """
    harmless: list[_Name] = []
    """On `pl`: attributes, and fields of a tile's type, that change no value."""
    with_scratch: list[_Name] = []
    """On `pl`: instructions that may take a scratch tile as one more `ins` operand. On a2a3 the tile has no value
    afterwards.
    """
    off: list[str] = []
    """What is not to be generated: a word as in `names`, `op KEY` or `feature NAME`."""

    def __or__(self, other: "Changes") -> "Changes":
        """Where both have a row for one key, the other's counts."""
        rows = {
            key: mine | theirs if isinstance(mine, dict) else list(dict.fromkeys(mine + theirs))
            for (key, mine), (_, theirs) in zip(self, other, strict=True)
        }
        return Changes.model_validate(rows)

    def __bool__(self) -> bool:
        return any(rows for _, rows in self)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    dialect: Changes = Changes()
    accepted: dict[str, str] = {}
    """It has each difference that `diff` is to accept, with the reason. docs/guide/diff.md explains the keys."""


def settings_file(package: Iterable[Path]) -> Path | None:
    """Takes the one that the variable names, or else the nearest above the compiler or the working folder."""
    if named := os.environ.get(VARIABLE):
        return Path(named)
    for start in (*package, Path.cwd()):
        for folder in (start, *start.parents):
            if (folder / NAME).is_file():
                return folder / NAME
            if (folder / ".git").exists():
                break
    return None


def read_settings(path: Path | None) -> Settings:
    return read_toml(path, Settings) if path else Settings()


def read_toml(path: Path, model: type[M]) -> M:
    data = _document(path).unwrap()
    if isinstance(found := data.get("format"), int) and found > FORMAT:
        raise InputError(f"{path}: format {found} is newer than this version reads. Upgrade fuzzgen.")
    try:
        return model.model_validate(data)
    except ValidationError as errors:
        is_split = isinstance(errors.errors()[0]["input"], dict) and len(errors.errors()[0]["loc"]) > 2
        raise InputError(f"{path}: {describe(errors)}" + ". Put a key that has dots in quotes." * is_split) from None


def add_changes(path: Path, changes: Changes) -> None:
    """All that the file has stays as it is written, with its comments."""
    document = _document(path) if path.exists() else tomlkit.parse(f"format = {FORMAT}\n")
    dialect = document.setdefault("dialect", tomlkit.table())
    for key, rows in changes:
        if isinstance(rows, dict) and rows:
            dialect.setdefault(key, tomlkit.table()).update(rows)
        elif rows:
            listed = dialect.setdefault(key, tomlkit.array().multiline(True))
            listed.extend([row for row in rows if row not in listed])
    write_text(path, tomlkit.dumps(document))


def _document(path: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(read_text(path, MEBIBYTE))
    except (TOMLKitError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
