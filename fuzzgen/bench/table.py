"""The CSV of `bench`, written so that a kill loses no finished row."""

import csv
import os
from collections.abc import Sequence
from pathlib import Path

from fuzzgen.errors import InputError
from fuzzgen.files import write_text

HEADER = "model_name,model_type,avg(ms),best(ms)\n"
_FORMULA_STARTS = ("=", "+", "-", "@", "'")


class Table:
    """The old file stays until `begin` or the first row."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._begun = False

    def begin(self) -> None:
        if not self._begun:
            write_text(self._path, HEADER)
            self._begun = True

    def append(self, model: str, quantisation: str, milliseconds: Sequence[float]) -> None:
        self.begin()
        times = [sum(milliseconds) / len(milliseconds), min(milliseconds)]
        cells = [_text(model), _text(quantisation), *(f"{time:.9g}" for time in times)]
        try:
            with self._path.open("a", encoding="utf-8", newline="") as file:
                csv.writer(file, lineterminator="\n").writerow(cells)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise InputError(f"{self._path}: cannot write it: {error.strerror}") from None


def _text(name: str) -> str:
    """A cell that a spreadsheet shows, and does not compute."""
    # A file name may hold a line break, or bytes that are not UTF-8.
    name = name.encode(errors="backslashreplace").decode().replace("\r", " ").replace("\n", " ")
    return f"'{name}" if name.lstrip().startswith(_FORMULA_STARTS) else name
