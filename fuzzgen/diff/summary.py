"""What a change did, gathered over all the cases."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from fuzzgen.campaign.evidence import Evidence
from fuzzgen.diff.comparing import Change
from fuzzgen.diff.sides import Identity
from fuzzgen.diff.worker import Result
from fuzzgen.judge.rules import Judgement, judge
from fuzzgen.judge.run import Metric, Run
from fuzzgen.runner.outcome import Outcome
from fuzzgen.runner.passes import count_changes
from fuzzgen.targets.driver import Verdict

_WRONG_CODE = "wrong code"
_DOES_NOT_COMPILE = "does not compile"


@dataclass
class Group:
    """The cases that one side gets wrong, or those that it cannot compile.

    One change is the cause of them all, so the symptoms in which it shows are not told apart as findings.
    """

    change: Change
    name: str
    failures: Counter[str] = field(default_factory=Counter)
    examples: list[Evidence] = field(default_factory=list)
    """Reduced cases of the first few failures."""
    folder: Path | None = None

    @property
    def cases(self) -> int:
        return sum(self.failures.values())

    @property
    def example(self) -> Evidence:
        return min(self.examples, key=lambda each: (not each.trigger, each.statements))


@dataclass
class Summary:
    identity: Identity
    seconds: float = 0.0
    changes: Counter[Change] = field(default_factory=Counter)
    code_compared: int = 0
    code_changed: int = 0
    groups: dict[tuple[Change, str], Group] = field(default_factory=dict)
    unchecked: Counter[str] = field(default_factory=Counter)
    """Why cases could not be made or checked."""
    passes: Counter[str] = field(default_factory=Counter)
    """How many cases each pass of the new side changed."""
    metrics: dict[Metric, dict[str, tuple[float, float]]] = field(default_factory=lambda: defaultdict(dict))
    worse_examples: dict[Metric, Path] = field(default_factory=dict)

    @property
    def cases(self) -> int:
        return sum(self.changes.values())

    def add(self, result: Result) -> Group | None:
        """Gives the group that the case joined."""
        comparison, outcome = result.comparison, result.comparison.outcome
        self.changes[comparison.change] += 1
        self.code_compared += comparison.code_changed is not None
        self.code_changed += bool(comparison.code_changed)
        self.passes.update(count_changes([comparison.passes]))
        for metric, values in comparison.metrics.items():
            self.metrics[metric][result.name] = values
        if outcome and comparison.change is Change.UNCHECKED:
            self.unchecked[outcome.failure] += 1
        if not outcome or comparison.change not in (Change.NEWLY_FAILING, Change.FIXED):
            return None
        key = (comparison.change, _group_name(outcome))
        group = self.groups.setdefault(key, Group(*key))
        group.failures[outcome.failure] += 1
        return group

    def groups_of(self, change: Change) -> list[Group]:
        keys = ((change, name) for name in (_WRONG_CODE, _DOES_NOT_COMPILE))
        return [self.groups[key] for key in keys if key in self.groups]

    def judgements(self) -> list[Judgement]:
        return [_judged(metric, values) for metric, values in self.metrics.items()]

    @property
    def is_mostly_unchecked(self) -> bool:
        return sum(self.unchecked.values()) >= self.cases - self.changes[Change.UNCHECKED]

    @property
    def conclusion(self) -> str:
        if self.is_worse:
            return "The change makes the compiler worse."
        return "Too few cases could be checked." if self.is_mostly_unchecked else "Nothing got worse."

    @property
    def is_worse(self) -> bool:
        return bool(self.changes[Change.NEWLY_FAILING]) or any(each.regression for each in self.judgements())


def _group_name(outcome: Outcome) -> str:
    return _WRONG_CODE if outcome.verdict is Verdict.MISMATCH else _DOES_NOT_COMPILE


def _judged(metric: Metric, values: dict[str, tuple[float, float]]) -> Judgement:
    old = Run(Path("old"), {name: before for name, (before, _) in values.items()}, metric)
    new = Run(Path("new"), {name: after for name, (_, after) in values.items()}, metric)
    return judge([old], [new])
