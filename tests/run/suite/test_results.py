import pytest

from fuzzgen.run.outcome import Outcome
from fuzzgen.run.suite.results import Results
from fuzzgen.targets.dialect.drift import drift_failure
from fuzzgen.targets.driver import Verdict


@pytest.mark.parametrize(
    ("outcome", "is_counted"),
    [
        (Outcome.of(drift_failure(["pl.exp"])), True),
        (Outcome(Verdict.INCONCLUSIVE, "unsupported in pto.tnew: this operation is not modelled"), True),
        (Outcome(Verdict.INCONCLUSIVE, "no bound on a device"), False),
    ],
)
def test_a_run_says_how_many_cases_the_dialect_has_cost(tmp_path, outcome, is_counted):
    *_, summary = Results({"a": Outcome(Verdict.PASS), "b": outcome}, "pl", "0", None).save(tmp_path / "results.json")
    assert ("In 1 of them a word is gone" in summary) == is_counted
