"""The contents of campaign.json: everything that is needed to go on after a stop."""

from collections import Counter
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from fuzzgen.campaign.finding import Seconds, TargetName
from fuzzgen.campaign.focus import Coverage
from fuzzgen.targets.identity import Build, Compiler


class Settings(BaseModel):
    target: TargetName
    config: str
    """A hash of the entries of the latest run."""
    no_known: bool


class Run(BaseModel):
    """A part of a campaign with one config, seed and build of the compiler. It has a budget of its own."""

    config: str
    build: Build | None = None
    first_case: NonNegativeInt = 0
    start: Seconds = 0.0
    fixed_entries: list[str] = Field(default_factory=list)
    """The known-bugs entries whose reproducers pass."""
    reproduced: list[str] = Field(default_factory=list)
    """The entries and findings whose reproducers have run."""


class State(Coverage):
    model_config = ConfigDict(populate_by_name=True)

    format: Literal[1, 2] = 2
    settings: Settings
    compiler: str = ""
    runs: list[Run] = Field(default_factory=list)
    seconds: Seconds = 0.0
    issued: NonNegativeInt = 0
    pending: dict[int, tuple[str, ...]] = Field(default_factory=dict)
    """The cases that were handed out and have not come back, each with its focus."""
    verdicts: Counter[str] = Field(default_factory=Counter)
    set_aside: int = 0
    """Failures that have not been reduced. Format 1 did not keep them."""
    waiting: dict[int, str] = Field(default_factory=dict)
    """Those that are kept, each with its kind of failure."""
    duplicates_in_a_row: Counter[str] = Field(default_factory=Counter, alias="fruitless")
    known_hits: Counter[str] = Field(default_factory=Counter)
    not_generated: Counter[str] = Field(default_factory=Counter)
    """By reason."""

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
        """Starts a run if this is another config, seed or build, and says whether it did."""
        if not self.runs:
            # A campaign of format 1 knew only the version.
            is_same = self.compiler in ("", compiler.version)
            self.runs.append(Run(config=self.settings.config, build=compiler.build if is_same else None))
        is_new = (self.run.config, self.run.build) != (settings.config, compiler.build)
        if is_new:
            self.runs.append(
                Run(config=settings.config, build=compiler.build, first_case=self.issued, start=self.seconds)
            )
        self.format, self.settings, self.compiler = 2, settings, compiler.version
        return is_new
