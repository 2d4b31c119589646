"""Reads the profile: the parts of a board's protocol that a user may have to change."""

import base64
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fuzzgen.errors import InputError, did_you_mean
from fuzzgen.hardware.bench.inputmeta import Port
from fuzzgen.run.remote.rpc import CallFailed
from fuzzgen.store.files import MEBIBYTE, read_text
from fuzzgen.store.yamlfile import line_of, parse_yaml

DEFAULT = Path(__file__).with_name("profile.yaml")
_MILLISECONDS = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
_INPUTS = "$inputs"
"""In a list of `infer_params`, this becomes one item for each input."""
_INPUT_FIELDS: Mapping[str, Callable[[Port, bytes], object]] = {
    "$base64": lambda _, data: base64.b64encode(data).decode(),
    "$bytes": lambda _, data: list(data),
    "$lid": lambda port, _: port.lid,
    "$shape": lambda port, _: list(port.shape),
}


@dataclass(frozen=True)
class Profile:
    """profile.yaml describes each key."""

    delete_method: str | None
    infer_params: list[Any]
    input: Any
    time_path: list[str | int]
    time_unit: str

    def params(self, inputs: Sequence[tuple[Port, bytes]]) -> list[object]:
        """Returns the params of an inference call."""
        encoded = [self._encode_input(port, data) for port, data in inputs]
        params: list[object] = _fill(self.infer_params, lambda _: encoded)
        return params

    def _encode_input(self, port: Port, data: bytes) -> object:
        return _fill(self.input, lambda placeholder: _INPUT_FIELDS[placeholder](port, data))

    def milliseconds(self, result: Any) -> float:
        """Returns the board's own time, from the result of an inference call."""
        time = _number_at(self.time_path, result) * _MILLISECONDS[self.time_unit]
        if not 0 <= time < math.inf:
            raise CallFailed(
                f"the reply has no time at {self.time_path}: {result!r:.200}. Set time_path with --profile."
            )
        return time


def _number_at(steps: Sequence[str | int], value: Any) -> float:
    """Returns NaN if `steps` do not lead to a number."""
    try:
        for step in steps:
            if not isinstance(value, dict | list):
                return math.nan
            value = value[step]  # type: ignore[index]
        return math.nan if isinstance(value, bool) else float(value)
    except (LookupError, TypeError, ValueError, OverflowError):
        return math.nan


def load_profile(path: Path | None) -> Profile:
    """Returns the default profile, with the keys of the file at `path` in place of its own."""
    settings = dict(_read(DEFAULT))
    if path is None:
        return _profile(settings)
    changes = _read(path)
    changed: set[str] = set()
    for written, value in changes.items():
        key = str(written).strip().lower()
        place = f"{path}:{line_of(changes, written)}"
        if key not in settings:
            advice = did_you_mean(key, settings) or f" The keys are: {', '.join(settings)}."
            raise InputError(f"{place}: unknown key {written!r:.60}.{advice}")
        if key in changed:
            raise InputError(f"{place}: {key} is repeated")
        if key == "time_unit":
            value = str(value).lower()
        _check_setting(key, value, f"{place}: {key}")
        settings[key] = value
        changed.add(key)
    return _profile(settings)


def _read(path: Path) -> dict[Any, Any]:
    document = parse_yaml(read_text(path, MEBIBYTE), path)
    if not isinstance(document, dict):
        raise InputError(f"{path}: a profile is a mapping of keys. `fuzzgen bench --show-profile` prints one.")
    return document


def _profile(settings: dict[str, Any]) -> Profile:
    return Profile(**{key: value for key, value in settings.items() if key != "format"})


def _check_setting(key: str, value: Any, place: str) -> None:
    match key:
        case "format" if value != 1:
            raise InputError(f"{place} must be 1")
        case "delete_method" if not isinstance(value, str | None):
            raise InputError(f"{place} must be a name, or null")
        case "infer_params":
            if not isinstance(value, list):
                raise InputError(f"{place} must be a list")
            _check_template(value, [_INPUTS], place)
        case "input":
            _check_template(value, list(_INPUT_FIELDS), place)
        case "time_path" if not isinstance(value, list) or not all(isinstance(step, str | int) for step in value):
            raise InputError(f"{place} must be a list of keys and positions")
        case "time_unit" if value not in _MILLISECONDS:
            raise InputError(f"{place} must be one of {', '.join(_MILLISECONDS)}")


def _check_template(template: Any, placeholders: list[str], place: str) -> None:
    """A template is a JSON value in which a string that starts with `$` is one of `placeholders`."""
    match template:
        case dict() if all(isinstance(key, str) for key in template):
            _check_template(list(template.values()), placeholders, place)
        case list():
            for item in template:
                _check_template(item, placeholders, place)
        case str() if template.startswith("$") and template not in placeholders:
            raise InputError(f"{place}: unknown {template!r}. Use {', '.join(placeholders)}.")
        case str() | int() | None:
            pass
        case float() if math.isfinite(template):
            pass
        case _:
            raise InputError(f"{place}: {template!s:.40} has no JSON form. Put it in quotes.")


def _fill(template: Any, value_of: Callable[[str], Any]) -> Any:
    """Returns the template with each placeholder replaced by its value."""
    match template:
        case dict():
            return {key: _fill(value, value_of) for key, value in template.items()}
        case list():
            items = []
            for item in template:
                if item == _INPUTS:
                    items.extend(value_of(item))
                else:
                    items.append(_fill(item, value_of))
            return items
        case str() if template.startswith("$"):
            return value_of(template)
    return template
