"""Reads a results file: finds out which form it has, and hands it to that form's reader."""

from pathlib import Path
from typing import Any

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.forms import google_benchmark, pytest_benchmark, results_json, tilelang
from fuzzgen.latency_judge.run import Run
from fuzzgen.latency_judge.table.layout import TITLE_ROWS, TableOptions, find_layout
from fuzzgen.latency_judge.table.reader import read_table
from fuzzgen.store.files import MEBIBYTE, parse_json, read_text

SIZE_LIMIT = 256 * MEBIBYTE
_FORMS = f"""The judge reads:
  - the results JSON of fuzzgen or TileLang: an object with the key "results"
  - TileLang's {{name: latency}}, or its list of {{"name": ..., "latency": ...}}
  - a log with a {tilelang.MARKER} line
  - the JSON of pytest-benchmark or Google Benchmark
  - a table with a column of names and one of times, split at commas, semicolons, tabs or |,
    that starts in the first {TITLE_ROWS} rows"""


def read_run(path: Path, metric: str | None = None, table: TableOptions | None = None) -> Run:
    """Returns the run in a file, with the latencies of `metric`, or of the file's main metric."""
    text = read_text(path, SIZE_LIMIT)
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    named_json = path.suffix.lower() == ".json"
    json_error = None
    if named_json or text.lstrip().startswith(("{", "[")):
        try:
            document = parse_json(text, path, may_repeat=google_benchmark.has_counters)
        except InputError as error:
            json_error = error  # A log or a sheet may start with a bracket too.
        else:
            return _read_json(document, path, metric)
    if tilelang.is_log(text):
        return tilelang.parse_log(text, path, metric)
    if json_error and named_json:
        raise json_error
    # The lines of broken JSON can look like rows.
    if not text.lstrip().startswith("{") and (layout := find_layout(text, path)):
        return read_table(layout, metric, table or TableOptions())
    cause = json_error or f"{path}: not a results file"
    raise InputError(f"{cause}. {_FORMS}")


def _read_json(document: Any, path: Path, metric: str | None) -> Run:
    if results_json.is_results(document):
        return results_json.parse_results(document, path, metric)
    if pytest_benchmark.is_pytest_benchmark(document):
        return pytest_benchmark.parse_pytest_benchmark(document, path, metric)
    if google_benchmark.is_google_benchmark(document):
        return google_benchmark.parse_google_benchmark(document, path, metric)
    if tilelang.is_short_form(document):
        return tilelang.parse_short_form(document, path, metric)
    raise InputError(f"{path}: not a results file. {_FORMS}")
