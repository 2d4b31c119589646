from random import Random

import pytest

from fuzzgen.campaign.focus import Coverage, Offer, require_passes
from fuzzgen.errors import InputError
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.targets.registry import TARGETS

FEATURES = [f"feature{number}" for number in range(40)]


def cases_changed_by_the_rare_pass(learns, wanted=()):
    """It needs feature7, and then changes one case in four."""
    coverage, rng = Coverage(), Random(0)
    for _ in range(1000):
        focus = coverage.choose_focus(rng, Offer(FEATURES), wanted) if learns else rng.sample(FEATURES, 2)
        features = sorted({*focus, *rng.sample(FEATURES, 2)})
        coverage.count(
            features, (), {"Common": True, "Rare": "feature7" in features and rng.random() < 0.25, "Never": False}
        )
    assert coverage.passes["Never"] == 0 and "Never" in coverage.passes
    return coverage.passes["Rare"]


def test_cases_lean_towards_a_rare_pass_and_more_if_it_is_asked_for():
    blind, learning = cases_changed_by_the_rare_pass(False), cases_changed_by_the_rare_pass(True)
    assert 2 * blind < learning < cases_changed_by_the_rare_pass(True, ["Rare"]) / 1.5


def test_cases_lean_towards_the_ops_that_were_tried_least_but_not_for_ever():
    coverage, rng, offer = Coverage(), Random(0), Offer(FEATURES, ["add", "sub", "never"])
    coverage.ops.update(add=20, sub=20)
    asked = [focus for _ in range(400) if len(focus := coverage.choose_focus(rng, offer)) == 1]
    assert asked[:15].count(("never",)) >= 14 and asked[-60:].count(("never",)) < 30


def test_a_case_that_leans_towards_an_op_mostly_has_it():
    entry, target = Entry(name="t", features=["reductions", "select"]), TARGETS["pl"]
    offer = Offer.of(entry, target)
    assert "col_max" in offer.ops and "matmul" not in offer.ops
    entry = Entry(name="t", features="all")
    assert sum("col_max" in generate(entry, number, target, focus=["col_max"]).ops for number in range(20)) >= 10


def test_a_pass_that_the_compiler_lacks_is_refused():
    with pytest.raises(InputError, match="Did you mean 'MemoryReuse'"):
        require_passes(["MemoryReus"], ["MemoryReuse"])
    with pytest.raises(InputError, match="does not show which passes"):
        require_passes(["MemoryReuse"], [])
