from random import Random

import pytest

from fuzzgen.campaign.focus import Coverage, require_passes
from fuzzgen.errors import InputError

FEATURES = [f"feature{number}" for number in range(40)]


def cases_changed_by_the_rare_pass(learns, wanted=()):
    """It needs feature7, and then changes one case in four."""
    coverage, rng = Coverage(), Random(0)
    for _ in range(1000):
        focus = coverage.choose_focus(rng, FEATURES, wanted) if learns else rng.sample(FEATURES, 2)
        features = sorted({*focus, *rng.sample(FEATURES, 2)})
        coverage.count(
            features, (), {"Common": True, "Rare": "feature7" in features and rng.random() < 0.25, "Never": False}
        )
    assert coverage.passes["Never"] == 0 and "Never" in coverage.passes
    return coverage.passes["Rare"]


def test_cases_lean_towards_a_rare_pass_and_more_if_it_is_asked_for():
    blind, learning = cases_changed_by_the_rare_pass(False), cases_changed_by_the_rare_pass(True)
    assert 2 * blind < learning < cases_changed_by_the_rare_pass(True, ["Rare"]) / 1.5


def test_a_pass_that_the_compiler_lacks_is_refused():
    with pytest.raises(InputError, match="Did you mean 'MemoryReuse'"):
        require_passes(["MemoryReus"], ["MemoryReuse"])
    with pytest.raises(InputError, match="does not show which passes"):
        require_passes(["MemoryReuse"], [])
