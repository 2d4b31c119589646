"""What a campaign or a comparison of two compilers is asked to do."""

import hashlib
from dataclasses import dataclass
from random import Random

from fuzzgen.campaign.focus import Coverage, Offer
from fuzzgen.campaign.state import Settings
from fuzzgen.config.load import Config
from fuzzgen.targets.target import Target


@dataclass(frozen=True)
class Plan:
    config: Config
    target: Target
    seconds: float | None
    count: int | None
    no_known: bool = False
    timeout: float = 60.0

    @property
    def settings(self) -> Settings:
        return Settings(target=self.target.name, config=_digest(self.config), no_known=self.no_known)

    def allows(self, cases: int, seconds: float) -> bool:
        """Whether another case may start."""
        return (self.count is None or cases < self.count) and (self.seconds is None or seconds < self.seconds)

    def focus(self, number: int, coverage: Coverage) -> tuple[str, ...]:
        entry, _ = self.config.place(number)
        return coverage.choose_focus(Random(f"{entry.seed}/{number}"), Offer.of(entry, self.target), entry.passes)


def _digest(config: Config) -> str:
    entries = [
        (sorted(each.features), each.model_dump(exclude={"features"}, exclude_defaults=True)) for each in config.entries
    ]
    return hashlib.sha256(repr(entries).encode()).hexdigest()[:16]
