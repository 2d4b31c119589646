"""Finds a table's delimiter and header, and the columns that hold the names and the latencies."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.run import MetricMissing
from fuzzgen.latency_judge.table import titles
from fuzzgen.latency_judge.table.cells import Kind, parse_cell
from fuzzgen.latency_judge.table.rows import DELIMITERS, Row, Sheet
from fuzzgen.latency_judge.table.titles import Title, parse_title
from fuzzgen.text import without_colours

TITLE_ROWS = 50
"""The header is looked for in this many rows."""


@dataclass(frozen=True)
class TableOptions:
    name_columns: Sequence[str] = ()
    average_repeats: bool = False


@dataclass(frozen=True)
class Columns:
    names: Sequence[int]
    value: int | None
    """None in a table that has only statuses."""
    statuses: Sequence[int]
    unit: int | None


@dataclass(frozen=True)
class Layout:
    sheet: Sheet
    header: Row | None

    @cached_property
    def titles(self) -> list[Title]:
        return [parse_title(cell) for cell in self.header.cells] if self.header else []

    def title(self, column: int | None) -> Title:
        return self.titles[column] if column is not None and column < len(self.titles) else Title("", "", None)

    def body(self) -> Iterator[Row]:
        return (row for row in self.sheet.rows() if self.header is None or row.line > self.header.line)

    def titled(self, keys: Sequence[str]) -> list[int]:
        """Returns the columns that have one of the titles, in the order of `keys`."""
        return [column for key in keys for column, title in enumerate(self.titles) if title.key == key]

    def columns(self, metric: str | None, name_columns: Sequence[str]) -> Columns:
        names = [self._named_by_user(each) for each in name_columns] or self._obvious_names()
        statuses = [column for column in self._statuses() if column not in names]
        value = self._obvious_value(names, statuses) if metric is None else self._chosen_value(metric, names)
        for column in [*names, value]:
            if (title := self.title(column)).text and self.titles.count(title) > 1:
                raise self._error(f"the header has {title.text} twice. Keep one run a file.")
        return Columns(
            names,
            value,
            [column for column in statuses if column != value],
            unit=next(iter(self.titled(titles.UNITS)), None),
        )

    def _statuses(self) -> list[int]:
        """A column called `result` or `accuracy` may hold numbers instead."""
        if self.header is None:
            return self._holding(Kind.PASSED)
        rows = list(islice(self.body(), TITLE_ROWS))
        titled = self.titled(titles.STATUSES)
        return [
            column for column in titled if _usual_kind(Counter(row.cell(column) for row in rows)) is not Kind.NUMBER
        ]

    def _named_by_user(self, wanted: str) -> int:
        if found := self._called(wanted):
            return found[0]
        raise self._error(f"--name-column {wanted}: there is no such column. {self._choices()}")

    def _obvious_names(self) -> list[int]:
        names = self.titled(titles.NAMES) or self.titled(titles.OTHER_NAMES)[:1]
        others = self.titled([*titles.QUALIFIERS, *titles.STATUSES, *titles.UNITS])
        if not names:
            names = [column for column in self._holding(Kind.TEXT) if column not in others]
            if len(names) != 1:
                raise self._error(f"which column names the cases? Give --name-column. {self._choices()}")
        return names + self.titled(titles.QUALIFIERS)

    def _chosen_value(self, metric: str, names: Sequence[int]) -> int:
        found = self._called(metric)
        if not found:
            numbers = [column for column in self._holding(Kind.NUMBER) if column not in names]
            raise MetricMissing(self.sheet.path, metric, [self.title(each).name or str(each + 1) for each in numbers])
        if len(found) > 1:
            raise self._error(f"--metric {metric} fits several columns. Give its unit or number. {self._choices()}")
        return found[0]

    def _obvious_value(self, names: Sequence[int], statuses: Sequence[int]) -> int | None:
        times = [column for column, title in enumerate(self.titles) if title.is_time and column not in names]
        # Beside a time, a bare `mean` may be the mean of something else.
        times = times or [column for column in self.titled(titles.VALUES) if self.title(column).unit is None]
        if preferred := [column for column in self.titled(titles.VALUES) if column in times]:
            return preferred[0]
        if len(times) == 1 and self.title(times[0]).unit:
            return times[0]

        # A bare `time` beside other numbers may be a timestamp.
        filled = [column for column, kind in self._kinds.items() if kind is not Kind.NO_VALUE]
        others = [column for column in filled if column not in (*names, *statuses)]
        numbers = [column for column in others if self._kinds[column] is Kind.NUMBER]
        if len(times) == 1 and numbers in ([], times):
            return times[0]
        if len(numbers) == 1 and self.header is None:
            return numbers[0]
        if statuses and not others:
            return None
        raise self._error(f"which column holds the latency? Give --metric. {self._choices()}")

    def _called(self, wanted: str) -> list[int]:
        """Finds a column by title, or by number from 1."""
        found = [column for column, title in enumerate(self.titles) if title.is_called(wanted)]
        return found or [column for column in self._kinds if str(column + 1) == wanted]

    def _holding(self, kind: Kind) -> list[int]:
        return [column for column, found in self._kinds.items() if found is kind]

    @cached_property
    def _kinds(self) -> dict[int, Kind]:
        """Returns what most cells of each column hold, with `PASSED` for any status.

        All rows count: the first may be empty.
        """
        texts: dict[int, Counter[str]] = defaultdict(Counter, {at: Counter() for at in range(len(self.titles))})
        for row in self.body():
            for column, text in enumerate(row.cells):
                texts[column][text] += 1
        return {column: _usual_kind(counts) for column, counts in texts.items()}

    def _choices(self) -> str:
        row = self.header or next(self.body())
        cells = [f"{number} {cell.strip()!r:.40}" for number, cell in enumerate(row.cells[:TITLE_ROWS], 1)]
        return f"The columns are {', '.join(cells)}."

    def _error(self, cause: str) -> InputError:
        return self.sheet.error((self.header or next(self.body())).line, cause)


def _usual_kind(texts: Counter[str]) -> Kind:
    kinds: Counter[Kind] = Counter()
    for text, count in texts.items():
        kinds[parse_cell(text.strip()).kind] += count
    # A word such as "timeout" may stand in place of any number, and a name may start like one.
    if kinds[Kind.NUMBER] and kinds[Kind.NUMBER] >= kinds[Kind.TEXT]:
        return Kind.NUMBER
    statuses = kinds[Kind.PASSED] + kinds[Kind.FAILED]
    if statuses and statuses >= kinds[Kind.TEXT]:
        return Kind.PASSED
    return Kind.TEXT if kinds[Kind.TEXT] else Kind.NO_VALUE


def find_layout(text: str, path: Path) -> Layout | None:
    """Returns None if the text is no table."""
    lines = io.StringIO(without_colours(text)).readlines()
    sheets = [Sheet(path, lines, delimiter) for delimiter in DELIMITERS]
    for sheet in sheets:
        if header := next(filter(_has_known_titles, islice(sheet.unchecked_rows(), TITLE_ROWS)), None):
            return Layout(sheet, header)
    return next(filter(None, map(_layout_by_shape, sheets)), None)


def _has_known_titles(row: Row) -> bool:
    found = [parse_title(cell) for cell in row.cells] if len(row.cells) > 1 else []
    has_name = any(title.key in (*titles.NAMES, *titles.OTHER_NAMES) for title in found)
    return has_name and any(title.is_time or title.key in (*titles.VALUES, *titles.STATUSES) for title in found)


def _layout_by_shape(sheet: Sheet) -> Layout | None:
    """Most rows of a table have a result after their first cell. The row above them may be a header."""
    rows = [row for row in islice(sheet.unchecked_rows(), TITLE_ROWS) if not row.cell(0).startswith("#")]
    results = [position for position, row in enumerate(rows) if _has_result(row)]
    if not results or len(results) < (len(rows) - results[0]) / 2:
        return None
    first = rows[results[0]]
    above = [row for row in islice(sheet.unchecked_rows(), TITLE_ROWS) if row.line < first.line]
    has_header = above and any(cell.strip() for cell in above[-1].cells[1:])
    return Layout(sheet, above[-1] if has_header else None)


def _has_result(row: Row) -> bool:
    filled = [cell.strip() for cell in row.cells if cell.strip()]
    kinds = [parse_cell(cell).kind for cell in filled[1:]]
    # A title may look like a status, as `error` does.
    return Kind.NUMBER in kinds or (bool(kinds) and Kind.TEXT not in kinds)
