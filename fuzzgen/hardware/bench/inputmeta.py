"""Reads a model's inputs from its `*inputmeta*.yml`."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fuzzgen.errors import InputError
from fuzzgen.store.files import MEBIBYTE, read_text
from fuzzgen.store.yamlfile import parse_yaml

BYTE_LIMIT = 256 * MEBIBYTE
_LIST_LIMIT = 1024
_RANK_LIMIT = 16


@dataclass(frozen=True)
class Port:
    """One input of a model."""

    lid: str
    """The id of its layer."""
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def read_ports(path: Path) -> list[Port]:
    """Returns every port of every database, in the file's order."""
    document = parse_yaml(read_text(path, MEBIBYTE), path, text_keys=["lid"])
    databases = _list_member(_member(document, "input_meta"), "databases", f"{path}: input_meta")
    ports: list[Port] = []
    for number, database in enumerate(databases):
        place = f"{path}: input_meta.databases[{number}]"
        for position, port in enumerate(_list_member(database, "ports", place)):
            ports.append(_port(port, f"{place}.ports[{position}]"))
    if sum(port.size for port in ports) > BYTE_LIMIT:
        raise InputError(f"{path}: the inputs are larger than the limit of {BYTE_LIMIT // MEBIBYTE} MiB")
    return ports


def _member(holder: Any, key: str) -> Any:
    """Returns the value of `key` in any letter case, or None."""
    if isinstance(holder, dict):
        for name, value in holder.items():
            if str(name).lower() == key:
                return value
    return None


def _list_member(holder: Any, key: str, place: str) -> list[Any]:
    entries = _member(holder, key)
    if not isinstance(entries, list) or not 0 < len(entries) <= _LIST_LIMIT:
        raise InputError(f"{place}.{key} must be a list of 1 to {_LIST_LIMIT} entries")
    return entries


def _port(entry: Any, place: str) -> Port:
    lid, shape = _member(entry, "lid"), _member(entry, "shape")
    if not isinstance(lid, str):
        raise InputError(f"{place}.lid must name the input")
    if not isinstance(shape, list) or not 0 < len(shape) <= _RANK_LIMIT:
        raise InputError(f"{place}.shape must be a list of 1 to {_RANK_LIMIT} sizes, such as [1, 3, 224, 224]")
    for axis, size in enumerate(shape):
        if isinstance(size, bool) or not isinstance(size, int) or size < 1:
            raise InputError(f"{place}.shape[{axis}] must be a whole number above 0. Give the size that was compiled.")
    return Port(str(lid), tuple(shape))
