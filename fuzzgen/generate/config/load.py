"""Reads a config file, and names the file, line and key of whatever is wrong with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os.path import exists, isfile
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from fuzzgen.errors import InputError, did_you_mean
from fuzzgen.generate.config.model import MAX_CASES, Entry
from fuzzgen.generate.config.size import why_too_large
from fuzzgen.generate.features.registry import GROUPS
from fuzzgen.generate.features.shapes.tails import TAILS
from fuzzgen.store.files import MEBIBYTE, read_text, shipped
from fuzzgen.store.yamlfile import full_width_advice, line_of, parse_yaml
from fuzzgen.targets.target import Target

_ALIASES = {"num_ops": "num_ops_range"}
_TEXT_KEYS = ("name", "description")
_MAX_BYTES = MEBIBYTE // 4
"""The YAML parser is slow, and a config is written by hand."""
_CAUSES = {
    "missing": "this key is required",
    "tuple_type": "expected a list in brackets",
    "string_type": "expected text. Put it in quotes.",
}
"""Replaces the messages in which pydantic speaks of Python's types."""


class _Setting(NamedTuple):
    value: Any
    line: int
    key: str
    """As the user wrote it, for messages."""


_Settings = dict[str, _Setting]


@dataclass(frozen=True)
class Config:
    entries: tuple[Entry, ...]

    def reseeded(self, seed: int | None) -> "Config":
        if seed is None:
            return self
        return Config(tuple(entry.model_copy(update={"seed": seed}) for entry in self.entries))

    def aimed_at(self, passes: tuple[str, ...]) -> "Config":
        if not passes:
            return self
        return Config(tuple(entry.model_copy(update={"passes": passes}) for entry in self.entries))

    def on_backend(self, backend: str) -> "Config":
        """Leaves what one device of that back end can run."""
        entries = [entry for entry in self.entries if entry.backend in ("any", backend)]
        if not entries:
            raise InputError(f"every entry of the config is for another back end than {backend}")
        updates = ({"backend": backend, "features": entry.features - set(GROUPS["ranks"])} for entry in entries)
        return Config(tuple(entry.model_copy(update=update) for entry, update in zip(entries, updates, strict=True)))

    @property
    def passes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for entry in self.entries for name in entry.passes))

    @property
    def count(self) -> int:
        return sum(entry.num_instances for entry in self.entries)

    def place(self, number: int) -> tuple[Entry, int]:
        """Returns the entry and the instance that case `number` comes from.

        In each round, every entry that has instances left gives one case. After `count` cases the rounds
        start again, with new instance numbers.
        """
        cycle, position = divmod(number, self.count)
        rounds_done = 0
        # The set of active entries changes only when the entry with the fewest instances runs out.
        for last_round in sorted({entry.num_instances for entry in self.entries}):
            active = [entry for entry in self.entries if entry.num_instances >= last_round]
            cases = (last_round - rounds_done) * len(active)
            if position < cases:
                break
            position -= cases
            rounds_done = last_round
        more_rounds, index = divmod(position, len(active))
        entry = active[index]
        return entry, cycle * entry.num_instances + rounds_done + more_rounds


def load_config(name: str, target: Target | None = None) -> Config:
    """`name` is a path, or the bare name of a shipped config. Shapes must suit `target`, if there is one."""
    path = _find(name)
    document = parse_yaml(read_text(path, _MAX_BYTES), path, _TEXT_KEYS)
    config = Config(tuple(_entries(document, path, target)))
    if not config.entries:
        raise InputError(f"{path}: there is no entry. The smallest config is `name: first`.")
    if config.count > MAX_CASES:
        raise InputError(f"{path}: {config.count} cases are more than the limit of {MAX_CASES}")
    return config


def _find(name: str) -> Path:
    """A file wins over a shipped config of the same name, and a shipped config wins over a folder."""
    shipped_configs = {path.stem: path for path in sorted(shipped("configs").glob("*.yaml"))}
    # Unlike pathlib's, these answer False for a name that the system refuses, such as one that is too long.
    if name in shipped_configs and not isfile(name):  # noqa: PTH113
        return shipped_configs[name]
    if not exists(name):  # noqa: PTH110
        raise InputError(f"{name}: no such file, and not a shipped config ({', '.join(shipped_configs)})")
    return Path(name)


def _entries(document: Any, path: Path, target: Target | None) -> Iterator[Entry]:
    defaults, items = _defaults_and_items(document, path)
    names: set[str] = set()
    for position, item in enumerate(items):
        line = line_of(items, position)
        keys = defaults | _settings(item, path, line)
        entry = _entry(keys, path, line)
        _check_shapes(entry, keys, path, line, target)
        if reason := why_too_large(entry):
            raise InputError(f"{path}:{line}: {entry.name}: {reason}")
        if entry.name in names:
            raise InputError(f"{path}:{keys['name'].line}: name: {entry.name!r} is used twice")
        names.add(entry.name)
        yield entry


def _defaults_and_items(document: Any, path: Path) -> tuple[_Settings, Sequence[Any]]:
    """A config is one entry, a list of entries, or defaults with a list of entries under `cases`."""
    if document is None:
        return {}, []
    if isinstance(document, list):
        return {}, document
    defaults = _settings(document, path, 1, other_keys=["cases"])
    cases = defaults.pop("cases", None)
    if cases is None:
        return {}, [document]
    if not isinstance(cases.value, list):
        raise InputError(f"{path}:{cases.line}: cases: expected a list of entries")
    return defaults, cases.value


def _settings(mapping: Any, path: Path, line: int, other_keys: Sequence[str] = ()) -> _Settings:
    """Returns the mapping's values under their standard keys. Refuses an unknown or repeated key."""
    if not isinstance(mapping, dict):
        raise InputError(f"{path}:{line}: expected an entry, such as `name: first`{full_width_advice(mapping)}")
    valid = sorted([*Entry.model_fields, *_ALIASES, *other_keys])
    settings: _Settings = {}
    for written, value in mapping.items():
        key = str(written).strip().lower()
        key_line = line_of(mapping, written, line)
        if key not in valid:
            advice = did_you_mean(key, valid) or f" The keys are: {', '.join(valid)}."
            raise InputError(f"{path}:{key_line}: unknown key {written!r:.60}.{advice}")
        key = _ALIASES.get(key, key)
        if key in settings:
            raise InputError(f"{path}:{key_line}: {written}: repeats {key} of line {settings[key].line}")
        settings[key] = _Setting(value, key_line, str(written))
    return settings


def _entry(keys: _Settings, path: Path, line: int) -> Entry:
    try:
        entry = Entry(**{key: each.value for key, each in keys.items() if each.value is not None})
    except ValidationError as errors:
        error = errors.errors()[0]
        key = str(error["loc"][0])
        cause = _CAUSES.get(error["type"], error["msg"].removeprefix("Value error, "))
        if key in keys and key not in _TEXT_KEYS:
            cause += full_width_advice(keys[key].value)
        setting = keys.get(key, _Setting(None, line, key))
        raise InputError(f"{path}:{setting.line}: {setting.key}: {cause}") from None
    return entry


def _check_shapes(entry: Entry, keys: _Settings, path: Path, line: int, target: Target | None) -> None:
    if len(entry.input_shapes_list) > entry.num_kernels[1]:
        cause = f"it has {len(entry.input_shapes_list)} lists, but num_kernels is at most {entry.num_kernels[1]}"
        raise InputError(f"{path}:{keys['input_shapes_list'].line}: input_shapes_list: {cause}")
    listed = [("input_shapes_list", shape) for shapes in entry.input_shapes_list for shape in shapes]
    shapes = listed + ([("shape", entry.shape)] if entry.shape else [])
    if len(entry.input_shapes_list) >= entry.num_kernels[1] and "shape" not in keys:
        shapes = listed  # No kernel falls back on the default shape.
    for key, shape in shapes:
        objection = target and target.objection(shape, TAILS.name in entry.features)
        if len(shape) != len(shapes[0][1]):
            objection = f"its rank is not that of {list(shapes[0][1])}. The shapes of an entry have one rank."
        if objection:
            raise InputError(f"{path}:{keys[key].line if key in keys else line}: {key} {list(shape)}: {objection}")
