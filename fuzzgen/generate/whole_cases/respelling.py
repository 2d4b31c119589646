"""Draws other spellings of a finished case. They share its evaluation, so they cost far less than a new case."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from random import Random

from fuzzgen.generate.builder.feature import Group
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.program import Program, check_types
from fuzzgen.generate.rewrites.cases import spelled
from fuzzgen.generate.rewrites.catalogue import applied, drawn
from fuzzgen.generate.rewrites.effects import changed_kernels
from fuzzgen.generate.steering.repairing import Unwanted, first_match
from fuzzgen.generate.whole_cases.policy import available
from fuzzgen.generate.whole_cases.wishes import matching
from fuzzgen.ir.case import Rewrite
from fuzzgen.ir.types import Invalid

_COUNTS = (1, 2, 3, 5, 8)
_PATIENCE = 5
"""A case has no more spellings after so many tries in a row that give no new one."""


def with_rewrites(
    program: Program, offered: Collection[str], random: Random, avoid: Sequence[Unwanted], first: Sequence[str] = ()
) -> Program:
    """Returns the case with new rewrites of the `offered` features, and without a trigger of `avoid` that needs one."""
    never = {trigger.only_feature for trigger in avoid}
    # A rule is broken only on request, so that `features: all` gives valid programs.
    kinds = sorted(name for name in offered if FEATURES[name].group is Group.REWRITES and name not in never)
    wanted = [name for name in first if name in FEATURES and FEATURES[name].is_rewrite]
    if not kinds and not wanted:
        return program
    case, source = program.case, spelled(program)

    def with_more(rewrites: Sequence[Rewrite]) -> Program:
        return replace(program, case=replace(case, rewrites=(*case.rewrites, *rewrites)))

    def meets_no_bug(rewrites: Sequence[Rewrite]) -> bool:
        other, before, after = with_more(rewrites), applied(source, rewrites[:-1]), applied(source, rewrites)
        naming = [each for each in avoid if rewrites[-1].kind in each.features]
        if naming and first_match(naming, other.facts):
            return False
        return after.lineage is before.lineage or not first_match(avoid, changed_kernels(other, after.lineage))

    return with_more(drawn(source, wanted, kinds, random.choice(_COUNTS), random, meets_no_bug))


def spellings(program: Program, entry: Entry, random: Random, avoid: Sequence[Unwanted] = ()) -> Iterator[Program]:
    """Yields the case with other rewrites, planners and options, as far as the entry allows them."""
    offered, planners = available(entry, program.target), matching(entry.planner, program.target.planners)
    seen, misses = {program.case}, 0
    while misses < _PATIENCE:
        options = tuple(name for name in offered if FEATURES[name].is_option and random.random() < 0.5)
        other = replace(program, case=replace(program.case, rewrites=()), stored_name="")
        changed = replace(other, case=replace(other.case, planner=random.choice(planners), options=options))
        other = with_rewrites(changed if _is_allowed(changed, avoid) else other, offered, random, avoid)
        misses = misses + 1 if other.case in seen else 0
        if not misses:
            seen.add(other.case)
            yield other


def _is_allowed(program: Program, avoid: Sequence[Unwanted]) -> bool:
    try:
        check_types(program.case)
    except Invalid:
        return False
    return first_match(avoid, program.facts) is None
