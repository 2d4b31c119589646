"""A trigger: conditions that must all hold in one kernel. Each is a name or a pattern, and none can be misspelt."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Any, TypeAlias

from pydantic import Discriminator, Tag

from fuzzgen.analysis.facts import Facts
from fuzzgen.builder.feature import Feature
from fuzzgen.errors import did_you_mean
from fuzzgen.features.registry import FEATURES
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triggers.format1 import released_word, words_of_all_targets
from fuzzgen.triggers.patterns import LoopPattern, OptionPattern, ValuePattern
from fuzzgen.triggers.properties import OF_A_KERNEL, Test


def _kind_of(condition: Any) -> str:
    if isinstance(condition, ValuePattern | LoopPattern | OptionPattern):
        condition = condition.given()
    if not isinstance(condition, dict) or not condition:
        return "name"
    if "loop" in condition or "has" in condition:
        return "loop"
    return "options" if condition.keys() & OptionPattern.model_fields.keys() else "value"


Condition: TypeAlias = Annotated[
    Annotated[str, Tag("name")]
    | Annotated[ValuePattern, Tag("value")]
    | Annotated[LoopPattern, Tag("loop")]
    | Annotated[OptionPattern, Tag("options")],
    Discriminator(_kind_of),
]
"""A name is that of a feature, of a property, or of one of the target's own triggers. `!` before it negates it."""


@dataclass(frozen=True)
class Trigger:
    target: str
    conditions: tuple[Condition, ...]

    def __post_init__(self) -> None:
        """Raises `ValueError` for a condition that means nothing."""
        _tests(self.target, self.conditions)

    def __str__(self) -> str:
        return " + ".join(map(str, self.conditions))

    @property
    def features(self) -> list[Feature]:
        """Those that it needs."""
        return [FEATURES[each] for each in self.conditions if isinstance(each, str) and each in FEATURES]

    @cached_property
    def op(self) -> str | None:
        """The op that it names, if it is about that alone."""
        first, *others = self.conditions
        if others or not isinstance(first, ValuePattern):
            return None
        return first.op if first == ValuePattern(op=first.op) else None

    def matches(self, kernels: Iterable[Facts]) -> bool:
        return any(all(map(facts.passes, self._tests)) for facts in kernels)

    @cached_property
    def _tests(self) -> list[Test]:
        return _tests(self.target, self.conditions)

    def __getstate__(self) -> dict[str, object]:
        """The tests are functions, which cannot go to another process."""
        return {"target": self.target, "conditions": self.conditions}


@cache
def _tests(target: str, conditions: tuple[Condition, ...]) -> list[Test]:
    if target not in TARGETS:
        raise ValueError(f"there is no target {target!r:.40}.{did_you_mean(target, TARGETS)}")
    return [_test(target, condition) for condition in conditions]


@cache
def _test(target: str, condition: Condition) -> Test:
    if isinstance(condition, OptionPattern):
        _check_options(target, condition)
    if not isinstance(condition, str):
        return condition.holds
    test = _named_test(target, condition.removeprefix("!"))
    if condition.startswith("!"):
        return lambda facts: not test(facts)
    return test


def _named_test(target: str, name: str) -> Test:
    tests = {**OF_A_KERNEL, **TARGETS[target].triggers, **{each.name: each.recognise for each in FEATURES.values()}}
    test = tests.get(name) or released_word(name, TARGETS[target])
    if test is None:
        raise ValueError(f"there is no condition {name!r:.40}.{did_you_mean(name, [*tests, *words_of_all_targets()])}")
    return test


def _check_options(name: str, pattern: OptionPattern) -> None:
    target = TARGETS[name]
    for kind, value, offered in (
        ("back end", pattern.backend, target.limits),
        ("planner", pattern.planner, target.planners),
    ):
        if value is not None and value not in offered:
            raise ValueError(f"{name} has no {kind} {value!r:.40}.{did_you_mean(value, offered)}")
