"""Reads a cell: a status, or a time in which either `.` or `,` may be the decimal mark."""

import re
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from fuzzgen.latency_judge.run import NANOSECONDS
from fuzzgen.latency_judge.table.rows import Sheet
from fuzzgen.text import half_width

_UNIT_SPELLINGS = {
    "ns": "nsec nanoseconds 纳秒",
    "us": "\xb5s \u03bcs usec microseconds 微秒",
    "ms": "msec millis milliseconds 毫秒",
    "s": "sec secs seconds 秒",
}
TIME_UNITS = {spelling: unit for unit in NANOSECONDS for spelling in [unit, *_UNIT_SPELLINGS[unit].split()]}
"""Each spelling of a unit, with the one that reports use."""
_NO_VALUE = {"", "-", "--", "\u2013", "\u2014", "/", "na", "n/a", "#n/a", "nan", "inf", "null", "none", "无"}
_PASSED = re.compile(r"pass(ed)?|ok|success(ful)?|succeeded|done|true|yes|通过|成功|[✓✔✅]")
_FAILED = re.compile(
    r"(x?fail|err|crash|time[d_-]?out|skip|mismatch|abort|kill|cancel|失败|错误|超时|跳过|[不未]通过).*|oom|false|no|[✗✘❌]"
)
_UNIT_AT_END = re.compile(rf"(.*[\d.,])({'|'.join(TIME_UNITS)})")
_GROUPING_SPACE = re.compile(r"[\s'\u2019]")
_GROUP_MARK = {".": ",", ",": "."}
"""For each decimal mark, the mark that groups thousands."""
_ENOUGH_WITNESSES = 100
"""So many other cells that agree on the decimal mark settle it, and the rest of a large table is not read again."""
_USUAL_NUMBER = re.compile(r"\d+\.(\d\d?|\d{4,})|(0|\d{4,})\.\d{3}")
"""Most cells. They can be read in only one way, and need no cleaning."""


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    # Groups of two digits are usual in India.
    grouped = rf"[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}}"
    return re.compile(rf"[+-]?(?=[{decimal}]?\d)(\d*|{grouped})([{decimal}]\d*)?(e[+-]?\d+)?")


_NUMBER = {decimal: _number_pattern(decimal, group) for decimal, group in _GROUP_MARK.items()}


class Kind(Enum):
    NUMBER = auto()
    NO_VALUE = auto()
    PASSED = auto()
    FAILED = auto()
    TEXT = auto()


class Cell(NamedTuple):
    text: str
    line: int
    kind: Kind
    digits: str = ""
    """A number without its unit, and without the spaces and apostrophes that group thousands."""
    marks: str = ""
    """The decimal marks with which it is a number."""
    unit: str | None = None


def parse_cell(text: str, line: int = 0) -> Cell:
    if _USUAL_NUMBER.fullmatch(text):
        return Cell(text, line, Kind.NUMBER, text, ".")
    bare = _GROUPING_SPACE.sub("", text if text.isascii() else half_width(text)).lower()
    with_unit = _UNIT_AT_END.fullmatch(bare)
    digits, unit = (with_unit[1], TIME_UNITS[with_unit[2]]) if with_unit else (bare, None)
    if marks := "".join([mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(digits)]):
        return Cell(text, line, Kind.NUMBER, digits, marks, unit)
    if bare in _NO_VALUE:
        return Cell(text, line, Kind.NO_VALUE)
    if _PASSED.fullmatch(bare):
        return Cell(text, line, Kind.PASSED)
    return Cell(text, line, Kind.FAILED if _FAILED.fullmatch(bare) else Kind.TEXT)


def read_numbers(cells: Sequence[Cell], all_times: Callable[[], Iterable[Cell]], sheet: Sheet) -> list[float]:
    """Returns the numbers of one column. Raises if they can be read in two ways.

    The table's other times may settle it: 1.750,5 in another column shows that 1.800 is 1800.
    """
    mark = _certain_mark(cells, sheet)
    if mark is None and any("." in cell.digits or "," in cell.digits for cell in cells):
        witnesses = (cell for cell in all_times() if len(cell.marks) == 1)
        mark = _certain_mark(islice(witnesses, _ENOUGH_WITNESSES), sheet)
    mark = mark or _likely_mark(cells, sheet)
    return [float(cell.digits.replace(_GROUP_MARK[mark], "").replace(mark, ".")) for cell in cells]


def _certain_mark(cells: Iterable[Cell], sheet: Sheet) -> str | None:
    """Returns the mark of the cells that can be read in only one way. Raises if they disagree."""
    certain = (cell for cell in cells if len(cell.marks) == 1)
    first = next(certain, None)
    if first is None:
        return None
    if other := next((cell for cell in certain if cell.marks != first.marks), None):
        raise sheet.error(
            other.line,
            f"{other.text!r:.40} is not a time with the decimal mark {first.marks!r}, "
            f"which {first.text!r:.40} at {sheet.path}:{first.line} has. Use one mark in the whole file.",
        )
    return first.marks


def _likely_mark(cells: Sequence[Cell], sheet: Sheet) -> str:
    """A spreadsheet writes semicolons when the comma is its decimal mark. Raises for a number with the other mark."""
    mark = "," if sheet.delimiter == ";" else "."
    doubtful_mark = _GROUP_MARK[mark]
    if cell := next((cell for cell in cells if doubtful_mark in cell.digits), None):
        as_fraction, as_thousands = cell.digits.replace(doubtful_mark, mark), cell.digits.replace(doubtful_mark, "")
        raise sheet.error(
            cell.line, f"{cell.digits} may mean {as_fraction} or {as_thousands}. Write it in one of those ways."
        )
    return mark
