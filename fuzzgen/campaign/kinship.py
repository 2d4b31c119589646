"""Says whether two reduced failures with different signatures are most likely one bug."""

from collections.abc import Collection

from fuzzgen.campaign.signature import telling_words
from fuzzgen.runner.mismatch import WRONG_VALUES
from fuzzgen.runner.outcome import Outcome
from fuzzgen.triggers.trigger import Condition


def are_kin(
    one: Outcome, its_trigger: Collection[Condition], other: Outcome, others_trigger: Collection[Condition]
) -> bool:
    """One wrong shape or address fails in many ways, and one failure is reached by many programs."""
    if not (its_trigger and others_trigger):
        return False
    words, others_words = telling_words(its_trigger), telling_words(others_trigger)
    if words == others_words and len(words) > 1:
        # Features seldom fail together for two reasons, wherever the fault comes to light.
        return True
    same_stage = one.stage is not None and one.stage == other.stage
    if one.failure != other.failure:
        return same_stage and bool(words) and words == others_words
    if words & others_words:
        return same_stage or None in (one.stage, other.stage)
    # If a plain program has this very fault, what another one has besides is not the cause.
    return same_stage and one.symptom != WRONG_VALUES and not (words and others_words)
