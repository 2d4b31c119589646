"""Makes a run of a table's rows. A row that may hold a result is read or refused, never passed over."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from fuzzgen.latency_judge.run import NANOSECONDS, Metric, Run
from fuzzgen.latency_judge.table import titles
from fuzzgen.latency_judge.table.cells import Cell, Kind, parse_cell, read_numbers
from fuzzgen.latency_judge.table.layout import Layout, TableOptions
from fuzzgen.latency_judge.table.rows import UNSPLIT_ROW, Row

_TOTALS = {"total", "grand total", "合计", "总计"}
_SUMMARIES = {*_TOTALS, "sum", "average", "mean", "平均"}
_UNIT_OF_MIXED_CELLS = "ms"
_WORST_FIRST = [Kind.FAILED, Kind.TEXT, Kind.NUMBER, Kind.PASSED, Kind.NO_VALUE]


class _Result(NamedTuple):
    name: str
    value: Cell
    unit: str | None
    """That of its own cell or row."""
    status: Cell
    width: int
    is_qualified: bool
    """Its name has more than one part."""

    @property
    def failure(self) -> str | None:
        """A table without statuses may have a word such as `timeout` in place of the time."""
        if self.status.kind in (Kind.FAILED, Kind.TEXT):
            return self.status.text
        return self.value.text if self.value.kind is Kind.FAILED else None


def read_table(layout: Layout, metric: str | None, options: TableOptions) -> Run:
    return _Reader(layout, metric, options).run()


class _Reader:
    def __init__(self, layout: Layout, metric: str | None, options: TableOptions) -> None:
        self._layout, self._sheet, self._options = layout, layout.sheet, options
        self._columns = layout.columns(metric, options.name_columns)
        self._title = layout.title(self._columns.value)
        self._unit = self._title.unit

    def run(self) -> Run:
        self._refuse_results_above_the_header()
        results = _without_summaries(list(self._results()))
        is_trace = bool(self._layout.titled(titles.LAUNCHES))
        if not (is_trace or self._options.average_repeats):
            self._refuse_repeats(results)
        self._refuse_shifted_cells(results)
        failures = {result.name: failure for result in results if (failure := result.failure)}
        results = [result for result in results if result.name not in failures]
        times = self._times([result for result in results if result.value.kind is Kind.NUMBER])
        unmeasured = {result.name: math.nan for result in results} if self._columns.value is not None else {}
        measured = unmeasured | {name: _mean(values) for name, values in times.items()}
        counts_launches = is_trace and not self._options.average_repeats
        return Run(
            self._sheet.path,
            _without_total(measured),
            Metric(self._title.name or None, self._unit),
            failures=failures,
            passed=frozenset(result.name for result in results if result.status.kind is Kind.PASSED),
            omits_failures=not self._columns.statuses,
            launches={name: len(values) for name, values in times.items()} if counts_launches else {},
        )

    def _results(self) -> Iterator[_Result]:
        columns, is_first = self._columns, True
        for row in self._layout.body():
            parts = [_name_part(row.cell(column)) for column in columns.names]
            value, status = parse_cell(row.cell(columns.value), row.line), _worst(*map(row.cell, columns.statuses))
            if value.kind is not Kind.NUMBER and self._is_no_result(row, parts, value, is_first):
                continue
            if not any(parts) and any(cell.strip(": ").lower() in _SUMMARIES for cell in row.cells):
                continue
            self._check(row, parts, value, status)
            is_first = False
            # A name may be that of a folder, and macOS stores an accented letter as two characters.
            name = unicodedata.normalize("NFC", "/".join(filter(None, parts)))
            row_unit = None if columns.unit is None else titles.parse_unit(row.cell(columns.unit))
            yield _Result(name, value, value.unit or row_unit, status, len(row.cells), any(parts[1:]))

    def _is_no_result(self, row: Row, parts: Sequence[str], value: Cell, is_first: bool) -> bool:
        """Returns True for a repeated header, a row of units and a remark."""
        header = self._layout.header
        if header and parts[0] == header.cell(self._columns.names[0]) and value.kind is Kind.TEXT:
            if row.cells != header.cells:
                raise self._sheet.error(row.line, f"this header differs from line {header.line}. Keep one run a file.")
            return True
        if is_first and (unit := titles.parse_unit(value.text)) in NANOSECONDS:
            if self._unit not in (None, unit):
                raise self._sheet.error(row.line, f"this row says {unit}, but the header says {self._unit}")
            self._unit = unit
            return True
        if row.cell(0).startswith("#"):
            return True
        filled = [cell for cell in row.cells if cell.strip()]
        if any(UNSPLIT_ROW.search(cell) for cell in filled) and (len(filled) == 1 or not parts[0]):
            cause = f"the row is not split at {self._sheet.delimiter!r}. Check its quotes and delimiters."
            raise self._sheet.error(row.line, cause)
        return len(filled) == 1

    def _check(self, row: Row, parts: Sequence[str], value: Cell, status: Cell) -> None:
        width = len(self._layout.titles)
        if width and any(cell.strip() for cell in row.cells[width:]):
            raise self._sheet.error(row.line, "more cells than the header has. Quote a cell that holds a comma.")
        if len(row.cells) < width and self._columns.value == len(row.cells) - 1 and self._sheet.is_cut_off_in(row):
            raise self._sheet.error(row.line, "the file ends in the middle of this row. Complete the row or remove it.")
        if not parts[0]:
            raise self._sheet.error(row.line, f"the row has no name in column {self._columns.names[0] + 1}")
        if value.kind in (Kind.TEXT, Kind.PASSED):
            raise self._sheet.error(row.line, f"{value.text!r:.40} is not a time")
        if status.kind is Kind.NUMBER or (status.kind is Kind.TEXT and value.kind is Kind.NUMBER):
            cause = f"is the status {status.text!r:.40} a pass? Write pass or fail, or give the column another title."
            raise self._sheet.error(row.line, cause)

    def _refuse_results_above_the_header(self) -> None:
        header, columns = self._layout.header, self._columns
        for row in takewhile(lambda row: header is not None and row.line < header.line, self._sheet.rows()):
            is_named = all(map(row.cell, columns.names)) and not row.cell(0).startswith("#")
            if is_named and parse_cell(row.cell(columns.value)).kind is Kind.NUMBER:
                raise self._sheet.error(row.line, "this row stands above the header. Move the header to the top.")

    def _refuse_repeats(self, results: Sequence[_Result]) -> None:
        lines: dict[str, int] = {}
        for result in results:
            if (first := lines.setdefault(result.name, result.value.line)) != result.value.line:
                raise self._sheet.error(
                    result.value.line,
                    f"{result.name!r:.80} is also on line {first}. Keep one run a file, "
                    "give --name-column for each column that tells the rows apart, or give --average-repeats.",
                )

    def _refuse_shifted_cells(self, results: Sequence[_Result]) -> None:
        """A comma in a name or a number moves the row's other cells. That shows only in the row's length."""
        usual = max(len(self._layout.titles), min((result.width for result in results), default=0))
        for result in results:
            if result.width > usual and result.value.digits.isdigit():
                cause = "more cells than the other rows have. Quote a cell that holds a comma."
                raise self._sheet.error(result.value.line, cause)

    def _times(self, results: Sequence[_Result]) -> dict[str, list[float]]:
        """Returns each name's times, in the unit of the column."""
        own_units = [result.unit for result in results if result.unit]
        is_stated_by_rows = self._unit is None and bool(own_units)
        if is_stated_by_rows:
            self._unit = _UNIT_OF_MIXED_CELLS if own_units[0] in NANOSECONDS else own_units[0]
        for text in (self._title.text, self._unit or ""):
            if titles.is_rate(text):
                cause = f"{text!r:.40} is a rate, where more is better. Give --metric a column of times."
                raise self._sheet.error(self._layout.header.line if self._layout.header else 1, cause)

        numbers = read_numbers([result.value for result in results], self._all_times, self._sheet)
        times: dict[str, list[float]] = defaultdict(list)
        for result, number in zip(results, numbers, strict=True):
            unit = result.unit or (None if is_stated_by_rows else self._unit)
            if unit != self._unit:
                if unit not in NANOSECONDS or self._unit not in NANOSECONDS:
                    cause = f"{result.value.text!r:.40} has {unit or 'no unit'}, which cannot be read as {self._unit}"
                    raise self._sheet.error(result.value.line, cause)
                number = number * NANOSECONDS[unit] / NANOSECONDS[self._unit]
            times[result.name].append(number)
        return times

    def _all_times(self) -> Iterator[Cell]:
        columns = [column for column, title in enumerate(self._layout.titles) if title.unit in NANOSECONDS]
        return (parse_cell(row.cell(column), row.line) for row in self._layout.body() for column in columns)


def _name_part(text: str) -> str:
    """`bench` puts an apostrophe before a name that looks like a formula, and msprof quotes its shapes twice."""
    return text[1:-1] if text.startswith('"') and text.endswith('"') else text.removeprefix("'")


@lru_cache
def _worst(*statuses: str) -> Cell:
    return min(map(parse_cell, statuses or [""]), key=lambda cell: _WORST_FIRST.index(cell.kind))


def _without_summaries(results: list[_Result]) -> list[_Result]:
    """`sum` and `mean` are also names of ops. They sum up a table only if every other name has more parts."""
    qualified = [result for result in results if result.is_qualified]
    bare_names = {result.name.lower().rstrip(":") for result in results if not result.is_qualified}
    return qualified if qualified and bare_names <= _SUMMARIES else results


def _mean(times: Sequence[float]) -> float:
    """A median would hide a slowdown in fewer than half of the launches."""
    return sum(times) / len(times) if min(times) >= 0 else math.nan


def _without_total(measured: dict[str, float]) -> dict[str, float]:
    """A row called `total` is a case of its own, unless it is only the sum of the others."""
    last = next(reversed(measured), "")
    if last.lower().rstrip(":") in _TOTALS and len(measured) > 2:
        others = {name: time for name, time in measured.items() if name != last}
        if math.isclose(measured[last], sum(time for time in others.values() if time > 0), rel_tol=1e-6):
            return others
    return measured
