"""All rewrites by kind, and the three ways to use them: draw some, apply some, or try each near a line."""

from collections.abc import Callable, Collection, Iterator, Sequence
from random import Random
from typing import NamedTuple

from fuzzgen.generate.rewrites import directives, expressions, functions, names, scalars, spellings, structure
from fuzzgen.generate.rewrites.broken_rules import BREAKERS
from fuzzgen.generate.rewrites.sites import Rewriter, Site, Source
from fuzzgen.ir.case import Rewrite

KINDS: dict[str, Rewriter] = {
    "shared_names": names.shared_name,
    "odd_names": names.odd_name,
    "keyword_names": names.keyword_name,
    "compiler_names": names.compiler_name,
    "helpers": functions.helper,
    "assigning_helpers": functions.assigning_helper,
    "shadowing_helpers": functions.shadowing_helper,
    "constant_arguments": functions.constant_argument,
    "returned_calls": functions.returned_call,
    "docstrings": functions.docstring,
    "whole_numbers": expressions.whole_number,
    "closure_constants": expressions.closure_constant,
    "computed_constants": expressions.computed_constant,
    "local_constants": scalars.local_constant,
    "changed_constants": expressions.changed_constant,
    "nested_arguments": expressions.nested_argument,
    "tuple_assignments": expressions.tuple_assignment,
    "tuples_of_ops": expressions.tuple_of_ops,
    "signed_conditions": scalars.signed_condition,
    "negated_conditions": scalars.negated_condition,
    "named_conditions": scalars.named_condition,
    "signed_offsets": scalars.signed_offset,
    "converted_offsets": scalars.converted_offset,
    "float_conditions": scalars.float_condition,
    "nested_jumps": structure.nested_jump,
    "declared_allocations": directives.declared_allocation,
    "barriers": directives.barrier,
    "dump_tags": directives.dump_tag,
    "viewed_inputs": directives.viewed_input,
    "nested_subscripts": expressions.nested_subscript,
    "listed_tasks": expressions.listed_tasks,
    "bare_annotations": functions.bare_annotations,
    "dead_branches": structure.dead_branch,
    "named_scalars": scalars.named_scalar,
    "negative_scalars": scalars.negative_scalar,
    "rebound_scalars": scalars.rebound_scalar,
    "runtime_subscripts": spellings.at_one_statement(spellings.runtime_subscripts),
    **{name: spellings.at_one_statement(respell) for name, respell in spellings.RESPELLINGS.items()},
    "in_core_functions": functions.in_core_function,
    "alias": structure.alias,
    "loop_of_one_iteration": structure.loop_of_one_iteration,
    "branch_always_taken": structure.branch_always_taken,
    "branch_never_taken": structure.branch_never_taken,
    "extra_live_value": structure.extra_live_value,
    "other_order": structure.other_order,
    "later_read": structure.later_read,
    "other_kind_of_loop": structure.other_kind_of_loop,
    "other_planner": structure.other_planner,
    "other_option": structure.other_option,
}
"""These keep a program valid."""
_REWRITERS = KINDS | BREAKERS
_CHOICES = 1000
_SITES_TRIED = 25
_FOLLOW_UP_SHARE = 0.6
"""This share of the rewrites starts at a line that the last one wrote, so that they build on each other."""


class Rewritten(NamedTuple):
    rewrite: Rewrite
    line: int
    """The rewrite starts at this line of the old text."""
    text: str


def applied(source: Source, rewrites: Sequence[Rewrite]) -> Source:
    """A rewrite that no longer applies is skipped, so any of them, and any statement, can be taken away."""
    for rewrite in rewrites:
        if rewrite not in source.results:
            source.results[rewrite] = _result(source, rewrite) or source
        source = source.results[rewrite]
    return source


def _result(source: Source, rewrite: Rewrite) -> Source | None:
    functions = (each for each in source.functions if rewrite.function in ("", each.node.name))
    sites = [site for function in functions for site in function.sites if site.label == rewrite.at]
    return _REWRITERS[rewrite.kind](sites[rewrite.occurrence % len(sites)], Random(rewrite.choice)) if sites else None


def drawn(
    source: Source,
    first: Sequence[str],
    kinds: Sequence[str],
    count: int,
    random: Random,
    is_wanted: Callable[[Sequence[Rewrite]], bool] = lambda rewrites: True,
) -> list[Rewrite]:
    """Tries each kind of `first`, then draws from `kinds` until there are `count`."""
    rewrites: list[Rewrite] = []
    due, left, old_lines = list(first), list(kinds), set[str]()
    while due or (left and len(rewrites) < count):
        random.shuffle(left)
        is_follow_up = bool(old_lines) and random.random() < _FOLLOW_UP_SHARE
        found = _first(_new_sites(source, old_lines), due[:1] or left, random) if is_follow_up else None
        found = found or _first(source.sites, due[:1] or left[:1], random)
        if found and not is_wanted([*rewrites, found]):
            found = None
        if due or not found:
            del (due or left)[0]
        if found:
            old_lines, source = set(source.text.splitlines()), applied(source, [found])
            rewrites.append(found)
    return rewrites


def near(source: Source, line: int, kinds: Collection[str] = KINDS, choices: int = 3) -> Iterator[Rewritten]:
    """Yields the different results of one rewrite, those that start nearest to the line first.

    Each kind is tried `choices` times at each statement. A text that mentions `structure.ONE` needs `with_one`.
    """
    seen = {source.text}
    for site in sorted(source.sites, key=lambda each: abs(each.statement.lineno - line)):
        for rewrite in (_at(site, kind, choice) for choice in range(choices) for kind in kinds):
            if rewrite and (text := source.results.pop(rewrite).text) not in seen:
                seen.add(text)
                yield Rewritten(rewrite, site.statement.lineno, text)


def _new_sites(source: Source, old_lines: Collection[str]) -> list[Site]:
    lines = source.text.splitlines()
    return [each for each in source.sites if lines[each.statement.lineno - 1] not in old_lines]


def _first(sites: Sequence[Site], kinds: Sequence[str], random: Random) -> Rewrite | None:
    sites = random.sample(sites, min(len(sites), max(2, _SITES_TRIED // len(kinds))))
    tries = (_at(site, kind, random.randrange(_CHOICES)) for kind in kinds for site in sites)
    return next(filter(None, tries), None)


def _at(site: Site, kind: str, choice: int) -> Rewrite | None:
    """Returns the rewrite if it applies. Its result is kept with the source."""
    result = _REWRITERS[kind](site, Random(choice))
    if result is None:
        return None
    function = site.function
    occurrence = [each for each in function.sites if each.label == site.label].index(site)
    rewrite = Rewrite(kind, site.label, occurrence, choice, function.node.name)
    site.source.results[rewrite] = result
    return rewrite
