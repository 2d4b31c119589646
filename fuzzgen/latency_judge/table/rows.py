"""Splits text into rows of cells, and refuses text in which a stray quote would hide rows."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from fuzzgen.errors import InputError

DELIMITERS = "\t;|,"
"""The comma comes last, because it also stands inside the numbers of a table with another delimiter."""
UNSPLIT_ROW = re.compile(r"""[^,;\t| ](?:[,;\t|]|  )[ "]*\d[\d.]*[ "]*(?:[,;\t|]|$)""", re.MULTILINE)
"""A name and a number in one cell. A stray quote or another delimiter leaves a row like this."""
_OPEN_QUOTE = "a quote is opened in this row and not closed. Close it or remove it."


class Row(NamedTuple):
    line: int
    """Where the row starts."""
    cells: list[str]

    def cell(self, column: int | None) -> str:
        """It is empty if there is no such column. A spreadsheet may leave out the empty cells at the end of a row."""
        return self.cells[column].strip() if column is not None and column < len(self.cells) else ""


@dataclass(frozen=True)
class Sheet:
    """Each use splits the lines again, so that a large table is never in memory with all its columns."""

    path: Path
    lines: Sequence[str]
    delimiter: str

    def unchecked_rows(self) -> Iterator[Row]:
        """Returns the rows that are not blank, for finding out whether the delimiter is right."""
        return (row for row in self._split(self.lines) if _is_filled(row))

    def rows(self) -> Iterator[Row]:
        """Yields the rows that are not blank."""
        # Added empty lines give an empty last row, unless a quote is still open.
        previous = Row(0, [])
        for row in self._split(chain(self.lines, "\n\n")):
            # Two stray quotes make one cell of the rows between them. But a remark may really have several lines.
            has_several_lines = row.line > previous.line + 1
            if has_several_lines and any("\n" in cell and UNSPLIT_ROW.search(cell) for cell in previous.cells):
                raise self.error(previous.line, _OPEN_QUOTE)
            if _is_filled(previous):
                yield previous
            previous = row
        if previous.cells:
            raise self.error(previous.line, _OPEN_QUOTE)

    def is_cut_off_in(self, row: Row) -> bool:
        """Says whether the file ends in this row without a line end, as it does when its writer was killed."""
        return row.line == len(self.lines) and not self.lines[-1].endswith("\n")

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}:{line}: {cause}")

    def _split(self, lines: Iterator[str] | Sequence[str]) -> Iterator[Row]:
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        line = 1
        try:
            for cells in reader:
                yield Row(line, cells)
                line = reader.line_num + 1
        except csv.Error as error:
            raise self.error(line, f"not valid CSV: {error}") from None


def _is_filled(row: Row) -> bool:
    """A rule of dashes, such as the one under a Markdown header, counts as blank."""
    return any(cell.strip("-=: \t\xa0\u3000") for cell in row.cells)
