"""All that is known of one failure after triage. It is plain text and data, wherever the program came from."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fuzzgen.run.outcome import Outcome
from fuzzgen.targets.driver import Location
from fuzzgen.triage.patterns.trigger import Pattern
from fuzzgen.triage.programs import AnyProgram


@dataclass(frozen=True)
class Evidence:
    target: str
    title: str
    outcome: Outcome
    """It is that of the reduced program, and has the first bad stage."""
    source: str
    statements: int
    files: Mapping[str, str | bytes]
    """These are the files of the finding's folder that hold the program and its test."""
    trigger: Sequence[Pattern] = ()
    """It recognises further copies. It is empty unless the program is a fully reduced case."""
    origin: str = ""
    """For a program without a trigger, it says which program failed, and after which changes."""
    raised_in: str | None = None
    """It is the stage that raised the error, if an earlier one is to blame."""
    location: Location | None = None
    twin: str = ""
    """It is a nearly identical program that passes."""
    workaround: str = ""
    known_bug: str | None = None
    """It is the id of the entry that is its cause, in a run in which entries suppress nothing."""
    flaky: bool = False
    is_reduced: bool = False
    seconds: float = field(default=0.0, compare=False)
    program: AnyProgram | None = field(default=None, compare=False)
    """It is the reduced program, for whoever runs it again before it is written."""

    @property
    def id(self) -> str:
        """Two failures get one id only if the error, the file that raised it, the stage and the cure are all equal."""
        outcome = self.outcome
        file = outcome.place.rpartition(":")[0]
        identity = json.dumps([outcome.failure, file, outcome.stage, self.trigger or self.origin, self.flaky])
        return f"{outcome.verdict.value}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
