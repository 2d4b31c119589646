"""Reads a config file, and names the file, line and key of whatever is wrong with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os.path import exists, isfile
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from fuzzgen.config.model import MAX_CASES, Entry
from fuzzgen.errors import InputError, did_you_mean
from fuzzgen.files import MEBIBYTE, read_text, shipped
from fuzzgen.yamlfile import line_of, parse_yaml

_ALIASES = {"num_ops": "num_ops_range"}
_MAX_BYTES = MEBIBYTE // 4
"""The YAML parser is slow, and a config is written by hand."""
_CAUSES = {
    "missing": "this key is required",
    "tuple_type": "expected a list in brackets",
    "string_type": "expected text. Put it in quotes.",
}
"""For the errors that pydantic words in Python's terms."""


class _Setting(NamedTuple):
    value: Any
    line: int
    key: str
    """As it was written."""


_Located = dict[str, _Setting]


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
    # Unlike pathlib's, these answer False for a name that the system refuses, such as one that is too long.
    if not isfile(path):  # noqa: PTH113
        if name not in ready and not exists(path):  # noqa: PTH110
            raise InputError(f"{name}: no such file, and not a shipped config ({', '.join(ready)})")
        path = ready.get(name, path)
    document = parse_yaml(read_text(path, _MAX_BYTES), path)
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
            items, line, _ = top.pop("cases")
            defaults = top
            if not isinstance(items, list):
                raise InputError(f"{path}:{line}: cases: expected a list of entries")
    names: set[str] = set()
    for position, item in enumerate(items):
        line = line_of(items, position)
        keys = defaults | _keys(item, path, line)
        entry = _entry(keys, path, line)
        if entry.name in names:
            raise InputError(f"{path}:{keys['name'].line}: name: {entry.name!r} is used twice")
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
            advice = did_you_mean(key, valid) or f" The keys are: {', '.join(sorted(set(valid)))}."
            raise InputError(f"{path}:{at}: unknown key {written!r:.60}.{advice}")
        key = _ALIASES.get(key, key)
        if key in keys:
            raise InputError(f"{path}:{at}: {written}: repeats {key} of line {keys[key].line}")
        keys[key] = _Setting(value, at, str(written))
    return keys


def _entry(keys: _Located, path: Path, line: int) -> Entry:
    try:
        entry = Entry(**{key: each.value for key, each in keys.items() if each.value is not None})
    except ValidationError as errors:
        error = errors.errors()[0]
        key = str(error["loc"][0])
        cause = _CAUSES.get(error["type"], error["msg"].removeprefix("Value error, "))
        setting = keys.get(key, _Setting(None, line, key))
        raise InputError(f"{path}:{setting.line}: {setting.key}: {cause}") from None
    if len(entry.input_shapes_list) > entry.num_kernels[1]:
        cause = f"it has {len(entry.input_shapes_list)} lists, but num_kernels is at most {entry.num_kernels[1]}"
        raise InputError(f"{path}:{keys['input_shapes_list'].line}: input_shapes_list: {cause}")
    listed = [("input_shapes_list", shape) for shapes in entry.input_shapes_list for shape in shapes]
    shapes = listed + ([("shape", entry.shape)] if entry.shape else [])
    if len(entry.input_shapes_list) >= entry.num_kernels[1] and "shape" not in keys:
        shapes = listed  # No kernel falls back on the default shape.
    for key, shape in shapes:
        objection = entry.objection(shape)
        if len(shape) != len(shapes[0][1]):
            objection = f"its rank is not that of {list(shapes[0][1])}. The shapes of an entry have one rank."
        if objection:
            raise InputError(f"{path}:{keys[key].line if key in keys else line}: {key} {list(shape)}: {objection}")
    return entry
