"""What one case may use, drawn anew for each case so that features meet in pairs (swarm testing)."""

from collections.abc import Iterable
from dataclasses import dataclass
from random import Random

from fuzzgen.config.model import Entry
from fuzzgen.targets.target import Target
from fuzzgen.traits.features import FEATURES, RESPELLINGS

_SWARM_SIZES = (2, 3, 4, 6, 8, 10, 13, 16)
"""How many of the entry's features a case draws. Small sets keep small, simple cases common."""
_RESPELLING_SHARE = 0.5
"""A drawn respelling always shows, where most features only may, and it costs a parse. So half are let go."""


@dataclass(frozen=True)
class Policy:
    entry: Entry
    on: frozenset[str]
    weights: dict[str, float]
    """How strongly the case leans to each feature that is on."""

    def without(self, features: Iterable[str]) -> "Policy":
        on = self.on - (frozenset(features) - self.entry.always_on)
        return Policy(self.entry, on, {feature: weight for feature, weight in self.weights.items() if feature in on})

    @property
    def exact(self) -> bool:
        return self.entry.numerics == "exact"

    @property
    def constant_inputs(self) -> bool:
        return self.entry.tensor_init_type in ("constant", "ones", "zeros")


def available(entry: Entry, target: Target) -> list[str]:
    return [feature for feature in FEATURES if feature in entry.features and feature not in target.lacks]


def draw_policy(rng: Random, entry: Entry, target: Target, focus: Iterable[str] = ()) -> Policy:
    """The features in `focus` are on whatever is drawn."""
    offered = available(entry, target)
    drawn = rng.sample(offered, min(len(offered), rng.choice(_SWARM_SIZES)))
    if len(drawn) < len(offered):
        drawn = [each for each in drawn if each not in RESPELLINGS or rng.random() < _RESPELLING_SHARE]
    weights = {feature: rng.choice((0.5, 1.0, 2.0)) for feature in sorted({*drawn, *entry.always_on})}
    weights |= dict.fromkeys(focus, 3.0)
    return Policy(entry, frozenset(weights), weights)
