from fuzzgen.config.model import Entry
from fuzzgen.diff.comparing import Change, Comparison
from fuzzgen.diff.guide import LAG, Guide
from fuzzgen.diff.worker import Result
from fuzzgen.targets.registry import TARGETS

ENTRY = Entry(name="t", features="all")


def cases_with_concat(changes_its_code):
    guide, total = Guide(), 0
    for number in range(400):
        assert guide.is_ready_for(number)
        features = ("concat",) if number == 5 else guide.focus(number, ENTRY, TARGETS["pl"])
        comparison = Comparison(Change.NONE, changes_its_code and "concat" in features, {})
        guide.take(number, Result("case", features, (), comparison))
        total += "concat" in features
    return total


def test_cases_lean_towards_a_feature_whose_code_has_changed():
    assert cases_with_concat(changes_its_code=True) > 3 * cases_with_concat(changes_its_code=False)


def test_a_case_waits_for_the_one_that_it_learns_from():
    assert not Guide().is_ready_for(LAG)
