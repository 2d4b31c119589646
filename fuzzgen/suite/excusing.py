"""Excuses a module's failure, if a known bug that this compiler still has is its cause."""

from fuzzgen.campaign.attribution import Failing, cause_of
from fuzzgen.campaign.reduce.reducer import Check
from fuzzgen.errors import InputError
from fuzzgen.known.entries import Known, KnownBug, reproducer_of
from fuzzgen.runner.outcome import Outcome
from fuzzgen.targets.driver import Verdict


def excused(failing: Failing, known: Known, check: Check, check_fully: Check) -> Outcome | None:
    """`check` runs edits of the case, and `check_fully` the reproducers of the entries."""
    suspects = failing.suspects(known)
    fixed = [entry for entry in suspects if _is_fixed(entry, check_fully)]
    if len(fixed) == len(suspects):
        return None
    # An edit may run into the bug of any other entry, so those count too.
    cause = cause_of(failing, check, Known(tuple(entry for entry in known.entries if entry not in fixed)))
    if cause is None or (cause not in suspects and _is_fixed(cause, check_fully)):
        return None
    # If it is another entry, taking a suspect out has left only a failure that is known too.
    blamed = cause if cause in suspects else next(entry for entry in suspects if entry not in fixed)
    return failing.outcome.excused(failing.program.facts, Known((blamed,)))


def _is_fixed(entry: KnownBug, check_fully: Check) -> bool:
    try:
        reproducer = reproducer_of(entry)
    except InputError:
        return False
    return check_fully(reproducer).verdict is Verdict.PASS
