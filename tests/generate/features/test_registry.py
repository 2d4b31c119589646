"""What holds for every feature, so that a new one cannot be left half done."""

from itertools import product

import pytest

from fuzzgen.generate.builder.refusals import Ending, Tally
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.program import validate
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.walk import walk
from fuzzgen.targets.registry import TARGETS
from tests.cases import doubling

SUPPORTED = [(target.name, name) for target in TARGETS.values() for name in sorted(target.features)]


def test_targets_list_only_features_that_exist_and_each_feature_has_a_target():
    assert {name for _, name in SUPPORTED} == set(FEATURES)


@pytest.mark.parametrize(("target", "name"), SUPPORTED)
def test_a_feature_that_is_asked_for_is_made_and_recognised(target, name):
    entry = Entry(name="t", shape=None, features="all", num_kernels=(1, 2), num_ops_range=(2, 4))
    assert any(name in generate(entry, number, TARGETS[target], focus=[name]).features for number in range(40))


@pytest.mark.parametrize(
    "generator", {g.name: g for each in FEATURES.values() for g in each.generators}.items(), ids=lambda each: each[0]
)
def test_no_generator_is_always_refused(generator):
    name, record = generator
    feature = next(each.name for each in FEATURES.values() if record in each.generators)
    entry, tally = Entry(name="t", shape=None, features="all", num_kernels=2, num_ops_range=(2, 4)), Tally()
    for target in (each for each in TARGETS.values() if feature in each.features):
        for number in range(60):
            generate(entry, number, target, focus=[feature], tally=tally)
            if tally.endings[name][Ending.MADE]:
                return
    pytest.fail(f"{name} was always refused: {[reason for each, reason in tally.reasons if each == name]}")


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_every_kind_of_statement_that_a_target_has_is_generated(target):
    entry = Entry(name="t", shape=None, features="all", num_kernels=(1, 2), num_ops_range=(2, 4))
    unseen = {kind for limits in target.limits.values() for kind in limits.statements}
    for number, name in product(range(6), sorted(target.features)):
        case = generate(entry, number, target, focus=[name]).case
        unseen -= {type(statement) for body in case.bodies for statement in walk(body)}
        if not unseen:
            break
    assert not unseen


@pytest.mark.parametrize("target", TARGETS)
def test_the_plainest_program_has_no_feature(target):
    assert validate(doubling(target=target)).features == []
