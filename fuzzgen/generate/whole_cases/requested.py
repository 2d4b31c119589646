"""Finds out whether the features that a config names can be made, and if not, why."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from fuzzgen.errors import InputError
from fuzzgen.generate.builder.refusals import Ending, Tally
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.config.size import largest_input
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.losses import loss_report, losses_of
from fuzzgen.generate.steering.repairing import Unwanted
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.generate.whole_cases.policy import available
from fuzzgen.targets.dialect.dialect import Dialect
from fuzzgen.targets.dialect.installed import dialect_of
from fuzzgen.targets.target import Target

U = TypeVar("U", bound=Unwanted)

_CASES = 8
"""Each of them is drawn several times, until it has the feature."""
_LARGE = 1 << 16
"""Elements of an input. Such a case takes so long that one must do."""


def withheld_features(entries: Sequence[Entry], target: Target, avoid: Mapping[U, str]) -> list[str]:
    """Returns what the compiler has lost of the grammar, and which features are on but will be in no case. One that
    the config names gets a sentence of its own.

    `avoid` has each trigger with the id of its bug.
    Raises `InputError` if an entry names a feature that its other keys leave no room for.
    """
    reasons = {name: reason for entry in entries for name, reason in _withheld(entry, target, avoid).items()}
    named = {name for entry in entries for name in entry.named_features}
    sentences = [f"No case has {name}: {reason}." for name, reason in reasons.items() if name in named]
    if others := [name for name in reasons if name not in named]:
        sentences.append(f"No case has these, since each always meets a known bug: {', '.join(others)}.")
    return [*loss_report(target, dialect_of(target.name)), *sentences]


def _withheld(entry: Entry, target: Target, avoid: Mapping[U, str]) -> dict[str, str]:
    reasons = {name: f"{target.name} does not have it" for name in entry.named_features if name not in target.features}
    lost = losses_of(target, dialect_of(target.name)).features
    for name in available(entry, target):
        if name in lost:
            reasons |= {name: f"this compiler has no {lost[name][0]}"} if name in entry.named_features else {}
        elif bugs := [bug for trigger, bug in avoid.items() if trigger.only_feature == name]:
            reasons[name] = f"it always meets the known bug {bugs[0]}. --no-known allows it"
        elif name not in entry.named_features or _is_made(name, entry, target, list(avoid), Tally()):
            continue
        elif _is_made(name, entry, target, list(avoid), Tally(), Dialect(target.language)):
            reasons[name] = f"in the entry {entry.name} it needs something that this compiler lacks"
        else:
            _require_made_without_known_bugs(name, entry, target)
            reasons[name] = f"in the entry {entry.name} it always meets a known bug. --no-known allows it"
    return reasons


def _is_made(
    feature: str, entry: Entry, target: Target, avoid: Sequence[Unwanted], tally: Tally, dialect: Dialect | None = None
) -> bool:
    alone, cases = entry.naming(feature), 1 if largest_input(entry) > _LARGE else _CASES
    return any(
        generate(alone, number, target, avoid, (), tally, dialect).has_feature(feature) for number in range(cases)
    )


def _require_made_without_known_bugs(feature: str, entry: Entry, target: Target) -> None:
    tally = Tally()
    if _is_made(feature, entry, target, (), tally):
        return
    generators = {each.name for each in FEATURES[feature].generators if not tally.endings[each.name][Ending.MADE]}
    reasons = [reason for (generator, reason), _ in tally.reasons.most_common() if generator in generators]
    why = f"because {reasons[0]}" if reasons else "because it does not suit the entry's shapes or number of kernels"
    raise InputError(f"{entry.name}: features: no case can have {feature}, {why}. Try `shape: any`.")
