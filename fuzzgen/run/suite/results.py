"""A run's outcomes, and its results file: TileLang's form with our additions. docs/formats.md describes it."""

import statistics
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from fuzzgen import __version__
from fuzzgen.errors import NothingMeasured
from fuzzgen.latency_judge.history import RUN_ID, RUNS
from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.passes import count_changes, describe_changes
from fuzzgen.store.files import write_json
from fuzzgen.targets.dialect.drift import WAY_OUT, is_drift
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.identity import Build, git

FORMAT = 1
_UNREAD = ("unsupported", "malformed")


@dataclass(frozen=True)
class Results:
    outcomes: Mapping[str, Outcome]
    target: str
    compiler: str
    build: Build | None
    partial: bool = False
    """The run was stopped before its last case."""

    @property
    def exit_status(self) -> int:
        verdicts = {outcome.verdict for outcome in self.outcomes.values()}
        if verdicts & {*FAILING, Verdict.ERROR}:
            return 1
        return NothingMeasured.exit_status if verdicts <= {Verdict.INCONCLUSIVE} else 0

    def save(self, path: Path | None = None) -> list[str]:
        """Without a path, it saves into a new folder under `runs`. Gives the lines that end the run's output."""
        now = datetime.now(timezone.utc)
        path = path or RUNS / now.strftime(RUN_ID) / "results.json"
        write_json(path, self._document(now))
        return [*describe_changes(self._passes()).splitlines(), f"{self._summary()} Results: {path}"]

    def _passes(self) -> Counter[str]:
        return count_changes(outcome.passes for outcome in self.outcomes.values())

    def _summary(self) -> str:
        counts = Counter(outcome.verdict for outcome in self.outcomes.values())
        sentences = [", ".join(f"{counts[verdict]} {verdict.value}" for verdict in Verdict if counts[verdict]) + "."]
        if not counts[Verdict.PASS]:
            sentences.append("No case passed.")
        unsure = (each for each in self.outcomes.values() if each.verdict is Verdict.INCONCLUSIVE and not each.known)
        if count := sum(is_drift(each.symptom) or each.symptom.startswith(_UNREAD) for each in unsure):
            sentences.append(f"In {count} of them a word is gone from the compiler or new to fuzzgen. {WAY_OUT}")
        if self.partial:
            sentences.append("The run was stopped early, so the results are marked as partial.")
        return " ".join(sentences)

    def _document(self, now: datetime) -> dict[str, Any]:
        ordered = dict(sorted(self.outcomes.items()))
        timed = {name: (each.latency, *each.others) for name, each in ordered.items() if each.latency}
        metrics = [each for measurements in timed.values() for each in measurements]
        failed = {name: each for name, each in ordered.items() if each.verdict is not Verdict.PASS}
        return {
            "schema_version": 1,
            "format": FORMAT,
            **({"partial": True} if self.partial else {}),
            "git": _working_folder(),
            "fuzzgen": __version__,
            "created": now.isoformat(),
            "target": self.target,
            "compiler": self.compiler,
            **({"compiler_build": self.build.model_dump()} if self.build else {}),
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
            "failures": {name: {"status": each.verdict.value} for name, each in failed.items()},
            "cases": {name: _case(each) for name, each in ordered.items()},
            "passes": self._passes(),
        }


def _case(outcome: Outcome) -> dict[str, Any]:
    details = {"symptom": outcome.symptom, "message": outcome.message, "stage": outcome.stage, "known": outcome.known}
    return {"verdict": outcome.verdict.value, **{key: value for key, value in details.items() if value}}


def _working_folder() -> dict[str, Any]:
    changes = git(Path(), "status", "--porcelain", "--untracked-files=no")
    return {"commit": git(Path(), "rev-parse", "HEAD"), "dirty": bool(changes)}
