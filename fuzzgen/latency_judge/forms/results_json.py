"""Reads a JSON object with the key `results`: TileLang's full form, which fuzzgen's own results extend."""

from pathlib import Path
from typing import Any

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.forms.tilelang import latencies_of
from fuzzgen.latency_judge.forms.values import as_number, member, text_member, time_member
from fuzzgen.latency_judge.run import Metric, MetricMissing, Run

_NEWEST_FORMAT = 1
_HASH_SHOWN = 12


def is_results(document: Any) -> bool:
    if not isinstance(document, dict) or "results" not in document:
        return False
    # In `{name: latency}`, a case may be named "results".
    return not isinstance(document["results"], int | float)


def parse_results(document: dict[str, Any], path: Path, wanted: str | None) -> Run:
    version = document.get("format")
    if isinstance(version, int) and version > _NEWEST_FORMAT:
        raise InputError(f"{path}: format {version} is newer than this fuzzgen reads. Upgrade fuzzgen.")
    results = document["results"] or {}
    if not isinstance(results, dict | list):
        raise InputError(f'{path}: "results" must be an object keyed by case, not {type(results).__name__}')
    verdicts = _verdicts(document)
    passed = frozenset(name for name, verdict in verdicts.items() if verdict == "pass")
    failures = {name: verdict for name, verdict in verdicts.items() if name not in passed} | _failures(document, path)

    main = text_member(document, "metric")
    # A run in which every case failed records no metric. It must be judged all the same, whichever is wanted.
    nothing_passed = bool(failures) and not results and not passed
    if wanted in (None, main) or nothing_passed:
        metric, latencies = _metric(document, main), latencies_of(results, str(path))
    else:
        metric, latencies = _other_metric(document, path, str(wanted))
    return Run(
        path,
        latencies,
        metric,
        failures=failures,
        passed=passed if verdicts else None,
        target=text_member(document, "target"),
        origin=_origin(document),
        created=time_member(document, "created"),
        partial=document.get("partial") is True,
        is_tilelangs=not verdicts and "fuzzgen" not in document,
    )


def _verdicts(document: dict[str, Any]) -> dict[str, str]:
    """It is empty for TileLang's files, which do not list their cases."""
    cases = document.get("cases")
    if not isinstance(cases, dict):
        return {}
    return {name: verdict for name, case in cases.items() if (verdict := text_member(case, "verdict"))}


def _failures(document: dict[str, Any], path: Path) -> dict[str, str]:
    failures = document.get("failures") or {}
    if not isinstance(failures, dict):
        raise InputError(f'{path}: "failures" must be an object keyed by case, not {type(failures).__name__}')
    return {name: text_member(failure, "status") or "failed" for name, failure in failures.items()}


def _metric(document: dict[str, Any], name: str | None) -> Metric:
    declared = member(document.get("metrics"), name) if name else None
    unit = text_member(declared, "unit")
    if name == text_member(document, "metric"):
        unit = text_member(document, "unit") or unit
    return Metric(name, unit, deterministic=member(declared, "deterministic") is True)


def _other_metric(document: dict[str, Any], path: Path, name: str) -> tuple[Metric, dict[str, float]]:
    """Returns a metric other than the main one, and each case's value of it."""
    recorded = set(document["metrics"]) if isinstance(document.get("metrics"), dict) else set()
    if main := text_member(document, "metric"):
        recorded.add(main)
    if name not in recorded:
        raise MetricMissing(path, name, sorted(recorded))
    results = document["results"] if isinstance(document["results"], dict) else {}
    values = {case: as_number(member(member(result, "metrics"), name)) for case, result in results.items()}
    return _metric(document, name), values


def _origin(document: dict[str, Any]) -> str:
    """Returns text such as `pl 0.1.0, commit 0123456789ab, build ba9876543210`."""
    compiler = text_member(document, "compiler")
    parts = [" ".join(filter(None, [text_member(document, "target"), compiler]))]
    build = document.get("compiler_build")
    if commit := text_member(build, "commit"):
        parts.append(f"commit {commit[:_HASH_SHOWN]}")
    if fingerprint := text_member(build, "fingerprint"):
        parts.append(f"build {fingerprint[:_HASH_SHOWN]}")
    # `git` describes the folder in which the run was started. Beside a compiler, it would read as the compiler's.
    checkout = text_member(document.get("git"), "commit")
    if checkout and not (compiler or build):
        parts.append(f"working folder at {checkout[:_HASH_SHOWN]}")
    return ", ".join(filter(None, parts))
