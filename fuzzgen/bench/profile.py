"""The parts of a board's protocol that a user may have to change: the profile file and what it means."""

import base64
import difflib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fuzzgen.bench.inputmeta import Port
from fuzzgen.errors import InputError
from fuzzgen.files import MEBIBYTE, read_text
from fuzzgen.rpc import CallFailed
from fuzzgen.yamlfile import line_of, parse_yaml

DEFAULT = Path(__file__).with_name("profile.yaml")
_MILLISECONDS = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
_SPLICE = "$inputs"
_FIELDS: Mapping[str, Callable[[Port, bytes], object]] = {
    "$base64": lambda _, data: base64.b64encode(data).decode(),
    "$bytes": lambda _, data: list(data),
    "$lid": lambda port, _: port.lid,
    "$shape": lambda port, _: list(port.shape),
}


@dataclass(frozen=True)
class Profile:
    delete_method: str | None
    infer_params: list[Any]
    input: Any
    time_path: list[str | int]
    time_unit: str

    def params(self, inputs: Sequence[tuple[Port, bytes]]) -> list[object]:
        def spell(port: Port, data: bytes) -> object:
            return _fill(self.input, lambda word: _FIELDS[word](port, data))

        spelled = [spell(port, data) for port, data in inputs]
        params: list[object] = _fill(self.infer_params, lambda _: spelled)
        return params

    def milliseconds(self, result: Any) -> float:
        """The board's own time, from the result of an inference call."""
        value = result
        try:
            for step in self.time_path:
                value = None if isinstance(value, str) else value[step]
            time = math.nan if isinstance(value, bool) else float(value) * _MILLISECONDS[self.time_unit]
        except (LookupError, TypeError, ValueError, OverflowError):
            time = math.nan
        if not 0 <= time < math.inf:
            raise CallFailed(
                f"the reply has no time at {self.time_path}: {result!r:.200}. Set time_path with --profile."
            )
        return time


def load_profile(path: Path | None) -> Profile:
    """The default profile, with the keys of the file at `path` over it."""
    settings = dict(parse_yaml(read_text(DEFAULT, MEBIBYTE), DEFAULT))
    changes = parse_yaml(read_text(path, MEBIBYTE), path) if path else {}
    if not isinstance(changes, dict):
        raise InputError(f"{path}: a profile is a mapping of keys. `fuzzgen bench --show-profile` prints one.")
    for key in changes:
        if key not in settings:
            closest = difflib.get_close_matches(str(key).lower(), settings, n=1, cutoff=0)[0]
            raise InputError(f"{path}:{line_of(changes, key)}: unknown key {key!r}. The closest is {closest}.")
    settings.update(changes.items())
    version = settings.pop("format")
    profile = Profile(**settings)
    demands = {
        "format must be 1": version == 1,
        "delete_method must be a name, or null": isinstance(profile.delete_method, str | None),
        "infer_params must be a list": isinstance(profile.infer_params, list),
        "time_path must be a list of keys and positions": isinstance(profile.time_path, list)
        and all(isinstance(step, str | int) for step in profile.time_path),
        f"time_unit must be one of {', '.join(_MILLISECONDS)}": profile.time_unit in list(_MILLISECONDS),
    }
    for demand, met in demands.items():
        if not met:
            raise InputError(f"{path}: {demand}")
    _check_template(profile.infer_params, [_SPLICE], f"{path}: infer_params")
    _check_template(profile.input, list(_FIELDS), f"{path}: input")
    return profile


def _check_template(template: Any, words: list[str], place: str) -> None:
    match template:
        case dict() if all(isinstance(key, str) for key in template):
            _check_template(list(template.values()), words, place)
        case list():
            for item in template:
                _check_template(item, words, place)
        case str() if template.startswith("$") and template not in words:
            raise InputError(f"{place}: unknown {template!r}. Use {', '.join(words)}.")
        case str() | int() | None:
            pass
        case float() if math.isfinite(template):
            pass
        case _:
            raise InputError(f"{place}: {template!s:.40} has no JSON form. Put it in quotes.")


def _fill(template: Any, meaning: Callable[[str], Any]) -> Any:
    match template:
        case dict():
            return {key: _fill(value, meaning) for key, value in template.items()}
        case list():
            groups = (meaning(item) if item == _SPLICE else [_fill(item, meaning)] for item in template)
            return [item for group in groups for item in group]
        case str() if template.startswith("$"):
            return meaning(template)
    return template
