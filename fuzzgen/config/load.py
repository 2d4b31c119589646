"""Reads a config file, and names the file, line and key of whatever is wrong with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fuzzgen.config.model import MAX_CASES, Entry, closest
from fuzzgen.errors import InputError
from fuzzgen.files import MEBIBYTE, read_text, shipped
from fuzzgen.yamlfile import line_of, parse_yaml

_ALIASES = {"num_ops": "num_ops_range"}
_Located = dict[str, tuple[Any, int]]
"""Each key's value and line."""


@dataclass(frozen=True)
class Config:
    entries: tuple[Entry, ...]

    def reseeded(self, seed: int | None) -> "Config":
        if seed is None:
            return self
        return Config(tuple(entry.model_copy(update={"seed": seed}) for entry in self.entries))

    @property
    def count(self) -> int:
        return sum(entry.num_instances for entry in self.entries)

    def place(self, number: int) -> tuple[Entry, int]:
        """The entry and instance of a case. The entries take turns, and start over when all have had theirs."""
        lap, left = divmod(number, self.count)
        done = 0
        for level in sorted({entry.num_instances for entry in self.entries}):
            active = [entry for entry in self.entries if entry.num_instances >= level]
            turn, position = divmod(left, len(active))
            if done + turn < level:
                break
            left -= (level - done) * len(active)
            done = level
        return active[position], lap * active[position].num_instances + done + turn


def load_config(name: str) -> Config:
    """`name` is a path, or the bare name of a shipped config."""
    ready = {path.stem: path for path in sorted(shipped("configs").glob("*.yaml"))}
    path = Path(name)
    if not path.is_file():
        if name not in ready and not path.exists():
            raise InputError(f"{name}: no such file, and not a shipped config ({', '.join(ready)})")
        path = ready.get(name, path)
    document = parse_yaml(read_text(path, MEBIBYTE), path)
    entries = tuple(_entries(document, path))
    config = Config(entries)
    if not entries:
        raise InputError(f"{path}: there is no entry. The smallest config is `name: first`.")
    if config.count > MAX_CASES:
        raise InputError(f"{path}: {config.count} cases are more than the limit of {MAX_CASES}")
    return config


def _entries(document: Any, path: Path) -> Iterator[Entry]:
    defaults: _Located = {}
    items: Sequence[Any] = [] if document is None else document if isinstance(document, list) else [document]
    if isinstance(document, dict):
        top = _keys(document, path, 1, also="cases")
        if "cases" in top:
            items, line = top.pop("cases")
            defaults = top
            if not isinstance(items, list):
                raise InputError(f"{path}:{line}: cases: expected a list of entries")
    names: set[str] = set()
    for position, item in enumerate(items):
        line = line_of(items, position)
        keys = defaults | _keys(item, path, line)
        entry = _entry(keys, path, line)
        if entry.name in names:
            raise InputError(f"{path}:{keys['name'][1]}: name: {entry.name!r} is used twice")
        names.add(entry.name)
        yield entry


def _keys(mapping: Any, path: Path, line: int, also: str = "name") -> _Located:
    if not isinstance(mapping, dict):
        raise InputError(f"{path}:{line}: expected an entry, such as `name: first`")
    valid = [*Entry.model_fields, *_ALIASES, also]
    keys: _Located = {}
    for written, value in mapping.items():
        key, at = str(written).strip().lower(), line_of(mapping, written, line)
        if key not in valid:
            raise InputError(f"{path}:{at}: unknown key {written!r:.60}. {closest(key[:60], valid)}")
        key = _ALIASES.get(key, key)
        if key in keys:
            raise InputError(f"{path}:{at}: {written}: repeats {key} of line {keys[key][1]}")
        keys[key] = (value, at)
    return keys


def _entry(keys: _Located, path: Path, line: int) -> Entry:
    try:
        entry = Entry(**{key: value for key, (value, _) in keys.items() if value is not None})
    except ValidationError as errors:
        error = errors.errors()[0]
        key = str(error["loc"][0])
        cause = "this key is required" if error["type"] == "missing" else error["msg"].removeprefix("Value error, ")
        raise InputError(f"{path}:{keys[key][1] if key in keys else line}: {key}: {cause}") from None
    listed = [("input_shapes_list", shape) for shapes in entry.input_shapes_list for shape in shapes]
    shapes = listed + ([("shape", entry.shape)] if entry.shape else [])
    for key, shape in shapes:
        objection = entry.objection(shape)
        if len(shape) != len(shapes[0][1]) and key in keys:
            objection = f"its rank is not that of {list(shapes[0][1])}. The shapes of an entry have one rank."
        if objection:
            raise InputError(f"{path}:{keys[key][1]}: {key} {list(shape)}: {objection}")
    return entry
