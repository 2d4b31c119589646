"""What a change did, gathered over all the cases."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from fuzzgen.campaign.diff.comparing import Change, Comparison, is_beyond_chance
from fuzzgen.campaign.diff.known_bugs import BugOnBothSides, Fate
from fuzzgen.campaign.diff.parting import Parting
from fuzzgen.campaign.diff.reach import Reach
from fuzzgen.campaign.diff.sides import Identity
from fuzzgen.campaign.diff.waivers import Waivers, key_of_failure, key_of_metric
from fuzzgen.latency_judge.rules import Judgement, judge
from fuzzgen.latency_judge.run import Metric, Run
from fuzzgen.run.passes import count_changes
from fuzzgen.targets.driver import Harm
from fuzzgen.triage.checking import Failing
from fuzzgen.triage.findings.evidence import Evidence
from fuzzgen.triage.triage import unreduced


class Conclusion(str, Enum):
    """The first of these that holds is the verdict on a change."""

    WORSE = "worse"
    NOT_FINISHED = "not finished"
    NOT_CHECKED = "not checked"
    NOT_REACHED = "not reached"
    NO_WORSE = "no worse"


@dataclass(frozen=True)
class Example:
    evidence: Evidence
    parting: Parting = field(default_factory=Parting)


@dataclass
class Group:
    """The cases that one side harms in one way.

    One change is the cause of them all, so only its first few symptoms are reduced.
    """

    change: Change
    harm: Harm | None
    first: Example
    failures: Counter[str] = field(default_factory=Counter)
    waiver_keys: set[str] = field(default_factory=set)
    examples: list[Example] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    """The folder of the best example comes first."""

    @property
    def name(self) -> str:
        return self.harm.words if self.harm else Change.NO_LONGER_CHECKED.value

    @property
    def cases(self) -> int:
        return sum(self.failures.values())

    @property
    def example(self) -> Example:
        examples = self.examples or [self.first]
        return min(examples, key=lambda each: (not each.evidence.is_reduced, each.evidence.statements))

    def add_example(self, example: Example) -> None:
        if all(example.evidence.id != each.evidence.id for each in self.examples):
            self.examples.append(example)


@dataclass
class Summary:
    identity: Identity
    waivers: Waivers = field(default_factory=Waivers)
    reach: Reach | None = None
    """It is None if the changed files are not known."""
    wanted_passes: tuple[str, ...] = ()
    seconds: float = 0.0
    stopped: str | None = "it has not ended"
    """It says why the run did not come to its end."""
    bugs: list[BugOnBothSides] = field(default_factory=list)
    changes: Counter[Change] = field(default_factory=Counter)
    code_compared: int = 0
    code_changed: int = 0
    groups: dict[tuple[Change, Harm | None], Group] = field(default_factory=dict)
    by_known_bug: Counter[str] = field(default_factory=Counter)
    """It counts the newly failing cases whose cause is a bug that both sides have."""
    unchecked: Counter[str] = field(default_factory=Counter)
    """It counts the cases that could not be made, or not be checked on either side, by their reason."""
    passes: Counter[str] = field(default_factory=Counter)
    """It counts the cases that each pass changed."""
    metrics: dict[Metric, dict[str, tuple[float, float]]] = field(default_factory=lambda: defaultdict(dict))
    worse_examples: dict[Metric, Path] = field(default_factory=dict)
    _flaky: list[int] = field(default_factory=lambda: [0, 0])

    @property
    def cases(self) -> int:
        return sum(self.changes.values())

    def add(self, name: str, comparison: Comparison) -> Group | None:
        """Returns the group that the case joined."""
        change, outcome, program = self._change_of(comparison), comparison.outcome, comparison.program
        key = key_of_failure(outcome) if outcome and change.is_worse else None
        if key and self.waivers.accepts(key):
            change = Change.ACCEPTED
            self.waivers.cases[key] += 1
        self.changes[change] += 1
        self.code_compared += comparison.code_changed is not None
        self.code_changed += bool(comparison.code_changed)
        self.passes.update(count_changes([comparison.passes]))
        for metric, values in comparison.metrics.items():
            self.metrics[metric][name] = values
        if comparison.known_bug:
            self.by_known_bug[comparison.known_bug] += 1
        if outcome and change is Change.UNCHECKED:
            self.unchecked[outcome.failure] += 1
        if not (outcome and program and (change.is_worse or change is Change.FIXED)):
            return None
        if (change, outcome.harm) not in self.groups:
            first = Example(unreduced(Failing(program, outcome)))
            self.groups[change, outcome.harm] = Group(change, outcome.harm, first)
        group = self.groups[change, outcome.harm]
        group.failures[outcome.failure] += 1
        group.waiver_keys.update(filter(None, [key]))
        return group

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

    def bugs_that_are(self, fate: Fate) -> list[BugOnBothSides]:
        return sorted((each for each in self.bugs if each.fate is fate), key=lambda each: each.bug.id)

    def judgements(self) -> list[Judgement]:
        return [_judged(metric, values) for metric, values in self.metrics.items()]

    def fails_by(self, judgement: Judgement) -> bool:
        return judgement.regression and not self.waivers.accepts(key_of_metric(judgement.metric))

    @property
    def is_worse(self) -> bool:
        return any(change.is_worse for change in +self.changes) or any(map(self.fails_by, self.judgements()))

    @property
    def sides_differ(self) -> bool:
        """That proves that the change was reached, whatever its files are."""
        is_gone = any(each.fate in (Fate.FIXED, Fate.FAILING_DIFFERENTLY) for each in self.bugs)
        return bool(self.code_changed) or is_gone or any(change.is_a_difference for change in +self.changes)

    @property
    def is_reached(self) -> bool | None:
        """It is None if nothing tells."""
        if self.sides_differ:
            return True
        if self.reach is None:
            return None
        files = set(map(self.reach.is_reached, self.reach.areas))
        # A change to what no case has often touches shared files too, such as the bindings of a new op.
        return True if True in files else None if files == {None} else False

    @property
    def conclusion(self) -> Conclusion:
        if self.is_worse:
            return Conclusion.WORSE
        if self.stopped:
            return Conclusion.NOT_FINISHED
        accepted = self.changes[Change.ACCEPTED]
        if sum(self.unchecked.values()) + accepted >= self.cases - self.changes[Change.UNCHECKED] - accepted:
            return Conclusion.NOT_CHECKED
        return Conclusion.NOT_REACHED if self.is_reached is False else Conclusion.NO_WORSE


def _judged(metric: Metric, values: dict[str, tuple[float, float]]) -> Judgement:
    old = Run(Path("old"), {name: before for name, (before, _) in values.items()}, metric)
    new = Run(Path("new"), {name: after for name, (_, after) in values.items()}, metric)
    return judge([old], [new])
