"""Reading the CSV of `bench`, as it was written or as a spreadsheet saved it again."""

import csv
import io
import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fuzzgen.errors import InputError
from fuzzgen.judge.run import Metric, MetricMissing, Run

_METRICS = ["avg", "best"]
_KEY_COLUMNS = ["modelname", "modeltype"]
_DELIMITERS = ",;\t|"
_TITLE_ROWS = 50
_TOTALS = {"total", "sum", "average", "mean", "合计", "总计", "平均"}
_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "nan", "inf", "null", "none"}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
"""A number whose one mark may be decimal or may group thousands."""
_NUMBER = {
    mark: re.compile(rf"[+-]?(\d*|\d{{1,3}}([{group}]\d{{2,3}})*[{group}]\d{{3}})([{mark}]\d*)?(e[+-]?\d+)?")
    for mark, group in [(".", ","), (",", ".")]
}

_Row = tuple[int, list[str]]


def parse_sheet(text: str, path: Path, wanted: str | None) -> Run:
    """One case for each row, named `model/quantisation`."""
    metric = wanted or _METRICS[0]
    if metric not in _METRICS:
        raise MetricMissing(path, metric, _METRICS)
    delimiter, header_line, header = _find_header(text, path)
    titles = [_title(cell) for cell in header]
    if f"{metric}ms" not in titles:
        raise InputError(f"{path}:{header_line}: the header has no column {metric}(ms)")
    columns = [titles.index(title) for title in [*_KEY_COLUMNS, f"{metric}ms"]]

    cells: dict[str, tuple[int, str]] = {}
    for line, row in _rows(text, delimiter, path):
        if line <= header_line or row == header:
            continue
        if any(row[len(header) :]):
            raise InputError(f"{path}:{line}: more cells than the header has. Quote a cell that holds a comma.")
        model, quantisation, time = (row[at] if at < len(row) else "" for at in columns)
        if not quantisation and (not time or _title(model) in _TOTALS):
            continue  # An empty row, a remark, or a total below the table.
        if not model or not quantisation:
            raise InputError(f"{path}:{line}: the row needs both a model_name and a model_type")
        # `bench` puts an apostrophe before a name that looks like a formula, and a spreadsheet may drop it.
        name = "/".join(cell.removeprefix("'") for cell in (model, quantisation))
        if name in cells:
            raise InputError(f"{path}:{line}: {name!r} is also on line {cells[name][0]}. Keep one run a file.")
        cells[name] = line, re.sub(r"[\s'\u2019]", "", time).lower().removesuffix("ms")

    mark = _decimal_mark(list(cells.values()), delimiter, path)
    times = {name: _number(time, mark, f"{path}:{line}") for name, (line, time) in cells.items()}
    return Run(path, times, Metric(metric, "ms"))


def _rows(text: str, delimiter: str, path: Path) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, [cell.strip() for cell in row]
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: not valid CSV: {error}") from None


def _title(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).lower()


def _find_header(text: str, path: Path) -> tuple[str, int, list[str]]:
    """The delimiter is the one that splits some row into the known titles."""
    for delimiter in _DELIMITERS:
        for line, row in islice(_rows(text, delimiter, path), _TITLE_ROWS):
            if {_title(cell) for cell in row}.issuperset(_KEY_COLUMNS):
                return delimiter, line, row
    raise InputError(
        f"{path}: neither results JSON nor the CSV of bench: "
        f"no header model_name,model_type,avg(ms),best(ms) in its first {_TITLE_ROWS} rows"
    )


def _decimal_mark(cells: list[tuple[int, str]], delimiter: str, path: Path) -> str:
    """The mark that the column's unambiguous numbers use: a file is saved under one locale."""
    for _, time in cells:
        fitting = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(time)]
        if len(fitting) == 1:
            return fitting[0]
    for line, time in cells:
        if "," in time and _GROUPED.fullmatch(time):
            if delimiter == ";":  # Spreadsheets choose semicolons because the comma is decimal.
                return ","
            readings = f"{time.replace(',', '.')} or {time.replace(',', '')}"
            raise InputError(f"{path}:{line}: {time} may mean {readings}. Write it in one of those ways.")
    return "."


def _number(time: str, mark: str, place: str) -> float:
    if time in _NO_VALUE:
        return math.nan
    if _NUMBER[mark].fullmatch(time) and re.match(r"[+-]?[.,]?\d", time):
        return float(time.replace("," if mark == "." else ".", "").replace(mark, "."))
    raise InputError(f"{place}: {time[:40]!r} is not a time in ms with the decimal mark {mark!r}")
