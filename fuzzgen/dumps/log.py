"""Reading the `output index=...` lines of a device log."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fuzzgen.errors import InputError
from fuzzgen.files import MEBIBYTE, read_text

SIZE_LIMIT = 16 * MEBIBYTE
_RANK_LIMIT = 32
_TYPES = {
    0: "<f4", 1: "<f2", 2: "i1", 3: "<i4", 4: "u1", 6: "<i2",
    7: "<u2", 8: "<u4", 9: "<i8", 10: "<u8", 11: "<f8", 12: "?",
}  # fmt: skip
"""The codes of HiSilicon's SVP ACL."""
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_START = re.compile(r"\boutput\s+index=", re.IGNORECASE)
_NUMBER = "[0-9]{1,18}"
_FIELDS = re.compile(
    rf"(?P<index>{_NUMBER}) name=(?P<name>.*?) bytes=(?P<bytes>{_NUMBER}) stride=(?P<stride>{_NUMBER}) "
    rf"type=(?P<type>-?{_NUMBER}) dims=(?P<dims>\S*(?:(?<=,) [0-9]\S*)*)",
    re.IGNORECASE,
)
_EXAMPLE = "output index=0 name=cls_8 bytes=25600 stride=16 type=0 dims=1,1600,1"


@dataclass(frozen=True)
class Output:
    index: int
    name: str
    size: int
    stride: int
    dtype: np.dtype[np.generic]
    shape: tuple[int, ...]
    place: str

    @property
    def rows(self) -> int:
        return math.prod(self.shape[:-1])

    @property
    def row_bytes(self) -> int:
        return self.shape[-1] * self.dtype.itemsize


def read_outputs(log: Path) -> list[Output]:
    by_name: dict[str, Output] = {}
    by_index: dict[int, Output] = {}
    for number, line in enumerate(_COLOUR.sub("", read_text(log, SIZE_LIMIT)).split("\n"), 1):
        for fields in _START.split(line)[1:]:
            output = _parse(" ".join(fields.split()), f"{log}:{number}")
            if (first := by_name.setdefault(output.name, output)) is not output:
                raise InputError(f"{output.place}: the name {output.name!r} is repeated from {first.place}")
            if (first := by_index.setdefault(output.index, output)) is not output:
                raise InputError(f"{output.place}: the index {output.index} is repeated from {first.place}")
    if not by_name:
        raise InputError(f"{log}: no output line, such as: {_EXAMPLE}")
    return list(by_name.values())


def _parse(fields: str, place: str) -> Output:
    match = _FIELDS.match(fields)
    if match is None:
        raise InputError(f"{place}: an output line must have the fields of: {_EXAMPLE}")
    if not match["name"]:
        raise InputError(f"{place}: the name is missing")
    code = int(match["type"])
    if code not in _TYPES:
        raise InputError(f"{place}: unknown type {code}. Known: {', '.join(map(str, _TYPES))}")
    output = Output(
        int(match["index"]),
        match["name"],
        int(match["bytes"]),
        int(match["stride"]),
        np.dtype(_TYPES[code]),
        _shape(match["dims"], place),
        place,
    )
    if output.row_bytes > output.stride:
        raise InputError(f"{place}: a row of {output.row_bytes} bytes is wider than stride={output.stride}")
    if output.rows * output.stride > output.size:
        raise InputError(f"{place}: {output.rows} rows of stride={output.stride} exceed bytes={output.size}")
    return output


def _shape(dims: str, place: str) -> tuple[int, ...]:
    sizes = dims.replace(" ", "").removesuffix(",").split(",")
    if len(sizes) > _RANK_LIMIT or not all(re.fullmatch(_NUMBER, size) and int(size) for size in sizes):
        raise InputError(f"{place}: dims must be 1 to {_RANK_LIMIT} whole numbers above 0, not {dims[:80]!r}")
    return tuple(map(int, sizes))
