"""The verdict on a case that needs a word which the compiler does not have."""

from collections.abc import Sequence

from fuzzgen.targets.driver import Failure, Verdict

_DRIFT = "drift: the compiler has no "
WAY_OUT = "If that is a rename, `fuzzgen doctor --adapt` can follow it."


def drift_failure(lacking: Sequence[str]) -> Failure:
    message = f"This compiler has no {', and no '.join(lacking)}. {WAY_OUT}"
    return Failure(Verdict.INCONCLUSIVE, _DRIFT + lacking[0], message)


def is_drift(symptom: str) -> bool:
    return symptom.startswith(_DRIFT)
