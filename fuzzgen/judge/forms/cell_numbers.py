"""Reads times from spreadsheet cells, where either `.` or `,` may be the decimal mark."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from fuzzgen.errors import InputError
from fuzzgen.text import half_width

_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "nan", "inf", "null", "none"}
_GROUP_MARK = {".": ",", ",": "."}
"""For each decimal mark, the mark that groups thousands."""


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    # Groups of two digits are usual in India.
    grouped = rf"[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}}"
    return re.compile(rf"[+-]?(?=[{decimal}]?\d)(\d*|{grouped})([{decimal}]\d*)?(e[+-]?\d+)?")


_NUMBER = {decimal: _number_pattern(decimal, group) for decimal, group in _GROUP_MARK.items()}


class Cell(NamedTuple):
    text: str
    place: str

    @property
    def bare(self) -> str:
        """Without the unit, and without the spaces and apostrophes that group thousands."""
        return re.sub(r"[\s'\u2019]", "", half_width(self.text)).lower().removesuffix("ms")

    @property
    def possible_marks(self) -> list[str]:
        """The decimal marks with which the cell is a number."""
        return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(self.bare)]


def decimal_mark(cells: Sequence[Cell], all_cells: Sequence[Cell], delimiter: str) -> str:
    """The decimal mark of `cells`. Raises if they can be read in two ways.

    The file's other times may settle it: 1.750,5 in another column shows that 1.800 is 1800.
    """
    if mark := _certain_mark(cells) or _certain_mark(all_cells):
        return mark
    # No number settles it. A spreadsheet writes semicolons when the comma is its decimal mark.
    likely_mark = "," if delimiter == ";" else "."
    for cell in cells:
        doubtful_mark = _GROUP_MARK[likely_mark]
        if cell.possible_marks and doubtful_mark in cell.bare:
            as_fraction = cell.bare.replace(doubtful_mark, likely_mark)
            as_thousands = cell.bare.replace(doubtful_mark, "")
            raise InputError(
                f"{cell.place}: {cell.bare} may mean {as_fraction} or {as_thousands}. Write it in one of those ways."
            )
    return likely_mark


def _certain_mark(cells: Sequence[Cell]) -> str | None:
    """The mark of the cells that can be read in only one way. Raises if they disagree."""
    certain = [(cell, marks[0]) for cell in cells if len(marks := cell.possible_marks) == 1]
    if not certain:
        return None
    first, mark = certain[0]
    for cell, other_mark in certain:
        if other_mark != mark:
            raise InputError(
                f"{cell.place}: {cell.text!r:.40} is not a time with the decimal mark {mark!r}, "
                f"which {first.text!r:.40} at {first.place} has. Use one mark in the whole file."
            )
    return mark


def read_time(cell: Cell, mark: str) -> float:
    """NaN for a cell that says that there is no value."""
    if cell.bare in _NO_VALUE:
        return math.nan
    if mark not in cell.possible_marks:
        raise InputError(f"{cell.place}: {cell.text!r:.40} is not a time in ms with the decimal mark {mark!r}")
    return float(cell.bare.replace(_GROUP_MARK[mark], "").replace(mark, "."))
