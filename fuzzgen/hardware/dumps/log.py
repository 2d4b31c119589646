"""Reads the `output index=...` lines of a device log."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fuzzgen.errors import InputError
from fuzzgen.store.files import MEBIBYTE, read_text
from fuzzgen.text import without_colours

SIZE_LIMIT = 16 * MEBIBYTE
_RANK_LIMIT = 32
_TYPES = {
    0: "<f4", 1: "<f2", 2: "i1", 3: "<i4", 4: "u1", 6: "<i2",
    7: "<u2", 8: "<u4", 9: "<i8", 10: "<u8", 11: "<f8", 12: "?",
}  # fmt: skip
"""The type codes of HiSilicon's SVP ACL."""
_START = re.compile(r"\boutput\s+index=", re.IGNORECASE)
_NUMBER = "[0-9]{1,18}"
_DIMS = r"\S*(?:(?<=,) [0-9]\S*)*"
"""Up to the next space, unless that space stands between a comma and a digit."""
_FIELDS = re.compile(
    rf"(?P<index>{_NUMBER}) name=(?P<name>.*?) bytes=(?P<bytes>{_NUMBER}) stride=(?P<stride>{_NUMBER}) "
    rf"type=(?P<type>-?{_NUMBER}) dims=(?P<dims>{_DIMS})",
    re.IGNORECASE,
)
_EXAMPLE = "output index=0 name=cls_8 bytes=25600 stride=16 type=0 dims=1,1600,1"


@dataclass(frozen=True)
class Output:
    """What one line says of an output file."""

    index: int
    name: str
    size: int
    """Of the file, in bytes."""
    stride: int
    """Bytes from the start of one row to the next."""
    dtype: np.dtype[np.generic]
    shape: tuple[int, ...]
    place: str
    """The log and the line, for messages."""

    @property
    def rows(self) -> int:
        return math.prod(self.shape[:-1])

    @property
    def row_bytes(self) -> int:
        return self.shape[-1] * self.dtype.itemsize


def read_outputs(log: Path) -> list[Output]:
    by_name: dict[str, Output] = {}
    by_index: dict[int, Output] = {}
    # A serial console adds NUL bytes, for example when the board is reset.
    text = without_colours(read_text(log, SIZE_LIMIT)).replace("\0", "")
    for number, line in enumerate(text.split("\n"), 1):
        _, *records = _START.split(line)
        for record in records:
            place = f"{log}:{number}"
            output = _parse(" ".join(record.split()), place)
            if output.name in by_name:
                raise InputError(f"{place}: the name {output.name!r} is repeated from {by_name[output.name].place}")
            if output.index in by_index:
                raise InputError(f"{place}: the index {output.index} is repeated from {by_index[output.index].place}")
            by_name[output.name] = by_index[output.index] = output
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
        index=int(match["index"]),
        name=match["name"],
        size=int(match["bytes"]),
        stride=int(match["stride"]),
        dtype=np.dtype(_TYPES[code]),
        shape=_shape(match["dims"], place),
        place=place,
    )
    if output.row_bytes > output.stride:
        raise InputError(f"{place}: a row of {output.row_bytes} bytes is wider than stride={output.stride}")
    if output.rows * output.stride > output.size:
        raise InputError(f"{place}: {output.rows} rows of stride={output.stride} exceed bytes={output.size}")
    return output


def _shape(dims: str, place: str) -> tuple[int, ...]:
    sizes = dims.replace(" ", "").removesuffix(",").split(",")
    all_positive = all(re.fullmatch(_NUMBER, size) and int(size) > 0 for size in sizes)
    if len(sizes) > _RANK_LIMIT or not all_positive:
        raise InputError(f"{place}: dims must be 1 to {_RANK_LIMIT} whole numbers above 0, not {dims[:80]!r}")
    return tuple(map(int, sizes))
