"""Chooses the bias of the next case: a rare op, a rare pair of features, or those that go with a rare pass."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from random import Random

from pydantic import BaseModel, Field

from fuzzgen.errors import InputError, did_you_mean
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.whole_cases.policy import available
from fuzzgen.generate.whole_cases.wishes import available_ops
from fuzzgen.run.passes import count_changes
from fuzzgen.targets.target import Target

_PAIRS_CONSIDERED = 6
_FEATURES_CONSIDERED = 4
_OPS_CONSIDERED = 12
_RARE = 0.1
"""A pass is rare if it changes less than this share of the cases."""
_SHARE_FOR_RARE_PASSES = 0.4
_SHARE_FOR_WANTED_PASSES = 0.9
_SHARE_FOR_RARE_OPS = 0.4
"""Of the cases that are biased towards no pass."""


@dataclass(frozen=True)
class Offer:
    """What the cases of one entry can have."""

    features: Sequence[str]
    ops: Sequence[str] = ()

    @classmethod
    def of(cls, entry: Entry, target: Target) -> "Offer":
        return cls(available(entry, target), available_ops(entry, target))


class Coverage(BaseModel):
    """How many cases had each feature, op and pair of features, and were changed by each pass."""

    features: Counter[str] = Field(default_factory=Counter)
    ops: Counter[str] = Field(default_factory=Counter)
    ops_asked_for: Counter[str] = Field(default_factory=Counter)
    pairs: Counter[str] = Field(default_factory=Counter)
    passes: Counter[str] = Field(default_factory=Counter)
    features_by_pass: dict[str, Counter[str]] = Field(default_factory=dict)
    """For each pass, the features of the cases that it changed."""

    def count(self, features: Sequence[str], ops: Iterable[str], passes: Mapping[str, bool]) -> None:
        self.features.update(features)
        self.ops.update(ops)
        self.pairs.update(map(_pair_key, combinations(features, 2)))
        self.passes.update(count_changes([passes]))
        for name in (name for name, changed in passes.items() if changed):
            self.features_by_pass.setdefault(name, Counter()).update(features)

    def choose_focus(self, rng: Random, offer: Offer, wanted_passes: Sequence[str] = ()) -> tuple[str, ...]:
        """A pass that has changed no case yet gives nothing to learn from, so trying new pairs is the way to it."""
        passes = [name for name in wanted_passes or self._rare_passes() if self.passes[name] > 0]
        share = _SHARE_FOR_WANTED_PASSES if wanted_passes else _SHARE_FOR_RARE_PASSES
        if passes and rng.random() < share:
            (name,) = rng.choices(passes, weights=[1 / self.passes[name] for name in passes])
            if focus := self._features_that_go_with(name, rng, offer.features):
                return focus
        if offer.ops and rng.random() < _SHARE_FOR_RARE_OPS:
            return (self._least_tried_op(rng, offer.ops),)
        return self._least_tried_pair(rng, offer.features)

    def _rare_passes(self) -> list[str]:
        # Some pass changes every case.
        cases = max(self.passes.values(), default=0)
        return [name for name, count in self.passes.items() if count < _RARE * cases]

    def _features_that_go_with(self, name: str, rng: Random, offered: Sequence[str]) -> tuple[str, ...]:
        together = self.features_by_pass.get(name, Counter())

        def chance_of_the_pass(feature: str) -> float:
            # The added cases keep a feature that was seen once from looking certain.
            return together[feature] / (max(self.features[feature], 0) + 5)

        best = sorted((each for each in offered if together[each] > 0), key=chance_of_the_pass, reverse=True)
        best = best[:_FEATURES_CONSIDERED]
        if not best:
            return ()
        return tuple(dict.fromkeys(rng.choices(best, weights=[chance_of_the_pass(each) ** 4 for each in best], k=2)))

    def _least_tried_op(self, rng: Random, offered: Sequence[str]) -> str:
        # Asking counts as a try, since a known bug may keep an op out of every case.
        op = min(rng.choices(offered, k=_OPS_CONSIDERED), key=lambda each: self.ops[each] + self.ops_asked_for[each])
        self.ops_asked_for[op] += 1
        return op

    def _least_tried_pair(self, rng: Random, offered: Sequence[str]) -> tuple[str, ...]:
        if len(offered) < 2:
            return ()
        drawn = [tuple(rng.sample(offered, 2)) for _ in range(_PAIRS_CONSIDERED)]
        pair = min(drawn, key=lambda each: self.pairs[_pair_key(each)])
        # Asking counts as a try, or pairs that cannot occur would be asked for without end.
        self.pairs[_pair_key(pair)] += 1
        return pair


def require_passes(wanted: Iterable[str], existing: Sequence[str]) -> None:
    for name in wanted:
        if not existing:
            raise InputError(f"cannot aim at {name}: this compiler does not show which passes change a program")
        if name not in existing:
            raise InputError(f"the compiler has no pass {name!r:.60}.{did_you_mean(name, existing)}")


def _pair_key(pair: Iterable[str]) -> str:
    return "+".join(sorted(pair))
