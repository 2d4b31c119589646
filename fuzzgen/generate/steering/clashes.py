"""Sets of features that always meet a known bug together, and what the draw of a case's features does about them."""

from collections import Counter
from functools import lru_cache

from fuzzgen.generate.builder.feature import Feature
from fuzzgen.generate.builder.policy import FOCUS_WEIGHT, Policy
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.steering.repairing import Unwanted

_CLASHES_THAT_STARVE = 3


def part_clashing_features(policy: Policy, avoid: tuple[Unwanted, ...]) -> None:
    """Of two drawn features that clash, it keeps the one that more bugs would starve."""
    clashes, counts = _clashes(avoid)
    for clash in clashes:
        # A variant or an option is left to a repair, which takes it out at no cost.
        if all(each in policy.weights and not each.is_variant and not each.is_option for each in clash):
            policy.disable([min(clash, key=lambda each: (policy.weights[each] >= FOCUS_WEIGHT, counts[each]))])


def starved_features(avoid: tuple[Unwanted, ...]) -> list[str]:
    """Returns those that clash with so many others that they must be drawn more often."""
    _, counts = _clashes(avoid)
    return [each.name for each, count in counts.items() if count >= _CLASHES_THAT_STARVE and not each.is_variant]


@lru_cache(maxsize=4)
def _clashes(avoid: tuple[Unwanted, ...]) -> tuple[list[list[Feature]], Counter[Feature]]:
    clashes = [[FEATURES[name] for name in trigger.features] for trigger in avoid if trigger.is_only_features]
    return clashes, Counter(feature for clash in clashes for feature in clash)
