"""Reads the CSV of `bench`, as it was written or as a spreadsheet saved it again."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from fuzzgen.errors import InputError
from fuzzgen.judge.forms.cell_numbers import Cell, decimal_mark, read_time
from fuzzgen.judge.run import Metric, Run, choose_metric

TITLE_ROWS = 50
"""The header is looked for in this many rows."""
_METRICS = ["avg", "best"]
_MODEL, _QUANTISATION = "modelname", "modeltype"
_DELIMITERS = ",;\t|"
_TOTALS = {"total", "sum", "average", "mean", "合计", "总计", "平均"}
_OPEN_QUOTE = "a quote is opened in this row and not closed. Close it or remove it."
_UNSPLIT_ROW = re.compile(r"""[^,;\t|]([,;\t|])[^,;\t|]+\1[ "]*\d""")
"""Three fields in one cell, the last a number. A stray quote or another delimiter leaves a row like this."""


@dataclass(frozen=True)
class _Row:
    line: int
    """Where the row starts."""
    cells: list[str]


@dataclass(frozen=True)
class Header:
    delimiter: str
    row: _Row
    titles: list[str]
    """In lower case, with only letters and digits."""

    def cell(self, row: _Row, title: str) -> str:
        """The row's cell in the column `title`. A spreadsheet may leave out empty cells at the end of a row."""
        column = self.titles.index(title)
        return row.cells[column].strip() if column < len(row.cells) else ""

    def times(self, row: _Row, path: Path) -> dict[str, Cell]:
        """The row's cell for each metric that has a column."""
        present = [metric for metric in _METRICS if f"{metric}ms" in self.titles]
        return {metric: Cell(self.cell(row, f"{metric}ms"), f"{path}:{row.line}") for metric in present}


def find_header(text: str, path: Path) -> Header | None:
    """The delimiter is the one that splits some row into the known titles."""
    for delimiter in _DELIMITERS:
        for row in islice(_rows(text, delimiter, path), TITLE_ROWS):
            titles = [_simplified(cell) for cell in row.cells]
            if _MODEL in titles and _QUANTISATION in titles:
                return Header(delimiter, row, titles)
    return None


def parse_bench_csv(text: str, header: Header, path: Path, wanted: str | None) -> Run:
    """One case for each row, named `model/quantisation`."""
    metric = choose_metric(wanted, _METRICS, path)
    _check_header(header, metric, path)
    rows: dict[str, _Row] = {}
    for row in _all_rows(text, header.delimiter, path):
        if not _is_case(row, header, path):
            continue
        name = _case_name(row, header)
        if name in rows:
            raise InputError(f"{path}:{row.line}: {name!r} is also on line {rows[name].line}. Keep one run a file.")
        rows[name] = row

    times = {name: header.times(row, path) for name, row in rows.items()}
    judged_cells = [cells[metric] for cells in times.values()]
    all_cells = [cell for cells in times.values() for cell in cells.values()]
    mark = decimal_mark(judged_cells, all_cells, header.delimiter)
    latencies = {name: read_time(cells[metric], mark) for name, cells in times.items()}
    return Run(path, latencies, Metric(metric, "ms"), omits_failures=True)


def _rows(text: str, delimiter: str, path: Path) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield _Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}:{line}: not valid CSV: {error}") from None


def _all_rows(text: str, delimiter: str, path: Path) -> list[_Row]:
    # An added empty line gives an empty last row, unless a quote is still open.
    *rows, last = _rows(text + "\n\n", delimiter, path)
    if last.cells:
        raise InputError(f"{path}:{last.line}: {_OPEN_QUOTE}")
    return rows


def _simplified(title: str) -> str:
    return re.sub(r"[\W_]", "", title).lower()


def _check_header(header: Header, metric: str, path: Path) -> None:
    place = f"{path}:{header.row.line}"
    if f"{metric}ms" not in header.titles:
        raise InputError(f"{place}: the header has no column {metric}(ms)")
    for title in (_MODEL, _QUANTISATION, f"{metric}ms"):
        if header.titles.count(title) > 1:
            raise InputError(f"{place}: the header has {header.cell(header.row, title)} twice. Keep one run a file.")


def _is_case(row: _Row, header: Header, path: Path) -> bool:
    """False for a title, a header, units, an empty row, a remark or a total. Raises for an unreadable row."""
    place = f"{path}:{row.line}"
    model, quantisation = header.cell(row, _MODEL), header.cell(row, _QUANTISATION)
    times = header.times(row, path).values()
    if row.line < header.row.line:
        if model and quantisation and all(cell.possible_marks for cell in times):
            raise InputError(f"{place}: this row stands above the header. Move the header to the top.")
        return False
    if (_simplified(model), _simplified(quantisation)) == (_MODEL, _QUANTISATION):
        if row.cells != header.row.cells:
            raise InputError(f"{place}: this header differs from that of line {header.row.line}. Keep one run a file.")
        return False

    _refuse_swallowed_rows(row, place)
    if any(cell.strip() for cell in row.cells[len(header.titles) :]):
        raise InputError(f"{place}: more cells than the header has. Quote a cell that holds a comma.")
    if model and quantisation:
        return True
    if not quantisation and _simplified(model) in _TOTALS:
        return False
    if any(_UNSPLIT_ROW.search(cell) for cell in row.cells):
        raise InputError(f"{place}: the row is not split at {header.delimiter!r}. Check its quotes and delimiters.")
    # A row of units has "ms" under the titles of the times.
    if quantisation or any(_simplified(cell.text) not in ("", "ms") for cell in times):
        raise InputError(f"{place}: the row needs both a model_name and a model_type")
    return False


def _refuse_swallowed_rows(row: _Row, place: str) -> None:
    """Two stray quotes make one cell of the rows between them. But a remark may really have several lines."""
    for cell in row.cells:
        if "\n" in cell and any(_UNSPLIT_ROW.search(line) for line in cell.split("\n")):
            raise InputError(f"{place}: {_OPEN_QUOTE}")


def _case_name(row: _Row, header: Header) -> str:
    # `bench` puts an apostrophe before a name that looks like a formula, and a spreadsheet may drop it.
    name = "/".join(header.cell(row, title).removeprefix("'") for title in (_MODEL, _QUANTISATION))
    # The names are those of folders, and macOS stores an accented letter as two characters.
    return unicodedata.normalize("NFC", name)
