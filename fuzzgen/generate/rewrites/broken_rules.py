"""Edits that break one documented rule of pl, and leave no doubt about what the program should compute.

The text gets a line `BREAKS = "the rule"`, which tells the runner that a clear refusal is a right answer too.
"""

import ast
import json
from collections.abc import Callable
from random import Random

from fuzzgen.generate.rewrites import flow
from fuzzgen.generate.rewrites.sites import Edit, Rewriter, Site, Source
from fuzzgen.generate.rewrites.value_types import is_runtime_index, undirected

_Breaker = Callable[[Site, Random], list[Edit]]


def _breaking(page: str, rule: str) -> Callable[[_Breaker], Rewriter]:
    """`page` is in PyPTO's docs/en/user/language."""

    def with_citation(breaker: _Breaker) -> Rewriter:
        def rewriter(site: Site, random: Random) -> Source | None:
            source = site.source
            if "BREAKS" in source.words or not (edits := breaker(site, random)):
                return None
            citation = json.dumps(f"{rule} (docs/en/user/language/{page})")
            return source.edited(Edit(0, 0, f"BREAKS = {citation}\n\n"), *edits)

        return rewriter

    return with_citation


def _iterator(site: Site, *kinds: str) -> ast.Call | None:
    iterator = getattr(site.statement, "iter", None)
    return iterator if flow.called(iterator) in kinds else None


@_breaking("00-types.md", "A tensor that is written must be declared pl.Out or pl.InOut")
def undeclared_write(site: Site, random: Random) -> list[Edit]:
    function, source = site.function, site.source
    written = sorted(flow.binds(*flow.head(site.statement)) & function.parameters.keys())
    annotations = filter(None, (function.parameters[name].annotation for name in written))
    directed = [each for each in annotations if undirected(source.code(each)) != source.code(each)]
    if not directed or function.is_inline:
        return []
    annotation = random.choice(directed)
    return [source.replacing(annotation, undirected(source.code(annotation)))]


@_breaking("02-control-flow.md", "pl.unroll takes only literal bounds, and no init_values")
def bad_unroll(site: Site, random: Random) -> list[Edit]:
    call = _iterator(site, "pl.range")
    if call is None or not (call.keywords or any(is_runtime_index(each, site.function.types) for each in call.args)):
        return []
    return [site.source.replacing(call.func, "pl.unroll")]


@_breaking("02-control-flow.md", "pl.pipeline needs a stage that is a positive integer")
def bad_stage(site: Site, random: Random) -> list[Edit]:
    call = _iterator(site, "pl.pipeline")
    stages = [each.value for each in call.keywords if each.arg == "stage"] if call else []
    return [site.source.replacing(each, random.choice(("0", "-1", "2.0", "None"))) for each in stages]


@_breaking("02-control-flow.md", "pl.cond must be the first statement of a pl.while_")
def late_condition(site: Site, random: Random) -> list[Edit]:
    source, pair = site.source, site.block[site.index : site.index + 2]
    if flow.called(getattr(pair[0], "value", None)) != "pl.cond" or flow.is_yield(pair[-1]):
        return []
    return [source.replacing_lines(pair, source.lines(pair[1:]) + source.lines(pair[:1]))]


@_breaking("02-control-flow.md", "If one arm of a branch yields, the other must too")
def one_arm_yields(site: Site, random: Random) -> list[Edit]:
    is_in_branch = site.parent is not None and isinstance(site.parent.statement, ast.If)
    match site.statement:
        case ast.Assign(value=ast.Call(args=[value]) as call) if is_in_branch and flow.is_yield(site.statement):
            return [site.source.replacing(call, site.source.code(value))]
    return []


@_breaking("02-control-flow.md", "A function with strict_ssa=True may not bind a name twice")
def rebinding_in_strict_ssa(site: Site, random: Random) -> list[Edit]:
    match site.function.node.decorator_list:
        case [ast.Call(keywords=[*_, last]) as call] if flow.called(call) == "pl.function":
            if flow.assignment(site.statement) and flow.binds(site.statement) & site.visible():
                return [site.source.appending(last.value, ", strict_ssa=True")]
    return []


@_breaking("03-memory.md", "A load reaches only Vec and Mat")
def load_past_mat(site: Site, random: Random) -> list[Edit]:
    """A load and the move that is its only reader become one load."""
    source, (name, value) = site.source, flow.assignment(site.statement) or ("", None)
    if not isinstance(value, ast.Call) or flow.called(value) != "pl.load" or not value.keywords:
        return []
    uses = [each for each in flow.mentions([site.function.node]) if each.id == name]
    for later in site.block[site.index + 1 :] if len(uses) == 2 and value.keywords[-1].arg == "target_memory" else ():
        match getattr(later, "value", None):
            case ast.Call(args=[moved], keywords=[ast.keyword(arg="target_memory", value=space)]) as move:
                if moved in uses and flow.called(move) == "pl.move":
                    return [
                        source.replacing(value.keywords[-1].value, source.code(space)),
                        source.replacing(move, name),
                    ]
    return []


BREAKERS: dict[str, Rewriter] = {
    "undeclared_write": undeclared_write,
    "bad_unroll": bad_unroll,
    "bad_stage": bad_stage,
    "late_condition": late_condition,
    "one_arm_yields": one_arm_yields,
    "rebinding_in_strict_ssa": rebinding_in_strict_ssa,
    "load_past_mat": load_past_mat,
}
