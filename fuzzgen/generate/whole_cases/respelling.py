"""Draws other spellings of a finished case. They share its evaluation, so they cost far less than a new case."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from random import Random
from typing import Any

from fuzzgen.generate.builder.feature import Group
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.features.registry import FEATURES, GROUPS
from fuzzgen.generate.losses import lacking_in, losses_of
from fuzzgen.generate.program import Program, check_types
from fuzzgen.generate.rewrites.cases import rewritten_kernels, spelled
from fuzzgen.generate.rewrites.catalogue import applied, drawn
from fuzzgen.generate.rewrites.effects import changed_kernels
from fuzzgen.generate.steering.repairing import Unwanted, first_match
from fuzzgen.generate.whole_cases.policy import available
from fuzzgen.generate.whole_cases.wishes import matching
from fuzzgen.ir.case import Rewrite
from fuzzgen.ir.types import Invalid
from fuzzgen.targets.dialect.dialect import Dialect

_OF_SPELLING = {name for name, each in FEATURES.items() if each.is_variant or each.is_option or each.is_rewrite}
_COUNTS = (1, 2, 3, 4)
_NEW_VARIANTS_SHARE = 0.5
"""So many spellings start again with other syntax variants, which costs as much as several rewrites."""
_VARIANTS_CHANGED = 2
_BROKEN_SHARE = 0.2
_PATIENCE = 5
"""A case has no more spellings after so many tries in a row that give no new one."""


def with_rewrites(
    program: Program,
    offered: Collection[str],
    random: Random,
    avoid: Sequence[Unwanted],
    first: Sequence[str] = (),
) -> Program:
    """Returns the case with more rewrites of the `offered` features. None of them completes a trigger of `avoid`."""
    never = {trigger.only_feature for trigger in avoid}
    # A rule is broken only on request, so that `features: all` gives valid programs.
    kinds = [name for name in GROUPS[Group.REWRITES.value] if name in offered and name not in never]
    wanted = [name for name in first if name in FEATURES and FEATURES[name].is_rewrite]
    if not kinds and not wanted:
        return program
    case, source = program.case, spelled(program)

    def with_more(rewrites: Sequence[Rewrite]) -> Program:
        return _changed(program, rewrites=(*case.rewrites, *rewrites))

    def meets_no_bug(rewrites: Sequence[Rewrite]) -> bool:
        other, before, after = with_more(rewrites), applied(source, rewrites[:-1]), applied(source, rewrites)
        naming = [each for each in avoid if rewrites[-1].kind in each.features]
        if naming and first_match(naming, other.facts):
            return False
        return after.lineage is before.lineage or not first_match(avoid, changed_kernels(other, after.lineage))

    return with_more(drawn(source, wanted, kinds, random.choice(_COUNTS), random, meets_no_bug))


def spellings(
    program: Program, entry: Entry, random: Random, avoid: Sequence[Unwanted], dialect: Dialect
) -> Iterator[Program]:
    """Yields the case with other variants, planners, options and rewrites, as far as the entry allows them.

    Most of them add to the rewrites of the one before. Some break a rule.
    """
    target = program.target
    lost = losses_of(target, dialect)
    offered = [name for name in available(entry, target) if name not in lost.features]
    free = [name for name in offered if name not in entry.always_on]
    variants, options = (
        [each for each in free if FEATURES[each].is_variant],
        [each for each in free if FEATURES[each].is_option],
    )
    planners = [each for each in matching(entry.planner, target.planners) if each not in lost.planners]
    rules = [name for name in GROUPS[Group.BROKEN_RULES.value] if name in offered]
    seen, misses = {_as_compiled(program)}, 0
    if any(each.kind in rules for each in program.case.rewrites):
        program = _changed(program, rewrites=())
    while misses < _PATIENCE:
        if variants and random.random() < _NEW_VARIANTS_SHARE:
            program = _with_other_variants(program, random.choices(variants, k=_VARIANTS_CHANGED), avoid, dialect)
        program = _with_other_settings(program, planners, options, random, avoid)
        if rules and random.random() < _BROKEN_SHARE:
            other = _with_a_broken_rule(program, rules, random, avoid)
        else:
            other = program = with_rewrites(program, offered, random, avoid)
        misses = misses + 1 if _as_compiled(other) in seen else 0
        if not misses:
            seen.add(_as_compiled(other))
            yield other


def features_of_spelling(spelling: Program, first: Program) -> list[str]:
    """It has the same statements as the first, so only the other features are looked for again."""
    return [
        name for name in FEATURES if (spelling.has_feature(name) if name in _OF_SPELLING else name in first.features)
    ]


def _changed(program: Program, **changes: Any) -> Program:
    return replace(program, case=replace(program.case, **changes), stored_name="")


def _as_compiled(program: Program) -> tuple[str, str]:
    return program.target.settings(program.case), spelled(program).text


def _toggled(names: Sequence[str], toggled: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(set(names).symmetric_difference(toggled)))


def _with_other_variants(
    program: Program, toggled: Collection[str], avoid: Sequence[Unwanted], dialect: Dialect
) -> Program:
    other = _changed(program, variants=_toggled(program.case.variants, toggled), rewrites=())
    try:
        check_types(other.case)
    except Invalid:
        return program
    is_barred = first_match(avoid, other.facts) or lacking_in(other.case, other.types, other.target, dialect)
    return program if is_barred else other


def _with_other_settings(
    program: Program, planners: Sequence[str], options: Sequence[str], random: Random, avoid: Sequence[Unwanted]
) -> Program:
    case = program.case
    planner = random.choice([each for each in planners if each != case.planner] or [case.planner])
    other = _changed(
        program, planner=planner, options=_toggled(case.options, [each for each in options if random.random() < 0.3])
    )
    about_settings = [each for each in avoid if _is_about_settings(each)]
    return program if first_match(about_settings, [*other.facts, *rewritten_kernels(other)]) else other


@lru_cache(maxsize=4096)
def _is_about_settings(trigger: Unwanted) -> bool:
    return any(word in str(trigger) for word in ("planner", *GROUPS[Group.COMPILER_OPTIONS.value]))


def _with_a_broken_rule(program: Program, rules: Sequence[str], random: Random, avoid: Sequence[Unwanted]) -> Program:
    """It breaks the first rule that can be broken in this case."""
    tries = (with_rewrites(program, (), random, avoid, [rule]) for rule in random.sample(rules, len(rules)))
    return next((each for each in tries if each.case.rewrites != program.case.rewrites), program)
