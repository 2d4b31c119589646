"""Other ways to write a call. As a syntax variant, one changes every statement, and as a rewrite just one."""

import ast
import re
from collections.abc import Callable, Iterator
from random import Random

from fuzzgen.generate.rewrites import flow
from fuzzgen.generate.rewrites.sites import Edit, Rewriter, Site, Source

Respelling = Callable[[Site], list[Edit]]
"""The edits for the statements of one source do not overlap."""

_STAYS = re.compile(r"yield_|\.tensor|create_tensor")
"""A yield binds names, and a tensor that is filled later needs one."""


def everywhere(source: Source, respell: Respelling) -> Source:
    edits = [edit for site in source.sites for edit in respell(site)]
    return source.edited(*edits) if edits else source


def at_one_statement(respell: Respelling) -> Rewriter:
    def rewriter(site: Site, random: Random) -> Source | None:
        return site.source.edited(*edits) if (edits := respell(site)) else None

    return rewriter


def nested_calls(site: Site) -> list[Edit]:
    """A value that only the next statement reads is written in its place."""
    return _nested(site, lambda function: not _STAYS.search(function))


def nested_yields(site: Site) -> list[Edit]:
    """It does the same for the values that a loop or a branch yields."""
    return _nested(site, lambda function: function.endswith("yield_"))


def _nested(site: Site, may_nest_in: Callable[[str], bool]) -> list[Edit]:
    """Only the last statement of a chain gives edits."""
    source, block = site.source, site.block

    def place_in(index: int) -> ast.expr | None:
        """Returns the argument of that statement for which the statement before it can be written."""
        inner, outer = (_assigned_call(block[each]) if 0 <= each < len(block) else None for each in (index - 1, index))
        if not (inner and outer and may_nest_in(flow.called(outer[1]))) or _STAYS.search(flow.called(inner[1])):
            return None
        # A target writes a temporary where its compiler needs a name.
        is_read_once = source.words[inner[0]] == 2 and not inner[0].startswith("tmp_")
        places = (each for each in _arguments(outer[1]) if isinstance(each, ast.Name) and each.id == inner[0])
        return next(places, None) if is_read_once else None

    def edits_of(index: int) -> Iterator[Edit]:
        if (place := place_in(index)) and (inner := _assigned_call(block[index - 1])):
            yield source.replacing(place, source.code(inner[1], *edits_of(index - 1)))

    if not place_in(site.index) or place_in(site.index + 1):
        return []
    first = next(index for index in reversed(range(site.index)) if not place_in(index))
    return [source.replacing_lines(block[first : site.index], ""), *edits_of(site.index)]


def _assigned_call(statement: ast.stmt) -> tuple[str, ast.Call] | None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call() as call):
            return name, call
    return None


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(each.value for each in call.keywords)]


def _calls(site: Site) -> list[ast.Call]:
    """Those in a list of offsets or extents are left out."""
    listed = {inner for each in site.nodes if isinstance(each, ast.List) for inner in ast.walk(each)}
    return [each for each in site.nodes if isinstance(each, ast.Call) and each not in listed]


def subscripts(site: Site) -> list[Edit]:
    """Writes `x[0:8, 16:32]` for a view at constant offsets."""
    return _subscripts(site, at_runtime=False)


def runtime_subscripts(site: Site) -> list[Edit]:
    """Writes `x[i * 8:i * 8 + 8, 0:32]` for a view of a tensor in memory."""
    return _subscripts(site, at_runtime=True)


def _subscripts(site: Site, at_runtime: bool) -> list[Edit]:
    source, edits = site.source, []
    for call in (each for each in _calls(site) if flow.called(each) in source.forms.views):
        match _arguments(call):
            case [ast.Name(id=name), ast.List(elts=shape), ast.List(elts=offsets)] if len(shape) == len(offsets):
                bounds = [(source.code(start), source.code(side)) for start, side in zip(offsets, shape, strict=True)]
                is_constant = all(start.isdigit() for start, _ in bounds)
                is_tensor_parameter = name in site.function.parameters and not site.function.is_tile(name)
                fits = not is_constant and is_tensor_parameter if at_runtime else is_constant
                if fits and all(side.isdigit() for _, side in bounds):
                    slices = (f"{a}:{int(a) + int(n)}" if a.isdigit() else f"{a}:{a} + {n}" for a, n in bounds)
                    edits.append(source.replacing(call, f"{name}[{', '.join(slices)}]"))
    return edits


def operators(site: Site) -> list[Edit]:
    """Writes `a + b` for a call. Only the text around the operands changes, so they may be such calls too."""
    source, edits = site.source, []
    symbols = source.forms.operators
    for call in (each for each in _calls(site) if flow.called(each) in symbols and len(each.args) == 2):
        whole, left, right = (source.replacing(each, "") for each in (call, *call.args))
        wraps_left, wraps_right = (isinstance(each, ast.BinOp) or flow.called(each) in symbols for each in call.args)
        edits += [
            Edit(whole.start, left.start, "(" * wraps_left),
            Edit(left.stop, right.start, f"{')' * wraps_left} {symbols[flow.called(call)]} {'(' * wraps_right}"),
            Edit(right.stop, whole.stop, ")" * wraps_right),
        ]
    return edits


def keywords(site: Site) -> list[Edit]:
    """Passes every argument but the first by keyword."""
    source = site.source
    return [
        source.prepending(argument, f"{name}=")
        for call in _calls(site)
        for name, argument in zip(source.forms.keywords.get(flow.called(call), ())[1:], call.args[1:], strict=False)
    ]


RESPELLINGS: dict[str, Respelling] = {
    "nested_calls": nested_calls,
    "nested_yields": nested_yields,
    "subscripts": subscripts,
    "operators": operators,
    "keywords": keywords,
}
"""As syntax variants they apply in this order, since each finds the forms that the ones before it leave."""
