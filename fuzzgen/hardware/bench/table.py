"""Writes the CSV of `bench`, so that no finished row is lost if the process is killed."""

import csv
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from fuzzgen.store.files import check_writable, is_stream, open_stream, write_text, writing

HEADER = "model_name,model_type,avg(ms),best(ms)\n"
_FORMULA_STARTS = ("=", "+", "-", "@", "'")


class Table:
    """An old file stays as it is until `begin` or the first row. Leaving the `with` block closes the new one."""

    def __init__(self, path: Path) -> None:
        check_writable(path)
        self._path = path
        self._is_stream = is_stream(path)
        self._file: BinaryIO | None = None

    def __enter__(self) -> "Table":
        return self

    def __exit__(self, *_: object) -> None:
        if self._file is not None:
            with writing(self._path):
                self._file.close()

    def begin(self) -> BinaryIO:
        """Replaces the old file by the header, unless that is done already."""
        if self._file is None:
            with writing(self._path):
                if self._is_stream:
                    self._file = open_stream(self._path)
                    self._file.write(HEADER.encode())
                else:
                    write_text(self._path, HEADER)
                    self._file = self._path.open("ab")
        return self._file

    def append(self, model: str, quantisation: str, milliseconds: Sequence[float]) -> None:
        average = sum(milliseconds) / len(milliseconds)
        cells = [_text_cell(model), _text_cell(quantisation), f"{average:.9g}", f"{min(milliseconds):.9g}"]
        row = io.StringIO()
        csv.writer(row, lineterminator="\n").writerow(cells)
        file = self.begin()
        with writing(self._path):
            # A folder's name may have bytes that are not UTF-8.
            file.write(row.getvalue().encode(errors="backslashreplace"))
            file.flush()
            if not self._is_stream:
                os.fsync(file.fileno())


def _text_cell(name: str) -> str:
    """Returns `name` on one line, and in a form that a spreadsheet does not run as a formula."""
    name = name.replace("\r", " ").replace("\n", " ")
    return f"'{name}" if name.lstrip().startswith(_FORMULA_STARTS) else name
