"""Says whether two reduced failures with different signatures are most likely one bug."""

from collections.abc import Collection

from fuzzgen.campaign.signature import names_an_op, telling_words
from fuzzgen.runner.mismatch import WRONG_VALUES
from fuzzgen.runner.outcome import Outcome
from fuzzgen.targets.driver import Verdict
from fuzzgen.triggers.trigger import Condition


def are_kin(
    one: Outcome, its_trigger: Collection[Condition], other: Outcome, others_trigger: Collection[Condition]
) -> bool:
    """One wrong shape or address fails in many ways, and one failure is reached by many programs."""
    if not (its_trigger and others_trigger):
        return False
    if names_an_op(its_trigger) and set(its_trigger) == set(others_trigger):
        return True
    words, others_words = telling_words(its_trigger), telling_words(others_trigger)
    shared = words & others_words
    same_stage = one.stage is not None and one.stage == other.stage
    # Several features seldom fail together for two reasons, wherever the fault comes to light.
    is_close = same_stage or len(shared) > 1
    fail_alike = one.failure == other.failure or (_is_any_wrong_result(one) and _is_any_wrong_result(other))
    if shared and fail_alike:
        return is_close or None in (one.stage, other.stage)
    if one.failure != other.failure:
        return is_close and bool(words) and words == others_words
    # If a plain program has this very fault, what another one has besides is not the cause.
    return same_stage and one.symptom != WRONG_VALUES and not (words and others_words)


def _is_any_wrong_result(outcome: Outcome) -> bool:
    """With a wrong shape, the sizes decide whether an interpreter throws or computes wrong values."""
    return outcome.symptom == WRONG_VALUES or (outcome.verdict is Verdict.CRASH and not outcome.names_cause)
