"""`judge --self-test`: three scenarios with known answers, judged by TileLang's rule."""

from dataclasses import dataclass
from pathlib import Path

from fuzzgen.latency_judge.report import as_text
from fuzzgen.latency_judge.rules import judge
from fuzzgen.latency_judge.run import Run

_OLD_LATENCIES = {f"case_{number:02}": 1.0 for number in range(40)}


@dataclass(frozen=True)
class _Scenario:
    claim: str
    changed_latencies: dict[str, float]
    is_regression: bool


_SCENARIOS = [
    _Scenario("1 of 40 cases at 0.85x is no regression", {"case_00": 1 / 0.85}, False),
    _Scenario("2 of 40 cases at 0.88x are a regression", {"case_00": 1 / 0.88, "case_01": 1 / 0.88}, True),
    _Scenario("a case on one side only is left out", {"only_new": 100.0}, False),
]


def self_test(threshold: float, min_count: int | None) -> tuple[str, bool]:
    """Returns the report, and whether every scenario was judged correctly."""
    reports = []
    passed = True
    for scenario in _SCENARIOS:
        old = Run(Path("old"), _OLD_LATENCIES)
        new = Run(Path("new"), _OLD_LATENCIES | scenario.changed_latencies)
        judgement = judge([old], [new], "tilelang", threshold, min_count)
        correct = judgement.regression == scenario.is_regression and len(judgement.rows) == len(_OLD_LATENCIES)
        passed = passed and correct
        reports.append(f"## {scenario.claim}: {'ok' if correct else 'JUDGED WRONGLY'}\n\n{as_text(judgement)}\n")
    reports.append("self-test passed" if passed else "self-test FAILED")
    return "\n".join(reports), passed
