"""The lossless JSON form of a case, and the name that its content gives it."""

import hashlib
import json
import math
import re
import reprlib
from dataclasses import MISSING, Field, fields, is_dataclass, replace
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from fuzzgen.errors import InputError
from fuzzgen.ir.case import Case
from fuzzgen.store.formats import CASE, earlier_digest

MAX_BYTES = 4 << 20
_MAX_DEPTH = 60
_MAX_INTEGER = 1 << 32


@cache
def _fields_by_key(node: type) -> dict[str, Field[Any]]:
    return {field.name: field for field in fields(node)}


_hints = cache(get_type_hints)


def _members(node: Any) -> dict[str, Any]:
    kind: type = type(node)
    members = {"node": kind.__name__}
    for key, field in _fields_by_key(kind).items():
        value = getattr(node, field.name)
        if field.default is MISSING or value != field.default:
            members[key] = value
    return members


def to_json(case: Case) -> str:
    return json.dumps({"format": CASE.number, **_members(case)}, default=_members, separators=(",", ":"))


def case_name(case: Case, stored: object = None) -> str:
    """Returns a safe identifier that ends in a hash of the program, so that equal names mean equal programs.

    `stored` is the parsed JSON that the case was read from, if it was.
    """
    digest = earlier_digest(stored)
    digest = digest or hashlib.sha256(to_json(replace(case, label="", description="")).encode()).hexdigest()
    stem = re.sub(r"[^A-Za-z0-9]+", "_", case.label).strip("_")[:60] or "case"
    return f"{stem}_{digest[:10]}"


def from_json(data: object, place: object) -> Case:
    """Returns the case in parsed JSON. This checks its form, and the verifier checks its meaning."""
    case: Case = _decode(CASE.upgraded(data, place), Case, f"{place}: case", 0)
    return case


@cache
def _options(hint: Any) -> tuple[tuple[Any, Any], ...]:
    """Returns the types that a hint allows, each with its generic origin."""
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    return tuple((option, get_origin(option)) for option in options)


def _decode(data: Any, hint: Any, path: str, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise InputError(f"{path:.200}: nested more than {_MAX_DEPTH} deep")
    options = _options(hint)
    for option, origin in options:
        if origin is tuple and isinstance(data, list):
            item = get_args(option)[0]
            return tuple(_decode(each, item, f"{path}[{i}]", depth + 1) for i, each in enumerate(data))
        if origin is Literal and any(type(data) is type(each) and data == each for each in get_args(option)):
            return data
        if origin is not None:
            continue
        if is_dataclass(option) and isinstance(option, type):
            if isinstance(data, dict) and data.get("node") == option.__name__:
                return _decode_node(data, option, path, depth)
        elif issubclass(option, Enum):
            if data in list(option):
                return option(data)
        elif type(data) is option:
            if option in (int, float) and not abs(data) < (_MAX_INTEGER if option is int else math.inf):
                raise InputError(f"{path}: the number is out of range")
            return data
    expected = " or ".join(getattr(option, "__name__", str(option)) for option, _ in options)
    raise InputError(f"{path}: expected {expected}, found {reprlib.repr(data):.60}")


def _decode_node(data: dict[str, Any], node: Any, path: str, depth: int) -> Any:
    known = _fields_by_key(node)
    for key in data:
        if key != "node" and key not in known:
            raise InputError(f"{path}: unknown key {key!r:.40}")
    values = {}
    for key, field in known.items():
        if key in data:
            values[field.name] = _decode(data[key], _hints(node)[field.name], f"{path}.{key}", depth + 1)
        elif field.default is MISSING:
            raise InputError(f"{path}: the key {key!r} is missing")
    return node(**values)
