from fuzzgen.run.outcome import Outcome
from fuzzgen.run.suite.results import Results
from fuzzgen.targets.driver import Verdict


def test_a_run_says_how_many_programs_each_pass_changed_and_which_changed_none(tmp_path):
    passes = {"a": {"Often": True, "Once": False, "Never": False}, "b": {"Often": True, "Once": True, "Never": False}}
    outcomes = {name: Outcome(Verdict.PASS, passes=each) for name, each in passes.items()}
    *lines, _ = Results(outcomes, "pl", "0", None).save(tmp_path / "results.json")
    assert lines == ["Programs that each pass changed: Often=2, Once=1", "Passes that changed no program: Never"]
