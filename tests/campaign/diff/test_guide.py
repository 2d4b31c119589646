from fuzzgen.campaign.diff.comparing import Change, Comparison
from fuzzgen.campaign.diff.guide import LAG, Guide
from fuzzgen.campaign.sources import Generated
from fuzzgen.campaign.worker import Result
from fuzzgen.generate.config.load import Config
from fuzzgen.generate.config.model import Entry
from fuzzgen.targets.areas import Area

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


def test_most_cases_are_aimed_at_the_changed_files():
    guide = Guide(SOURCE, [Area(ops=("exp",), only_with=("tensor_level",)), Area(hints=("dummy_tasks",)), Area()])
    aims = [guide.focus(number) for number in range(LAG)]
    assert min(aims.count(("exp", "tensor_level")), aims.count(("dummy_tasks",))) >= LAG // 4
