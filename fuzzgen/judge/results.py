"""Reading a results file: ours, TileLang's two forms, or the CSV of `bench`."""

import math
from pathlib import Path
from typing import Any

from fuzzgen.errors import InputError
from fuzzgen.files import MEBIBYTE, parse_json, read_text
from fuzzgen.judge.run import Metric, MetricMissing, Run
from fuzzgen.judge.sheet import parse_sheet

SIZE_LIMIT = 256 * MEBIBYTE
_NEWEST_FORMAT = 1


def read_run(path: Path, metric: str | None = None) -> Run:
    """The run in a file, with the latencies of `metric`, or of the file's main metric."""
    text = read_text(path, SIZE_LIMIT)
    suffix = path.suffix.lower()
    if suffix == ".json" or (suffix != ".csv" and text.lstrip().startswith(("{", "["))):
        return _parse_results(parse_json(text, path), path, metric)
    return parse_sheet(text, path, metric)


def _parse_results(document: Any, path: Path, wanted: str | None) -> Run:
    if not isinstance(document, dict) or "results" not in document:
        raise InputError(f'{path}: not a results file: it needs an object with the key "results"')
    version = document.get("format")
    if isinstance(version, int) and version > _NEWEST_FORMAT:
        raise InputError(f"{path}: format {version} is newer than this fuzzgen reads. Upgrade fuzzgen.")
    main = _text(document, "metric")
    metric = _metric(document, path, wanted or main)
    extra = metric.name if metric.name != main else None
    cases = document["cases"] if isinstance(document.get("cases"), dict) else {}
    passed = frozenset(name for name, case in cases.items() if _text(case, "verdict") == "pass")
    return Run(
        path,
        {name: _latency(result, extra) for name, result in _section(document, "results", path).items()},
        metric,
        failures={
            name: _text(failure, "status") or "failed" for name, failure in _section(document, "failures", path).items()
        },
        passed=passed if cases else None,
        target=_text(document, "target"),
        compiler=_text(document, "compiler"),
        commit=_text(document.get("git"), "commit"),
    )


def _metric(document: dict[str, Any], path: Path, name: str | None) -> Metric:
    main = _text(document, "metric")
    declared = document["metrics"] if isinstance(document.get("metrics"), dict) else {}
    if name is not None and name != main and name not in declared:
        raise MetricMissing(path, name, sorted({*declared, *filter(None, [main])}))
    facts = declared.get(name)
    unit = (_text(document, "unit") if name == main else None) or _text(facts, "unit")
    return Metric(name, unit, deterministic=_member(facts, "deterministic") is True)


def _latency(result: Any, extra_metric: str | None) -> float:
    """Not a number for anything but a number, so that the rules drop the case and the report lists it."""
    if extra_metric is not None:
        value = _member(_member(result, "metrics"), extra_metric)
    else:
        value = result.get("latency") if isinstance(result, dict) else result
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _section(document: dict[str, Any], key: str, path: Path) -> dict[str, Any]:
    section = document.get(key) or {}
    if not isinstance(section, dict):
        raise InputError(f'{path}: "{key}" must be an object keyed by case, not {type(section).__name__}')
    return section


def _member(holder: Any, key: str) -> Any:
    return holder.get(key) if isinstance(holder, dict) else None


def _text(holder: Any, key: str) -> str | None:
    value = _member(holder, key)
    return value if isinstance(value, str) and value else None
