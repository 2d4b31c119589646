"""Parses YAML that people write, keeping each key's line for error messages."""

import unicodedata
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from fuzzgen.errors import InputError

_MAX_VALUES = 200_000
"""Counted with aliases expanded, since a few lines of them can stand for billions of values."""


def parse_yaml(text: str, place: object) -> Any:
    # Text pasted from a web page or typed on macOS looks like plain text, so it should read the same.
    text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
    try:
        document = YAML().load(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        advice = ". Indent with spaces, not tabs." * ("'\\t'" in str(error.problem))
        raise InputError(f"{place}:{mark.line + 1}: not valid YAML: {error.problem!s:.200}{advice}") from None
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError, RecursionError) as error:
        raise InputError(f"{place}: not valid YAML: {error!s:.200}") from None
    pending = [document]
    for value in pending:
        if len(pending) > _MAX_VALUES:
            raise InputError(f"{place}: more than the limit of {_MAX_VALUES} values")
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
    return document


def line_of(container: Any, key: Any, otherwise: int = 1) -> int:
    """The line of a mapping's key or of a list's item. Keys that came from a merge have none."""
    places = getattr(getattr(container, "lc", None), "data", None) or {}
    return int(places[key][0]) + 1 if key in places else otherwise
