"""Reads TileLang's short forms: `{name: latency}`, a list of `{name, latency}`, and a log that holds either."""

import math
import re
from pathlib import Path
from typing import Any

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.forms.values import as_number, text_member
from fuzzgen.latency_judge.run import MetricMissing, Run
from fuzzgen.store.files import parse_json
from fuzzgen.text import without_colours

MARKER = "__TILELANG_PERF_RESULTS_JSON__="
# The bracket tells a result from a line that only mentions the marker, such as an echoed shell command.
_RESULT_LINE = re.compile(rf"{MARKER}\s*([\[{{].*)")


def is_short_form(document: Any) -> bool:
    if isinstance(document, list):
        return not document or any(text_member(item, "name") and "latency" in item for item in document)
    if not isinstance(document, dict):
        return False
    # A few latencies may be missing, as null or "n/a". But other JSON files must not be taken for results.
    recorded = [value for value in document.values() if value is not None]
    others = [value for value in recorded if not _is_result(value)]
    return len(others) < len(recorded) / 2 and all(isinstance(value, str) for value in others)


def is_log(text: str) -> bool:
    return _RESULT_LINE.search(without_colours(text)) is not None


def parse_short_form(document: Any, path: Path, metric: str | None) -> Run:
    return _run(path, latencies_of(document, str(path)), metric)


def parse_log(text: str, path: Path, metric: str | None) -> Run:
    """Returns the cases of all the marked lines.

    TileLang prints one for each script, and may print a summary after them.
    """
    latencies: dict[str, float] = {}
    for number, line in enumerate(without_colours(text).split("\n"), 1):
        found = _RESULT_LINE.search(line)
        if found is None:
            continue
        place = f"{path}:{number}"
        results = parse_json(found[1], f"{place}: after {MARKER}")
        for name, latency in latencies_of(results, place).items():
            earlier = latencies.setdefault(name, latency)
            if earlier != latency and not (math.isnan(earlier) and math.isnan(latency)):
                raise InputError(f"{place}: {name!r:.80} has another latency earlier in the log. Keep one run a file.")
    return _run(path, latencies, metric)


def latencies_of(results: dict[str, Any] | list[Any], place: str) -> dict[str, float]:
    """Reads them from results that are keyed by name, or listed with their names."""
    if isinstance(results, dict):
        return {name: _latency(result) for name, result in results.items()}
    latencies: dict[str, float] = {}
    for position, result in enumerate(results):
        name = (text_member(result, "name") or "").strip()
        if not name:
            raise InputError(f'{place}: result [{position}] must be an object with a "name" and a "latency"')
        if name in latencies:
            raise InputError(f"{place}: result [{position}] repeats the name {name!r:.80}. Keep one run a file.")
        latencies[name] = _latency(result)
    return latencies


def _is_result(value: Any) -> bool:
    if isinstance(value, dict):
        return "latency" in value
    return isinstance(value, float) or not math.isnan(as_number(value))


def _latency(result: Any) -> float:
    """A result is `{"latency": x}` or a bare number."""
    return as_number(result.get("latency") if isinstance(result, dict) else result)


def _run(path: Path, latencies: dict[str, float], metric: str | None) -> Run:
    if metric is not None:
        raise MetricMissing(path, metric, [])
    return Run(path, latencies, is_tilelangs=True)
