"""Judges a program that says which rule it breaks. The compiler must refuse it clearly, or compile it right."""

import re
from dataclasses import replace

from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.targets.driver import Harm, Verdict

_BREAKS = re.compile(r'^ *BREAKS = "(.+)"$', re.MULTILINE)
_WHAT_TO_WRITE = re.compile(r"pl\.\w+\(\.\.\.\)")


def rule_broken_by(source: str) -> str | None:
    found = _BREAKS.search(source)
    return found[1] if found else None


def allowing_refusal(source: str, outcome: Outcome) -> Outcome:
    """The outcome of any other program stays as it is."""
    rule = rule_broken_by(source) if outcome.verdict in FAILING else None
    if rule is None:
        return outcome
    if _is_refusal(outcome):
        return Outcome(Verdict.PASS, message=f"It is refused, as it should be: {outcome.message}")
    harm = Harm.OPTIONAL_CHECK if outcome.harm is Harm.OPTIONAL_CHECK else Harm.POOR_REFUSAL
    advice = f"The program breaks a rule, so the compiler should refuse it as a user's error: {rule}."
    return replace(outcome, message=f"{outcome.message}\n{advice}", harm=harm)


def _is_refusal(outcome: Outcome) -> bool:
    """pl's code generators and verifiers report errors of all classes alike, so there only the words can tell."""
    if outcome.symptom.startswith("codegen failed"):
        return "internal" not in outcome.message.lower()
    if outcome.symptom.startswith("verifier") and _WHAT_TO_WRITE.search(outcome.message):
        return True
    return outcome.verdict is Verdict.REJECTED
