"""What a change did, gathered over all the cases."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from fuzzgen.campaign.diff.comparing import Change, Comparison, is_beyond_chance
from fuzzgen.campaign.diff.sides import Identity
from fuzzgen.judge.rules import Judgement, judge
from fuzzgen.judge.run import Metric, Run
from fuzzgen.run.passes import count_changes
from fuzzgen.targets.driver import Harm
from fuzzgen.triage.checking import Failing
from fuzzgen.triage.findings.evidence import Evidence
from fuzzgen.triage.triage import unreduced


@dataclass
class Group:
    """The cases that one side harms in one way.

    One change is the cause of them all, so only its first few symptoms are reduced.
    """

    change: Change
    harm: Harm | None
    first: Evidence
    failures: Counter[str] = field(default_factory=Counter)
    examples: list[Evidence] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    """The folder of the best example comes first."""

    @property
    def name(self) -> str:
        return self.harm.words if self.harm else Change.NO_LONGER_CHECKED.value

    @property
    def cases(self) -> int:
        return sum(self.failures.values())

    @property
    def example(self) -> Evidence:
        return min(self.examples or [self.first], key=lambda each: (not each.is_reduced, each.statements))

    def add_example(self, evidence: Evidence) -> None:
        if all(evidence.id != each.id for each in self.examples):
            self.examples.append(evidence)


@dataclass
class Summary:
    identity: Identity
    seconds: float = 0.0
    stopped: str | None = "it has not ended"
    """It says why the run did not come to its end."""
    changes: Counter[Change] = field(default_factory=Counter)
    code_compared: int = 0
    code_changed: int = 0
    groups: dict[tuple[Change, Harm | None], Group] = field(default_factory=dict)
    unchecked: Counter[str] = field(default_factory=Counter)
    """It counts the cases that could not be made, or not be checked on either side, by their reason."""
    passes: Counter[str] = field(default_factory=Counter)
    """It counts the cases that each pass of the new side changed."""
    metrics: dict[Metric, dict[str, tuple[float, float]]] = field(default_factory=lambda: defaultdict(dict))
    worse_examples: dict[Metric, Path] = field(default_factory=dict)
    _flaky: list[int] = field(default_factory=lambda: [0, 0])

    @property
    def cases(self) -> int:
        return sum(self.changes.values())

    def add(self, name: str, comparison: Comparison) -> Group | None:
        """Returns the group that the case joined."""
        change, outcome, program = self._change_of(comparison), comparison.outcome, comparison.program
        self.changes[change] += 1
        self.code_compared += comparison.code_changed is not None
        self.code_changed += bool(comparison.code_changed)
        self.passes.update(count_changes([comparison.passes]))
        for metric, values in comparison.metrics.items():
            self.metrics[metric][name] = values
        if outcome and change is Change.UNCHECKED:
            self.unchecked[outcome.failure] += 1
        if not (outcome and program and (change.is_worse or change is Change.FIXED)):
            return None
        key = change, outcome.harm
        if key not in self.groups:
            self.groups[key] = Group(*key, unreduced(Failing(program, outcome)))
        self.groups[key].failures[outcome.failure] += 1
        return self.groups[key]

    def _change_of(self, comparison: Comparison) -> Change:
        """A failure may be too rare to be proved in one case. Then the flaky cases together can prove it."""
        if comparison.change is not Change.FLAKY:
            return comparison.change
        self._flaky = [total + count for total, count in zip(self._flaky, comparison.times_worse, strict=True)]
        is_proved = comparison.outcome and comparison.outcome.harm and is_beyond_chance(*self._flaky)
        return Change.NEWLY_FAILING if is_proved else Change.FLAKY

    def groups_of(self, *changes: Change) -> list[Group]:
        """The most harmful comes first."""
        keys = ((change, harm) for change in changes for harm in (*Harm, None))
        return [self.groups[key] for key in keys if key in self.groups]

    def judgements(self) -> list[Judgement]:
        return [_judged(metric, values) for metric, values in self.metrics.items()]

    @property
    def is_mostly_unchecked(self) -> bool:
        return sum(self.unchecked.values()) >= self.cases - self.changes[Change.UNCHECKED]

    @property
    def doubt(self) -> str | None:
        """It says why the run cannot show that nothing got worse."""
        if self.stopped:
            return f"The comparison did not finish: {self.stopped}."
        return "Too few cases could be checked." if self.is_mostly_unchecked else None

    @property
    def conclusion(self) -> str:
        if self.changes[Change.NEWLY_FAILING] or any(each.regression for each in self.judgements()):
            return "The change makes the compiler worse."
        if self.changes[Change.NO_LONGER_CHECKED]:
            return "After the change, some cases can no longer be checked."
        return self.doubt or "Nothing got worse."

    @property
    def is_worse(self) -> bool:
        return any(change.is_worse for change in +self.changes) or any(each.regression for each in self.judgements())


def _judged(metric: Metric, values: dict[str, tuple[float, float]]) -> Judgement:
    old = Run(Path("old"), {name: before for name, (before, _) in values.items()}, metric)
    new = Run(Path("new"), {name: after for name, (_, after) in values.items()}, metric)
    return judge([old], [new])
