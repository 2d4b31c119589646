"""Three scenarios with known answers, which show that TileLang's rule is applied as TileLang applies it."""

from collections.abc import Iterator
from pathlib import Path

from fuzzgen.judge.report import as_text
from fuzzgen.judge.rules import judge
from fuzzgen.judge.run import Run

_CASES = 40
_STEADY = {f"case_{number:02}": 1.0 for number in range(_CASES)}
_SCENARIOS = [
    ("1 of 40 cases at 0.85x is no regression", {"case_00": 1 / 0.85}, False),
    ("2 of 40 cases at 0.88x are a regression", {"case_00": 1 / 0.88, "case_01": 1 / 0.88}, True),
    ("a case on one side only is left out", {"only_new": 100.0}, False),
]


def scenarios(threshold: float, min_count: int | None) -> Iterator[tuple[str, bool]]:
    """Each scenario's report, and whether it was judged rightly."""
    for claim, changes, regression in _SCENARIOS:
        old, new = Run(Path("old"), _STEADY), Run(Path("new"), _STEADY | changes)
        judgement = judge([old], [new], "tilelang", threshold, min_count)
        right = judgement.regression == regression and len(judgement.rows) == _CASES
        yield f"## {claim}: {'ok' if right else 'JUDGED WRONGLY'}\n\n{as_text(judgement)}\n", right
