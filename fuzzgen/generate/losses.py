"""What of fuzzgen's grammar a dialect has no form of."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.ir.case import Case
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.types import Type
from fuzzgen.ir.walk import find
from fuzzgen.kernel_facts.facts import facts_of
from fuzzgen.targets.dialect.dialect import Dialect
from fuzzgen.targets.dialect.words import Word, uses_in, uses_in_row
from fuzzgen.targets.target import Target

_WORDS_SHOWN = 4


@dataclass(frozen=True)
class Losses:
    words: list[str]
    """Of those that fuzzgen writes."""
    ops: Mapping[str, list[str]]
    """By the key of their row, each with what it lacks."""
    features: Mapping[str, list[str]]
    whole_ops: frozenset[str]
    """The ops that no style of kernel can have."""
    planners: list[str]

    def of(self, subject: str) -> list[str]:
        """Returns what `op KEY` or `feature NAME` lacks."""
        kind, _, name = subject.partition(" ")
        return (self.ops if kind == "op" else self.features).get(name, [])


@lru_cache(maxsize=8)
def losses_of(target: Target, dialect: Dialect) -> Losses:
    if dialect.is_whole:
        return Losses([], {}, {}, frozenset(), [])
    reference, off = target.language.reference, dialect.changes.off

    def gone(texts: list[str]) -> list[str]:
        return [text for text in texts if (word := Word.parse(text)) and not dialect.has(word)]

    def turned_off(text: str) -> list[str]:
        return [text] if text in off else []

    rows = {key: dialect.changes.ops.get(key, row.text) for key, row in target.rows_by_key.items()}
    of_ops = {key: turned_off(f"op {key}") or _lacking_in_row(key, text, dialect) for key, text in rows.items()}
    of_features = {
        name: turned_off(f"feature {name}") or gone(reference.features.get(name, []))
        for name in sorted(target.features)
    }
    ops = {key: lacks for key, lacks in of_ops.items() if lacks}
    left = {key.rpartition(".")[2] for key in rows if key not in ops}
    features = {name: lacks for name, lacks in of_features.items() if lacks}
    whole_ops = frozenset({key.rpartition(".")[2] for key in ops} - left)
    empty_cases = (Case("", target.name, (), (), (), planner=planner) for planner in target.planners)
    planners = [case.planner for case in empty_cases if dialect.lacking(target.language.implied(case))]
    return Losses(gone(reference.written), ops, features, whole_ops, planners)


def _lacking_in_row(key: str, text: str, dialect: Dialect) -> list[str]:
    language = dialect.language
    uses = uses_in_row(text, tuple(language.roots))
    ours, theirs = language.reference.names, dialect.survey.names if dialect.survey else {}
    lacking = dialect.lacking(uses)
    for name in (use.name for use in uses):
        needed, other = language.overload(key, name) or ("", "")
        # A function that served both kinds of operand is now just the overload for the other kind.
        was_same, is_same = (names.get(other, "").endswith(f" = {name}") for names in (ours, theirs))
        only_the_other_is_left = {name, other} <= theirs.keys() and needed not in theirs
        if needed in ours and ((is_same and not was_same) or only_the_other_is_left):
            lacking.append(f"{name} in the sense of {needed}")
    return lacking


def lacking_in(case: Case, types: Mapping[str, Type], target: Target, dialect: Dialect) -> list[str]:
    """Returns what the case needs and the compiler does not have. Empty if the case can be written for it."""
    if dialect.is_whole:
        return []
    language, off = target.language, dialect.changes.off
    source = "\n".join(target.write(case, types, dialect.changes.ops))
    lacking = dialect.lacking([*uses_in(source, language.roots), *language.implied(case)])
    keys = {language.row_key(node.op, each.style) for each in case.kernels for node in find(each.body, Apply)}
    lost_ops = losses_of(target, dialect).ops
    lacking += sorted({each for key in keys for each in lost_ops.get(key, ())}.difference(lacking))
    if features := [text.removeprefix("feature ") for text in off if text.startswith("feature ")]:
        kernels = facts_of(case, types, case.kernels)
        lacking += [
            f"feature {name}" for name in features if any(facts.passes(FEATURES[name].recognise) for facts in kernels)
        ]
    return lacking


def loss_report(target: Target, dialect: Dialect) -> list[str]:
    """Returns lines that say how much of the grammar, and which abilities, a run on this compiler goes without."""
    losses, sentences = losses_of(target, dialect), []
    if losses.words or losses.ops or losses.features:
        sentences.append(
            f"This compiler has no form of {len(losses.ops)} of fuzzgen's {len(target.rows_by_key)} ops and "
            f"{len(losses.features)} of its {len(target.features)} features, so no new case has them."
        )
    if losses.words:
        sentences.append(f"It lacks {_some(losses.words)}.")
    if dialect.lost_abilities:
        sentences.append(f"On this compiler fuzzgen cannot {', or '.join(dialect.lost_abilities)}.")
    if sentences:
        sentences.append("`fuzzgen doctor` has the list, and `--adapt` follows renames.")
    return textwrap.wrap(" ".join(sentences), 120, break_on_hyphens=False)


def _some(words: list[str]) -> str:
    return ", ".join(words[:_WORDS_SHOWN]) + f" and {len(words) - _WORDS_SHOWN} more" * (len(words) > _WORDS_SHOWN)
