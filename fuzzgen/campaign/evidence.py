"""All that is known of one failure after triage. It is plain text and data, wherever the program came from."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fuzzgen.campaign.signature import signature_words
from fuzzgen.campaign.titles import title_of
from fuzzgen.runner.outcome import Outcome
from fuzzgen.targets.driver import Location
from fuzzgen.triggers.trigger import Condition


@dataclass(frozen=True)
class Evidence:
    target: str
    outcome: Outcome
    """Of the reduced program."""
    source: str
    """The reduced program."""
    statements: int
    reproducer: str
    """The text of test_repro.py."""
    files: Mapping[str, str]
    """More files for the finding's folder, by name. The first is the one to keep of a variant."""
    data: Mapping[str, bytes] = field(default_factory=dict)
    """Files that are no text."""
    words: Sequence[str] = ()
    """What a program without a trigger is made of."""
    trigger: Sequence[Condition] = ()
    """Recognises further copies. Empty if the program was not reduced."""
    twin: str = ""
    """A nearly identical program that passes."""
    location: Location | None = None
    resembles: str | None = None
    """The id of a known-bugs entry whose trigger and failure it has."""
    flaky: bool = False
    seconds: float = 0.0

    @property
    def needs(self) -> list[str]:
        """An error message names its cause. Wrong values do not, so the program has to."""
        if self.outcome.names_cause:
            return []
        return signature_words(self.trigger) or [str(condition) for condition in self.trigger or self.words]

    @property
    def signature(self) -> str:
        return signature_of(self.outcome, self.needs, self.flaky)

    @property
    def id(self) -> str:
        return finding_id(self.outcome, self.signature)

    @property
    def title(self) -> str:
        return title_of(self.outcome, self.trigger, self.flaky, self.words)


def signature_of(outcome: Outcome, needs: Sequence[str] = (), flaky: bool = False) -> str:
    """Equal for copies of one bug."""
    parts = [f"flaky {outcome.failure}" if flaky else outcome.failure]
    if outcome.stage:
        parts.append(f"in {outcome.stage}")
    if needs:
        parts.append(f"with {' + '.join(needs)}")
    return ", ".join(parts)


def finding_id(outcome: Outcome, signature: str) -> str:
    return f"{outcome.verdict.value}-{hashlib.sha256(signature.encode()).hexdigest()[:8]}"
