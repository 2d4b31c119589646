from fuzzgen.campaign.diff.comparing import Change, Comparison
from fuzzgen.campaign.diff.guide import LAG, Guide
from fuzzgen.campaign.sources import Generated
from fuzzgen.campaign.worker import Result
from fuzzgen.generate.config.load import Config
from fuzzgen.generate.config.model import Entry

SOURCE = Generated(Config((Entry(name="t", features="all"),)), "pl")


def cases_with_concat(changes_its_code):
    guide, total = Guide(SOURCE), 0
    for number in range(400):
        assert guide.is_ready_for(number)
        features = ("concat",) if number == 5 else guide.focus(number)
        comparison = Comparison(Change.NONE, changes_its_code and "concat" in features, {})
        guide.take(number, Result("case", features, (), comparison))
        total += "concat" in features
    return total


def test_cases_are_biased_to_a_feature_whose_code_has_changed():
    assert cases_with_concat(changes_its_code=True) > 3 * cases_with_concat(changes_its_code=False)


def test_a_case_waits_for_the_one_that_it_learns_from():
    assert not Guide(SOURCE).is_ready_for(LAG)
