"""Excuses a module's failure, if a known bug that this compiler still has is its cause."""

from fuzzgen.campaign.attribution import Failing, cause_of
from fuzzgen.campaign.reduce.reducer import Check
from fuzzgen.errors import InputError
from fuzzgen.known.entries import Known, KnownBug, reproducer_of
from fuzzgen.runner.outcome import Outcome
from fuzzgen.targets.driver import Verdict


def excused(failing: Failing, known: Known, check: Check, check_fully: Check) -> Outcome | None:
    """`check` runs edits of the case, and `check_fully` the reproducers of the entries."""
    suspects = [entry for entry in failing.suspects(known) if not _is_fixed(entry, check_fully)]
    entry = cause_of(failing, check, Known(tuple(suspects))) if suspects else None
    return failing.outcome.excused(failing.program.facts, Known((entry,))) if entry else None


def _is_fixed(entry: KnownBug, check_fully: Check) -> bool:
    try:
        reproducer = reproducer_of(entry)
    except InputError:
        return False
    return check_fully(reproducer).verdict is Verdict.PASS
