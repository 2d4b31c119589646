"""The contents of campaign.json: everything that is needed to go on after a stop."""

from collections import Counter
from enum import Enum

from pydantic import BaseModel, Field, NonNegativeInt

from fuzzgen.campaign.focus import Coverage
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.identity import Build, Compiler
from fuzzgen.triage.findings.finding import Seconds, TargetName
from fuzzgen.triage.known.entries import BugId

_REASONS_KEPT = 50


class Settings(BaseModel):
    target: TargetName
    config: str
    """It is the digest of the latest run's source."""
    no_known: bool


class Standing(str, Enum):
    """It says whether a failure fails the job, and why not."""

    NEWS = "news"
    BACKLOG = "backlog"
    """The baseline does no better."""
    MINOR = "minor"
    """Its harm is less than `--fail-on` names."""
    NOT_REPEATED = "not repeated"
    """It does not fail again, so the baseline can say nothing of it."""


class Run(BaseModel):
    """A part of a campaign with one config, seed and build of the compiler. It has a budget of its own."""

    config: str
    build: Build | None = None
    first_case: NonNegativeInt = 0
    start: Seconds = 0.0
    verdicts: Counter[str] = Field(default_factory=Counter)
    not_checked: Counter[str] = Field(default_factory=Counter)
    """It counts the inconclusive cases by their reason."""
    not_generated: NonNegativeInt = 0
    fixed_entries: list[str] = Field(default_factory=list)
    """These known bugs are off, because their own failure is gone."""
    has_rechecked: bool = False
    """The reproducers have run."""
    baseline: str | None = None
    standings: dict[str, Standing] = Field(default_factory=dict)
    """It has the findings and the waiting failures that the latest command has sorted."""
    brought_back: list[str] = Field(default_factory=list)
    """These known bugs are not in the baseline."""

    def standing_of(self, name: str) -> Standing:
        return self.standings.get(name, Standing.NEWS)

    @property
    def checked(self) -> int:
        return self.verdicts.total() - self.verdicts[Verdict.INCONCLUSIVE.value] - self.verdicts[Verdict.ERROR.value]

    @property
    def is_mostly_unchecked(self) -> bool:
        return 2 * self.checked <= self.verdicts.total() + self.not_generated


class State(Coverage):
    settings: Settings
    compiler: str = ""
    runs: list[Run] = Field(default_factory=list)
    seconds: Seconds = 0.0
    issued: NonNegativeInt = 0
    pending: dict[int, tuple[str, ...]] = Field(default_factory=dict)
    """These cases were handed out and have not come back. Each has its focus."""
    verdicts: Counter[str] = Field(default_factory=Counter)
    waiting: dict[BugId, str] = Field(default_factory=dict)
    """It has the name under set_aside/ of each failure that waits for triage, and its symptom and stage."""
    not_kept: NonNegativeInt = 0
    """It counts the failures that waited, but whose programs are not there."""
    duplicates_in_a_row: Counter[str] = Field(default_factory=Counter)
    """For each symptom and stage, it counts the triages in a row that gave no new group of findings."""
    known_hits: Counter[str] = Field(default_factory=Counter)
    not_generated: Counter[str] = Field(default_factory=Counter)

    @property
    def done(self) -> int:
        return sum(self.verdicts.values())

    @property
    def run(self) -> Run:
        return self.runs[-1]

    @property
    def run_number(self) -> int:
        return max(len(self.runs) - 1, 0)

    @property
    def current_compiler(self) -> Compiler:
        return Compiler(self.compiler, self.run.build if self.runs else None)

    def go_on_with(self, compiler: Compiler, settings: Settings) -> bool:
        """Starts a run if this is another source or build, and says whether it did."""
        is_new = not self.runs or (self.run.config, self.run.build) != (settings.config, compiler.build)
        if is_new:
            self.runs.append(
                Run(config=settings.config, build=compiler.build, first_case=self.issued, start=self.seconds)
            )
        self.settings, self.compiler = settings, compiler.version
        return is_new


def count_reason(counts: Counter[str], reason: str) -> None:
    counts[reason if reason in counts or len(counts) < _REASONS_KEPT else "other reasons"] += 1
