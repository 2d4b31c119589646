"""A small program for each feature, from the generator."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from fuzzgen.errors import InputError
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.program import Program
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.walk import statement_count
from fuzzgen.targets.target import Target
from fuzzgen.triage.patterns.trigger import Trigger

_DRAWS = 40
_DRAWS_ALONE = 8
"""Many features need another one, and for those every such draw is wasted."""
_ENOUGH = 3


@dataclass(frozen=True)
class FeatureProbe:
    feature: str
    avoid: tuple[Trigger, ...]

    def __str__(self) -> str:
        return f"feature {self.feature}"

    def off(self, target: Target) -> str:
        return str(self)

    def program(self, target: Target) -> Program | None:
        return min(self.programs(target), key=lambda program: statement_count(program.case), default=None)

    def programs(self, target: Target) -> list[Program]:
        """They have no other feature if it can show alone, and are clear of known bugs unless it is their trigger."""
        for avoid in dict.fromkeys((self.avoid, ())):
            for features in (self.feature, "all"):
                if found := self._draw(target, features, avoid):
                    return found
        return []

    def _draw(self, target: Target, features: str, avoid: Sequence[Trigger]) -> list[Program]:
        tiny = {"name": self.feature, "features": features, "shape": "any", "num_kernels": 1, "num_ops_range": (1, 3)}
        entry = Entry.model_validate(tiny)
        found: list[Program] = []
        for instance in range(_DRAWS if features == "all" else _DRAWS_ALONE):
            with suppress(InputError):
                program = generate(entry, instance, target, avoid, focus=[self.feature])
                if self.feature in program.features:
                    found.append(program)
            if len(found) == _ENOUGH:
                break
        return found


def feature_probes(target: Target, avoid: Sequence[Trigger]) -> list[FeatureProbe]:
    return [FeatureProbe(feature, tuple(avoid)) for feature in FEATURES if feature in target.features]
