"""A trigger: the patterns that one kernel must all match to meet a bug."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from fuzzgen.kernel_facts.facts import Facts
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.patterns import shortcuts
from fuzzgen.triage.patterns.language import MATCHED, Reader, Test
from fuzzgen.triage.patterns.vocabulary import vocabulary_of

Pattern = str | dict[str, Any]


@dataclass(frozen=True)
class Trigger:
    """It holds its patterns as JSON text, so that it is quick to compare and to send to a worker."""

    target: str
    text: str

    @classmethod
    def of(cls, target: str, patterns: Sequence[Pattern]) -> "Trigger":
        return cls(target, json.dumps(list(patterns)))

    def check(self) -> None:
        """Raises `ValueError` for a pattern that means nothing."""
        _compiled(self.target, self.text)

    def __str__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[type["Trigger"], tuple[str, str]]:
        return Trigger, (self.target, self.text)

    @cached_property
    def patterns(self) -> list[Pattern]:
        return list(json.loads(self.text))

    @cached_property
    def features(self) -> list[str]:
        """Returns the names of those that it needs."""
        return [each for each in self.patterns if isinstance(each, str)]

    @property
    def is_only_features(self) -> bool:
        return self.patterns == self.features

    @cached_property
    def only_feature(self) -> str | None:
        """Returns the feature, if the trigger is nothing more than one."""
        return self.features[0] if self.patterns == self.features[:1] else None

    @cached_property
    def only_op(self) -> str | None:
        """Returns the op, if the trigger is nothing more than one."""
        match self.patterns:
            case [{"tile": {"op": str(op)}}] if self.patterns == [{"tile": {"op": op}}]:
                return op
        return None

    @cached_property
    def last_words(self) -> frozenset[str]:
        """These are the ops and families whose statement may complete it, if that and its operands alone show it."""
        return (
            frozenset(shortcuts.ops_and_families(self.patterns)) if shortcuts.is_local(self.patterns) else frozenset()
        )

    def matches(self, kernels: Iterable[Facts]) -> bool:
        return any(self.required_words <= facts.words and self.holds_in(facts) for facts in kernels)

    def holds_in(self, facts: Facts) -> bool:
        return self._test(facts, facts, {})

    def matched_things(self, facts: Facts) -> list[object]:
        """Returns the tiles, reads and statements of a kernel that matches, as far as they take part in the match."""
        things: list[object] = []
        self._test(facts, facts, {MATCHED: things})
        return things[::-1]

    @cached_property
    def _test(self) -> Test:
        return _compiled(self.target, self.text)

    @cached_property
    def required_words(self) -> frozenset[str]:
        return frozenset(shortcuts.required_words(self.patterns))

    @cached_property
    def needs_the_calls(self) -> bool:
        return shortcuts.needs_the_calls(self.patterns)


@lru_cache(maxsize=8192)
def _compiled(target: str, text: str) -> Test:
    return Reader(vocabulary_of(TARGETS[target])).thing(json.loads(text))
