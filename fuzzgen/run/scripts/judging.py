"""What the judges of both targets share: a tally of the launches, and the verdict on a script that has ended."""

import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from fuzzgen.run.outcome import Outcome
from fuzzgen.run.reference import Mask
from fuzzgen.run.scripts.blame.disputes import FailedComparisons
from fuzzgen.run.scripts.holding_back import hold_back_changes
from fuzzgen.run.scripts.own_checks import OwnChecks
from fuzzgen.run.scripts.request import Blame, Checked, CheckRequest, Party
from fuzzgen.run.scripts.running import Ending, run_file, use_edits
from fuzzgen.targets.driver import Verdict

MEANING = "the meaning of the source before any pass"
_OWN_CHECKS = "the script's own checks"
_NO_CHECK_RAISES = (NameError, AttributeError, TypeError, LookupError, ImportError, OSError)


@dataclass
class Tally:
    """What the launches so far have shown."""

    launches: int = 0
    failure: Checked | None = None
    """The first fault, result that is not what its source means, or error of fuzzgen."""
    unchecked: Checked | None = None
    """The first output that neither the meaning nor the caller's own checks cover."""
    without_meaning: list[str] = field(default_factory=list)
    """For each launch that only the caller's own checks can judge, the reason."""
    notes: dict[str, None] = field(default_factory=dict)
    """They are in order, and each stands once."""


class Judge(ABC):
    """Judges launches by the meaning of the source, or else by testing the caller's own checks."""

    def __init__(self, trusts_own_checks: bool = False, explains: bool = True) -> None:
        self.tally = Tally()
        self.own_checks = OwnChecks()
        self.comparisons = FailedComparisons()
        self._trusts_own_checks, self._explains = trusts_own_checks, explains
        self._noticed: set[object] = set()

    def run(self, request: CheckRequest) -> Ending:
        """Runs the file."""
        use_edits(request.edits)
        if request.is_trial:
            hold_back_changes(Path(tempfile.gettempdir()).resolve(), sys.exit)
        self.comparisons.watch()
        ending = None
        try:
            ending = run_file(request.path, request.script_arguments, request.runs_as_script)
        finally:
            self.own_checks.end_copy(failed=ending is not None and ending.error is not None)
        return ending

    def take_tally(self) -> Tally:
        """The next launch starts a new one."""
        tally, self.tally = self.tally, Tally()
        self._noticed.clear()
        self.comparisons.pairs.clear()
        return tally

    def blame_for(self, error: BaseException) -> Blame:
        """It is for a caller that fails although no launch has."""
        if isinstance(error, _NO_CHECK_RAISES):
            return Blame(Party.GOLDEN, f"The script's own code raises {type(error).__name__}, outside any program.")
        try:
            return self._blame_for_failed_checks()
        except Exception as own:
            # The failure stands, and one test must not end a whole run of pytest.
            return Blame(Party.UNKNOWN, f"fuzzgen itself fails as it looks for the cause: {own!r}")

    def verdict_on(self, ending: Ending) -> Checked:
        return replace(self._verdict_on(ending), launches=self.tally.launches)

    def _verdict_on(self, ending: Ending) -> Checked:
        tally = self.tally
        if tally.failure is not None and tally.failure.outcome.verdict is not Verdict.MISMATCH:
            return tally.failure
        if tally.failure is not None:
            own = f"The script fails too: {ending.gist}" if ending.error else "The script itself does not notice."
            return tally.failure.with_notes(own)
        no_meaning = f"The source gives no reference: {tally.without_meaning[0]}." if tally.without_meaning else ""
        if ending.error is not None:
            failed = Checked(Outcome(Verdict.MISMATCH, "the script fails", ending.last_lines), _OWN_CHECKS)
            failed = failed.blaming(self.blame_for(ending.error)) if self._explains else failed
            return failed.with_notes(*tally.notes)
        if tally.unchecked is not None:
            return tally.unchecked.with_notes("Compare all of it with a golden, or pass --trust-script.")
        outcome = Outcome(Verdict.PASS, message=f"Launches: {tally.launches}.")
        is_alone = len(tally.without_meaning) == tally.launches
        passed = Checked(outcome, _OWN_CHECKS if is_alone else f"{MEANING}, and any checks in the script")
        if no_meaning:
            tested = (
                "--trust-script takes them as they are" if self._trusts_own_checks else "they fail on wrong results"
            )
            alone = f"For {len(tally.without_meaning)} of the launches only {_OWN_CHECKS} count, and {tested}."
            passed = passed.with_notes(no_meaning, alone)
        return passed.with_notes(*tally.notes)

    @abstractmethod
    def _blame_for_failed_checks(self) -> Blame: ...

    def _leave_to_own_checks(
        self, reason: str, key: object, outputs: Mapping[str, torch.Tensor], changed: Mapping[str, Mask]
    ) -> None:
        """A loop that launches one program again and again is tested once for each `key`."""
        self.tally.without_meaning.append(reason)
        if self._trusts_own_checks or self.tally.unchecked is not None or key in self._noticed:
            return
        counted = changed or {name: np.ones(tensor.shape, bool) for name, tensor in outputs.items()}
        part = self.own_checks.first_unnoticed({name: (outputs[name], mask) for name, mask in counted.items()})
        if part is None:
            self._noticed.add(key)
            return
        self.tally.unchecked = Checked.inconclusive(
            "no reference",
            f"The source gives no reference: {reason}.\n"
            f"Its own checks are not seen to fail if {part} is wrong after launch {self.tally.launches}.",
        )
