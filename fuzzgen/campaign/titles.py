"""A finding's title: the compiler's own message, or what goes wrong and in which kind of program."""

from collections.abc import Sequence

from fuzzgen.campaign.signature import signature_words
from fuzzgen.features.registry import FEATURES
from fuzzgen.runner.outcome import Outcome
from fuzzgen.targets.driver import Verdict
from fuzzgen.triggers.patterns import ValuePattern
from fuzzgen.triggers.trigger import Condition

_PHRASES = {
    "if": "a branch",
    "close_constants": "two constants that are nearly equal",
    "returns_reordered": "results returned in another order",
    "renamed_argument": "a tensor that the kernel knows by another name",
    "column_tile": "a tile of one column",
    "odd_tiling": "a tile width that is no multiple of 16",
    "shared_init": "two carried values that start from one value",
    "shared_next": "two carried values that are set to one value",
    "shared_yield": "a branch that yields one value twice",
}
_GOES_WITHOUT_SAYING = ("for_loop", "if")
_MOST_PHRASES = 3


def title_of(outcome: Outcome, trigger: Sequence[Condition], flaky: bool, words: Sequence[str] = ()) -> str:
    what = _what_happens(outcome)
    phrases = [] if outcome.names_cause else _program_phrases(trigger, words)
    if phrases:
        what = f"{what} ({'; '.join(phrases[:_MOST_PHRASES])})"
    title = f"{outcome.stage}: {what}" if outcome.stage else what[:1].upper() + what[1:]
    return f"Flaky: {title}" if flaky else title


def _what_happens(outcome: Outcome) -> str:
    lines = outcome.message.strip().splitlines()
    if outcome.verdict is Verdict.TIMEOUT:
        return "the compiler hangs"
    if outcome.verdict is Verdict.ERROR:
        return f"an error of fuzzgen's own: {lines[-1] if lines else outcome.symptom}"
    if outcome.earlier or not lines:
        return outcome.symptom
    if outcome.verdict is not Verdict.MISMATCH:
        return lines[0].rstrip(".:")
    compares_values, quotes_a_rule = bool(outcome.picture), ":" in outcome.symptom
    return outcome.symptom if compares_values or quotes_a_rule else f"{outcome.symptom} fault in the emitted code"


def _program_phrases(trigger: Sequence[Condition], words: Sequence[str]) -> list[str]:
    words = words or signature_words(trigger)
    telling = [word for word in words if word not in _GOES_WITHOUT_SAYING] or words
    ops = [f"`{each.op}`" for each in trigger if isinstance(each, ValuePattern) and isinstance(each.op, str)]
    return [*map(_phrase, telling), *ops]


def _phrase(word: str) -> str:
    if word not in FEATURES:
        return _PHRASES.get(word, word.replace("_", " "))
    description = FEATURES[word].description
    starts_with_a_name = description[1].isupper() or description.startswith("MoE")
    return description if starts_with_a_name else description[0].lower() + description[1:]
