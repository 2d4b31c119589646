"""Writes a run's results file, in TileLang's form with our additions. docs/judge.md describes it."""

import statistics
import subprocess
from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from fuzzgen import __version__
from fuzzgen.files import write_json
from fuzzgen.runner.outcome import Outcome
from fuzzgen.targets.driver import Verdict

FORMAT = 1


def write_results(outcomes: Mapping[str, Outcome], target: str, compiler: str, path: Path | None = None) -> Path:
    """Without a path, into a new folder under `runs`."""
    now = datetime.now(timezone.utc)
    path = path or Path("runs", now.strftime("%Y%m%d-%H%M%S-%f"), "results.json")
    ordered = dict(sorted(outcomes.items()))
    timed = {name: (each.latency, *each.others) for name, each in ordered.items() if each.latency}
    metrics = [each for measurements in timed.values() for each in measurements]
    write_json(
        path,
        {
            "schema_version": 1,
            "format": FORMAT,
            "git": _git(),
            "fuzzgen": __version__,
            "created": now.isoformat(),
            "target": target,
            "compiler": compiler,
            "metric": metrics[0].metric if metrics else None,
            "unit": metrics[0].unit if metrics else None,
            "metrics": {each.metric: {"unit": each.unit, "deterministic": each.deterministic} for each in metrics},
            "results": {
                name: {
                    "latency": statistics.median(measurements[0].samples),
                    "samples": measurements[0].samples,
                    "metrics": {each.metric: statistics.median(each.samples) for each in measurements},
                }
                for name, measurements in timed.items()
            },
            "failures": {
                name: {"status": each.verdict.value}
                for name, each in ordered.items()
                if each.verdict is not Verdict.PASS
            },
            "cases": {name: _case(each) for name, each in ordered.items()},
        },
    )
    return path


def summary(outcomes: Mapping[str, Outcome]) -> str:
    counts = Counter(outcome.verdict for outcome in outcomes.values())
    return ", ".join(f"{counts[verdict]} {verdict.value}" for verdict in Verdict if counts[verdict])


def _case(outcome: Outcome) -> dict[str, Any]:
    details = {key: getattr(outcome, key) for key in ("symptom", "message", "stage", "known")}
    return {"verdict": outcome.verdict.value, **{key: value for key, value in details.items() if value}}


def _git() -> dict[str, Any]:
    """Of the working folder."""

    def ask(*arguments: str) -> str:
        # Without the flag, `status` rewrites the index, and may get in the way of the user's own git.
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stdout.strip()

    try:
        return {
            "commit": ask("rev-parse", "HEAD"),
            "dirty": bool(ask("status", "--porcelain", "--untracked-files=no")),
        }
    except (OSError, subprocess.CalledProcessError):
        return {"commit": None, "dirty": False}
